"""Turns MJCF's actuators and springs into what PhysX has: a drive and an effort on each joint, and wrenches."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import mujoco
import numpy as np

from strands_robots.backends.isaac.mechanism import Mechanism, mimics
from strands_robots.core import rotations
from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.inspection import keyword
from strands_robots.simulation.physics import Drive

UNLIMITED = 1e10


class Transmission(NamedTuple):
    """An actuator's length is offset + gear * q, where q is measured from the joint's reference position."""

    joint: int
    gear: float
    offset: float


def transmission(model: Any, actuator: int) -> Transmission | None:
    """None unless it acts on one hinge or slide, or on a fixed tendon whose joints all mimic one."""
    kind = keyword(mujoco.mjtTrn, model.actuator_trntype[actuator])
    target = int(model.actuator_trnid[actuator, 0])
    if kind in ("joint", "jointinparent") and model.jnt_type[target] >= int(mujoco.mjtJoint.mjJNT_SLIDE):
        shares = {target: 1.0}
    elif kind == "tendon" and keyword(mujoco.mjtWrap, model.wrap_type[model.tendon_adr[target]]) == "joint":
        wraps = range(model.tendon_adr[target], model.tendon_adr[target] + model.tendon_num[target])
        shares = {int(model.wrap_objid[wrap]): float(model.wrap_prm[wrap]) for wrap in wraps}
    else:
        return None
    couplings = mimics(model) if len(shares) > 1 else {}
    leaders = set()
    gear = 0.0
    offset = 0.0
    for joint, share in shares.items():
        leader, lead, ratio = couplings.get(joint, (joint, 0.0, 1.0))
        leaders.add(leader)
        gear += share * ratio
        offset += share * (lead + model.qpos0[model.jnt_qposadr[joint]])
    scale = float(model.actuator_gear[actuator, 0])
    return Transmission(leaders.pop(), scale * gear, scale * offset) if len(leaders) == 1 and scale * gear else None


def is_thruster(model: Any, actuator: int) -> bool:
    """Whether it pushes on a site, in that site's own frame."""
    return keyword(mujoco.mjtTrn, model.actuator_trntype[actuator]) == "site" and model.actuator_trnid[actuator, 1] < 0


def biases(model: Any) -> Any:
    """(nu, 3): force = gain * control + bias . (1, length, speed)"""
    return model.actuator_biasprm[:, :3] * (model.actuator_biastype != 0)[:, None]


def force_range(model: Any, actuator: int, through: Transmission | None) -> Any:
    """The limits of its force before the gear: its own, and those of its joint."""
    low, high = model.actuator_forcerange[actuator] if model.actuator_forcelimited[actuator] else (-np.inf, np.inf)
    if through and model.jnt_actfrclimited[through.joint]:
        least, most = sorted(model.jnt_actfrcrange[through.joint] / through.gear)
        low = max(low, least)
        high = min(high, most)
    return np.array([low, high])


