"""Turns what a policy says into a robot's controls."""

from __future__ import annotations

import dataclasses
import itertools
import math
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.arrays import NUMPY, Arrays
from strands_robots.core.errors import ArgumentError, show, unknown_name
from strands_robots.core.robots import UNBOUNDED, Actuator, PDGains
from strands_robots.simulation.env import Excess
from strands_robots.simulation.physics import Drive

if TYPE_CHECKING:
    from strands_robots.engine.loader import FileModel

_AT_LIMIT = 1 - 1e-5  # single-precision engines stop just short of a limit
_LARGEST = sys.float_info.max
_ROUNDING = 1e-6
"""A limit in single precision, as networks and datasets have it, may be this share past it. That is not reported."""

Range = tuple[float, float]


class Command:
    """The actuators that an action's names stand for, and what they take.

    A hinge's target outside its `plausible` range is more than a turn beyond its control range.
    """

    def __init__(self, names: tuple[Any, ...], actuators: Mapping[int, Actuator], plausible: Sequence[Range]) -> None:
        self.names = names
        self.keys = tuple(actuator.key for actuator in actuators.values())
        self.indices = list(actuators)
        """In the robot's own controls."""
        in_order = self.indices == list(range(len(self.indices)))
        self._columns = slice(len(self.indices)) if in_order else self.indices
        """The same as an array's index. A slice is much the quicker."""
        ranges = np.reshape([actuator.control_range for actuator in actuators.values()], (-1, 2))
        self._low, self._high = np.clip(ranges, -_LARGEST, _LARGEST).T
        self._nearly_low, self._nearly_high = (ranges + _ROUNDING * np.abs(ranges) * [-1, 1]).T
        self._least, self._most = np.reshape(plausible, (-1, 2)).T
        self._ordinary_low = np.maximum(self._low, self._least)
        self._ordinary_high = np.minimum(self._high, self._most)
        self._ordinary = list(zip(self._ordinary_low.tolist(), self._ordinary_high.tolist(), strict=True))
        self._bounds: dict[Arrays, tuple[Any, Any]] = {}

    def clamp(self, rows: Any, xp: Arrays = NUMPY) -> Any:
        """Rows of values, inside the control ranges. They are arrays of `xp`, which may be on a device."""
        if xp not in self._bounds:
            self._bounds[xp] = xp.asarray(self._low), xp.asarray(self._high)
        return rows.clip(*self._bounds[xp])

    def write_rows(self, controls: Any, rows: Any, envs: Any = None) -> None:
        """Put rows of values in the robot's own controls: one for each of `envs`, or with None for all."""
        if envs is None:
            controls[:, self._columns] = rows
        else:
            controls[envs[:, None], self.indices] = rows

    def are_ordinary(self, rows: Any) -> bool:
        """Whether rows of values are all finite, in range and plausible, as nearly all are."""
        return bool(np.count_nonzero((self._ordinary_low <= rows) & (rows <= self._ordinary_high)) == rows.size)

    def is_ordinary(self, values: Sequence[Any]) -> bool:
        """The same for one action, whose values must also be plain floats."""
        for value, (low, high) in zip(values, self._ordinary):  # noqa: B905 (the keyword costs more than the loop)
            if type(value) is not float or not low <= value <= high:
                return False
        return True

    def out_of_range(self, rows: Any) -> tuple[Any, Any]:
        """Which of these finite values get clamped, and which are hinge targets that miss by more than a turn."""
        return (rows < self._nearly_low) | (rows > self._nearly_high), (rows < self._least) | (rows > self._most)

    def checked(self, values: Sequence[Any]) -> tuple[list[float], Excess | None]:
        """One action's values as controls, and what was out of range. Raises unless each is a finite number."""
        numbers = [checks.number(f"The action's {name!r}", v) for name, v in zip(self.names, values, strict=True)]
        if self.is_ordinary(numbers):
            return numbers, None
        row = np.array(numbers)
        clamped, turns_out = self.out_of_range(row)
        details = {
            self.keys[i]: {"commanded": numbers[i], "bounds": [self._low.item(i), self._high.item(i)]}
            for i in np.flatnonzero(clamped)
        }
        return self.clamp(row).tolist(), Excess(details, list(itertools.compress(self.keys, turns_out)))


