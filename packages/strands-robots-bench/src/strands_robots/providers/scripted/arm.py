"""Turns the poses that the expert wants of the tool into an arm's controls."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from strands_robots.core.arrays import Vector
from strands_robots.core.errors import ArgumentError
from strands_robots.core.kinematics import Kinematics, Poses
from strands_robots.core.robots import TOOL, UNBOUNDED
from strands_robots.core.rotations import Floats
from strands_robots.policies import RobotDescription

_SHORT_STEP = 0.05  # rad
_MOST_STEPS = 3


class Wish(NamedTuple):
    """What one hand asks for in one control step."""

    position: Floats
    """The tool's, in the world frame."""
    orientation: Vector
    grip: float
    """The gripper's control."""


class Arm:
    """What all of a robot's episodes share."""

    watched_body = TOOL
    """The body whose pose gives the tool's."""

    def __init__(self, robot: RobotDescription) -> None:
        if robot.roles.gripper is None:
            raise ArgumentError(f"The scripted policy drives arms with a gripper role, and {robot.name!r} has none.")
        if robot.tool_chain is None or not robot.tool_chain.joints:
            raise ArgumentError(
                f"The scripted policy needs hinges and slides alone between a fixed base and the gripper, "
                f"and {robot.name!r} is not built so."
            )
        self.gripper = gripper = robot.roles.gripper
        self.position = robot.position
        self.workspace_height = robot.workspace_height
        self.servos = [a for a in robot.actuators if a.key != gripper.action_key]
        if others := [a.key for a in self.servos if a.kind != "servo"]:
            raise ArgumentError(f"The scripted policy needs position servos, and these are not: {', '.join(others)}.")
        self.keys = [*(servo.key for servo in self.servos), gripper.action_key]
        self.joints = robot.joints or ()
        self.chain = [joint.name for joint in robot.tool_chain.joints]
        self.kinematics = Kinematics(robot.tool_chain, robot.position, robot.orientation)

    def with_tool(self, observation: Mapping[str, Any]) -> Mapping[str, Any]:
        """The observation in which `$tool` is this arm's."""
        return observation

    def wrist_room(self, joints: Sequence[float]) -> tuple[float, float]:
        """The least and the greatest turn about the vertical that the last joint allows from this pose, in radians."""
        _, jacobians = self.kinematics.forward(np.array([joints]))
        yaw_rate = float(jacobians[0, -1, -1])
        if abs(yaw_rate) < 0.5:  # it is not the one that turns the tool
            return UNBOUNDED
        ends = [float(limits[-1] - joints[-1]) / yaw_rate for limits in (self.kinematics.low, self.kinematics.high)]
        return min(ends), max(ends)


class ArmControl:
    """The joint positions that each of several copies of an arm was last sent to."""

    def __init__(self, arm: Arm, count: int) -> None:
        self._arm = arm
        self._commanded = np.zeros((count, len(arm.chain)))
        self._rest = np.zeros_like(self._commanded)
        self._positions: list[dict[str, float]] = [{} for _ in range(count)]
        """By name. The joints that are not on the chain stay as they started."""

    def start(self, env: int, observation: Mapping[str, Any]) -> None:
        """Take the real joints' positions, which also become the posture that this arm prefers."""
        self._positions[env] = {joint: float(observation[joint]) for joint in self._arm.joints}
        self._commanded[env] = [observation[joint] for joint in self._arm.chain]
        self._rest[env] = self._commanded[env]

    def follow(self, envs: list[int], wishes: Sequence[Wish]) -> list[list[float]]:
        """For each of these arms, the controls that grant its wish as well as it can, in the order of `Arm.keys`."""
        arm = self._arm
        positions, orientations, grips = zip(*wishes, strict=True)
        targets = Poses(np.array(positions), np.array(orientations))
        start = self._commanded.take(envs, axis=0)
        solved = arm.kinematics.inverse(targets, start, self._rest.take(envs, axis=0), _SHORT_STEP, _MOST_STEPS)
        self._commanded[envs] = solved
        controls = []
        for env, joints, grip in zip(envs, solved.tolist(), grips, strict=True):
            named = self._positions[env]
            named.update(zip(arm.chain, joints, strict=True))
            controls.append([*[servo.holding(named) for servo in arm.servos], grip])
        return controls
