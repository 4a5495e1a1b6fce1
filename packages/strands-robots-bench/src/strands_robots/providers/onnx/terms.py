"""The pieces that an observation vector is made of. Vectors are in the base's own frame, unless they say."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from strands_robots.core import checks
from strands_robots.core.robots import Ground
from strands_robots.core.rotations import Floats, cross, down, heading, unrotate
from strands_robots.providers.onnx.values import bounds, numbers

MOST_FRAMES = 1000
_MOST_CELLS = 300
"""Along one side of a height scan."""


class Inputs(NamedTuple):
    """All that a term may read, for one environment or with a leading axis of several."""

    observation: Mapping[str, Any]
    joints: Sequence[str]
    default_pose: Floats
    command: list[float] | Floats
    last_action: Floats
    seconds: Floats
    ground: Ground | None


_Reader = Callable[[Inputs], Any]
_Fields = dict[str, Any]


def _linear_velocity(fields: _Fields, _: object) -> tuple[_Reader, int]:
    """Of the base's origin, or of the point `at` in its frame."""

    def of_origin(i: Inputs) -> Floats:
        return unrotate(i.observation["base_quat"], i.observation["base_lin_vel"])

    if "at" not in fields:
        return of_origin, 3
    point = np.array(checks.vector("at", fields["at"], 3))
    return lambda i: of_origin(i) + cross(np.asarray(i.observation["base_ang_vel"]), point), 3


def _of_bodies(part: str, width: int) -> Callable[[_Fields, object], tuple[_Reader, int]]:
    """For a term with that part of each of its `bodies`' poses in the world."""

    def build(fields: _Fields, _: object) -> tuple[_Reader, int]:
        keys = [f"body.{body}.{part}" for body in checks.names("bodies", fields["bodies"])]
        return lambda i: np.concatenate([i.observation[key] for key in keys], axis=-1), width * len(keys)

    return build


def _gait_phase(fields: _Fields, _: object) -> tuple[_Reader, int]:
    """The cosines and the sines of clocks that turn `frequency` times a second from the angles `start`."""
    rate = math.tau * checks.positive("frequency", fields["frequency"])
    angles = np.array([checks.number("start", angle) for angle in checks.sequence("start", fields["start"])])
    waves = (np.sin, np.cos) if checks.flag("sines_first", fields.get("sines_first", False)) else (np.cos, np.sin)
    least_command = checks.number("zero_below", fields.get("zero_below", 0), 0)

    def read(i: Inputs) -> Any:
        if math.hypot(*i.command) < least_command:
            return 0.0
        return np.concatenate([wave(angles + rate * i.seconds) for wave in waves], axis=-1)

    return read, 2 * len(angles)


def _base_height(fields: _Fields, _: object) -> tuple[_Reader, int]:
    return _heights_above(fields, np.zeros(1), np.zeros(1)), 1


def _height_scan(fields: _Fields, _: object) -> tuple[_Reader, int]:
    """The grid is Isaac Lab's and mjlab's: from its rear right corner, with x running fastest unless `ordering: yx`."""
    step = checks.positive("resolution", fields["resolution"])
    size = checks.vector("size", fields["size"], 2, low=0, high=_MOST_CELLS * step)
    ordering = checks.choice("ordering", fields.get("ordering", "xy"), ["xy", "yx"])
    middle_x, middle_y = checks.vector("at", fields.get("at", [0, 0]), 2)
    sides = [np.arange(-length / 2, length / 2 + 1e-9, step) for length in size]
    ahead, left = np.meshgrid(*sides, indexing="xy" if ordering == "xy" else "ij")
    return _heights_above(fields, middle_x + ahead.ravel(), middle_y + left.ravel()), ahead.size


def _heights_above(fields: _Fields, ahead: Floats, left: Floats) -> _Reader:
    """The z of the base or of `body`, less the ground's at points that turn with its heading, less `offset`."""
    offset = checks.number("offset", fields.get("offset", 0))
    prefix = f"body.{fields['body']}." if fields.get("body") else "base_"

    def read(i: Inputs) -> Any:
        assert i.ground is not None
        x, y, z = np.asarray(i.observation[f"{prefix}pos"]).T[..., None]
        yaw = heading(i.observation[f"{prefix}quat"])[..., None]
        cosine = np.cos(yaw)
        sine = np.sin(yaw)
        return (z - offset) - i.ground.height(x + cosine * ahead - sine * left, y + sine * ahead + cosine * left)

    return read


