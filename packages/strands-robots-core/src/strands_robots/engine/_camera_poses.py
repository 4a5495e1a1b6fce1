"""Where each kind of camera looks from."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.rotations import Floats
from strands_robots.engine._layout import Layout
from strands_robots.engine._scene_state import SceneState
from strands_robots.rendering import ZFAR, ZNEAR, CameraParams, look_at, pinhole
from strands_robots.simulation.models import SimCamera

if TYPE_CHECKING:
    from strands_robots.engine.loader import ModelCameras

Aim = Callable[[Floats, Floats], CameraParams]
"""Gives a camera from one environment's `qpos` and `mocap`. Results may share their arrays."""
SizedCamera = tuple[SimCamera | None, int, int]
"""A camera, or None for the free one, with an image's width and height."""

_FREE_FOV = 45.0
_FREE_DIRECTION = np.array([0.62, -0.62, 0.48])  # from the subject to the camera, in the subject's frame
_SCENE_DISTANCE = 1.5  # of MuJoCo's free camera, in extents


class _Subject(NamedTuple):
    """The sphere that the free camera frames, and the way that it faces."""

    centre: Floats
    radius: float
    heading: float = 0.0


def own_name(camera: SimCamera) -> str:
    """Without the name of the robot that brought it."""
    return camera.name.removeprefix(f"{camera.origin_robot}/")


def camera_params(state: SceneState, camera: SimCamera | None, width: int, height: int) -> CameraParams:
    """A camera's pose, intrinsics and clip planes in one environment. None is the free camera."""
    coordinates = state.built.state()
    env = state.env or 0
    return aim_of(state, camera, width, height)(coordinates.qpos[env], coordinates.mocap[env])


def aim_of(state: SceneState, camera: SimCamera | None, width: int, height: int) -> Aim:
    """The same for any moment of this scene, from any thread. The free camera stays where it is now."""
    if camera is None:
        aim = _still(_scenes_free_camera(state, width, height) or _free_camera(state, width, height))
    elif camera.origin_robot:
        bodies = state.layout.spans[camera.origin_robot].bodies
        aim = functools.partial(_model_cameras(state).view, camera.name, bodies, width=width, height=height)
    else:
        aim = _added_camera(state, camera, width, height)
    near, far = _clip_planes(state.layout, camera)
    return lambda qpos, mocap: dataclasses.replace(aim(qpos, mocap), znear=near, zfar=far)


def _still(params: CameraParams) -> Aim:
    return lambda qpos, mocap: params


def _clip_planes(layout: Layout, camera: SimCamera | None) -> tuple[float, float]:
    from strands_robots.engine.loader.appearance import clip_planes, has_scenes_look

    if not has_scenes_look(layout.model):
        return ZNEAR, ZFAR
    near, far = clip_planes(layout.model)
    origin = layout.models.get(camera.origin_robot) if camera else None
    if origin and origin.model.look:  # the world's near plane moves out when something is added far away
        return clip_planes(origin.model.model)[0], far
    return min(near, ZNEAR), max(far, ZFAR)


def _added_camera(state: SceneState, camera: SimCamera, width: int, height: int) -> Aim:
    position = np.array(camera.position)
    rotation = look_at(camera.position, camera.target, camera.up)
    if not camera.parent_body:
        return _still(pinhole(position, rotation, camera.fov, width, height))
    body, offset = state.frame(camera.parent_body)
    if offset:
        turn = rotations.matrix(offset.orientation)
        position = offset.position + turn @ position
        rotation = turn @ rotation
    bodies = _model_cameras(state)

    def aim(qpos: Floats, mocap: Floats) -> CameraParams:
        origin, axes = bodies.pose_of(body, qpos, mocap)
        return pinhole(origin + axes @ position, axes @ rotation, camera.fov, width, height)

    return aim


