"""Ray-traces any pinhole camera with Newton's sensor, which needs no OpenGL."""

from __future__ import annotations

from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

import newton
from newton.sensors import SensorCamera
from strands_robots.backends.newton.shapes import XYZW, add_shape
from strands_robots.engine.loader.inspection import colors, visible_geoms
from strands_robots.rendering import CameraParams
from strands_robots.simulation.physics import LOOKS

_SKY = 0xFFE0CDB8  # ABGR


class Renderer:
    """A model of its own, with one world of visible shapes, so that stepping never pays for them."""

    def __init__(self, scene_model: Any, device: str, *, shadows: bool) -> None:
        builder = newton.ModelBuilder()
        for _ in range(scene_model.nbody):
            builder.add_link(is_kinematic=True)
        self._geoms = visible_geoms(scene_model)
        for i in self._geoms:
            add_shape(builder, scene_model, i)
        self._model = builder.finalize(device, skip_all_validations=True)
        self._state = self._model.state()
        self._scene_model = scene_model
        self._shadows = shadows
        self._sensor = SensorCamera(
            self._model,
            default_render_config=SensorCamera.RenderConfig(enable_textures=True, enable_shadows=shadows),
            default_clear_data=SensorCamera.ClearData(clear_color=_SKY),
        )
        self._sensor.set_ambient_light((0.45,) * 3, (0.2,) * 3)
        self._rays: tuple[bytes, Any] = b"", None

    def set_looks(self, looks: dict[str, Any]) -> None:
        """Set the colours and the sun, from these values of the scene's fields or else its own."""
        rgba, direction, diffuse = (looks.get(name, getattr(self._scene_model, name)) for name in LOOKS)
        if self._geoms:
            self._model.shape_color.assign(colors(self._scene_model, rgba)[self._geoms, :3])
        self._sensor.create_default_light(
            enable_shadows=self._shadows, direction=wp.vec3f(*direction[0]), color=1.1 * diffuse[0]
        )

    def render(
        self, positions: Any, orientations: Any, camera: CameraParams, *, depth: bool
    ) -> tuple[NDArray[np.uint8], NDArray[np.float32] | None]:
        """RGB, and if asked depth along the optical axis, with the bodies at these poses."""
        self._state.body_q.assign(np.hstack([positions, orientations[:, XYZW]]))
        self._model.bvh_refit_shapes(self._state)
        size = (1, camera.width, camera.height)
        pose = camera.T_world_cam
        view = np.append(pose[:3, 3], np.array(wp.quat_from_matrix(wp.mat33(pose[:3, :3]))))
        colour = self._sensor.allocate_image_color(*size)
        distance = self._sensor.allocate_image_depth_forward(*size)
        views = wp.array([view], dtype=wp.transformf)
        self._sensor.update(self._state, views, self._rays_of(camera), color_image=colour, forward_depth_image=distance)
        rgb = colour.numpy()[0, ..., None].view(np.uint8)[..., :3].copy()
        metres = distance.numpy()[0]
        return rgb, np.where(metres > 0, np.minimum(metres, camera.zfar), np.float32(camera.zfar)) if depth else None

    def _rays_of(self, camera: CameraParams) -> Any:
        """Each starts on the near plane, and goes through its pixel's centre."""
        key = np.append(camera.K, [camera.width, camera.height, camera.znear]).tobytes()
        if key != self._rays[0]:
            (fx, _, cx), (_, fy, cy), _ = camera.K
            u, v = np.meshgrid(np.arange(camera.width) + 0.5, np.arange(camera.height) + 0.5)
            towards = np.stack([(u - cx) / fx, (cy - v) / fy, -np.ones_like(u)], axis=-1)
            rays = np.stack(
                [camera.znear * towards, towards / np.linalg.norm(towards, axis=-1, keepdims=True)], axis=-2
            )
            self._rays = key, wp.array(rays[:, :, None], dtype=wp.vec3f)
        return self._rays[1]
