"""Where an arm's tool is to go, and how far it is from there."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.kinematics import Poses
from strands_robots.core.rotations import Floats
from strands_robots.interfaces._arm import Arm, Posture


class ToolGoal(NamedTuple):
    """A pose in the world frame, and how near to it is near enough, in metres and radians."""

    position: Floats
    orientation: Floats | None
    """None if any will do."""
    tolerance: float
    orientation_tolerance: float

    def errors(self, tools: Poses) -> tuple[Floats, Floats]:
        """Each tool's distance and angle from it."""
        distances = np.linalg.norm(tools.positions - self.position, axis=1)
        if self.orientation is None:
            return distances, np.zeros_like(distances)
        return distances, np.linalg.norm(rotations.turns_between(tools.orientations, self.orientation), axis=1)

    def shortfall(self, distances: Any, angles: Any) -> Any:
        """The worse of the two errors, as a multiple of its tolerance."""
        return np.maximum(distances / self.tolerance, angles / self.orientation_tolerance)

    def is_met(self, distances: Any, angles: Any) -> Any:
        """Whether both errors are within their tolerances."""
        return self.shortfall(distances, angles) <= 1

    def describe_errors(self, distance: float, angle: float) -> str:
        """For a message."""
        turned = "" if self.orientation is None else f" and {angle:.3f} rad"
        return f"{distance:.4f} m{turned} from the target"


def tool_in_world(arm: Arm, joints: Floats) -> Poses:
    """The tool's pose for each row of all the arm's joint positions."""
    robot = arm.robot
    tool = Posture(arm, joints).tool
    positions = rotations.rotate(robot.orientation, tool.positions) + robot.position
    return Poses(positions, rotations.multiply(robot.orientation, tool.orientations))
