"""Variations, in episodes that run side by side with values of their own."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

from strands_robots.conformance.lab import G, Lab, NotApplicable
from strands_robots.conformance.rig import (
    INERTIAL,
    MASS,
    Rig,
    actuators,
    cart,
    loose,
    motors,
    rig_clause,
    rotor,
    slope,
    table,
    weight,
)
from strands_robots.core.robots import PDGains
from strands_robots.engine import WorldCopies
from strands_robots.policies import Observation, Policy
from strands_robots.policies.base import StatePolicy
from strands_robots.simulation import result_json, result_text
from strands_robots.simulation.capabilities import BATCH, JOINT_DRIVES, PARAMETERS, POLICY_ROLLOUT
from strands_robots.simulation.env import host_of
from strands_robots.simulation.variations import NotApplicableError

_RATE = 50
_STIFFNESS = 2000.0
_DAMPING = 130.0
_SIDE_BY_SIDE = (BATCH, POLICY_ROLLOUT)


class _Constant(StatePolicy):
    """Gives every actuator one control."""

    def __init__(self, control: float) -> None:
        self._control = control

    @property
    def provider_name(self) -> str:
        return "constant"

    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> list[dict[str, float]]:
        return [dict.fromkeys(self.keys, self._control)]

    def clone(self) -> Policy:
        return _Constant(self._control)


def _run(lab: Lab, rig: Rig, key: str, values: Any, seconds: float, control: float = 0.0) -> dict[str, Any]:
    """Three episodes in two copies. Returns their values under `key`, and where each coordinate ended, as arrays."""
    ends = []

    def keep(record: dict[str, Any], trace: Any) -> None:
        ends.append(record["variations"] | dict(zip(trace.names, trace.coordinates[-1], strict=True)))

    options: dict[str, Any] = {"n_episodes": 3, "num_envs": 2, "seed": 0, "control_frequency": _RATE}
    options["success_when"] = {"predicate": "joint_above", "joint": rig.sim.robot_joint_names("bot")[0], "value": 1e3}
    result = rig.sim.eval_policy(
        policy_object=_Constant(control),
        max_steps=round(seconds * _RATE),
        vary={key: values},
        on_episode=keep,
        **options,
    )
    if result_json(result).get("code") == NotApplicableError.CODE:
        raise NotApplicable(result_text(result).rstrip("."))
    lab.ok(result)
    return {name: np.array([end[name] for end in ends]) for name in ends[0]}


def _servo(joint: str) -> str:
    return f'<position name="{joint}" joint="{joint}" kp="{_STIFFNESS}" kv="{_DAMPING}"/>'


@rig_clause(
    needs=[*_SIDE_BY_SIDE, PARAMETERS, JOINT_DRIVES],
    hint="actuator_scale multiplies the gain and the bias in one environment, also those of a joint drive.",
)
def servo_gain(lab: Lab) -> None:
    """A weight sags by m g over its episode's own stiffness, on a servo and on a joint drive."""
    driven = '<motor name="driven" joint="driven"/>'
    rig = Rig(lab, weight() + weight("driven"), actuators(_servo("z"), driven))
    lab.ok(rig.sim.set_joint_drives({"driven": PDGains(_STIFFNESS, _DAMPING)}, "bot"))
    ends = _run(lab, rig, "servo_gain", (0.5, 4), 0.6)
    sag = -MASS * G / (_STIFFNESS * ends["servo_gain"])
    lab.close("the servo's sag", ends["bot/z"], sag)
    lab.close("the drive's sag", ends["bot/driven"], sag)


@rig_clause(
    "contact_pairs",
    needs=[*_SIDE_BY_SIDE, PARAMETERS],
    hint="write_parameter must hand pair_friction to the engine, for each environment.",
)
def friction_of_a_pair(lab: Lab) -> None:
    """An explicit pair slides with its own friction times its episode's multiplier."""
    box = f'<geom name="slab" type="box" size="0.15 0.15 0.01" mass="{MASS}"/>'
    slab = loose("slab", body='pos="0 0 0.01"', inside=box)
    pair = '<contact><pair geom1="table" geom2="slab" friction="0.6 0.6"/></contact>'
    down, _, normal = gravity = slope(40)
    rig = Rig(lab, table() + cart(body='pos="0 0 1"') + slab, pair, motors("x"), gravity=gravity)
    ends = _run(lab, rig, "friction", (0.1, 0.8), 0.8)
    acceleration = 2 * ends["bot/slab.x"] / 0.8**2
    lab.near("the coefficients", (acceleration - down) / normal, 0.6 * ends["friction"], 0.03)


@rig_clause(needs=[BATCH, PARAMETERS], hint="body_ipos moves a body's centre of mass in one environment.")
def centre_of_mass(lab: Lab) -> None:
    """With its centre of mass 10 cm off its axle, as a payload puts it, a rotor sags by m g r over its stiffness."""
    rig = Rig(lab, rotor(joint='axis="0 1 0"', inside=f"<body>{INERTIAL}</body>"), actuators(_servo("a")))
    copies = host_of(rig.sim).copies("bot", 2, ())
    with contextlib.closing(copies):
        if not (isinstance(copies, WorldCopies) and "body_ipos" in copies.built.physics.optional_parameters):
            raise NotApplicable("body_ipos is not among its optional_parameters")
        layout = copies.built.layout
        centres = layout.nominal_rows("body_ipos", 2)
        centres[1, layout.bodies["bot/a"], 0] = 0.1
        copies.built.write_parameters({"body_ipos": centres})
        copies.step({}, 300)
        angles = [copies.observe(env, False)["a"] for env in range(2)]
    lab.near("the two rotors' angles", angles, [0, MASS * G * 0.1 / _STIFFNESS], 3e-5)


@rig_clause(needs=_SIDE_BY_SIDE, hint="Several short steps must do what one long one does, each with its own controls.")
def action_latency(lab: Lab) -> None:
    """A cart whose force comes late, by a part of a control period, goes only as far as the rest of the time allows."""
    ends = _run(lab, Rig(lab, cart(), motors("x")), "action_latency", (0.01, 0.2), 0.6, control=MASS)
    lab.close("the distances", ends["bot/x"], (0.6 - ends["action_latency"]) ** 2 / 2, 0.01)
