"""Finds the part of an endless plane that a camera sees.

MuJoCo draws such a plane as 40,000 squares around the camera, which in software costs more than the rest of a wrist
camera's frame. One that looks down sees a few of them.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import mujoco
import numpy as np

from strands_robots.engine.loader.appearance import clip_planes
from strands_robots.engine.renderer._shots import Shot

_SQUARES = mujoco.mjMAXPLANEGRID
"""Along each side."""
_SPAN = 2.1
"""Of the whole grid, in distances to the far plane."""
_REACHES = (2, 6, 16)
"""The patches that there are, in squares from the middle to an edge."""
_MOST_HAZE = 0.6
"""More reaches the largest patch."""


class Patch(NamedTuple):
    """The middle of MuJoCo's grid."""

    spacing: tuple[float, float]
    """Along x and y, in metres."""
    reach: int

    @property
    def corners(self) -> Any:
        """Each square's four normals and positions, in the order in which MuJoCo draws them."""
        places = np.mgrid[-self.reach : self.reach, -self.reach : self.reach].reshape(2, -1).T
        squares = (places[:, None] + [[0, 0], [1, 0], [1, 1], [0, 1]]) * self.spacing
        corners = np.zeros((len(squares), 4, 6), dtype=np.float32)
        corners[..., 2] = 1
        corners[..., 3:5] = squares
        return corners


def patch_in_sight(model: Any, plane: Any, shot: Shot) -> Patch | None:
    """The least that covers what a shot sees of a plane's `mujoco.MjvGeom`. None if it needs the whole plane."""
    if plane.size[:2].any() or model.vis.map.haze > _MOST_HAZE:
        return None
    camera = shot.eye
    (fx, _, cx), (_, fy, cy), _ = camera.K.tolist()
    corners = [[(u - cx) / fx, (cy - v) / fy, -1] for u in (0, camera.width) for v in (0, camera.height)]
    rays = corners @ camera.T_world_cam[:3, :3].T @ plane.mat
    eye = (camera.T_world_cam[:3, 3] - plane.pos) @ plane.mat
    if rays[:, 2].max() >= 0:
        return None
    seen = eye[:2] - rays[:, :2] * eye[2] / rays[:, 2:]
    spacing = _spacing(model, plane.matid)
    needed = np.abs(seen / spacing).max()
    return next((Patch(spacing, reach) for reach in _REACHES if reach > needed), None)


def _spacing(model: Any, material: int) -> tuple[float, float]:
    """The grid has a margin of the step by which it follows the camera, which is one repeat of its texture."""
    span = _SPAN * clip_planes(model)[1]
    repeats = model.mat_texrepeat[material].tolist() if material >= 0 else [0, 0]
    x, y = ((span + 2 * (2 / repeat if repeat > 0 else span / (_SQUARES - 2))) / _SQUARES for repeat in repeats)
    return x, y
