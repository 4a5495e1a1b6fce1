"""Turns MJCF's actuators and springs into what engines have: a drive and an effort on each joint, and wrenches."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import mujoco
import numpy as np

from strands_robots.core import rotations
from strands_robots.core.errors import ArgumentError
from strands_robots.core.rotations import Floats
from strands_robots.engine.loader.inspection import joint_kind, keyword, tendon_shares
from strands_robots.engine.translation._mechanism import Mechanism, mimics
from strands_robots.simulation.physics import Drive, State

UNLIMITED = 1e10
"""The effort that stands for no limit."""


class Transmission(NamedTuple):
    """An actuator's length is offset + gear * q, where q is measured from the joint's reference position."""

    joint: int
    gear: float
    offset: float


def transmission(model: Any, actuator: int) -> Transmission | None:
    """None unless it acts on one hinge or slide, or on a fixed tendon whose joints all mimic one."""
    kind = keyword(mujoco.mjtTrn, model.actuator_trntype[actuator])
    target = int(model.actuator_trnid[actuator, 0])
    if kind in ("joint", "jointinparent") and joint_kind(model, target) in ("hinge", "slide"):
        shares = {target: 1.0}
    elif kind == "tendon":
        shares = tendon_shares(model, target)
    else:
        return None
    couplings = mimics(model) if len(shares) > 1 else {}
    leaders = set()
    gear = 0.0
    offset = 0.0
    for joint, share in shares.items():
        leader, lead, ratio = couplings.get(joint, (joint, 0.0, 1.0))[:3]
        leaders.add(leader)
        gear += share * ratio
        offset += share * (lead + model.qpos0[model.jnt_qposadr[joint]])
    scale = float(model.actuator_gear[actuator, 0])
    return Transmission(leaders.pop(), scale * gear, scale * offset) if len(leaders) == 1 and scale * gear else None


def biases(model: Any) -> Any:
    """(nu, 3): force = gain * control + bias . (1, length, speed)"""
    return model.actuator_biasprm[:, :3] * (model.actuator_biastype != 0)[:, None]


def force_range(model: Any, actuator: int) -> Any:
    """The limits of its force before the gear: its own, and those of its joint."""
    through = transmission(model, actuator)
    low, high = model.actuator_forcerange[actuator] if model.actuator_forcelimited[actuator] else (-np.inf, np.inf)
    if through and model.jnt_actfrclimited[through.joint]:
        least, most = sorted(model.jnt_actfrcrange[through.joint] / through.gear)
        low = max(low, least)
        high = min(high, most)
    return np.array([low, high])


class Actuation:
    """The model's actuators and joint springs, as a drive and an added effort on each of `Mechanism.joints`.

    A drive's effort is stiffness * (position target - q) + damping * (velocity target - dq), within its limit.
    The joint's own damping and friction are not part of it, and lie outside that limit.

    Args:
        mechanism: The links.
        drives: The joint drives that stand in for some actuators, as `Physics.write_drives` gets them.
        scales: (nu,): one environment's `actuator_scale`.
    """

    def __init__(self, mechanism: Mechanism, drives: Mapping[int, Drive], scales: Floats | None = None) -> None:
        self.drives = dict(drives)
        model = self._model = mechanism.model
        self._mechanism = mechanism
        through = [transmission(model, i) for i in range(model.nu)]
        self._gain = model.actuator_gainprm[:, 0].copy()
        self._bias = biases(model)
        self._range = np.reshape([force_range(model, i) for i in range(model.nu)], (-1, 2))
        for i, drive in drives.items():
            self._gain[i], self._bias[i], self._range[i] = drive.before_gear(model.actuator_gear[i, 0], np.inf)
        if scales is not None:
            self._gain *= scales
            self._bias *= scales[:, None]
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
        motor_gears = self._gears * ~self._servos[:, None]
        self._motor_gears = motor_gears if motor_gears.any() else None
        self._find_force_law()

    def _find_force_law(self) -> None:
        """Before its limits, a force is linear in the controls, the joints' positions and their velocities."""
        model = self._model
        self._qpos = model.jnt_qposadr[self._mechanism.joints].astype(np.intp)
        self._qvel = model.jnt_dofadr[self._mechanism.joints].astype(np.intp)
        constant, stiffness, damping = self._bias.T
        self._force_slopes = np.vstack([np.diag(self._gain), self._gears.T * stiffness, self._gears.T * damping])
        self._force_offsets = constant + stiffness * (self._offsets - self._gears @ model.qpos0[self._qpos])
        self._lowest, self._highest = self._range.T.copy()

    def _find_gains(self) -> None:
        model = self._model
        joints = self._mechanism.joints
        servo_gears = self._gears * self._servos[:, None]
        springs = model.jnt_stiffness[joints]
        if sprung := [j for j, k, driven in zip(joints, springs, servo_gears.any(axis=0), strict=True) if k and driven]:
            raise ArgumentError(f"The joint {model.joint(sprung[0]).name!r} has a spring, so here it takes no drive.")
        self.stiffness = springs - self._bias[:, 1] @ servo_gears**2
        """(D,), per radian or metre."""
        self.damping = -self._bias[:, 2] @ servo_gears**2
        """(D,)"""
        strongest = np.minimum(np.abs(self._range).max(axis=1, initial=0), UNLIMITED)
        self.limit = np.where(servo_gears.any(axis=0), strongest @ np.abs(servo_gears), UNLIMITED)
        """(D,), in N m or N."""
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

    def commands(self, controls: Floats) -> dict[str, Floats]:
        """The (N, D) `position` and `velocity` targets and the added `effort`. One that is always zero is left out.

        Args:
            controls: (N, nu)
        """
        commands = {quantity: controls.dot(slope) + start for quantity, (slope, start) in self._targets.items()}
        if self._motor_gears is not None:
            commands["effort"] = self._open_loop(controls).dot(self._motor_gears)
        return commands

    def _open_loop(self, controls: Any) -> Any:
        return self._limited(self._gain * controls + self._bias[:, 0])

    def _limited(self, forces: Floats) -> Floats:
        limited: Floats = np.minimum(np.maximum(forces, self._lowest), self._highest)
        return limited

    def thrust(self, controls: Any) -> Any | None:
        """The (N, links, 6) wrench of the thrusters on each link's centre of mass, in its own frame; or None.

        Args:
            controls: (N, nu)
        """
        if not self._thrusters or not (forces := self._open_loop(controls))[:, self._thrusters].any():
            return None
        model = self._model
        rest = self._mechanism.rest
        links = self._mechanism.links
        wrenches = np.zeros((len(controls), len(links), 6), np.float32)
        for i in self._thrusters:
            site = model.actuator_trnid[i, 0]
            if not self._mechanism.can_move[model.site_bodyid[site]]:
                continue
            link = self._mechanism.link_of[model.site_bodyid[site]]
            force, torque = model.actuator_gear[i].reshape(2, 3) @ rest.site_xmat[site].reshape(3, 3).T
            torque = torque + np.cross(rest.site_xpos[site] - rest.xipos[links[link].body], force)
            unit = rotations.unrotate(rest.xquat[links[link].body], np.array([force, torque])).ravel()
            wrenches[:, link] += forces[:, i, None] * unit
        return wrenches

    def forces(self, controls: Floats, state: State) -> Floats:
        """Each actuator's (N, nu) force, before its gear.

        Args:
            controls: (N, nu)
            state: The port's.
        """
        inputs = np.concatenate([controls, state.qpos.take(self._qpos, 1), state.qvel.take(self._qvel, 1)], axis=1)
        return self._limited(inputs.dot(self._force_slopes) + self._force_offsets)
