"""Prints patterns over a traced frame, on the host."""

from __future__ import annotations

from typing import Any

import numpy as np

from strands_robots.engine.patterns import NEUTRAL, Pattern, Patterns
from strands_robots.rendering import CameraParams


def print_patterns(rgb: Any, patterns: Patterns, camera: CameraParams, geoms: Any, depths: Any) -> None:
    """Change a frame in place. Each of its pixels shows a geom at a depth, or with a depth of zero or less the sky."""
    rays = _rays(camera)
    is_hit = depths > 0
    for pattern, wears_it in patterns.surfaces:
        pixels = is_hit & wears_it[geoms]
        points = camera.T_world_cam[:3, 3] + rays[pixels] * depths[pixels, None]
        rgb[pixels] = _printed(rgb[pixels], pattern, points)
    skywards = rays[~is_hit]
    rgb[~is_hit] = _printed(rgb[~is_hit], patterns.sky, skywards / np.linalg.norm(skywards, axis=1, keepdims=True))


def _rays(camera: CameraParams) -> Any:
    """From the camera to each pixel's centre at a depth of 1 m, in the world's frame."""
    (fx, _, cx), (_, fy, cy), _ = camera.K
    right, up, back = camera.T_world_cam[:3, :3].T
    across = (np.arange(camera.width) + 0.5 - cx) / fx
    upwards = (cy - np.arange(camera.height) - 0.5) / fy
    return across[:, None] * right + (upwards[:, None] * up - back)[:, None]


def _printed(colors: Any, pattern: Pattern, points: Any) -> Any:
    side = len(pattern.tile)
    columns, rows = np.floor(side * pattern.mapping @ points.T).astype(int) % side
    return np.minimum(np.round(colors * (pattern.tile[rows, columns] / NEUTRAL)), 255)
