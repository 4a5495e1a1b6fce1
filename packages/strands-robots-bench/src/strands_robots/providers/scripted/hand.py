"""Motions of a downward-pointing gripper. Each is a generator that yields once for each control step."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.arrays import Vector
from strands_robots.core.robots import TOOL
from strands_robots.core.rotations import Floats
from strands_robots.providers.scripted.arm import Arm, Wish

Motion = Iterator[None]

UP = np.array([0.0, 0.0, 1.0])
QUARTER_TURN = math.pi / 2

_DOWN = (0.0, 1.0, 0.0, 0.0)
_TURN_SPEED = 2.0  # rad/s
_SETTLED = 0.0015  # m
_LARGEST_SAG = 0.015  # m
_WRIST_SPARE = 0.15  # rad short of its limits


def along(yaw: float) -> Floats:
    """The level direction that has this heading."""
    return np.array([math.cos(yaw), math.sin(yaw), 0.0])


class Hand:
    """The pose and the opening that the expert asks for, and the latest observation."""

    def __init__(self, arm: Arm, observation: Mapping[str, Any], period: float) -> None:
        self.arm = arm
        self.observation = observation
        self.period = period
        self.others: list[Hand] = []
        """The robot's other hands."""
        self.position = self.where(TOOL)
        self._orientation: Vector = self._quaternion(TOOL).tolist()
        self._sag = np.zeros(3)
        self._grip = arm.gripper.open
        self._roll = self.yaw_of(TOOL) - self._bearing(self.position)
        self._first_joints = [float(observation[joint]) for joint in arm.chain]

    def where(self, body: str) -> Floats:
        """A body's position."""
        return np.array(self.observation[f"body.{body}.pos"], dtype=float)

    def height(self, body: str) -> float:
        """Of a body's origin above the floor or the table."""
        return float(self.where(body)[2]) - self.arm.workspace_height

    def _quaternion(self, body: str) -> Floats:
        return np.array(self.observation[f"body.{body}.quat"], dtype=float)

    def yaw_of(self, body: str) -> float:
        """The heading of a body's x axis, or of its y axis if x points up or down."""
        x_axis, y_axis, _ = rotations.matrix(self._quaternion(body)).T
        x, y, _ = x_axis if abs(x_axis[2]) < 0.8 else y_axis
        return math.atan2(y, x)

    def upright_axis(self, body: str) -> Floats:
        """The one of a body's axes, or their opposites, that points most nearly up."""
        axis: Floats = max(rotations.matrix(self._quaternion(body)).T, key=lambda axis: abs(axis[2]))
        return axis * math.copysign(1.0, axis[2])

    def _bearing(self, point: Floats) -> float:
        return math.atan2(point[1] - self.arm.position[1], point[0] - self.arm.position[0])

    def easy_yaw(self, point: Floats, square_to: float | None = None) -> float:
        """The tool's yaw at `point` with the wrist as it started, or the nearest that is square to a cube."""
        relaxed = self._bearing(point) + self._roll
        return relaxed if square_to is None else relaxed + math.remainder(square_to - relaxed, math.pi / 2)

    def reachable_yaw(self, point: Floats, yaw: float, symmetry: float, turn: float = 0.0) -> float:
        """`yaw` or one a multiple of `symmetry` from it: the easiest at `point` from which the wrist can `turn` on."""
        relaxed = self.easy_yaw(point)
        low, high = self._wrist_room

        def strain(twist: float) -> tuple[float, float]:
            past_limits = max(0.0, *(max(low - angle, angle - high) + _WRIST_SPARE for angle in (twist, twist + turn)))
            return past_limits, abs(twist + turn / 2)

        nearest = math.remainder(yaw - relaxed, symmetry)
        return relaxed + min(nearest, nearest - symmetry, nearest + symmetry, key=strain)

    @functools.cached_property
    def _wrist_room(self) -> tuple[float, float]:
        return self.arm.wrist_room(self._first_joints)

    def wish(self) -> Wish:
        """What it asks for in this step."""
        return Wish(self.position + self._sag, self._orientation, self._grip)

    def _ramp(self, seconds: float) -> Iterator[float]:
        """Fractions from 0 to 1 that start and end slowly."""
        steps = max(1, round(seconds / self.period))
        return ((1 - math.cos(math.pi * (i + 1) / steps)) / 2 for i in range(steps))

    def move(self, goal: Floats, yaw: float | None = None, speed: float = 0.25, lean: float = 0.0) -> Motion:
        """Go in a straight line, turning to point down at `yaw`, or `lean` radians from that towards its y axis."""
        start = self.position
        way = goal - start
        facing = self._orientation
        turn: Floats = np.zeros(3)
        if yaw is not None:
            pointing = rotations.multiply_parts(_DOWN, rotations.from_turn((1.0, 0.0, 0.0), -lean)) if lean else _DOWN
            turn = rotations.turns_between(np.array(facing), rotations.multiply(rotations.from_yaw(yaw), pointing))
        angle = math.hypot(*turn)
        axis = (turn / (angle or 1.0)).tolist()
        for fraction in self._ramp(max(math.hypot(*way) / speed, angle / _TURN_SPEED)):
            self.position = start + fraction * way
            self._orientation = rotations.multiply_parts(rotations.from_turn(axis, fraction * angle), facing)
            yield

    def travel(self, goal: Floats, yaw: float, speed: float = 0.25) -> Motion:
        """`move`, but where the shortest turn would wind the wrist up, it turns the other way, in two halves."""
        relaxed = self.easy_yaw(self.position)
        facing = self.yaw_of(TOOL)
        swing = math.remainder(self.easy_yaw(goal) - relaxed, math.tau)
        turn = swing + math.remainder(yaw - relaxed - swing, math.tau) - math.remainder(facing - relaxed, math.tau)
        if abs(turn) > math.pi - _WRIST_SPARE:
            yield from self.move((self.position + goal) / 2, facing + turn / 2, speed)
        yield from self.move(goal, yaw, speed)

    def orbit(self, centre: Floats, angle: float, speed: float) -> Motion:
        """Go round the vertical through `centre`, turning with it. `speed` is in rad/s."""
        spoke = self.position - centre
        facing = self._orientation
        for fraction in self._ramp(abs(angle) / speed):
            turn = rotations.from_yaw(fraction * angle)
            self.position = centre + rotations.rotate(turn, spoke)
            self._orientation = rotations.multiply(turn, facing).tolist()
            yield

    def settle(self, seconds: float = 0.6) -> Motion:
        """Wait for the real tool to arrive, and learn how far soft servos let it sag."""
        for fraction in self._ramp(seconds):
            error = self.position - self.where(TOOL)
            if math.hypot(*error.tolist()) < _SETTLED:
                return
            if fraction > 0.1:
                self._sag = np.clip(self._sag + min(1, 8 * self.period) * error, -_LARGEST_SAG, _LARGEST_SAG)
            yield

    def wait(self, seconds: float) -> Motion:
        """Stay. Unlike `settle`, it does not lean harder on what is in the way."""
        for _ in self._ramp(seconds):
            yield

    def grip(self, closure: float, seconds: float = 0.4) -> Motion:
        """Move the fingers to `closure`, from 0 for open to 1 for closed, and give them time."""
        start = self._grip
        gripper = self.arm.gripper
        for fraction in self._ramp(seconds):
            self._grip = start + fraction * (gripper.open + closure * (gripper.closed - gripper.open) - start)
            yield
        yield from self.wait(seconds / 2)