class Actuation:
    """The model's actuators, with some under joint drives. Arrays of joints are in the driver's order.

    A drive's effort is stiffness * (position target - q) + damping * (velocity target - dq), within its limit.
    """

    def __init__(self, mechanism: Mechanism, drives: Mapping[int, Drive]) -> None:
        model = self._model = mechanism.model
        self._mechanism = mechanism
        through = [transmission(model, i) for i in range(model.nu)]
        self._gain = model.actuator_gainprm[:, 0].copy()
        self._bias = biases(model)
        self._range = np.reshape([force_range(model, i, t) for i, t in enumerate(through)], (-1, 2))
        for i, drive in drives.items():
            self._gain[i], self._bias[i], self._range[i] = drive.before_gear(model.actuator_gear[i, 0], np.inf)
        column = {joint: i for i, joint in enumerate(mechanism.joints)}
        self._gears = np.zeros((model.nu, len(column)))
        self._offsets = np.zeros(model.nu)
        for i, t in enumerate(through):
            if t:
                self._gears[i, column[t.joint]] = t.gear
                self._offsets[i] = t.offset
        self._servos = self._bias[:, 1:].any(axis=1)
        self._thrusters = [i for i, t in enumerate(through) if t is None]
        self._find_gains()

    def _find_gains(self) -> None:
        model = self._model
        joints = self._mechanism.joints
        servo_gears = self._gears * self._servos[:, None]
        springs = model.jnt_stiffness[joints]
        if sprung := [j for j, k, driven in zip(joints, springs, servo_gears.any(axis=0), strict=True) if k and driven]:
            raise ArgumentError(f"In Isaac Sim the joint {model.joint(sprung[0]).name!r} takes a spring or a servo.")
        self.stiffness = springs - self._bias[:, 1] @ servo_gears**2
        self.damping = -self._bias[:, 2] @ servo_gears**2
        strongest = np.minimum(np.abs(self._range).max(axis=1, initial=0), UNLIMITED)
        self.limit = np.where(servo_gears.any(axis=0), strongest @ np.abs(servo_gears), UNLIMITED)
        # The effort at q = dq = 0 is linear in the controls, and a target is that effort over the gain.
        at_rest = (self._bias[:, 0] + self._bias[:, 1] * self._offsets) @ servo_gears
        at_rest += springs * (model.qpos_spring - model.qpos0)[model.jnt_qposadr[joints]]
        gains = {"position": self.stiffness, "velocity": self.damping * (self.stiffness == 0)}
        self._targets = {}
        for quantity, gain in gains.items():
            if gain.any():
                inverse = np.divide(1, gain, out=np.zeros_like(gain), where=gain != 0)
                self._targets[quantity] = self._gain[:, None] * servo_gears * inverse, at_rest * inverse

    @property
    def ratings(self) -> Any:
        """`limit`, but on a joint with only motors the most that they can give, for whoever adds gains to a file."""
        model = self._model
        controls = np.where(model.actuator_ctrllimited[:, None], model.actuator_ctrlrange, [-UNLIMITED, UNLIMITED])
        strongest = np.abs(self._open_loop(controls.T)).max(axis=0) @ np.abs(self._gears)
        return np.where((self.stiffness == 0) & (self.damping == 0) & (strongest > 0), strongest, self.limit)

    def commands(self, controls: Any) -> dict[str, Any]:
        """The (N, D) targets and efforts that the scene has a use for."""
        commands = {quantity: controls @ slope + start for quantity, (slope, start) in self._targets.items()}
        if (motor_gears := self._gears * ~self._servos[:, None]).any():
            commands["effort"] = self._open_loop(controls) @ motor_gears
        return {quantity: values.astype(np.float32) for quantity, values in commands.items()}

    def _open_loop(self, controls: Any) -> Any:
        return np.clip(self._gain * controls + self._bias[:, 0], *self._range.T)

    def thrust(self, controls: Any) -> Any | None:
        """The (N, L, 6) wrench on each link's centre of mass, in its own frame."""
        if not self._thrusters or not (forces := self._open_loop(controls))[:, self._thrusters].any():
            return None
        model = self._model
        rest = self._mechanism.rest
        links = self._mechanism.links
        wrenches = np.zeros((len(controls), len(links), 6), np.float32)
        for i in self._thrusters:
            site = model.actuator_trnid[i, 0]
            link = self._mechanism.link_of[model.site_bodyid[site]]
            force, torque = model.actuator_gear[i].reshape(2, 3) @ rest.site_xmat[site].reshape(3, 3).T
            torque = torque + np.cross(rest.site_xpos[site] - rest.xipos[links[link].body], force)
            unit = rotations.unrotate(rest.xquat[links[link].body], np.array([force, torque])).ravel()
            wrenches[:, link] += forces[:, i, None] * unit
        return wrenches

    def forces(self, controls: Any, positions: Any, velocities: Any) -> Any:
        """Each actuator's (N, nu) force, before its gear."""
        lengths = positions @ self._gears.T + self._offsets
        speeds = velocities @ self._gears.T
        constant, stiffness, damping = self._bias.T
        return np.clip(self._gain * controls + constant + stiffness * lengths + damping * speeds, *self._range.T)
