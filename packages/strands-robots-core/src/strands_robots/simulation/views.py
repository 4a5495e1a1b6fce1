"""The standard views of an arm, which follow from its roles."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from strands_robots.core import checks, rotations
from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import RobotDescription
from strands_robots.simulation.frames import frame_pose

STANDARD_VIEWS = ("front", "wrist")


def standard_view(name: str, robot: RobotDescription, width: int, height: int) -> dict[str, Any]:
    """The keywords of `add_camera`, but for its name, that give one of an arm's standard views.

    Args:
        name: `front` or `wrist`.
        robot: The arm, where it now stands.
        width: In pixels.
        height: In pixels.
    """
    view = _front if checks.choice("A standard view", name, STANDARD_VIEWS) == "front" else _wrist
    size = {"width": checks.image_side("width", width), "height": checks.image_side("height", height)}
    return view(robot) | size


def _lacks(robot: RobotDescription, view: str, role: str) -> ArgumentError:
    return ArgumentError(
        f"The standard view {view!r} needs a robot with a {role} role, and {robot.name!r} has none. Use an arm that "
        f"has roles, such as demo_arm, so101 or panda, pass roles= to register_urdf, or add a camera named {view!r}."
    )


def _front(robot: RobotDescription) -> dict[str, Any]:
    if robot.roles.workspace is None:
        raise _lacks(robot, "front", "workspace")
    origin, facing = frame_pose("workspace", robot)
    scale = math.hypot(*robot.roles.workspace[:2])
    return {
        "position": (origin + rotations.rotate(facing, np.multiply(scale, [1.0, 0, 1.0]))).tolist(),
        "target": (origin + np.multiply(scale, [0, 0, 0.2])).tolist(),
        "up": [0.0, 0.0, 1.0],
        "fov": 45.0,
        "parent_body": None,
    }


def _wrist(robot: RobotDescription) -> dict[str, Any]:
    gripper = robot.roles.gripper
    if gripper is None:
        raise _lacks(robot, "wrist", "gripper")
    turn = gripper.tool_orientation
    return {
        "position": (rotations.rotate(turn, [0, -0.06, -0.08]) + gripper.tool_position).tolist(),
        "target": (rotations.rotate(turn, [0, 0, 0.04]) + gripper.tool_position).tolist(),
        "up": rotations.rotate(turn, [0, -1, 0]).tolist(),
        "fov": 75.0,
        "parent_body": f"{robot.name}/{gripper.body}",
    }