class ActionSpace:
    """A robot's actuators under its present joint drives. Indices are those of the robot's own controls."""

    def __init__(self, robot: str, model: FileModel) -> None:
        self._robot = robot
        self._model = model
        self.keys = [actuator.key for actuator in model.actuators.values()]
        self._indices = self._spellings()
        self.set_gains({})

    def _spellings(self) -> dict[str, int]:
        """Every name that commands an actuator: its key, its joint, a label, and each with the robot's prefix."""
        actuators = self._model.actuators
        joints = [actuator.joint for actuator in actuators.values()]
        by_key = {actuator.key: index for index, actuator in actuators.items()}
        by_joint = {a.joint: index for index, a in actuators.items() if a.joint and joints.count(a.joint) == 1}
        labels = self._model.roles.joint_labels
        by_label = {label: by_joint[joint] for label, joint in labels.items() if joint in by_joint}
        bare = by_label | by_joint | by_key
        return {f"{self._robot}/{name}": index for name, index in bare.items()} | bare

    def set_gains(self, gains: Mapping[str, PDGains]) -> None:
        """Put these action keys, and no others, under joint drives."""
        self.gains = dict(gains)
        self.actuators = {
            index: _under_drive(actuator, gains[actuator.key]) if actuator.key in gains else actuator
            for index, actuator in self._model.actuators.items()
        }
        self._latest = self._resolve(())
        self.cache: dict[Any, Any] = {}
        """For what others derive from the actuators and want to keep until the gains change."""

    def drives(self) -> dict[int, Drive]:
        """The port's form of the gains."""
        return {
            index: Drive(gains.kp, gains.kd, actuator.effort_range)
            for index, actuator in self.actuators.items()
            if (gains := self.gains.get(actuator.key))
        }

    def saturated(self, efforts: Any) -> Any:
        """Which of the robot's own efforts, along the last axis and before their gears, are at their force limits."""
        if "limits" not in self.cache:
            self.cache["limits"] = self._effort_limits().T
        low, high = self.cache["limits"]
        return (efforts <= low) | (efforts >= high)

    def _effort_limits(self) -> Any:
        limits = np.zeros((len(self.actuators), 2))
        for index, actuator in self.actuators.items():
            gear = (self._model.gears[index] or 1) if actuator.joint else 1
            low, high = sorted(_AT_LIMIT * bound / gear for bound in actuator.effort_range)
            limits[index] = low or -math.inf, high or math.inf  # rest is no strain
        return limits

    def actuator(self, name: object) -> Actuator:
        """The model's actuator that a name commands, as it is under no drive."""
        if not isinstance(name, str) or name not in self._indices:
            raise unknown_name("action key", name, self.keys)
        return self._model.actuators[self._indices[name]]

    def write(self, action: Any, controls: Any) -> tuple[tuple[str, ...], Excess | None]:
        """Put one action in `controls`, whole or not at all. Returns its keys, and what was out of range."""
        if type(action) is not dict:
            action = self._as_mapping(action)
        names = tuple(action)
        command = self._latest if names == self._latest.names else self.command(names)
        values = action.values()
        excess = None
        if not command.is_ordinary(values):
            values, excess = command.checked(values)
        for index, value in zip(command.indices, values):  # noqa: B905
            controls[index] = value
        return command.keys, excess

    def command(self, names: tuple[Any, ...]) -> Command:
        """Policies send the same names on every step, so what they stand for is kept."""
        if names != self._latest.names:
            self._latest = self._resolve(names)
        return self._latest

    def _resolve(self, names: tuple[Any, ...]) -> Command:
        if wrong := [name for name in names if name not in self._indices]:
            error = unknown_name("action key", wrong[0], self.keys, "Nothing was applied.")
            error.details = {"unresolved_keys": [n if isinstance(n, str) else show(n) for n in wrong], "applied": []}
            raise error
        actuators: dict[int, Actuator] = {}
        for name in names:
            index = self._indices[name]
            if index in actuators:
                raise ArgumentError(f"The action commands {actuators[index].key!r} under two names.")
            actuators[index] = self.actuators[index]
        return Command(names, actuators, [self._plausible_range(actuator) for actuator in actuators.values()])

    def _plausible_range(self, actuator: Actuator) -> Range:
        """One turn beyond what a hinge's servo can be told or, where that has no bounds, beyond the joint's limits."""
        joint = self._model.joints.get(actuator.joint or "")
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


def _under_drive(actuator: Actuator, gains: PDGains) -> Actuator:
    """Only a servo whose control was already the joint's position keeps its range."""
    joint = str(actuator.joint)
    is_direct = actuator.kind == "servo" and math.isclose(actuator.weights[joint], 1) and not actuator.offset
    return dataclasses.replace(
        actuator,
        kind="servo",
        control_range=actuator.control_range if is_direct and gains.clamps_target else UNBOUNDED,
        effort_range=(-gains.effort_limit, gains.effort_limit) if gains.effort_limit else actuator.effort_range,
        weights={joint: 1.0},
        offset=0.0,
        stiffness=gains.kp,
        response=None,
    )
