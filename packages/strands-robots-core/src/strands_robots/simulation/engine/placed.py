"""A robot as it stands in one world."""

from __future__ import annotations

import dataclasses
import math
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from strands_robots.core import checks, rotations
from strands_robots.core.errors import ArgumentError, show, unknown_name
from strands_robots.core.robots import UNBOUNDED, Actuator, PDGains
from strands_robots.core.rotations import Floats
from strands_robots.simulation.models import SimRobot
from strands_robots.simulation.physics import Drive
from strands_robots.simulation.predicates.api_state import BASE_KEYS
from strands_robots.simulation.terrain import Terrain

if TYPE_CHECKING:
    from strands_robots.simulation.loader import Joint, Keyframe, RobotModel

_AT_LIMIT = 1 - 1e-5  # single-precision engines stop just short of a limit
_LARGEST = sys.float_info.max

_Plan = tuple[tuple[Any, ...], tuple[str, ...], list[int], list[tuple[float, float]]]
"""An action's names, and the keys, indices and control ranges that they stand for."""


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

    def write_action(self, action: Any, controls: Any) -> tuple[tuple[str, ...], dict[str, Any]]:
        """Put an action in the robot's `controls`, whole or not at all. Returns its keys, and what was clamped."""
        if type(action) is not dict:
            action = self._as_mapping(action)
        names = tuple(action)
        if names != self._plan[0]:
            self._plan = self.plan_for(names)
        _, keys, indices, ranges = self._plan
        values, clamped = [*action.values()], {}
        for i, (low, high) in enumerate(ranges):
            if type(value := values[i]) is not float or not low <= value <= high:
                value = checks.number(f"The action's {names[i]!r}", value)
                values[i] = min(max(value, low), high)
                if values[i] != value:
                    clamped[keys[i]] = {"commanded": value, "bounds": [low, high]}
        for i, index in enumerate(indices):
            controls[index] = values[i]
        return keys, clamped

    def plan_for(self, names: tuple[Any, ...]) -> _Plan:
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
        return names, tuple(a.key for a in actuators), indices, ranges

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

    def positions(self, qpos: Floats) -> dict[str, float]:
        """The scalar joints' positions, from the robot's own `qpos`."""
        return {joint.name: float(qpos[joint.qpos]) for joint in self.scalar_joints}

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
    )
