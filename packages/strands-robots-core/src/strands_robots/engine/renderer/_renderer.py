"""Renders any pinhole camera with MuJoCo's OpenGL renderer."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from strands_robots.engine.loader.appearance import clip_planes, has_scenes_look, visible_geoms
from strands_robots.engine.renderer import gl
from strands_robots.rendering import CameraParams
from strands_robots.simulation.physics import Frame, State, View

_POSING = (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight, mujoco.mj_flex, mujoco.mj_tendon)
_BEYOND = 2
"""MuJoCo draws the sky inside its far plane, with a depth. That plane is this many times as far as the camera's.

Much more makes shadows speckle, because they share its range.
"""
_SKY_DISTANCE = 0.7
"""Of that plane's. The sky hides whatever is farther."""
_PER_WRAP = 2
"""The most pieces that a taut tendon is drawn with, for each thing on its path."""
_OPAQUE = 0.995
"""The least alpha at which MuJoCo takes a geom as solid."""
_POINT_LIGHT = int(mujoco.mjtLightType.mjLIGHT_POINT)
_ALL_ROUND = 180
"""OpenGL's cutoff for a light that shines every way."""


class Renderer:
    """One model's meshes and textures on the GL device.

    Args:
        model: A `mujoco.MjModel`.
        shadows: Whether to draw them, and to multisample if the model asks for that. In software they cost many
            times the frame.
    """

    def __init__(self, model: Any, *, shadows: bool) -> None:
        self._context: Any = None
        self._model = model
        self._data = mujoco.MjData(model)
        self._has_scenes_look = has_scenes_look(model)
        self._has_point_lights = _POINT_LIGHT in model.light_type
        self._solids = [geom for geom in visible_geoms(model) if model.geom_rbound[geom]]
        self._scene = mujoco.MjvScene(model, maxgeom=model.ngeom + model.nsite + _PER_WRAP * model.nwrap + 1000)
        self._scene.flags[mujoco.mjtRndFlag.mjRND_HAZE] = model.vis.map.haze > 0
        self._options = mujoco.MjvOption()
        self._options.flags[mujoco.mjtVisFlag.mjVIS_RANGEFINDER] = False
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_USER
        with gl.current(), _replaced(model.vis.quality, {} if shadows else {"offsamples": 0, "shadowsize": 0}):
            self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        self._context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR

    def render_batch(
        self, state: State, views: Sequence[View], *, depth: bool, looks: Mapping[str, Any]
    ) -> list[Frame]:
        """What `Physics.render_batch` gives.

        Args:
            state: Of every environment, on the host. Only `qpos` and `mocap` are read.
            views: The environments and cameras to draw.
            depth: Whether to give the depths too.
            looks: Each environment's own values of fields of the model, such as `geom_rgba`.
        """
        return [self.render(state, env, camera, depth=depth, looks=looks) for env, camera in views]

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
        own_looks = {name: values[env] for name, values in looks.items()}
        rgb = np.empty((camera.height, camera.width, 3), dtype=np.uint8)
        nearness = np.empty((camera.height, camera.width), dtype=np.float32) if depth else None
        far = _BEYOND * camera.zfar
        self._aim(camera, far)
        self._update_scene(state.qpos[env], state.mocap[env], own_looks)
        if self._has_scenes_look:
            self._draw_scene(camera, rgb, nearness)
        else:
            self._draw(camera, rgb, nearness)
        if nearness is None:
            return rgb[::-1].copy(), None
        # The buffer is linear in 1 / depth: 1 at the near plane, 0 at the far one.
        metres = 1 / (1 / far + nearness[::-1] * (1 / camera.znear - 1 / far))
        return rgb[::-1].copy(), np.minimum(metres, camera.zfar, dtype=np.float32)

    def _draw_scene(self, camera: CameraParams, rgb: Any, nearness: Any) -> None:
        """A scene's sky and haze are in the camera's range, and edges may be blended. So depth is drawn apart."""
        if nearness is not None:
            self._draw_depth(camera, nearness)
        self._aim(camera, self._scenes_far_plane(camera))
        self._draw(camera, rgb, None)

    def _draw_depth(self, camera: CameraParams, nearness: Any) -> None:
        """MuJoCo's segmentation pass draws the bare geoms. As in any depth image, the see-through are left out."""
        scene = self._scene
        for geom in scene.geoms[: scene.ngeom]:
            if geom.rgba[3] < _OPAQUE:
                geom.segid = -1
        scene.flags[mujoco.mjtRndFlag.mjRND_SEGMENT] = True
        try:
            self._draw(camera, None, nearness)
        finally:
            scene.flags[mujoco.mjtRndFlag.mjRND_SEGMENT] = False

    def _scenes_far_plane(self, camera: CameraParams) -> float:
        """The file's own. For a camera that sees farther, it moves out until the sky hides no geom."""
        _, stated = clip_planes(self._model)
        if camera.zfar <= stated:
            return stated
        distances = np.linalg.norm(self._data.geom_xpos[self._solids] - camera.T_world_cam[:3, 3], axis=1)
        farthest = np.max(distances + self._model.geom_rbound[self._solids], initial=0)
        return float(np.clip(farthest / _SKY_DISTANCE, stated, _BEYOND * camera.zfar))

    def _draw(self, camera: CameraParams, rgb: Any, nearness: Any) -> None:
        width = camera.width
        height = camera.height
        context = self._context
        viewport = mujoco.MjrRect(0, 0, width, height)
        with gl.current():
            if width > context.offWidth or height > context.offHeight:
                mujoco.mjr_resizeOffscreen(max(width, context.offWidth), max(height, context.offHeight), context)
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
            mujoco.mjr_render(viewport, self._scene, context)
            mujoco.mjr_readPixels(rgb, nearness, viewport, context)

    def _update_scene(self, qpos: Any, mocap: Any, looks: Mapping[str, Any]) -> None:
        model = self._model
        data = self._data
        data.qpos = qpos
        data.mocap_pos = mocap[:, :3]
        data.mocap_quat = mocap[:, 3:]
        with _replaced(model, looks):
            for stage in _POSING:
                stage(model, data)
            everything = mujoco.mjtCatBit.mjCAT_ALL
            mujoco.mjv_updateScene(model, data, self._options, None, self._camera, everything, self._scene)
        if self._has_point_lights:
            self._open_point_lights()

    def _open_point_lights(self) -> None:
        """MuJoCo passes point lights by. OpenGL draws them as spot lights with no cone."""
        for light in self._scene.lights[: self._scene.nlight]:
            if light.type == _POINT_LIGHT:
                light.type = int(mujoco.mjtLightType.mjLIGHT_SPOT)
                light.attenuation = self._model.light_attenuation[light.id]
                light.cutoff = _ALL_ROUND
                light.exponent = 0
                light.castshadow = False

    def _aim(self, camera: CameraParams, far: float) -> None:
        (fx, _, cx), (_, fy, cy), _ = camera.K
        near = camera.znear
        pose = camera.T_world_cam
        for eye in self._scene.camera:
            eye.pos = pose[:3, 3]
            eye.forward = -pose[:3, 2]
            eye.up = pose[:3, 1]
            eye.frustum_near = near
            eye.frustum_far = far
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


@contextlib.contextmanager
def _replaced(owner: Any, fields: Mapping[str, Any]) -> Iterator[None]:
    """Give part of a model these values for a while."""
    nominal = {name: copy.copy(getattr(owner, name)) for name in fields}
    try:
        for name, value in fields.items():
            setattr(owner, name, value)
        yield
    finally:
        for name, value in nominal.items():
            setattr(owner, name, value)
