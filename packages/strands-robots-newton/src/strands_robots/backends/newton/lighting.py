"""The two ways in which Newton's frames are lit. Each draws a batch of views that have one size."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import warp as wp

from strands_robots.backends.newton import shading
from strands_robots.backends.newton.printing import print_patterns
from strands_robots.backends.newton.shapes import XYZW
from strands_robots.backends.newton.tracer import Tracer
from strands_robots.engine.loader.appearance import colors, finishes, sky_map
from strands_robots.engine.loader.lights import LightPoses
from strands_robots.engine.patterns import Patterns
from strands_robots.rendering import CameraParams

_IDENTITY = (0, 0, 0, 0, 0, 0, 1)
"""As a position and an xyzw quaternion."""


class Shot(NamedTuple):
    """A camera, and the scene as it sees it."""

    camera: CameraParams
    positions: Any
    orientations: Any
    """Of the bodies."""
    looks: Mapping[str, Any]
    """All of `LOOKS`."""
    patterns: Patterns | None


def _lens_of(camera: CameraParams) -> tuple[float, ...]:
    (fx, _, cx), (_, fy, cy), _ = camera.K
    return fx, fy, cx, cy, camera.znear


def _transforms(shots: Sequence[Shot]) -> Any:
    poses = (shot.camera.T_world_cam for shot in shots)
    return np.array([np.append(pose[:3, 3], np.array(wp.quat_from_matrix(wp.mat33(pose[:3, :3])))) for pose in poses])


def _set_up(tracer: Tracer, shots: Sequence[Shot]) -> None:
    """Pose each shot's bodies, and give it its lens."""
    camera = shots[0].camera
    poses = np.array([np.hstack([shot.positions, shot.orientations[:, XYZW]]) for shot in shots])
    tracer.set_up(poses, camera.width, camera.height)
    views_by_lens: dict[tuple[float, ...], list[int]] = {}
    for view, shot in enumerate(shots):
        views_by_lens.setdefault(_lens_of(shot.camera), []).append(view)
    rays = wp.empty((camera.height, camera.width, 1, 2), dtype=wp.vec3)
    for lens, views in views_by_lens.items():
        wp.launch(shading.aim_through_pixels, rays.shape[:2], [shading.Lens(*lens), rays])
        tracer.set_rays(rays, views)


def _colors(scene_model: Any, tracer: Tracer, shots: Sequence[Shot]) -> Any:
    return np.array([colors(scene_model, shot.looks["geom_rgba"])[tracer.geoms, :3] for shot in shots])


def _find_hits(tracer: Tracer, transforms: Any) -> tuple[Any, Any]:
    """What the rays hit, and its depth. The outputs are always the same, since each set compiles a kernel."""
    hits = shading.Hits()
    hits.views = wp.array(transforms, dtype=wp.transformf)
    hits.distance, depth, hits.shape, hits.normal, hits.texel = tracer.cast(
        transforms,
        depth_image=wp.float32,
        forward_depth_image=wp.float32,
        shape_index_image=wp.uint32,
        normal_image=wp.vec3,
        albedo_image=wp.uint32,
    )
    return hits, depth


def _print_patterns(frames: Any, tracer: Tracer, shots: Sequence[Shot], hits: Any, depth: Any) -> None:
    geoms = tracer.geoms_at(hits.shape.numpy())
    depths = depth.numpy()
    for view, shot in enumerate(shots):
        if shot.patterns:
            print_patterns(frames[view], shot.patterns, shot.camera, geoms[view], depths[view])


class SunLighting:
    """The default sun and sky, which the sensor's own light can give in one pass."""

    def __init__(self, scene_model: Any, *, shadows: bool) -> None:
        self._scene_model = scene_model
        self._shadows = shadows
        self._tracer = Tracer(scene_model, sun_shadows=shadows)

    def shared_by_a_launch(self, shot: Shot) -> Hashable:
        """The sensor has one sun for all its worlds."""
        return *shot.looks["light_dir"][0], *shot.looks["light_diffuse"][0]

    def trace(self, shots: Sequence[Shot]) -> tuple[Any, Any]:
        """Each one's RGB, and its depth on the device, which is zero or less where there is nothing."""
        tracer = self._tracer
        _set_up(tracer, shots)
        tracer.paint(_colors(self._scene_model, tracer, shots))
        looks = shots[0].looks
        direction = wp.vec3f(*looks["light_dir"][0])
        color = 1.1 * looks["light_diffuse"][0]
        tracer.sensor.create_default_light(enable_shadows=self._shadows, direction=direction, color=color)
        packed, depth = tracer.cast(_transforms(shots), color_image=wp.uint32, forward_depth_image=wp.float32)
        frames = packed[: len(shots)].numpy()[..., None].view(np.uint8)[..., :3]
        if any(shot.patterns for shot in shots):
            _print_patterns(frames, tracer, shots, *_find_hits(tracer, _transforms(shots)))
        return frames, depth[: len(shots)]


