"""The geometry of one picture: what a camera sees, directly or in a mirror."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np

from strands_robots.rendering import CameraParams


@dataclasses.dataclass(frozen=True)
class Mirror:
    """A plane geom that reflects."""

    geom: int
    point: Any
    normal: Any
    reflectance: float


class Window(NamedTuple):
    """A part of a picture, in pixels from its top left."""

    left: int
    right: int
    top: int
    bottom: int


@dataclasses.dataclass(frozen=True)
class Shot:
    """One picture to draw. `far` is OpenGL's far plane, in metres."""

    camera: CameraParams
    far: float
    is_depth_only: bool = False
    mirror: Mirror | None = None
    """With one, the picture is of what that reflects, with left and right swapped."""
    window: Window | None = None
    """With one, a geom that is wholly outside it may be left out."""

    @functools.cached_property
    def eye(self) -> CameraParams:
        """The camera, or its twin behind the mirror."""
        camera = self.camera
        if self.mirror is None:
            return camera
        normal = self.mirror.normal
        reflection = np.eye(4)
        reflection[:3, :3] -= 2 * np.outer(normal, normal)
        reflection[:3, 3] = 2 * (normal @ self.mirror.point) * normal
        intrinsics = camera.K.copy()
        intrinsics[0, 2] = camera.width - intrinsics[0, 2]
        return dataclasses.replace(camera, K=intrinsics, T_world_cam=reflection @ camera.T_world_cam * [-1, 1, 1, 1])

    @functools.cached_property
    def eye_from_world(self) -> Any:
        """(4, 4)"""
        return np.linalg.inv(self.eye.T_world_cam)

    @functools.cached_property
    def projection(self) -> Any:
        """(3, 4): from the eye's frame to a pixel's column and row, each times the depth, and the depth."""
        return np.hstack([self.eye.K * [1, -1, -1], np.zeros((3, 1))])

    def sees(self, centres: Any, half_axes: Any) -> Any:
        """Whether each box may be in the picture. The columns of `half_axes` go from its centre to its faces."""
        columns, rows, depths = self.projection @ self.eye_from_world
        near = depths - [0, 0, 0, self.eye.znear]
        left, right, top, bottom = self.window or (0, self.eye.width, 0, self.eye.height)
        sides = [columns - left * depths, right * depths - columns, rows - top * depths, bottom * depths - rows]
        planes = np.array([*sides, near])
        reach = np.abs(planes[:, :3] @ half_axes) @ np.ones(3)
        return (centres @ planes[:, :3].T + planes[:, 3] + reach >= 0).all(axis=1)

    def pixel_size(self, distances: Any) -> Any:
        """How many metres a pixel spans at these distances."""
        return distances / max(self.eye.K[0, 0], self.eye.K[1, 1])


def aim(scene: Any, camera: CameraParams, far: float) -> None:
    """Give a `mujoco.MjvScene` this camera."""
    (fx, _, cx), (_, fy, cy), _ = camera.K.tolist()
    near = camera.znear
    pose = camera.T_world_cam
    for eye in scene.camera:
        eye.pos = pose[:3, 3]
        eye.forward = -pose[:3, 2]
        eye.up = pose[:3, 1]
        eye.frustum_near = near
        eye.frustum_far = far
        eye.frustum_top = near * cy / fy
        eye.frustum_bottom = near * (cy - camera.height) / fy
        eye.frustum_center = near * (camera.width / 2 - cx) / fx
        eye.frustum_width = near * camera.width / 2 / fx
