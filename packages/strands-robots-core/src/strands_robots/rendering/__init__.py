"""Cameras and video, as every backend sees them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = ["CameraParams", "VideoWriter", "look_at", "pinhole"]

ZNEAR = 0.01
ZFAR = 100.0


@dataclass(frozen=True, eq=False)
class CameraParams:
    """A pinhole camera. Pixel (u, v) counts from the top left, and its centre is (u + 0.5, v + 0.5)."""

    K: NDArray[np.float64]
    """Intrinsics in pixels, (3, 3)."""
    T_world_cam: NDArray[np.float64]
    """World from camera, (4, 4). The camera has +X right and +Y up, and looks along -Z."""
    width: int
    height: int
    znear: float
    zfar: float
    """The clip planes, in metres. Depth is `zfar` where nothing is seen."""


def pinhole(position: ArrayLike, rotation: ArrayLike, fov: float, width: int, height: int) -> CameraParams:
    """A camera with square pixels.

    Args:
        position: In metres, in the world frame.
        rotation: A 3 by 3 matrix from the camera's frame to the world's, as `look_at` gives.
        fov: The vertical field of view, in degrees.
        width: In pixels.
        height: In pixels.
    """
    focal = height / 2 / math.tan(math.radians(fov) / 2)
    pose = np.eye(4)
    pose[:3, :3] = rotation
    pose[:3, 3] = position
    intrinsics = np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
    return CameraParams(intrinsics, pose, width, height, ZNEAR, ZFAR)


def look_at(position: ArrayLike, target: ArrayLike, up: ArrayLike | None = None) -> NDArray[np.float64]:
    """The rotation of a camera that faces `target`.

    Args:
        position: The camera's, in metres.
        target: The point that it looks at, in metres.
        up: The direction that is up in its image, which must not be along the view. By default z; looking straight
            down or up, +x is then right.
    """
    back = np.subtract(position, target, dtype=float)
    back /= np.linalg.norm(back)
    if up is not None:
        across = np.cross(np.asarray(up, dtype=float), back)
        across /= np.linalg.norm(across)
        return np.column_stack([across, np.cross(back, across), back])
    level = math.hypot(back[0], back[1])
    right = np.array([-back[1], back[0], 0]) / level if level > 1e-9 else np.array([1.0, 0, 0])
    return np.column_stack([right, np.cross(back, right), back])


class VideoWriter(Protocol):
    """An open video file."""

    def write(self, frame: NDArray[np.uint8]) -> None:
        """Append a frame.

        Args:
            frame: (H, W, 3) RGB.
        """

    def close(self) -> None:
        """Finish the file."""