def _model_cameras(state: SceneState) -> ModelCameras:
    from strands_robots.engine.loader import ModelCameras

    cache = state.built.cache
    if ModelCameras not in cache:
        cache[ModelCameras] = ModelCameras(state.layout.model)
    cameras: ModelCameras = cache[ModelCameras]
    return cameras


def _scenes_free_camera(state: SceneState, width: int, height: int) -> CameraParams | None:
    """The view that MuJoCo opens a scene with, while the world holds nothing else. It follows a floating robot."""
    layout = state.layout
    scene = next(iter(layout.models.values()), None)
    if scene is None or scene.model.look is None or len(layout.entities) > 1:
        return None
    settings = scene.model.model.vis.global_
    azimuth = math.radians(settings.azimuth)
    elevation = math.radians(settings.elevation)
    level = np.array([math.cos(azimuth), math.sin(azimuth), 0])
    forward = math.cos(elevation) * level + [0, 0, math.sin(elevation)]
    up = [0, 0, math.cos(elevation)] - math.sin(elevation) * level
    centre = scene.model.centre + scene.record.position
    if scene.base:
        start = scene.base.qpos
        centre[:2] += state.base_of(scene.name).position[:2] - scene.model.zero_pose[start : start + 2]
    position = centre - _SCENE_DISTANCE * scene.model.extent * forward
    return pinhole(position, look_at(position, centre, up), settings.fovy, width, height)


def _free_camera(state: SceneState, width: int, height: int) -> CameraParams:
    subject = _floating_robot(state) or _whole_scene(state.layout)
    half_angle = math.atan(math.tan(math.radians(_FREE_FOV) / 2) * min(1, width / height))
    direction = rotations.rotate(rotations.from_yaw(subject.heading), _FREE_DIRECTION)
    position = subject.centre + direction * subject.radius / math.sin(half_angle)
    return pinhole(position, look_at(position, subject.centre), _FREE_FOV, width, height)


def _floating_robot(state: SceneState) -> _Subject | None:
    """The first robot with a floating base, which the camera follows."""
    robot = next((robot for robot in state.layout.robots.values() if robot.base), None)
    if robot is None:
        return None
    size = robot.model.extent
    x, y, z = state.base_of(robot.name).position
    ground = state.layout.elevation
    start_x, start_y, start_z = robot.record.position
    floor = float(ground.height(start_x, start_y)) if ground.floors else ground.terrain.peak / 2
    level = floor + start_z + robot.model.footing.height + 0.4 * size  # steady while it walks
    return _Subject(np.array([x, y, z if abs(z - level) > size else level]), 0.75 * size)


def _whole_scene(layout: Layout) -> _Subject:
    """The robots, the objects and a scene's moving parts as they were set up, facing the way the first arm works."""
    solids = (item for item in layout.objects.values() if item.shape != "plane" and not item.model_path)
    spheres = [(np.array(item.position), max(item.size) / 2) for item in solids]
    headings = []
    for entity in layout.models.values():
        if entity.kind == "scene" and entity.model.look:
            spheres += entity.model.look.moving_parts
            continue
        centre = entity.model.centre
        radius = 0.5 * entity.model.extent
        if workspace := entity.model.roles.workspace:
            x, y, heading = workspace
            reach = math.hypot(x, y)
            centre = np.array([0.6 * x, 0.6 * y, 0.65 * reach])
            radius = 1.05 * reach
            headings.append(heading + float(rotations.heading(entity.record.orientation)))
        spheres.append((rotations.rotate(entity.record.orientation, centre) + entity.record.position, radius))
    if not spheres:
        return _Subject(np.array([0, 0, layout.elevation.height(0.0, 0.0)], dtype=float), 0.5)
    lowest = np.min([centre - radius for centre, radius in spheres], axis=0)
    highest = np.max([centre + radius for centre, radius in spheres], axis=0)
    middle = (lowest + highest) / 2
    reach = max(float(np.linalg.norm(centre - middle)) + radius for centre, radius in spheres)
    return _Subject(middle, max(reach, 0.2), headings[0] if headings else 0.0)
