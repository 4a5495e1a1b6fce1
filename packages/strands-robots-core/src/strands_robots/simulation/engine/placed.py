"""A robot as it stands in one world."""

from __future__ import annotations

import dataclasses
import math
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from strands_robots.core import checks, rotations
from strands_robots.core.errors import ArgumentError, show, unknown_name
from strands_robots.core.robots import UNBOUNDED, Actuator, PDGains
from strands_robots.core.rotations import Floats
from strands_robots.simulation.models import SimRobot
from strands_robots.simulation.physics import Drive
from strands_robots.simulation.policy_runner.driver import Excess
from strands_robots.simulation.predicates.api_state import BASE_KEYS
from strands_robots.simulation.terrain import Terrain

if TYPE_CHECKING:
    from strands_robots.simulation.loader import Joint, Keyframe, RobotModel

_AT_LIMIT = 1 - 1e-5  # single-precision engines stop just short of a limit
_LARGEST = sys.float_info.max


class Plan(NamedTuple):
    """What an action's names stand for."""

    names: tuple[Any, ...]
    keys: tuple[str, ...]
    indices: list[int]
    ranges: list[tuple[float, float]]
    """Controls are clamped to these."""
    plausible: list[tuple[float, float]]
    """A hinge's target outside these is more than a turn out of range."""
    ordinary: list[tuple[float, float]]
    """Within both."""


