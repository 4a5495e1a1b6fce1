"""What an interface needs to know of a robot, and where its parts are."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.errors import ArgumentError, StateError, unknown_name
from strands_robots.core.kinematics import Kinematics, Poses
from strands_robots.core.robots import Actuator, Gripper, RobotDescription
from strands_robots.core.rotations import Floats
from strands_robots.interfaces._model import ToolFrame


class Arm:
    """A robot's joints, and its gripper and tool if it has them. Asking for one that it lacks raises."""

    def __init__(self, robot: RobotDescription, tool: ToolFrame | None) -> None:
        self.robot = robot
        self._tool = tool or ToolFrame()
        self._actuators = robot.actuators if robot.joints is not None else tuple(map(_as_servo, robot.actuators))
        self.joints = list(robot.joints or (actuator.key for actuator in self._actuators))
        """Their order is that of the columns in every array of joint positions."""

    def index_of(self, name: str) -> int:
        """A joint's column, by its name or its label."""
        labels = self.robot.roles.joint_labels
        joint = name if name in self.joints else labels.get(name)
        if joint not in self.joints:
            raise unknown_name("joint", name, [*self.joints, *labels])
        return self.joints.index(joint)

    def actuated_joints(self) -> list[str]:
        """Those with an actuator of their own, but for the gripper's."""
        gripper = self.robot.roles.gripper
        driven = {a.joint for a in self._actuators if not gripper or a.key != gripper.action_key}
        return [joint for joint in self.joints if joint in driven]

    def limits_of(self, columns: list[int]) -> Floats:
        """Shaped (2, joints). A joint with none has infinities."""
        known = self.robot.joint_limits
        return np.array([known.get(self.joints[column], (-np.inf, np.inf)) for column in columns]).T

    def servo_of(self, column: int) -> Actuator:
        """The position servo that moves one joint."""
        joint = self.joints[column]
        for actuator in self._actuators:
            if actuator.joint == joint and actuator.kind == "servo":
                return actuator
        raise ArgumentError(
            f"{joint!r} has no position servo of its own. A torque motor becomes one under a joint drive: "
            "give the interface's gains, or the policy's pd_gains, or call set_joint_drives."
        )

    def columns_in(self, observations: Mapping[str, Any], columns: list[int], suffix: str = "") -> Floats:
        """Some joints' values in observations that have a leading axis."""
        try:
            return np.array([observations[self.joints[column] + suffix] for column in columns], dtype=float).T
        except KeyError as error:
            raise StateError(f"The interface needs {error}, which the observation lacks.") from None

    @property
    def gripper(self) -> Gripper:
        """Its role."""
        if self.robot.roles.gripper is None:
            raise ArgumentError(
                "it has no gripper role. Use an arm that has roles, such as demo_arm, so101 or panda, "
                "or pass roles= to register_urdf."
            )
        return self.robot.roles.gripper

    @functools.cached_property
    def gripper_servo(self) -> Actuator:
        """What opens and closes the gripper."""
        servo = next(actuator for actuator in self._actuators if actuator.key == self.gripper.action_key)
        if not servo.weights:
            raise ArgumentError(f"its gripper's {servo.key!r} is no position servo on joints or on a fixed tendon.")
        return servo

    @functools.cached_property
    def kinematics(self) -> Kinematics:
        """Of the policy's tool frame, in the base's frame."""
        chain = self.robot.tool_chain
        if not (self.gripper and chain and chain.joints):
            raise ArgumentError("it has more than hinges and slides between a fixed base and its gripper.")
        position = chain.tool_position + rotations.rotate(chain.tool_orientation, self._tool.position)
        orientation = rotations.multiply(chain.tool_orientation, self._tool.orientation)
        return Kinematics(chain._replace(tool_position=tuple(position), tool_orientation=tuple(orientation)))

    @functools.cached_property
    def chain(self) -> list[int]:
        """The columns of the joints between the base and the tool. There are none without a tool."""
        chain = self.robot.tool_chain
        return [self.index_of(joint.name) for joint in chain.joints] if chain else []


def _as_servo(actuator: Actuator) -> Actuator:
    """An engine that names no joints observes each action key's position under that key."""
    return dataclasses.replace(actuator, kind="servo", joint=actuator.key, weights={actuator.key: 1.0})


class Posture:
    """Where arms are, or are to go, with a row for each. The tool and the grip follow from the joints unless set."""

    def __init__(self, arm: Arm, joints: Floats) -> None:
        self._arm = arm
        self.joints = joints

    @classmethod
    def observed(cls, arm: Arm, observations: Mapping[str, Any]) -> Posture:
        """From observations that have a leading axis."""
        return cls(arm, arm.columns_in(observations, list(range(len(arm.joints)))))

    @functools.cached_property
    def tool(self) -> Poses:
        """In the base's frame."""
        return self._arm.kinematics.poses(self.joints[:, self._arm.chain])

    @functools.cached_property
    def grip(self) -> Floats:
        """The gripper's control. For fingers as they are, it is the one that would hold them there."""
        servo = self._arm.gripper_servo
        shares = (weight * self.joints[:, self._arm.index_of(joint)] for joint, weight in servo.weights.items())
        return np.asarray(servo.offset + sum(shares))
