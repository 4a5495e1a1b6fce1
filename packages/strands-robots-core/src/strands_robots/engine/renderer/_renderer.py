"""Renders any pinhole camera with MuJoCo's OpenGL renderer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from strands_robots.engine.renderer import gl
from strands_robots.rendering import CameraParams
from strands_robots.simulation.physics import State

_POSING = (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight, mujoco.mj_flex, mujoco.mj_tendon)
_SHADOW_PIXELS = 2048
_BEYOND = 2
"""MuJoCo draws the sky inside its far plane, with a depth. That plane is this many times as far as the camera's.

Much more makes shadows speckle, because they share its range.
"""


class Renderer:
    """One model's meshes and textures on the GL device.

    Args:
        model: A `mujoco.MjModel`.
        shadows: Whether to draw them. In software they cost many times the frame.
    """

    def __init__(self, model: Any, *, shadows: bool) -> None:
        self._context: Any = None
        self._model = model
        self._data = mujoco.MjData(model)
        model.vis.quality.offsamples = 0  # it would blend depths at edges
        model.vis.quality.shadowsize = _SHADOW_PIXELS if shadows else 0
        self._scene = mujoco.MjvScene(model, maxgeom=model.ngeom + 1000)
        self._scene.flags[mujoco.mjtRndFlag.mjRND_HAZE] = False
        self._options = mujoco.MjvOption()
        self._options.sitegroup[:] = 0
        self._options.flags[mujoco.mjtVisFlag.mjVIS_RANGEFINDER] = False
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_USER
        with gl.current():
            self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        self._context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR

    def render(
        self, state: State, env: int, camera: CameraParams, *, depth: bool, looks: Mapping[str, Any]
    ) -> tuple[NDArray[np.uint8], NDArray[np.float32] | None]:
        """What `Physics.render` gives.

        Args:
            state: Of every environment, on the host.
            env: The index of the one to draw.
            camera: Its pose, its lens and the image's size.
            depth: Whether to give the depth too.
            looks: Each environment's own values of fields of the model, such as `geom_rgba`.
        """
        width = camera.width
        height = camera.height
        context = self._context
        self._aim(camera)
        own_looks = {name: values[env] for name, values in looks.items()}
        self._update_scene(state.qpos[env], state.mocap[env], own_looks)
        rgb = np.empty((height, width, 3), dtype=np.uint8)
        nearness = np.empty((height, width), dtype=np.float32) if depth else None
        viewport = mujoco.MjrRect(0, 0, width, height)
        with gl.current():
            if width > context.offWidth or height > context.offHeight:
                mujoco.mjr_resizeOffscreen(max(width, context.offWidth), max(height, context.offHeight), context)
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
            mujoco.mjr_render(viewport, self._scene, context)
            mujoco.mjr_readPixels(rgb, nearness, viewport, context)
        if nearness is None:
            return rgb[::-1].copy(), None
        near = camera.znear
        far = _BEYOND * camera.zfar  # the buffer is linear in 1 / depth: 1 at near, 0 at far
        metres = 1 / (1 / far + nearness[::-1] * (1 / near - 1 / far))
        return rgb[::-1].copy(), np.minimum(metres, camera.zfar, dtype=np.float32)

    def _update_scene(self, qpos: Any, mocap: Any, looks: Mapping[str, Any]) -> None:
        model = self._model
        data = self._data
        data.qpos = qpos
        data.mocap_pos = mocap[:, :3]
        data.mocap_quat = mocap[:, 3:]
        nominal = {name: getattr(model, name).copy() for name in looks}
        try:
            for name, values in looks.items():
                setattr(model, name, values)
            for stage in _POSING:
                stage(model, data)
            everything = mujoco.mjtCatBit.mjCAT_ALL
            mujoco.mjv_updateScene(model, data, self._options, None, self._camera, everything, self._scene)
        finally:
            for name, values in nominal.items():
                setattr(model, name, values)

    def _aim(self, camera: CameraParams) -> None:
        (fx, _, cx), (_, fy, cy), _ = camera.K
        near = camera.znear
        pose = camera.T_world_cam
        for eye in self._scene.camera:
            eye.pos = pose[:3, 3]
            eye.forward = -pose[:3, 2]
            eye.up = pose[:3, 1]
            eye.frustum_near = near
            eye.frustum_far = _BEYOND * camera.zfar
            eye.frustum_top = near * cy / fy
            eye.frustum_bottom = near * (cy - camera.height) / fy
            eye.frustum_center = near * (camera.width / 2 - cx) / fx
            eye.frustum_width = near * camera.width / 2 / fx

    def close(self) -> None:
        """Free the device's memory, with our context current so that no other's is touched."""
        context = self._context
        self._context = None
        if context is not None:
            with gl.current():
                context.free()

    def __del__(self) -> None:
        self.close()
