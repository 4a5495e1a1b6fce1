"""Ray-traces any pinhole camera with Newton's sensor, which needs no OpenGL."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

import newton
from newton.sensors import SensorCamera
from strands_robots.backends.newton import shading
from strands_robots.backends.newton.shapes import XYZW, add_shape
from strands_robots.engine.loader.appearance import colors, finishes, sky_map, visible_geoms
from strands_robots.engine.loader.lights import LightPoses, has_default_lights
from strands_robots.rendering import CameraParams
from strands_robots.simulation.physics import LOOKS

_SKY = 0xE0CDB8  # BGR


class Renderer:
    """A model of its own, with one world of visible shapes, so that stepping never pays for them."""

    def __init__(self, scene_model: Any, device: str, *, shadows: bool) -> None:
        builder = newton.ModelBuilder()
        for _ in range(scene_model.nbody):
            builder.add_link(is_kinematic=True)
        geoms = visible_geoms(scene_model)
        for i in geoms:
            add_shape(builder, scene_model, i)
        self._model = builder.finalize(device, skip_all_validations=True)
        self._state = self._model.state()
        self._scene_model = scene_model
        lighting = _SunLighting if has_default_lights(scene_model) else _MjcfLighting
        self._lighting = lighting(self._model, scene_model, geoms, shadows=shadows)
        self._looks: dict[str, Any] = {}
        self._rays: tuple[bytes, Any] = b"", None

    def set_looks(self, looks: dict[str, Any]) -> None:
        """Set the colours and the lights, from these values of the scene's fields or else its own."""
        self._looks = {name: looks.get(name, getattr(self._scene_model, name)) for name in LOOKS}

    def render(
        self, positions: Any, orientations: Any, camera: CameraParams, *, depth: bool
    ) -> tuple[NDArray[np.uint8], NDArray[np.float32] | None]:
        """RGB, and if asked depth along the optical axis, with the bodies at these poses."""
        self._state.body_q.assign(np.hstack([positions, orientations[:, XYZW]]))
        self._model.bvh_refit_shapes(self._state)
        self._lighting.prepare(self._looks, positions, orientations)
        rgb, metres = self._lighting.trace(self._state, camera, self._rays_of(camera))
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


def _view_of(camera: CameraParams) -> Any:
    pose = camera.T_world_cam
    return wp.transform(wp.vec3(*pose[:3, 3]), wp.quat_from_matrix(wp.mat33(pose[:3, :3])))


class _SunLighting:
    """The default sun and sky, which the sensor's own light can give in one pass."""

    def __init__(self, model: Any, scene_model: Any, geoms: list[int], *, shadows: bool) -> None:
        self._model = model
        self._scene_model = scene_model
        self._geoms = geoms
        self._shadows = shadows
        self._sensor = SensorCamera(
            model,
            default_render_config=SensorCamera.RenderConfig(enable_textures=True, enable_shadows=shadows),
            default_clear_data=SensorCamera.ClearData(clear_color=_SKY),
        )
        self._sensor.set_ambient_light((0.45,) * 3, (0.2,) * 3)

    def prepare(self, looks: dict[str, Any], positions: Any, orientations: Any) -> None:
        """Take the colours and the sun of the next frame."""
        if self._geoms:
            self._model.shape_color.assign(colors(self._scene_model, looks["geom_rgba"])[self._geoms, :3])
        direction = wp.vec3f(*looks["light_dir"][0])
        color = 1.1 * looks["light_diffuse"][0]
        self._sensor.create_default_light(enable_shadows=self._shadows, direction=direction, color=color)

    def trace(self, state: Any, camera: CameraParams, rays: Any) -> tuple[Any, Any]:
        """RGB, and the depth, which is zero or less where there is nothing."""
        size = (1, camera.width, camera.height)
        colour = self._sensor.allocate_image_color(*size)
        distance = self._sensor.allocate_image_depth_forward(*size)
        views = wp.array([_view_of(camera)], dtype=wp.transformf)
        self._sensor.update(state, views, rays, color_image=colour, forward_depth_image=distance)
        return colour.numpy()[0, ..., None].view(np.uint8)[..., :3].copy(), distance.numpy()[0]


