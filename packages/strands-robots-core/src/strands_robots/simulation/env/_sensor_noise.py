"""The noise of the variation `sensor_noise`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

import numpy as np

from strands_robots.core import rotations
from strands_robots.policies import Observation

_ANGLE = 0.01  # rad
_LENGTH = 0.002  # m
_TURN_RATE = 0.2  # rad/s
_SPEED = 0.05  # m/s
"""The four are the standard deviations at a level of 1."""

_VECTORS = {"pos": _LENGTH, "quat": _ANGLE, "lin_vel": _SPEED, "ang_vel": _TURN_RATE}
"""By the last part of a `base_` or a `body.` key. An orientation is turned about three axes."""
_DRAWS_IN_A_STEP = 2**32

JointKind = Callable[[str], Literal["hinge", "slide"] | None]


class Readings(NamedTuple):
    """The keys of an observation that get noise."""

    numbers: list[str]
    vectors: list[str]
    deviations: rotations.Floats
    """One for each number, and then three for each vector."""

    @classmethod
    def among(cls, keys: Iterable[str], joint_kind: JointKind) -> Readings:
        """`joint_kind` gives None for a name that is no joint's."""
        numbers = {}
        vectors = {}
        for key in keys:
            if deviation := _of_joint(key, joint_kind):
                numbers[key] = deviation
            elif deviation := _of_vector(key):
                vectors[key] = deviation
        return cls(list(numbers), list(vectors), np.append([*numbers.values()], np.repeat([*vectors.values()], 3)))


def _of_joint(key: str, joint_kind: JointKind) -> float | None:
    if kind := joint_kind(key) or joint_kind(key.removeprefix("joint.")):
        return _ANGLE if kind == "hinge" else _LENGTH
    if kind := joint_kind(key.removesuffix(".vel")):
        return _TURN_RATE if kind == "hinge" else _SPEED
    return None


def _of_vector(key: str) -> float | None:
    if key.startswith("body."):
        return _VECTORS.get(key.rpartition(".")[2])
    return _VECTORS.get(key.removeprefix("base_")) if key.startswith("base_") else None


class SensorNoise:
    """One episode's. It is Gaussian, and depends on the seed and the moment alone: not on how often a policy looks."""

    def __init__(self, level: float, seed: int) -> None:
        self._level = level
        self._bits = np.random.PCG64(seed)
        self._first_state = self._bits.state
        self._rng = np.random.Generator(self._bits)

    def disturb(self, observation: Observation, readings: Readings, physics_step: int) -> None:
        """Replace an observation's values with noisy ones."""
        self._bits.state = self._first_state
        self._bits.advance(physics_step * _DRAWS_IN_A_STEP)
        errors = (self._level * readings.deviations * self._rng.standard_normal(len(readings.deviations))).tolist()
        for key, error in zip(readings.numbers, errors, strict=False):
            observation[key] += error
        for index, key in enumerate(readings.vectors):
            first = len(readings.numbers) + 3 * index
            observation[key] = _disturbed(observation[key], errors[first : first + 3])


def _disturbed(vector: list[float], errors: list[float]) -> list[float]:
    if len(vector) == len(errors):
        return [value + error for value, error in zip(vector, errors, strict=True)]
    angle = math.hypot(*errors)
    turn = rotations.from_turn([error / angle for error in errors], angle)
    return [float(part) for part in rotations.multiply_parts(vector, turn)]
