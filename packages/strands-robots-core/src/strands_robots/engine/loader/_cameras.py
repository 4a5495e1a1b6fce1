"""The cameras that robots' files bring, whatever engine renders them."""

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np

from strands_robots.core.errors import ArgumentError
from strands_robots.core.rotations import Floats
from strands_robots.rendering import CameraParams, pinhole


class ModelCameras:
    """Works out where a compiled scene's cameras are, in any of MJCF's tracking modes."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._data = mujoco.MjData(model)

    def view(self, name: str, qpos: Floats, mocap: Floats, width: int, height: int) -> CameraParams:
        """The named camera, with the world at one environment's state."""
        model = self._model
        data = self._data
        i = self._model.camera(name).id
        if model.cam_projection[i] or np.any(getattr(model, "cam_distortion", np.zeros(model.ncam))[i]):
            raise ArgumentError(f"The camera {name!r} is orthographic or has a lens model; it is no pinhole.")
        data.qpos = qpos
        data.mocap_pos = mocap[:, :3]
        data.mocap_quat = mocap[:, 3:]
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
            stage(model, data)
        camera = pinhole(data.cam_xpos[i], data.cam_xmat[i].reshape(3, 3), model.cam_fovy[i], width, height)
        if model.cam_sensorsize[i].all():
            pixels_per_metre = np.array([width, height]) / model.cam_sensorsize[i]
            camera.K[[0, 1], [0, 1]] = model.cam_intrinsic[i, :2] * pixels_per_metre
            camera.K[:2, 2] -= model.cam_intrinsic[i, 2:] * pixels_per_metre
        return camera
