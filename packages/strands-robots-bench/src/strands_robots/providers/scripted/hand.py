"""Motions of a downward-pointing gripper. Each is a generator that yields once for each control step."""

from __future__ import annotations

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

_DOWN = (0.0, 1.0, 0.0, 0.0)
_TURN_SPEED = 2.0  # rad/s
_SETTLED = 0.0015  # m
_LARGEST_SAG = 0.015  # m


class Hand:
    """The pose and the opening that the expert asks for, and the latest observation."""

    def __init__(self, arm: Arm, observation: Mapping[str, Any], period: float) -> None:
        self.arm = arm
        self.observation = observation
        self.period = period
        self.position = self.where(TOOL)
        self._orientation: Vector = self._quaternion(TOOL).tolist()
        self._sag = np.zeros(3)
        self._grip = arm.gripper.open
        self._roll = self.yaw_of(TOOL) - self._bearing(self.position)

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

    def _bearing(self, point: Floats) -> float:
        return math.atan2(point[1] - self.arm.position[1], point[0] - self.arm.position[0])

    def easy_yaw(self, point: Floats, square_to: float | None = None) -> float:
        """The tool's yaw at `point` with the wrist as it started, or the nearest that is square to a cube."""
        relaxed = self._bearing(point) + self._roll
        return relaxed if square_to is None else relaxed + math.remainder(square_to - relaxed, math.pi / 2)

    def wish(self) -> Wish:
        """What it asks for in this step."""
        return Wish(self.position + self._sag, self._orientation, self._grip)

    def _ramp(self, seconds: float) -> Iterator[float]:
        """Fractions from 0 to 1 that start and end slowly."""
        steps = max(1, round(seconds / self.period))
        return ((1 - math.cos(math.pi * (i + 1) / steps)) / 2 for i in range(steps))

    def move(self, goal: Floats, yaw: float | None = None, speed: float = 0.25) -> Motion:
        """Go in a straight line, turning to point down at `yaw`."""
        start = self.position
        way = goal - start
        facing = self._orientation
        turn: Floats = np.zeros(3)
        if yaw is not None:
            turn = rotations.turns_between(np.array(facing), rotations.multiply(rotations.from_yaw(yaw), _DOWN))
        angle = math.hypot(*turn)
        axis = (turn / (angle or 1.0)).tolist()
        for fraction in self._ramp(max(math.hypot(*way) / speed, angle / _TURN_SPEED)):
            self.position = start + fraction * way
            self._orientation = rotations.multiply_parts(rotations.from_turn(axis, fraction * angle), facing)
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

    def grip(self, closure: float, seconds: float = 0.4) -> Motion:
        """Move the fingers to `closure`, from 0 for open to 1 for closed, and give them time."""
        start = self._grip
        gripper = self.arm.gripper
        for fraction in self._ramp(seconds):
            self._grip = start + fraction * (gripper.open + closure * (gripper.closed - gripper.open) - start)
            yield
        for _ in self._ramp(seconds / 2):
            yield