class MjcfLighting:
    """Any lights, with the headlight and the sky. The sensor's shapes are white, so that it gives bare textures."""

    def __init__(self, scene_model: Any, *, shadows: bool) -> None:
        self._scene_model = scene_model
        self._tracer = Tracer(scene_model, sun_shadows=False)
        self._poses = LightPoses(scene_model)
        self._sky = wp.array(sky_map(scene_model), dtype=wp.uint8)
        self._finishes = finishes(scene_model)[self._tracer.geoms]
        self._no_blockers = wp.zeros((0, 0, 0), dtype=float)
        shining = np.flatnonzero(scene_model.light_active).tolist()
        can_cast = np.isin(scene_model.light_type, (shading.DIRECTIONAL, shading.SPOT))
        self._casting = [i for i in shining if shadows and can_cast[i] and scene_model.light_castshadow[i]]
        self._plain = [i for i in shining if i not in self._casting]

    def shared_by_a_launch(self, shot: Shot) -> Hashable:
        """Nothing: each view has its own lights."""
        return None

    def trace(self, shots: Sequence[Shot]) -> tuple[Any, Any]:
        """Each one's RGB, and its depth on the device, which is zero or less where there is nothing."""
        tracer = self._tracer
        _set_up(tracer, shots)
        own_colors = _colors(self._scene_model, tracer, shots)
        tracer.paint(np.ones_like(own_colors))
        materials = shading.Materials()
        materials.colors = tracer.by_shape(own_colors)
        materials.finishes = tracer.by_shape(np.broadcast_to(self._finishes, own_colors.shape))
        hits, depth = _find_hits(tracer, _transforms(shots))
        hits.lenses = wp.array([_lens_of(shot.camera) for shot in shots], dtype=shading.Lens)
        size = (len(shots), *hits.distance.shape[1:])
        passes = wp.zeros((1 + len(self._casting), *size), dtype=wp.vec3)
        lights = self._lights(shots)
        for plain in (self._headlights(shots), *(lights[i] for i in self._plain)):
            wp.launch(shading.add_light, size, [hits, materials, plain, self._no_blockers, passes[0]])
        for index, i in enumerate(self._casting, 1):
            blockers = self._blockers(hits, lights[i])
            wp.launch(shading.add_light, size, [hits, materials, lights[i], blockers, passes[index]])
        rgb = wp.empty((*size, 3), dtype=wp.uint8)
        wp.launch(shading.develop, size, [hits, materials, passes, self._sky, rgb])
        frames = rgb.numpy()
        if any(shot.patterns for shot in shots):
            _print_patterns(frames, tracer, shots, hits, depth)
        return frames, depth[: len(shots)]

    def _headlights(self, shots: Sequence[Shot]) -> Any:
        head = self._scene_model.vis.headlight
        each = [_light(-shot.camera.T_world_cam[:3, 2], head.ambient, head.diffuse, head.specular) for shot in shots]
        return wp.array(each, dtype=shading.Light)

    def _lights(self, shots: Sequence[Shot]) -> dict[int, Any]:
        """For each of the model's lights that is on, how it is in each view."""
        model = self._scene_model
        lights: dict[int, list[Any]] = {i: [] for i in (*self._plain, *self._casting)}
        for _, positions, orientations, looks, _ in shots:
            places, directions = self._poses.at(positions, orientations, looks["light_dir"])
            for i, by_view in lights.items():
                diffuse = looks["light_diffuse"][i]
                light = _light(directions[i], model.light_ambient[i], diffuse, model.light_specular[i])
                light.kind = int(model.light_type[i])
                light.position = wp.vec3(*places[i])
                light.attenuation = wp.vec3(*model.light_attenuation[i])
                light.cone = math.cos(math.radians(model.light_cutoff[i]))
                light.exponent = float(model.light_exponent[i])
                by_view.append(light)
        return {i: wp.array(by_view, dtype=shading.Light) for i, by_view in lights.items()}

    def _blockers(self, hits: Any, lights: Any) -> Any:
        """How far each pixel's surface is from the first thing between it and a light."""
        rays = wp.empty((*hits.distance.shape[1:], 1, 2), dtype=wp.vec3)
        for view in range(len(lights)):
            wp.launch(shading.aim_at_light, rays.shape[:2], [hits, view, lights, rays])
            self._tracer.set_rays(rays, [view])
        return _find_hits(self._tracer, np.tile(_IDENTITY, (len(lights), 1)))[0].distance


def _light(direction: Any, ambient: Any, diffuse: Any, specular: Any) -> Any:
    """A directional one."""
    light = shading.Light()
    light.kind = shading.DIRECTIONAL
    light.direction = wp.vec3(*direction)
    light.ambient = wp.vec3(*ambient)
    light.diffuse = wp.vec3(*diffuse)
    light.specular = wp.vec3(*specular)
    return light
