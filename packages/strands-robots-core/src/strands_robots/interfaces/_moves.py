"""Whole moves of an arm's tool and of its gripper, one control step at a time."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import RobotDescription
from strands_robots.core.rotations import Floats
from strands_robots.interfaces._arm import Arm, Posture
from strands_robots.interfaces._servos import Servos
from strands_robots.interfaces._tool_goal import ToolGoal, tool_in_world
from strands_robots.interfaces._tool_path import plan_path

_AT_REST = 0.02  # rad/s or m/s
_LONGEST_WAIT = 0.5  # s
_CORRECTION_RATE = 12.0  # 1/s
_LARGEST_CORRECTION = 0.05  # rad or m


def _arm_of(robot: RobotDescription, gripper: str | None) -> Arm:
    """The arm that carries the named gripper; for None, the robot's one gripper."""
    roles = robot.roles
    if gripper is not None:
        name = checks.choice("gripper", gripper, roles.grippers)
        roles = dataclasses.replace(roles, gripper=roles.grippers[name])
        robot = dataclasses.replace(robot, roles=roles, tool_chain=robot.tool_chains[name])
    elif roles.gripper is None and roles.grippers:
        raise ArgumentError(f"it has several grippers. Give gripper, one of: {', '.join(roles.grippers)}.")
    return Arm(robot, None)


def _row(arm: Arm, positions: Mapping[str, float]) -> Floats:
    return np.array([[positions[joint] for joint in arm.joints]], dtype=float)


class ToolMove:
    """Takes a tool to a goal. Making one plans the path, and raises `ArgumentError` if there is none.

    It first waits for the fingers to rest, since a slow gripper that is still closing would lose what it is to lift.

    Args:
        robot: From an engine's `describe_robot`.
        gripper: One of the robot's `roles.grippers`. None is its `roles.gripper`.
        goal: Where the tool is to go.
        positions: The joints' present positions by name, in radians or metres.
        period: Of a control step, in seconds.
    """

    def __init__(
        self,
        robot: RobotDescription,
        gripper: str | None,
        goal: ToolGoal,
        positions: Mapping[str, float],
        period: float,
    ) -> None:
        self._arm = arm = _arm_of(robot, gripper)
        assert arm.kinematics  # it raises for a robot with no tool
        self._servos = Servos(arm, dict.fromkeys(arm.chain, True))
        self._goal = goal
        self._period = period
        self._joints = _row(arm, positions)
        self._path = np.vstack([self._joints, plan_path(arm, self._joints[0], goal, period)])
        self._is_waiting = True
        self._correction = np.zeros_like(self._joints)
        self._is_at_rest = False
        self.steps = 0
        """How many actions it has given."""

    @property
    def planned_steps(self) -> int:
        """How many control steps the path takes."""
        return len(self._path)

    def next_action(self) -> dict[str, float]:
        """The controls of the arm's servos. If it rests short of the goal, they make up for a load or friction."""
        target = self._path[min(self.steps, self.planned_steps - 1)]
        if self.steps >= self.planned_steps and self._is_at_rest and not self.is_near:
            self._correction += min(1.0, _CORRECTION_RATE * self._period) * (target - self._joints)
            self._correction = self._correction.clip(-_LARGEST_CORRECTION, _LARGEST_CORRECTION)
        self.steps += 1
        [controls] = self._servos.controls(target + self._correction, self._joints).tolist()
        return dict(zip(self._servos.keys, controls, strict=True))

    def observe(self, positions: Mapping[str, float]) -> None:
        """Take in what an action did.

        Args:
            positions: The joints' positions by name, in radians or metres.
        """
        joints = _row(self._arm, positions)
        [is_moving] = np.abs(joints - self._joints) > _AT_REST * self._period
        self._joints = joints
        self._is_at_rest = not is_moving[self._arm.chain].any()
        fingers_move = bool(np.delete(is_moving, self._arm.chain).any())
        self._is_waiting = self._is_waiting and fingers_move and self.steps * self._period < _LONGEST_WAIT
        if self._is_waiting:
            self._path = np.vstack([self._path[0], self._path])

    @property
    def is_near(self) -> bool:
        """Whether the tool is within the goal's tolerances."""
        return bool(self._goal.is_met(*self._goal.errors(tool_in_world(self._arm, self._joints)))[0])

    @property
    def is_done(self) -> bool:
        """Whether the arm has followed the whole path, and rests near the goal."""
        return self.steps >= self.planned_steps and self._is_at_rest and self.is_near

    def report(self) -> dict[str, Any]:
        """The facts of `move_to`."""
        tool = tool_in_world(self._arm, self._joints)
        distances, angles = self._goal.errors(tool)
        return {
            "reached": self.is_near,
            "steps": self.steps,
            "position_error_m": distances.item(),
            "orientation_error_rad": None if self._goal.orientation is None else angles.item(),
            "ee_position": tool.positions[0].tolist(),
            "ee_orientation_wxyz": tool.orientations[0].tolist(),
        }


class GripperMove:
    """Opens or closes a gripper. Making one raises `ArgumentError` if the robot has none.

    Args:
        robot: From an engine's `describe_robot`.
        gripper: One of the robot's `roles.grippers`. None is its `roles.gripper`.
        opens: Whether it opens.
    """

    def __init__(self, robot: RobotDescription, gripper: str | None, *, opens: bool) -> None:
        self._arm = _arm_of(robot, gripper)
        role = self._arm.gripper
        self.action = {self._arm.gripper_servo.key: role.open if opens else role.closed}
        """What does it."""

    def opening(self, positions: Mapping[str, float]) -> float:
        """How far apart the fingers are, from 0 for closed to 1 for open.

        Args:
            positions: The joints' positions by name, in radians or metres.
        """
        role = self._arm.gripper
        grip = Posture(self._arm, _row(self._arm, positions)).grip.item()
        return float(np.clip((grip - role.closed) / (role.open - role.closed), 0, 1))
