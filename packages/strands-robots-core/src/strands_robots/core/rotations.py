"""Quaternion arithmetic on arrays with any leading axes. Quaternions are wxyz and of unit length."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]


def _parts(array: ArrayLike) -> list[Any]:
    """The components; plain floats for a single vector, which are ten times quicker to work with."""
    values = np.asarray(array, dtype=float)
    return list(values.tolist()) if values.ndim == 1 else [values[..., i] for i in range(values.shape[-1])]


def _joined(*parts: Any) -> Floats:
    return np.array(parts) if isinstance(parts[0], float) else np.stack(parts, axis=-1)


def multiply(first: ArrayLike, second: ArrayLike) -> Floats:
    """The rotation `second` followed by `first`."""
    (a, b, c, d), (w, x, y, z) = _parts(first), _parts(second)
    return _joined(
        a * w - b * x - c * y - d * z,
        a * x + b * w + c * z - d * y,
        a * y - b * z + c * w + d * x,
        a * z + b * y - c * x + d * w,
    )


def inverse(quaternion: ArrayLike) -> Floats:
    """The opposite rotation."""
    return np.asarray(np.multiply(quaternion, [1.0, -1.0, -1.0, -1.0]))


def rotate(quaternion: ArrayLike, vector: ArrayLike) -> Floats:
    """A body-frame vector in the world frame."""
    (w, x, y, z), (a, b, c) = _parts(quaternion), _parts(vector)
    tx, ty, tz = 2 * (y * c - z * b), 2 * (z * a - x * c), 2 * (x * b - y * a)
    return _joined(a + w * tx + y * tz - z * ty, b + w * ty + z * tx - x * tz, c + w * tz + x * ty - y * tx)


def unrotate(quaternion: ArrayLike, vector: ArrayLike) -> Floats:
    """A world-frame vector in the body frame."""
    return rotate(inverse(quaternion), vector)


def matrix(quaternion: ArrayLike) -> Floats:
    """The 3 by 3 rotation matrix of one quaternion."""
    return np.array([rotate(quaternion, axis) for axis in np.eye(3)]).T


def from_yaw(yaw: float) -> Floats:
    """A turn about z."""
    return np.array([np.cos(yaw / 2), 0.0, 0.0, np.sin(yaw / 2)])


def heading(quaternion: ArrayLike) -> Floats:
    """The direction of the body's x axis on the ground, in (-pi, pi]."""
    w, x, y, z = _parts(quaternion)
    return np.asarray(np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)))


def tilt(quaternion: ArrayLike) -> Floats:
    """1 - cos of the angle between the body's z axis and the vertical."""
    _, x, y, _ = _parts(quaternion)
    return np.asarray(2 * (x * x + y * y))
