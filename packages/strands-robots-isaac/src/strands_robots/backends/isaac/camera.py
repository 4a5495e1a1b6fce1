"""Sets the stage up for one frame, and makes any pinhole's picture of the RTX renderer's."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np

from strands_robots.backends.isaac.process import Worker
from strands_robots.backends.isaac.usd import Written
from strands_robots.backends.isaac.usd.lights import light_pose
from strands_robots.backends.isaac.usd.looks import lens
from strands_robots.backends.isaac.worker.driver import CAMERA
from strands_robots.engine.loader.appearance import colors, texture_of
from strands_robots.engine.loader.inspection import quaternion_of
from strands_robots.engine.loader.lights import LightPoses
from strands_robots.rendering import CameraParams
from strands_robots.simulation.physics import LOOKS

_MARGIN_STEP = 16  # px, so that a jittering camera keeps one size of render product


def _pose(prim: str, position: Any, orientation: Any) -> dict[str, list[float]]:
    """Isaac Sim replaces any other operations of a camera with these and a scale."""
    return {f"{prim}.xformOp:translate": list(map(float, position)), f"{prim}.xformOp:orient": orientation.tolist()}


def _span(pixels: int, centre: float, focal: float, rendered_focal: float) -> tuple[int, Any]:
    """Along one side: the size of a centred image that covers these pixels, and the index of each in it."""
    offsets = (np.arange(pixels) + 0.5 - centre) * rendered_focal / focal
    margin = max(np.abs(offsets).max() + 0.5 - pixels / 2, 0)
    size = pixels + 2 * _MARGIN_STEP * math.ceil(margin / _MARGIN_STEP - 1e-9)
    return size, np.floor(offsets + size / 2).astype(int)


class Camera:
    """It asks only for square pixels and a centred lens, and sends only the attributes that have changed."""

    def __init__(self, model: Any, written: Written, worker: Worker) -> None:
        self._model = model
        self._written = written
        self._worker = worker
        self._light_poses = LightPoses(model)
        self._sent: dict[str, Any] = {}

    def render(self, poses: list[Any], looks: dict[str, Any], camera: CameraParams) -> tuple[Any, Any]:
        """RGB and depth, with the bodies at these poses. `looks` stand in for fields of the model."""
        (fx, _, cx), (_, fy, cy), _ = camera.K
        focal = max(fx, fy)
        (width, columns) = _span(camera.width, cx, fx, focal)
        (height, rows) = _span(camera.height, cy, fy, focal)
        intrinsics = np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
        centred = dataclasses.replace(camera, K=intrinsics, width=width, height=height)
        values = self._scenery(poses, looks) | {f"{CAMERA}.{name}": value for name, value in lens(centred).items()}
        values |= _pose(CAMERA, camera.T_world_cam[:3, 3], quaternion_of(camera.T_world_cam[:3, :3]))
        self._worker.call("edit", {path: value for path, value in values.items() if self._sent.get(path) != value})
        self._sent = values
        rgb, depth = (image[np.ix_(rows, columns)] for image in self._worker.call("capture", width, height))
        return rgb, np.minimum(depth, np.float32(camera.zfar))

    def _scenery(self, poses: list[Any], looks: dict[str, Any]) -> dict[str, Any]:
        model = self._model
        (positions, orientations) = poses
        rgba, direction, diffuse = (looks.get(name, getattr(model, name)) for name in LOOKS)
        places, directions = self._light_poses.at(positions, orientations, direction)
        values: dict[str, Any] = {}
        for light, path in self._written.lights.items():
            values |= _pose(path, *light_pose(places[light], directions[light]))
            values[f"{path}.inputs:color"] = diffuse[light].tolist()
        for body, path in self._written.puppets.items():
            values |= _pose(path, positions[body], orientations[body])
        rgba = colors(model, rgba).tolist()
        return values | {
            path: rgba[geom][: 3 if texture_of(model, geom) is None else 4]
            for geom, path in self._written.tints.items()
        }
