"""The pieces that an observation vector is made of. Vectors are in the base's own frame."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from strands_robots.core import checks
from strands_robots.core.rotations import Floats, down, unrotate
from strands_robots.policies import Observation


class Inputs(NamedTuple):
    """All that a term may read, for one environment or with a leading axis of several."""

    observation: Observation
    joints: Sequence[str]
    default_pose: Floats
    command: list[float]
    last_action: Floats
    seconds: Floats


_Reader = Callable[[Inputs], Any]

_VECTORS: dict[str, _Reader] = {
    "base_linear_velocity": lambda i: unrotate(i.observation["base_quat"], i.observation["base_lin_vel"]),
    "base_angular_velocity": lambda i: i.observation["base_ang_vel"],
    "gravity": lambda i: down(i.observation["base_quat"]),
    "command": lambda i: i.command,
}
_PER_JOINT: dict[str, _Reader] = {
    "joint_offsets": lambda i: np.array([i.observation[joint] for joint in i.joints]).T - i.default_pose,
    "joint_positions": lambda i: np.array([i.observation[joint] for joint in i.joints]).T,
    "joint_velocities": lambda i: np.array([i.observation[f"{joint}.vel"] for joint in i.joints]).T,
    "last_action": lambda i: i.last_action,
}


def numbers(label: str, value: object, count: int) -> Floats:
    """`count` numbers, or one that stands for them all."""
    if isinstance(value, list):
        return np.array(checks.vector(label, value, count))
    return np.full(count, checks.number(label, value))


class Term:
    """One entry of a layout's `observation`: a name, or a mapping with `term` and `scale`."""

    def __init__(self, entry: object, joint_count: int) -> None:
        fields = checks.mapping("The entry", {"term": entry} if isinstance(entry, str) else entry, required=["term"])
        self.name = checks.choice("term", fields["term"], [*_VECTORS, *_PER_JOINT, "gait_phase"])
        own = ("frequency", "start") if self.name == "gait_phase" else ()
        checks.mapping(self.name, fields, ("term", "scale", *own), own)
        if own:
            self.read, self.width = _gait_phase(fields["frequency"], fields["start"])
        else:
            self.read = (_VECTORS | _PER_JOINT)[self.name]
            self.width = 3 if self.name in _VECTORS else joint_count
        self.scale = numbers("scale", fields.get("scale", 1.0), self.width)


def _gait_phase(frequency: object, start: object) -> tuple[_Reader, int]:
    """The cosines and then the sines of clocks that turn `frequency` times a second from the angles `start`."""
    rate = math.tau * checks.positive("frequency", frequency)
    angles = np.array([checks.number("start", angle) for angle in checks.sequence("start", start)])
    return lambda i: np.concatenate([f(angles + rate * i.seconds) for f in (np.cos, np.sin)], axis=-1), 2 * len(angles)
