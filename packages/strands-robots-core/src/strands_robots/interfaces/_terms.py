"""An interface's terms on one robot. Each turns its values into a part of a `Posture`, and back."""

from __future__ import annotations

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import IDENTITY
from strands_robots.core.rotations import Floats
from strands_robots.interfaces._arm import Arm, Posture
from strands_robots.interfaces._model import Term
from strands_robots.interfaces._rotation_formats import FORMATS


def with_columns(terms: Sequence[BoundTerm]) -> list[tuple[BoundTerm, slice]]:
    """Each term, with its part of a row of all their values."""
    edges = itertools.accumulate((len(term.columns) for term in terms), initial=0)
    return list(zip(terms, itertools.starmap(slice, itertools.pairwise(edges)), strict=True))


def for_each(columns: Sequence[str], key: str, given: Any) -> Floats:
    """An array with an entry for each column, from a list of as many or from one for all."""
    if isinstance(given, list) and len(given) != len(columns):
        raise ArgumentError(f"{key} has {len(given)} entries for these {len(columns)}: {', '.join(columns)}.")
    return np.full(len(columns), given)


class BoundTerm(ABC):
    """Values are shaped (arms, columns). `origin` is the posture that a delta or a velocity counts from."""

    def __init__(self, spec: Term, arm: Arm, columns: Sequence[str]) -> None:
        self.spec = spec
        self._arm = arm
        self.columns = list(spec.names or columns)
        self.is_relative = spec.mode != "position"
        for_each(columns, "names", self.columns)
        self._scale = for_each(columns, "scale", spec.scale)
        self._offset = for_each(columns, "offset", spec.offset)

    def per_step(self, period: float) -> None:
        """From now on a velocity stands for the way that it makes in this many seconds."""
        if self.spec.mode == "velocity":
            self._scale = self._scale * period
            self._offset = self._offset * period

    def _quantities(self, values: Floats) -> Floats:
        return values * self._scale + self._offset

    def _values(self, quantities: Floats) -> Floats:
        return (quantities - self._offset) / self._scale

    def bounds(self) -> Floats:
        """The least and the greatest values that make sense, shaped (2, columns)."""
        return np.outer([-1, 1], np.full(len(self.columns), self.spec.limit or math.inf))

    def clip(self, values: Floats) -> Floats:
        """As they take effect."""
        return np.clip(values, -self.spec.limit, self.spec.limit) if self.spec.limit else values

    def are_sound(self, values: Floats) -> bool:
        """Whether finite values all stand for something."""
        return True

    def observe(self, posture: Posture, observations: Mapping[str, Any]) -> Floats:
        """Its values in a state."""
        return self.express(posture, posture)

    @abstractmethod
    def express(self, goal: Posture, origin: Posture) -> Floats:
        """The values that stand for its part of a posture."""

    @abstractmethod
    def apply(self, values: Floats, goal: Posture, origin: Posture) -> None:
        """Set its part of `goal`."""


class JointsTerm(BoundTerm):
    """Positions, deltas or velocities of some joints."""

    def __init__(self, spec: Term, arm: Arm) -> None:
        names = spec.joints or arm.actuated_joints()
        if not names:
            raise ArgumentError("no joint has an actuator of its own.")
        super().__init__(spec, arm, [f"{name}.vel" for name in names] if spec.mode == "velocity" else names)
        self.joints = [arm.index_of(name) for name in names]
        self._limits = arm.limits_of(self.joints)
        unit = self._unit() * [-1 if name in arm.robot.roles.reversed_labels else 1 for name in names]
        self._scale = self._scale * unit
        self._offset = self._offset * unit
        if not self.is_relative and (spec.zero == "middle" or spec.unit == "percent"):
            self._offset = self._offset + self._finite_limits().mean(axis=0)

    def _unit(self) -> Floats:
        """In radians or metres, for each joint."""
        if self.spec.unit == "percent":
            low, high = self._finite_limits()
            return np.asarray((high - low) / 200)
        slides = [self._arm.joints[column] in self._arm.robot.slide_joints for column in self.joints]
        return np.where(slides, 1.0, math.radians(1) if self.spec.unit == "degrees" else 1.0)

    def _finite_limits(self) -> Floats:
        for column, limits in zip(self.joints, self._limits.T, strict=True):
            if not np.isfinite(limits).all():
                raise ArgumentError(f"{self._arm.joints[column]!r} has no limits, so it has no middle and no percent.")
        return self._limits

    def bounds(self) -> Floats:
        if self.is_relative:
            return super().bounds()
        return self.clip(np.sort(self._values(self._limits), axis=0))

    def observe(self, posture: Posture, observations: Mapping[str, Any]) -> Floats:
        if self.is_relative:
            return self._values(self._arm.columns_in(observations, self.joints, ".vel"))
        return super().observe(posture, observations)

    def express(self, goal: Posture, origin: Posture) -> Floats:
        positions = goal.joints[:, self.joints]
        return self._values(positions - origin.joints[:, self.joints] if self.is_relative else positions)

    def apply(self, values: Floats, goal: Posture, origin: Posture) -> None:
        """A position beyond a limit is left to the engine, which clamps it and has the report say so."""
        positions = self._quantities(values)
        if self.is_relative:
            positions = np.clip(origin.joints[:, self.joints] + positions, *self._limits)
        goal.joints[:, self.joints] = positions


