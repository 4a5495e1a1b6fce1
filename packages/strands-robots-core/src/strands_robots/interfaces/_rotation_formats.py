"""The ways in which policies write an orientation. Each converts arrays that have a row for each arm."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.rotations import Floats

_TINY = 1e-300


class RotationFormat(NamedTuple):
    """`read` gives wxyz quaternions, and `write` takes them. What stands for no rotation at all reads as NaN."""

    columns: tuple[str, ...]
    read: Callable[[Floats], Floats]
    write: Callable[[Floats], Floats]

    @property
    def width(self) -> int:
        """How many values it has."""
        return len(self.columns)


def _lengths(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True)))


def _unit(vectors: Floats) -> Floats:
    lengths = _lengths(vectors)
    return np.asarray(vectors / np.where(lengths > 1e-9, lengths, np.nan))


def _steady(quaternions: Floats) -> Floats:
    """Of q and -q, the one that has no jump near the identity, nor near a tool that points down.

    The usual choice, w >= 0, jumps exactly where a tool points down. LIBERO's states do not.
    """
    return np.asarray(quaternions * np.where(quaternions[:, :1] + quaternions[:, 1:2] < 0, -1.0, 1.0))


def _from_vectors(vectors: Floats) -> Floats:
    angles = _lengths(vectors)
    return np.concatenate([np.cos(angles / 2), vectors * (np.sinc(angles / (2 * np.pi)) / 2)], axis=1)


def _to_vectors(quaternions: Floats) -> Floats:
    steady = _steady(quaternions)
    sines = _lengths(steady[:, 1:])
    angles = 2 * np.arctan2(sines, steady[:, :1])
    return np.asarray(steady[:, 1:] * (angles / np.maximum(sines, _TINY)))


def _from_euler(angles: Floats) -> Floats:
    roll, pitch, yaw = (_from_vectors(angles * axis) for axis in np.eye(3))
    return rotations.multiply(yaw, rotations.multiply(pitch, roll))


def _to_euler(quaternions: Floats) -> Floats:
    """From the half sum and the half difference of roll and yaw, which stay exact where the pitch is a right angle."""
    w, x, y, z = quaternions.T
    half_sum = np.arctan2(x + z, w - y)
    half_difference = np.arctan2(x - z, w + y)
    pitch = 2 * np.arctan2(np.hypot(w + y, x - z), np.hypot(w - y, x + z)) - np.pi / 2
    angles = np.stack([half_sum + half_difference, pitch, half_sum - half_difference], axis=1)
    return np.asarray((angles + np.pi) % (2 * np.pi) - np.pi)


def _to_columns(quaternions: Floats) -> Floats:
    return np.concatenate([rotations.rotate(quaternions, axis) for axis in np.eye(3)[:2]], axis=1)


def _from_columns(columns: Floats) -> Floats:
    """A network's two axes are never quite square, so the second is made so by Gram-Schmidt."""
    first = _unit(columns[:, :3])
    third = _unit(rotations.cross(first, columns[:, 3:]))
    xx, xy, xz = first.T
    yx, yy, yz = rotations.cross(third, first).T
    zx, zy, zz = third.T
    multiples = np.array(  # each row is the quaternion times one of its own components
        [
            [1 + xx + yy + zz, yz - zy, zx - xz, xy - yx],
            [yz - zy, 1 + xx - yy - zz, xy + yx, zx + xz],
            [zx - xz, xy + yx, 1 - xx + yy - zz, yz + zy],
            [xy - yx, zx + xz, yz + zy, 1 - xx - yy + zz],
        ]
    )
    largest = np.diagonal(multiples).argmax(axis=1)
    return _unit(multiples[largest, :, np.arange(len(columns))])


FORMATS = {
    "rotation_vector": RotationFormat(("rx", "ry", "rz"), _from_vectors, _to_vectors),
    "euler": RotationFormat(("roll", "pitch", "yaw"), _from_euler, _to_euler),
    "quaternion_wxyz": RotationFormat(("qw", "qx", "qy", "qz"), _unit, _steady),
    "quaternion_xyzw": RotationFormat(
        ("qx", "qy", "qz", "qw"),
        lambda values: _unit(np.roll(values, 1, axis=1)),
        lambda quaternions: np.roll(_steady(quaternions), -1, axis=1),
    ),
    "matrix_columns": RotationFormat(("r11", "r21", "r31", "r12", "r22", "r32"), _from_columns, _to_columns),
    "matrix_rows": RotationFormat(
        ("r11", "r12", "r13", "r21", "r22", "r23"),
        lambda rows: rotations.inverse(_from_columns(rows)),
        lambda quaternions: _to_columns(rotations.inverse(quaternions)),
    ),
}
