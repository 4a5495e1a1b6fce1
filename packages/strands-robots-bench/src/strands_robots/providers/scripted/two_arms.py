"""The arms of a robot that has several, each of which the expert drives as if it were alone."""

from __future__ import annotations

import dataclasses
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from strands_robots.core import rotations
from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import TOOL
from strands_robots.policies import RobotDescription
from strands_robots.providers.scripted.arm import Arm


class NamedArm(Arm):
    """The arm that carries one of `roles.grippers`."""

    def __init__(self, robot: RobotDescription, name: str) -> None:
        gripper = robot.roles.grippers[name]
        chain = robot.tool_chains[name]
        joints = {joint.name for joint in chain.joints} if chain else set()
        own = [a for a in robot.actuators if a.joint in joints or a.follows(joints) or a.key == gripper.action_key]
        roles = dataclasses.replace(robot.roles, gripper=gripper)
        super().__init__(dataclasses.replace(robot, actuators=tuple(own), roles=roles, tool_chain=chain))
        self.watched_body = f"{robot.name}/{gripper.body}"

    def with_tool(self, observation: Mapping[str, Any]) -> Mapping[str, Any]:
        position = observation[f"body.{self.watched_body}.pos"]
        orientation = observation[f"body.{self.watched_body}.quat"]
        tool = {
            f"body.{TOOL}.pos": position + rotations.rotate(orientation, self.gripper.tool_position),
            f"body.{TOOL}.quat": rotations.multiply(orientation, self.gripper.tool_orientation),
        }
        return ChainMap(tool, observation)  # type: ignore[arg-type]


def arms_of(robot: RobotDescription) -> list[Arm]:
    """Those that the expert drives. A skill for one hand uses the first."""
    arms: list[Arm] = [NamedArm(robot, name) for name in robot.roles.grippers] or [Arm(robot)]
    keys = [key for arm in arms for key in arm.keys]
    if shared := sorted({key for key in keys if keys.count(key) > 1}):
        raise ArgumentError(f"The scripted policy moves each arm alone, and these move several: {', '.join(shared)}.")
    return arms