def _of_joints(read: _Reader) -> Callable[[_Fields, Sequence[str]], tuple[_Reader, int]]:
    """For a term with a value for each of the layout's joints, or for each of its own `joints`."""

    def build(fields: _Fields, joints: Sequence[str]) -> tuple[_Reader, int]:
        if "joints" not in fields:
            return read, len(joints)
        names = checks.names("joints", fields["joints"])
        chosen = [joints.index(checks.choice("joint", name, joints)) for name in names]
        return lambda i: read(i)[..., chosen], len(chosen)

    return build


def _positions(i: Inputs) -> Floats:
    return np.array([i.observation[joint] for joint in i.joints]).T


def _velocities(i: Inputs) -> Floats:
    return np.array([i.observation[f"{joint}.vel"] for joint in i.joints]).T


class _Kind(NamedTuple):
    """How to make a term's reader and find its width, from its fields and the layout's joints; and its own keys."""

    build: Callable[[_Fields, Sequence[str]], tuple[_Reader, int]]
    optional: Sequence[str] = ()
    required: Sequence[str] = ()


def _vector(read: _Reader, width: int = 3) -> _Kind:
    return _Kind(lambda fields, joints: (read, width))


_KINDS = {
    "base_linear_velocity": _Kind(_linear_velocity, ["at"]),
    "base_angular_velocity": _vector(lambda i: i.observation["base_ang_vel"]),
    "gravity": _vector(lambda i: down(i.observation["base_quat"])),
    "command": _vector(lambda i: i.command),
    "base_world_position": _vector(lambda i: i.observation["base_pos"]),
    "base_world_orientation": _vector(lambda i: i.observation["base_quat"], 4),
    "base_world_velocity": _vector(lambda i: i.observation["base_lin_vel"]),
    "body_world_positions": _Kind(_of_bodies("pos", 3), required=["bodies"]),
    "body_world_orientations": _Kind(_of_bodies("quat", 4), required=["bodies"]),
    "joint_offsets": _Kind(_of_joints(lambda i: _positions(i) - i.default_pose), ["joints"]),
    "joint_positions": _Kind(_of_joints(_positions), ["joints"]),
    "joint_velocities": _Kind(_of_joints(_velocities), ["joints"]),
    "last_action": _Kind(_of_joints(lambda i: i.last_action), ["joints"]),
    "gait_phase": _Kind(_gait_phase, ["sines_first", "zero_below"], ["frequency", "start"]),
    "base_height": _Kind(_base_height, ["offset", "body"]),
    "height_scan": _Kind(_height_scan, ["ordering", "at", "body"], ["size", "resolution", "offset"]),
}
_COMMON_KEYS = ("term", "scale", "clip", "scale_first", "history")


class Term:
    """One entry of a layout's `observation`: a name, or a mapping with `term` and its options."""

    def __init__(self, entry: object, joints: Sequence[str], outputs: Sequence[str], default_history: int) -> None:
        fields = checks.mapping("The entry", {"term": entry} if isinstance(entry, str) else entry, required=["term"])
        self.name = checks.choice("term", fields["term"], _KINDS)
        kind = _KINDS[self.name]
        checks.mapping(self.name, fields, (*_COMMON_KEYS, *kind.required, *kind.optional), kind.required)
        self.body = checks.optional(checks.name, "body", fields.get("body"))
        self.bodies = [self.body] if self.body else checks.names("bodies", fields.get("bodies", []))
        self.read, self.width = kind.build(fields, outputs if self.name == "last_action" else joints)
        if not self.width:
            raise checks.refuse(self.name, "a term with at least one value", entry)
        self.reads_command = self.name == "command" or bool(fields.get("zero_below"))
        self.reads_ground = self.name in ("base_height", "height_scan")
        self.history = checks.integer("history", fields.get("history", default_history), high=MOST_FRAMES)
        self.scale = numbers("scale", fields.get("scale", 1.0), self.width)
        self.clip = bounds("clip", fields.get("clip"), self.width)
        self.scale_first = checks.flag("scale_first", fields.get("scale_first", False))

    def values(self, inputs: Inputs) -> Floats:
        """As the network gets them."""
        read: Floats = self.read(inputs)
        if self.clip is None:
            return self.scale * read
        return self.clip.clip(self.scale * read) if self.scale_first else self.scale * self.clip.clip(read)
