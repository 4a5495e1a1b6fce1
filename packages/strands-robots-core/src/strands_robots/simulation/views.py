"""The standard views of an arm, which follow from its roles."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from strands_robots.core import checks, rotations
from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import RobotDescription
from strands_robots.core.rotations import Floats
from strands_robots.simulation.cameras import make_camera
from strands_robots.simulation.frames import frame_pose
from strands_robots.simulation.models import SimCamera

STANDARD_VIEWS = ("front", "wrist")

_FRONT_FOV = 45.0  # degrees
_FRONT_PITCH = math.radians(30)
_LEAST_AREA = (0.08, 0.15)
"""Half the depth and half the width, in metres, that `front` shows of the smallest arm's workspace."""
_AREA_IN_REACHES = (0.25, 0.45)
"""The same for a larger arm, as a share of the distance from its base to the middle of its workspace."""
_WRIST_FOV = 75.0  # degrees
_WRIST_LEAD = 0.6
"""How far beyond the tool point `wrist` aims, as a share of its own distance from that."""


def standard_view(name: str, robot: RobotDescription, width: int, height: int) -> dict[str, Any]:
    """The keywords of `add_camera`, but for its name, that give one of an arm's standard views.

    Every shape of image has the same pose, and the square in its middle is the same picture.

    Args:
        name: `front` or `wrist`.
        robot: The arm, where it now stands.
        width: In pixels.
        height: In pixels.
    """
    is_front = checks.choice("standard view", name, STANDARD_VIEWS) == "front"
    width = checks.image_side("width", width)
    height = checks.image_side("height", height)
    pose = _front(robot) if is_front else _wrist(robot)
    fov = _vertical_fov(_FRONT_FOV if is_front else _WRIST_FOV, width, height)
    return pose | {"fov": fov, "width": width, "height": height}


def is_standard_view(camera: SimCamera, robot: RobotDescription) -> bool:
    """Whether a camera shows the standard view whose name it has, as a spec's `view` does."""
    try:
        view = standard_view(camera.name, robot, camera.width, camera.height)
    except ArgumentError:  # there is no such view of this robot
        return False
    return make_camera(camera.name, **view) == camera


def _vertical_fov(shorter_side_fov: float, width: int, height: int) -> float:
    if height <= width:
        return shorter_side_fov
    return math.degrees(2 * math.atan(math.tan(math.radians(shorter_side_fov) / 2) * height / width))


def _lacks(robot: RobotDescription, view: str, role: str) -> ArgumentError:
    return ArgumentError(
        f"The standard view {view!r} needs a robot with a {role} role, and {robot.name!r} has none. Use an arm that "
        f"has roles, such as demo_arm, so101 or panda, pass roles= to register_urdf, or add a camera named {view!r}."
    )


def _front(robot: RobotDescription) -> dict[str, Any]:
    """Faces the arm across its workspace, and looks down."""
    if robot.roles.workspace is None:
        raise _lacks(robot, "front", "workspace")
    origin, facing = frame_pose("workspace", robot)
    reach = math.hypot(*robot.roles.workspace[:2])
    depth, width = np.maximum(_LEAST_AREA, np.multiply(_AREA_IN_REACHES, reach))
    corners = [[x, y, 0.0] for x in (-depth, depth) for y in (-width, width)]
    subjects = [*(origin + rotations.rotate(facing, corners)), *_around_gripper(robot)]
    sine = math.sin(_FRONT_PITCH)
    cosine = math.cos(_FRONT_PITCH)
    axes = rotations.rotate(facing, [[0.0, 1.0, 0.0], [-sine, 0.0, cosine], [-cosine, 0.0, -sine]])
    position = _nearest_that_sees(np.array(subjects) @ axes.T) @ axes
    return {
        "position": position.tolist(),
        "target": (position + axes[2]).tolist(),
        "up": [0.0, 0.0, 1.0],
        "parent_body": None,
    }


def _around_gripper(robot: RobotDescription) -> Floats:
    """The tool point at the home pose, and a point that is as far above it as the hand is large."""
    if robot.hand is None:
        return np.empty((0, 3))
    tool = rotations.rotate(robot.orientation, robot.hand.home) + robot.position
    return np.array([tool, np.add(tool, [0.0, 0.0, math.hypot(*robot.hand.lookout)])])


def _nearest_that_sees(points: Floats) -> Floats:
    """Where a square `front` just holds the points. All is along the camera's axes: right, up and ahead."""
    slope = math.tan(math.radians(_FRONT_FOV) / 2)
    across = points[:, :2]
    spread = slope * points[:, 2:]
    # A camera that is at `ahead` may be from least + slope * ahead to most - slope * ahead across.
    least = (across - spread).max(axis=0)
    most = (across + spread).min(axis=0)
    ahead = (most - least).min() / (2 * slope)
    return np.append((least + most) / 2, ahead)


def _wrist(robot: RobotDescription) -> dict[str, Any]:
    """Rides beside the hand, with the fingers at the bottom of its picture."""
    gripper = robot.roles.gripper
    if gripper is None or robot.hand is None:
        raise _lacks(robot, "wrist", "gripper")
    lookout = robot.hand.lookout
    target = [0.0, 0.0, _WRIST_LEAD * math.hypot(*lookout)]
    up = [0.0, math.copysign(1.0, lookout[1]), 1.0]
    turn = gripper.tool_orientation
    return {
        "position": (rotations.rotate(turn, lookout) + gripper.tool_position).tolist(),
        "target": (rotations.rotate(turn, target) + gripper.tool_position).tolist(),
        "up": rotations.rotate(turn, up).tolist(),
        "parent_body": f"{robot.name}/{gripper.body}",
    }
