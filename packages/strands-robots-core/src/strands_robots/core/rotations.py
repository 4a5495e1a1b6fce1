"""Quaternion arithmetic. Quaternions are wxyz and of unit length.

The functions that end in `_parts` take and give components, each a number or an array. The others are the same on
arrays with any leading axes.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from strands_robots.core.arrays import NUMPY, Arrays, Value, Vector

Floats = NDArray[np.floating[Any]]

_NEXT = np.array([1, 2, 0])
_LAST = np.array([2, 0, 1])
_CONJUGATE = np.array([1.0, -1.0, -1.0, -1.0])
_PRODUCT_ENTRIES = np.array([[0, 1, 2, 3], [1, 0, 3, 2], [2, 3, 0, 1], [3, 2, 1, 0]])
_PRODUCT_SIGNS = np.array([[1.0, -1, -1, -1], [1, 1, -1, 1], [1, 1, 1, -1], [1, -1, 1, 1]])


def multiply_parts(first: Vector, second: Vector) -> Vector:
    """The rotation `second` followed by `first`."""
    a, b, c, d = first
    w, x, y, z = second
    return (
        a * w - b * x - c * y - d * z,
        a * x + b * w + c * z - d * y,
        a * y - b * z + c * w + d * x,
        a * z + b * y - c * x + d * w,
    )


def rotate_parts(quaternion: Vector, vector: Vector) -> Vector:
    """A body-frame vector in the world frame."""
    w, x, y, z = quaternion
    a, b, c = vector
    tx = 2.0 * (y * c - z * b)
    ty = 2.0 * (z * a - x * c)
    tz = 2.0 * (x * b - y * a)
    return a + w * tx + y * tz - z * ty, b + w * ty + z * tx - x * tz, c + w * tz + x * ty - y * tx


def unrotate_parts(quaternion: Vector, vector: Vector) -> Vector:
    """A world-frame vector in the body frame."""
    w, x, y, z = quaternion
    return rotate_parts((w, -x, -y, -z), vector)


def heading_parts(quaternion: Vector, xp: Arrays = NUMPY) -> Value:
    """The direction of the body's x axis on the ground, in (-pi, pi]."""
    w, x, y, z = quaternion
    return xp.apply(np.arctan2, 2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


def tilt_parts(quaternion: Vector) -> Value:
    """1 - cos of the angle between the body's z axis and the vertical."""
    _, x, y, _ = quaternion
    return 2 * (x * x + y * y)


def _parts(array: ArrayLike) -> Vector:
    """Plain floats for a single vector, which are ten times quicker to work with."""
    values = np.asarray(array, dtype=float)
    return list(values.tolist()) if values.ndim == 1 else [values[..., i] for i in range(values.shape[-1])]


def joined(parts: Vector) -> Floats:
    """Components as one array, along its last axis."""
    return np.array(parts) if isinstance(parts[0], float) else np.stack(parts, axis=-1)


def multiply(first: ArrayLike, second: ArrayLike) -> Floats:
    """The rotation `second` followed by `first`."""
    return joined(multiply_parts(_parts(first), _parts(second)))


def inverse(quaternion: ArrayLike) -> Floats:
    """The opposite rotation."""
    return np.asarray(np.multiply(quaternion, _CONJUGATE))


def product_matrix(first: Floats) -> Floats:
    """The 4 by 4 matrix whose product with a quaternion `second` is `multiply(first, second)`."""
    return np.asarray(first.take(_PRODUCT_ENTRIES, -1) * _PRODUCT_SIGNS)


def turns_between(start: Floats, end: Floats) -> Floats:
    """The shortest turn from one orientation to another: its axis in the world frame, times its angle in radians."""
    turn = (product_matrix(end) @ inverse(start)[..., None])[..., 0]
    cosine = turn[..., :1]
    axis = turn[..., 1:]
    sine = np.sqrt((axis * axis).sum(axis=-1, keepdims=True))
    angle = np.copysign(2 * np.arctan2(sine, np.abs(cosine)), cosine)
    return np.asarray(axis * (angle / np.maximum(sine, 1e-300)))


def rotate(quaternion: ArrayLike, vector: ArrayLike) -> Floats:
    """A body-frame vector in the world frame."""
    return joined(rotate_parts(_parts(quaternion), _parts(vector)))


def unrotate(quaternion: ArrayLike, vector: ArrayLike) -> Floats:
    """A world-frame vector in the body frame."""
    return joined(unrotate_parts(_parts(quaternion), _parts(vector)))


def down(quaternion: ArrayLike) -> Floats:
    """The world's -z in the body frame. It is what `unrotate` gives for that, in half the operations."""
    w, x, y, z = _parts(quaternion)
    twice_x = 2.0 * x
    twice_y = 2.0 * y
    return joined((w * twice_y - z * twice_x, -w * twice_x - z * twice_y, x * twice_x - 1.0 + y * twice_y))


def cross(first: Floats, second: Floats) -> Floats:
    """Of the first three numbers along the last axis. `np.cross` spends four times as long on its arguments."""
    return first.take(_NEXT, -1) * second.take(_LAST, -1) - first.take(_LAST, -1) * second.take(_NEXT, -1)


def matrix(quaternion: ArrayLike) -> Floats:
    """The 3 by 3 rotation matrix of one quaternion."""
    return np.array([rotate(quaternion, axis) for axis in np.eye(3)]).T


def from_yaw(yaw: float) -> Floats:
    """A turn about z."""
    return np.array([np.cos(yaw / 2), 0.0, 0.0, np.sin(yaw / 2)])


def from_turn(axis: Vector, angle: float) -> Vector:
    """The components of a turn about a unit axis, by an angle in radians."""
    sine = math.sin(angle / 2)
    x, y, z = axis
    return math.cos(angle / 2), sine * x, sine * y, sine * z


def heading(quaternion: ArrayLike) -> Floats:
    """The direction of the body's x axis on the ground, in (-pi, pi]."""
    return np.asarray(heading_parts(_parts(quaternion)))
