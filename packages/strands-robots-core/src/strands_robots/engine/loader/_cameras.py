"""The cameras that files bring, whatever engine renders them."""

from __future__ import annotations

import dataclasses
import threading
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from strands_robots.core.checks import MAX_IMAGE_SIDE
from strands_robots.core.rotations import Floats
from strands_robots.engine.loader._bounds import posed
from strands_robots.engine.loader.inspection import keyword, set_coordinates
from strands_robots.rendering import CameraParams, pinhole
from strands_robots.simulation.models import DEFAULT_IMAGE_SIZE

_DEFAULT_IPD = 0.068  # m
_RENDERED_OUTPUTS = int(mujoco.mjtCamOutBit.mjCAMOUT_RGB) | int(mujoco.mjtCamOutBit.mjCAMOUT_DEPTH)


def why_no_pinhole(model: Any, camera: int) -> str | None:
    """What keeps a camera from being rendered, as the end of a sentence about it."""
    if model.cam_projection[camera]:
        return f"has the {keyword(mujoco.mjtProjection, model.cam_projection[camera])} projection"
    if hasattr(model, "cam_distortion") and model.cam_distortion[camera].any():
        return "has lens distortion"
    return None


def image_size(model: Any, camera: int) -> tuple[int, int]:
    """A camera's own width and height: its `resolution` within the limit, or else one of its sensor's shape."""
    size = np.array(DEFAULT_IMAGE_SIZE, dtype=float)
    if _has_resolution(model, camera):
        size = model.cam_resolution[camera].astype(float)
    elif model.cam_sensorsize[camera].all():
        size = model.cam_sensorsize[camera] / model.cam_sensorsize[camera, 1] * size[1]
    width, height = np.maximum(np.round(size * min(1, MAX_IMAGE_SIDE / size.max())), 1)
    return int(width), int(height)


def _has_resolution(model: Any, camera: int) -> bool:
    return bool(model.cam_resolution[camera].max() > 1 and model.cam_resolution[camera].all())


def report_cameras(model: Any, notes: list[str], unused: list[str]) -> None:
    """Say which of a file's cameras are not rendered as it states."""
    for camera in range(model.ncam):
        name = model.camera(camera).name
        if why := why_no_pinhole(model, camera):
            notes.append(f"The camera {name!r} was left out: it {why}, and only pinhole cameras are rendered.")
        elif model.cam_resolution[camera].max() > MAX_IMAGE_SIDE:
            width, height = image_size(model, camera)
            notes.append(f"The camera {name!r} was scaled to {width} by {height}, the largest image of its shape.")
        if model.cam_output[camera] & ~_RENDERED_OUTPUTS:
            unused.append(f"the outputs of the camera {name!r} other than colour and depth")
        if not np.isclose(model.cam_ipd[camera], _DEFAULT_IPD):
            unused.append(f"the stereo baseline of the camera {name!r}")


class ModelCameras:
    """Works out where a compiled scene's cameras are, in any of MJCF's tracking modes. Any thread may ask."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._data = posed(model, model.qpos0)
        self._start_centres = self._data.xipos.copy()
        self._lock = threading.Lock()

    def _place_bodies(self, qpos: Floats, mocap: Floats) -> None:
        set_coordinates(self._data, qpos, mocap)
        mujoco.mj_kinematics(self._model, self._data)

    def pose_of(self, body: int, qpos: Floats, mocap: Floats) -> tuple[Floats, Floats]:
        """The position and the rotation matrix of a body that carries a camera, at one environment's state."""
        with self._lock:
            self._place_bodies(qpos, mocap)
            return self._data.xpos[body].copy(), self._data.xmat[body].reshape(3, 3).copy()

    def view(self, name: str, bodies: slice, qpos: Floats, mocap: Floats, width: int, height: int) -> CameraParams:
        """The named camera, with the world at one environment's state. `bodies` are those of the camera's file."""
        model = self._model
        data = self._data
        i = model.camera(name).id
        with self._lock:
            self._place_bodies(qpos, mocap)
            mujoco.mj_comPos(model, data)
            mujoco.mj_camlight(model, data)
            position = data.cam_xpos[i]
            if model.cam_bodyid[i] == 0 and model.cam_mode[i] == int(mujoco.mjtCamLight.mjCAMLIGHT_TRACKCOM):
                position = model.cam_pos[i] + self._travel(bodies)
            camera = pinhole(position, data.cam_xmat[i].reshape(3, 3), model.cam_fovy[i], width, height)
        if model.cam_sensorsize[i].all():
            return dataclasses.replace(camera, K=_intrinsics(model, i, width, height))
        return camera

    def _travel(self, bodies: slice) -> Floats:
        """How far a file's centre of mass has moved. In the world's body, MuJoCo would follow the whole world's."""
        masses = self._model.body_mass[bodies]
        moved: Floats = masses @ (self._data.xipos - self._start_centres)[bodies] / (masses.sum() or 1)
        return moved


def _intrinsics(model: Any, camera: int, width: int, height: int) -> NDArray[np.float64]:
    """The sensor's height fills the image's, and pixels keep their shape. So a wider image shows more to the sides."""
    sensor = model.cam_sensorsize[camera].astype(float)
    pixels = model.cam_resolution[camera] if _has_resolution(model, camera) else sensor
    pixels_per_metre = pixels / sensor * height / pixels[1]
    fx, fy = model.cam_intrinsic[camera, :2] * pixels_per_metre
    cx, cy = np.array([width, height]) / 2 - model.cam_intrinsic[camera, 2:] * pixels_per_metre
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
