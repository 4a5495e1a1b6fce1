"""The frames that a spec's `relative_to` names."""

from __future__ import annotations

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import IDENTITY, RobotDescription
from strands_robots.core.rotations import Floats

FRAMES = ("world", "workspace")


def frame_pose(relative_to: str, robot: RobotDescription) -> tuple[Floats, Floats]:
    """The origin and the orientation that a `relative_to` stands for."""
    if relative_to == "world":
        return np.zeros(3), np.array(IDENTITY)
    if robot.roles.workspace is None:
        raise ArgumentError(
            f"The benchmark uses the robot's workspace, and {robot.name!r} has none. Use an arm "
            "that has roles, such as demo_arm, so100 or panda, or pass roles= to register_urdf."
        )
    x, y, heading = robot.roles.workspace
    origin = rotations.rotate(robot.orientation, [x, y, 0]) + robot.position
    origin[2] = robot.workspace_height
    return origin, rotations.from_yaw(heading + float(rotations.heading(robot.orientation)))
