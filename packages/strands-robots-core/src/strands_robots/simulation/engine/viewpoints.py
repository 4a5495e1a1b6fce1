"""Where each kind of camera looks from."""

from __future__ import annotations

import math

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.rotations import Floats
from strands_robots.rendering import CameraParams, look_at, pinhole
from strands_robots.simulation.engine.view import PortState
from strands_robots.simulation.models import SimCamera

_FREE_FOV = 45.0
_FREE_DIRECTION = np.array([0.62, -0.62, 0.48])  # from the subject to the camera, in the subject's frame


def own_name(camera: SimCamera) -> str:
    """Without the name of the robot that brought it."""
    return camera.name.removeprefix(f"{camera.origin_robot}/")


def camera_view(view: PortState, camera: SimCamera | None, width: int, height: int, env: int = 0) -> CameraParams:
    """A camera's pose and intrinsics. None is the free camera, which is environment 0's."""
    if camera is None:
        return _free_view(view, width, height)
    if camera.origin_robot:
        from strands_robots.simulation.loader import ModelCameras

        memo, state = view.live.memo, view.live.state()
        cameras: ModelCameras = memo.get(ModelCameras) or memo.setdefault(ModelCameras, ModelCameras(view.live.model))
        return cameras.view(camera.name, state.qpos[env], state.mocap[env], width, height)
    position, rotation = np.array(camera.position), look_at(camera.position, camera.target)
    if camera.parent_body:
        parent = rotations.matrix(view.orientation(camera.parent_body)[env])
        position, rotation = view.position(camera.parent_body)[env] + parent @ position, parent @ rotation
    return pinhole(position, rotation, camera.fov, width, height)


def _free_view(view: PortState, width: int, height: int) -> CameraParams:
    """Follows the first robot with a floating base, and otherwise frames the scene as it was set up."""
    for name, robot in view.layout.robots.items():
        if robot.model.base:
            size = float(robot.model.model.stat.extent)
            x, y, z = view.base(name).position[0]
            level = robot.record.position[2] + 0.4 * size + view.layout.terrain.peak / 2  # steady while it walks
            centre, radius, heading = np.array([x, y, z if abs(z - level) > size else level]), 0.75 * size, 0.0
            break
    else:
        centre, radius, heading = _bounds(view)
    half_angle = math.atan(math.tan(math.radians(_FREE_FOV) / 2) * min(1, width / height))
    position = centre + rotations.rotate(rotations.from_yaw(heading), _FREE_DIRECTION) * radius / math.sin(half_angle)
    return pinhole(position, look_at(position, centre), _FREE_FOV, width, height)


def _bounds(view: PortState) -> tuple[Floats, float, float]:
    """A sphere around the robots and the objects, and the heading that the first arm works towards."""
    balls = [(np.array(o.position), max(o.size) / 2) for o in view.layout.objects.values() if o.shape != "plane"]
    headings = []
    for robot in view.layout.models.values():
        stat, workspace = robot.model.model.stat, robot.model.roles.workspace
        centre, radius = stat.center, 0.5 * float(stat.extent)
        if workspace:
            reach = math.hypot(workspace[0], workspace[1])
            centre, radius = [0.6 * workspace[0], 0.6 * workspace[1], 0.65 * reach], 1.05 * reach
            headings.append(workspace[2] + float(rotations.heading(robot.record.orientation)))
        balls.append((rotations.rotate(robot.record.orientation, centre) + robot.record.position, radius))
    if not balls:
        return np.zeros(3), 0.5, 0.0
    middle = (np.min([c - r for c, r in balls], axis=0) + np.max([c + r for c, r in balls], axis=0)) / 2
    radius = max(0.2, *(float(np.linalg.norm(c - middle)) + r for c, r in balls))
    return middle, radius, headings[0] if headings else 0.0