class PlacedRobot:
    """Its record, its model and its joint drives. Indices are the robot's own, from zero."""

    def __init__(self, record: SimRobot, model: RobotModel, start: Keyframe, *, is_scenery: bool = False) -> None:
        self.record, self.model, self.start = record, model, start
        self.is_scenery = is_scenery
        """A loaded scene with no actuator is placed as a robot is, but is not listed as one."""
        self.scalar_joints = [joint for joint in model.joints.values() if joint.kind == "scalar"]
        self._observed = [(joint.name, f"{joint.name}.vel", joint.qpos, joint.qvel) for joint in self.scalar_joints]
        self.keys = [actuator.key for actuator in model.actuators.values()]
        self.set_gains({})
        record.joint_names = list(model.joints)
        record.home_qpos = {joint.name: [float(start.qpos[joint.qpos])] for joint in self.scalar_joints}

    def set_gains(self, gains: Mapping[str, PDGains]) -> None:
        """Put these action keys, and no others, under joint drives."""
        self.gains = dict(gains)
        self.actuators = {i: _driven(a, gains[a.key]) if a.key in gains else a for i, a in self.model.actuators.items()}
        self._targets = self._spellings()
        self._plan = self.plan_for(())
        gears = self.model.model.actuator_gear[:, 0].tolist()
        self.force_limits: list[tuple[int, str, float, float]] = []
        """Each actuator's index and key, and the forces before its gear at which it counts as saturated."""
        for i, actuator in self.actuators.items():
            gear = (gears[i] or 1) if actuator.joint else 1
            low, high = sorted(_AT_LIMIT * bound / gear for bound in actuator.effort_range)
            self.force_limits.append((i, actuator.key, low or -math.inf, high or math.inf))  # rest is no strain

    def _spellings(self) -> dict[str, int]:
        """Every name that commands an actuator: its key, its joint, a label, and each with the robot's prefix."""
        own = {a.key: i for i, a in self.actuators.items()}
        joints = [a.joint for a in self.actuators.values()]
        names = {a.joint: own[a.key] for a in self.actuators.values() if a.joint and joints.count(a.joint) == 1}
        labels = {label: names[joint] for label, joint in self.model.roles.joint_labels.items() if joint in names}
        bare = labels | names | own
        return {self.record.namespace + name: target for name, target in bare.items()} | bare

    def drives(self) -> dict[int, Drive]:
        """The port's form of the gains."""
        driven = ((i, a) for i, a in self.actuators.items() if a.key in self.gains)
        return {i: Drive(self.gains[a.key].kp, self.gains[a.key].kd, a.effort_range) for i, a in driven}

    def actuator(self, name: object) -> Actuator:
        """The model's actuator that a name commands."""
        if not isinstance(name, str) or name not in self._targets:
            raise unknown_name("action key", name, self.keys)
        return self.model.actuators[self._targets[name]]

    def joint(self, name: object) -> Joint:
        """A hinge or slide, by its name or its label."""
        if isinstance(name, str):
            for spelling in (name, name.removeprefix(self.record.namespace)):
                joint = self.model.joints.get(spelling)
                joint = joint or self.model.joints.get(self.model.roles.joint_labels.get(spelling, ""))
                if joint and joint.kind == "scalar":
                    return joint
        raise unknown_name("joint", name, [joint.name for joint in self.scalar_joints])

    def write_action(self, action: Any, controls: Any) -> tuple[tuple[str, ...], Excess | None]:
        """Put an action in the robot's `controls`, whole or not at all. Returns its keys, and what was out of range."""
        if type(action) is not dict:
            action = self._as_mapping(action)
        names = tuple(action)
        if names != self._plan.names:
            self._plan = self.plan_for(names)
        plan = self._plan
        values = [*action.values()]
        excess = None
        for i, (low, high) in enumerate(plan.ordinary):
            if type(value := values[i]) is not float or not low <= value <= high:
                excess = _bring_into_range(values, plan)
                break
        for i, index in enumerate(plan.indices):
            controls[index] = values[i]
        return plan.keys, excess

    def plan_for(self, names: tuple[Any, ...]) -> Plan:
        """Policies send the same names on every step, so what they stand for is worked out once."""
        if wrong := [name for name in names if name not in self._targets]:
            error = unknown_name("action key", wrong[0], self.keys, "Nothing was applied.")
            error.details = {"unresolved_keys": [n if isinstance(n, str) else show(n) for n in wrong], "applied": []}
            raise error
        indices = [self._targets[name] for name in names]
        actuators = [self.actuators[index] for index in indices]
        if twice := next(
            (a.key for index, a in zip(indices, actuators, strict=True) if indices.count(index) > 1), None
        ):
            raise ArgumentError(f"The action commands {twice!r} under two names.")
        ranges = [(max(a.control_range[0], -_LARGEST), min(a.control_range[1], _LARGEST)) for a in actuators]
        plausible = [self._plausible_range(actuator) for actuator in actuators]
        ordinary = [(max(a[0], b[0]), min(a[1], b[1])) for a, b in zip(ranges, plausible, strict=True)]
        return Plan(names, tuple(a.key for a in actuators), indices, ranges, plausible, ordinary)

    def _plausible_range(self, actuator: Actuator) -> tuple[float, float]:
        """One turn beyond what a hinge's servo can be told or, where that has no bounds, beyond the joint's limits."""
        joint = self.model.joints.get(actuator.joint or "")
        if actuator.kind != "servo" or joint is None or not joint.turns:
            return UNBOUNDED
        per_radian = actuator.weights[joint.name]
        low, high = actuator.control_range
        if actuator.control_range == UNBOUNDED and joint.limits:
            low, high = sorted(actuator.offset + per_radian * limit for limit in joint.limits)
        turn = math.tau * abs(per_radian)
        return low - turn, high + turn

    def _as_mapping(self, action: object) -> Mapping[Any, Any]:
        if isinstance(action, Mapping):
            return action
        values = action.tolist() if isinstance(action, np.ndarray) else action
        if not isinstance(values, list | tuple) or len(values) != len(self.keys):
            raise checks.refuse("action", f"a mapping, or {len(self.keys)} numbers for {', '.join(self.keys)}", action)
        return dict(zip(self.keys, values, strict=True))

    def observe(self, qpos: Any, qvel: Any) -> dict[str, Any]:
        """An observation's state keys, from the robot's own coordinates along the first axis."""
        observation = {}
        for name, velocity_name, position, velocity in self._observed:
            observation[name], observation[velocity_name] = qpos[position], qvel[velocity]
        if base := self.model.base:
            p, v = base.qpos, base.qvel
            parts = qpos[p : p + 3], qpos[p + 3 : p + 7], qvel[v : v + 3], qvel[v + 3 : v + 6]
            observation.update(zip(BASE_KEYS, parts, strict=True))
        return observation

    def positions(self, qpos: Floats) -> dict[str, Any]:
        """The hinges' and slides' positions and the ball joints' quaternions, from the robot's own `qpos`."""
        return {joint.name: float(qpos[joint.qpos]) for joint in self.scalar_joints} | self.ball_positions(qpos)

    def ball_positions(self, qpos: Floats) -> dict[str, list[float]]:
        """The ball joints' quaternions."""
        balls = (joint for joint in self.model.joints.values() if joint.kind == "ball")
        return {joint.name: qpos[joint.qpos : joint.qpos + 4].tolist() for joint in balls}

    def place(self, keyframe: Keyframe, terrain: Terrain) -> tuple[Floats, Floats]:
        """A keyframe's `qpos` in the world, and its controls. A floating base is raised by the terrain under it.

        Torque motors start at zero, since files put joint angles in their keyframes' controls.
        """
        qpos = keyframe.qpos.copy()
        for joint in self.model.joints.values():
            if joint.kind == "free":
                pose = qpos[joint.qpos : joint.qpos + 7]
                pose[:3] = rotations.rotate(self.record.orientation, pose[:3]) + self.record.position
                pose[3:] = rotations.multiply(self.record.orientation, pose[3:])
        if terrain.kind and self.model.base:
            qpos[self.model.base.qpos + 2] += terrain.height(*self.model.footprint(qpos).T).max()
        controls, positions = np.zeros(len(self.actuators)), self.positions(qpos)
        for i, actuator in self.actuators.items():
            stated = keyframe.ctrl is not None and actuator.kind != "motor" and actuator.key not in self.gains
            wanted = keyframe.ctrl[i] if stated and keyframe.ctrl is not None else actuator.holding(positions)
            controls[i] = np.clip(wanted, *actuator.control_range)
        return qpos, controls


def _bring_into_range(values: list[Any], plan: Plan) -> Excess | None:
    """Check and clamp an action's values in place."""
    excess = Excess({}, [])
    for i, (low, high) in enumerate(plan.ranges):
        value = values[i]
        if type(value) is not float or not math.isfinite(value):
            value = checks.number(f"The action's {plan.names[i]!r}", value)
        values[i] = min(max(value, low), high)
        if values[i] != value:
            excess.clamped[plan.keys[i]] = {"commanded": value, "bounds": [low, high]}
        least, most = plan.plausible[i]
        if not least <= value <= most:
            excess.astray.append(plan.keys[i])
    return excess if any(excess) else None


def _driven(actuator: Actuator, gains: PDGains) -> Actuator:
    """An actuator under a joint drive. Only a servo whose control was already the joint's position keeps its range."""
    joint = str(actuator.joint)
    direct = actuator.kind == "servo" and math.isclose(actuator.weights[joint], 1) and not actuator.offset
    return dataclasses.replace(
        actuator,
        kind="servo",
        control_range=actuator.control_range if direct else UNBOUNDED,
        effort_range=(-gains.effort_limit, gains.effort_limit) if gains.effort_limit else actuator.effort_range,
        weights={joint: 1.0},
        offset=0.0,
        response=None,
    )