class GripperTerm(BoundTerm):
    """How far the gripper is open. Its quantity is the gripper's control."""

    def __init__(self, spec: Term, arm: Arm) -> None:
        super().__init__(spec, arm, ["gripper"])
        opened, closed = self._ends()
        self._scale = np.array([(closed - opened) / (spec.closed - spec.open)])
        self._offset = opened - self._scale * spec.open
        self._low, self._high = sorted((spec.open, spec.closed))
        self._middle = (spec.open + spec.closed) / 2

    def _ends(self) -> Sequence[float]:
        """The controls that open and that close it."""
        role = self._arm.gripper
        servo = self._arm.gripper_servo
        if self.spec.span == "grasp":
            return role.open, role.closed
        if not np.isfinite(servo.control_range).all():
            raise ArgumentError(f"its gripper's {servo.key!r} has no range for span: limits.")
        return sorted(servo.control_range, reverse=role.open > role.closed)

    def bounds(self) -> Floats:
        return np.array([[self._low], [self._high]])

    def clip(self, values: Floats) -> Floats:
        if self.spec.binary:
            return self._middle + np.sign(values - self._middle) * (self._high - self._middle)
        return np.clip(values, self._low, self._high)

    def express(self, goal: Posture, origin: Posture) -> Floats:
        return np.clip(self._values(goal.grip[:, None]), self._low, self._high)

    def apply(self, values: Floats, goal: Posture, origin: Posture) -> None:
        """A binary gripper that is told the exact middle goes on as it was, as robosuite's does."""
        grip = self._quantities(values)[:, 0]
        goal.grip = np.where(values[:, 0] == self._middle, origin.grip, grip) if self.spec.binary else grip


class ToolTerm(BoundTerm):
    """A part of the tool's pose, in some frame."""

    def __init__(self, spec: Term, arm: Arm, columns: Sequence[str]) -> None:
        super().__init__(spec, arm, columns)
        assert arm.kinematics  # it raises for a robot with no tool
        in_world = spec.frame == "world"
        self._base_position = np.array(arm.robot.position) * in_world
        self._base_orientation = np.array(arm.robot.orientation if in_world else IDENTITY)
        self._is_in_base = spec.frame == "base"

    def _axes(self, origin: Posture) -> Floats:
        """The orientation of its frame, in the base's."""
        return origin.tool.orientations if self.spec.frame == "tool" else rotations.inverse(self._base_orientation)


class ToolPositionTerm(ToolTerm):
    """Where the tool point is, or how it moves."""

    def __init__(self, spec: Term, arm: Arm) -> None:
        super().__init__(spec, arm, "xyz")

    def express(self, goal: Posture, origin: Posture) -> Floats:
        way = goal.tool.positions - origin.tool.positions if self.is_relative else goal.tool.positions
        if not self._is_in_base:
            way = rotations.unrotate(self._axes(origin), way)
        return self._values(way if self.is_relative else way + self._base_position)

    def apply(self, values: Floats, goal: Posture, origin: Posture) -> None:
        way = self._quantities(values) if self.is_relative else self._quantities(values) - self._base_position
        if not self._is_in_base:
            way = rotations.rotate(self._axes(origin), way)
        goal.tool = goal.tool._replace(positions=origin.tool.positions + way if self.is_relative else way)


class ToolOrientationTerm(ToolTerm):
    """How the tool is turned, or how it turns."""

    def __init__(self, spec: Term, arm: Arm) -> None:
        self._format = FORMATS[spec.format]
        super().__init__(spec, arm, self._format.columns)

    def are_sound(self, values: Floats) -> bool:
        """Any three angles are a rotation. A quaternion of zeros is none, and nor are two axes in line."""
        return self._format.width == 3 or not np.isnan(self._format.read(self._quantities(values))).any()

    def express(self, goal: Posture, origin: Posture) -> Floats:
        turn = goal.tool.orientations
        if self.is_relative:
            turn = rotations.multiply(turn, rotations.inverse(origin.tool.orientations))
        if not self._is_in_base:
            turn = self._in_frame(turn, rotations.inverse(self._axes(origin)))
        return self._values(self._format.write(turn))

    def apply(self, values: Floats, goal: Posture, origin: Posture) -> None:
        turn = self._format.read(self._quantities(values))
        if not self._is_in_base:
            turn = self._in_frame(turn, self._axes(origin))
        if self.is_relative:
            turn = rotations.multiply(turn, origin.tool.orientations)
        goal.tool = goal.tool._replace(orientations=turn)

    def _in_frame(self, turn: Floats, axes: Floats) -> Floats:
        """An orientation or a turn that is given along `axes`, in the frame that those are given in."""
        turned = rotations.multiply(axes, turn)
        return rotations.multiply(turned, rotations.inverse(axes)) if self.is_relative else turned


_KINDS: dict[str, Callable[[Term, Arm], BoundTerm]] = {
    "joints": JointsTerm,
    "gripper": GripperTerm,
    "tool_position": ToolPositionTerm,
    "tool_orientation": ToolOrientationTerm,
}


def bind_term(spec: Term, arm: Arm) -> BoundTerm:
    """Raises if the robot lacks what the term needs."""
    return _KINDS[spec.term](spec, arm)