class _MjcfLighting:
    """Any lights, with the headlight and the sky. The sensor's shapes are white, so that it gives bare textures."""

    def __init__(self, model: Any, scene_model: Any, geoms: list[int], *, shadows: bool) -> None:
        if geoms:
            model.shape_color.fill_(wp.vec3(1.0))
        self._scene_model = scene_model
        self._geoms = geoms
        self._shadows = shadows
        self._sensor = SensorCamera(model, default_render_config=SensorCamera.RenderConfig(enable_textures=True))
        self._poses = LightPoses(scene_model)
        self._sky = wp.array(sky_map(scene_model), dtype=wp.uint8)
        self._materials = shading.Materials()
        self._materials.finishes = wp.array(finishes(scene_model)[geoms], dtype=wp.vec3)
        self._no_blockers = wp.zeros((0, 0, 0), dtype=float)
        self._lights: list[tuple[Any, bool]] = []

    def prepare(self, looks: dict[str, Any], positions: Any, orientations: Any) -> None:
        """Take the colours and the lights of the next frame."""
        rgba = colors(self._scene_model, looks["geom_rgba"])
        self._materials.colors = wp.array(rgba[self._geoms, :3], dtype=wp.vec3)
        self._lights = list(self._shining(looks, positions, orientations))

    def _shining(self, looks: dict[str, Any], positions: Any, orientations: Any) -> Iterator[tuple[Any, bool]]:
        """Each light that is on, and whether it has shadows."""
        model = self._scene_model
        places, directions = self._poses.at(positions, orientations, looks["light_dir"])
        for i in np.flatnonzero(model.light_active):
            light = _light(directions[i], model.light_ambient[i], looks["light_diffuse"][i], model.light_specular[i])
            light.kind = int(model.light_type[i])
            light.position = wp.vec3(*places[i])
            light.attenuation = wp.vec3(*model.light_attenuation[i])
            light.cone = math.cos(math.radians(model.light_cutoff[i]))
            light.exponent = float(model.light_exponent[i])
            can_cast = light.kind in (shading.DIRECTIONAL, shading.SPOT)
            yield light, bool(self._shadows and can_cast and model.light_castshadow[i])

    def trace(self, state: Any, camera: CameraParams, rays: Any) -> tuple[Any, Any]:
        """RGB, and the depth, which is zero or less where there is nothing."""
        size = (camera.height, camera.width)
        hits, depth = self._cast(state, _view_of(camera), rays)
        head = self._scene_model.vis.headlight
        headlight = _light(-camera.T_world_cam[:3, 2], head.ambient, head.diffuse, head.specular)
        plain = [headlight, *(light for light, has_shadows in self._lights if not has_shadows)]
        casting = [light for light, has_shadows in self._lights if has_shadows]
        passes = wp.zeros((1 + len(casting), *size), dtype=wp.vec3)
        for light in plain:
            wp.launch(shading.add_light, size, [hits, self._materials, light, self._no_blockers, passes[0]])
        for index, light in enumerate(casting, 1):
            blockers = self._blockers(state, hits, light)
            wp.launch(shading.add_light, size, [hits, self._materials, light, blockers, passes[index]])
        rgb = wp.empty((*size, 3), dtype=wp.uint8)
        wp.launch(shading.develop, size, [hits, self._materials, passes, self._sky, rgb])
        return rgb.numpy().copy(), depth.numpy()[0]

    def _blockers(self, state: Any, hits: Any, light: Any) -> Any:
        """How far each pixel's surface is from the first thing between it and a light."""
        rays = wp.empty_like(hits.rays)
        wp.launch(shading.aim_at_light, rays.shape[:2], [hits, light, rays])
        return self._cast(state, wp.transform_identity(), rays)[0].distance

    def _cast(self, state: Any, view: Any, rays: Any) -> tuple[Any, Any]:
        """What these rays hit, and its depth. The outputs are always the same, since each set compiles a kernel."""
        sensor = self._sensor
        size = (1, rays.shape[1], rays.shape[0])
        hits = shading.Hits()
        hits.view = view
        hits.rays = rays
        hits.distance = sensor.allocate_image_depth(*size)
        hits.shape = sensor.allocate_image_shape_index(*size)
        hits.normal = sensor.allocate_image_normal(*size)
        hits.texel = sensor.allocate_image_albedo(*size)
        depth = sensor.allocate_image_depth_forward(*size)
        sensor.update(
            state,
            wp.array([view], dtype=wp.transformf),
            rays,
            depth_image=hits.distance,
            forward_depth_image=depth,
            shape_index_image=hits.shape,
            normal_image=hits.normal,
            albedo_image=hits.texel,
        )
        return hits, depth


def _light(direction: Any, ambient: Any, diffuse: Any, specular: Any) -> Any:
    """A directional one."""
    light = shading.Light()
    light.kind = shading.DIRECTIONAL
    light.direction = wp.vec3(*direction)
    light.ambient = wp.vec3(*ambient)
    light.diffuse = wp.vec3(*diffuse)
    light.specular = wp.vec3(*specular)
    return light
