"""Inverse kinematics for an arm's tool frame."""

from __future__ import annotations

from pathlib import Path

import mink
import numpy as np

from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader import load_robot
from strands_robots.policies import Observation, RobotDescription

_SITE = "strands_robots_tool"
_ITERATIONS = 3


class Arm:
    """A kinematic copy of the robot, which follows tool poses that are given in the world frame."""

    def __init__(self, robot: RobotDescription) -> None:
        if robot.roles.gripper is None or robot.model_path is None:
            raise ArgumentError(f"The scripted policy drives arms with a gripper role, and {robot.name!r} has none.")
        self.gripper = gripper = robot.roles.gripper
        self.position = robot.position
        self.workspace_height = robot.workspace_height
        self._servos = [a for a in robot.actuators if a.key != gripper.action_key]
        if others := [a.key for a in self._servos if a.kind != "servo"]:
            raise ArgumentError(f"The scripted policy needs position servos, and these are not: {', '.join(others)}.")
        loaded = load_robot(Path(robot.model_path), robot.roles, fixed_base=True)
        loaded.spec.body(gripper.body).add_site(name=_SITE, pos=gripper.tool_position, quat=gripper.tool_orientation)
        model = loaded.spec.compile()
        self._joints = {name: joint for name, joint in loaded.joints.items() if joint.kind == "scalar"}
        self._from_world = pose(robot.position, robot.orientation).inverse()
        self._configuration = mink.Configuration(model)
        self._tool = mink.FrameTask(_SITE, "site", position_cost=1.0, orientation_cost=0.1, lm_damping=1.0)
        self._posture = mink.PostureTask(model, cost=1e-3)
        self._limits = [mink.ConfigurationLimit(model)]

    def start(self, observation: Observation) -> None:
        """Take the real joints' positions, which also become the posture that it prefers."""
        q = self._configuration.q
        for name, joint in self._joints.items():
            low, high = joint.limits or (observation[name], observation[name])
            q[joint.qpos] = min(max(observation[name], low), high)
        self._configuration.update(q)
        self._posture.set_target(q)

    def follow(self, target: mink.SE3) -> dict[str, float]:
        """The servo targets that put the tool at `target`, or as near as the arm can."""
        self._tool.set_target(self._from_world @ target)
        for _ in range(_ITERATIONS):
            tasks = [self._tool, self._posture]
            velocity = mink.solve_ik(self._configuration, tasks, 1.0, "daqp", damping=1e-4, limits=self._limits)
            self._configuration.integrate_inplace(velocity, 1.0)
        q = self._configuration.q.tolist()
        positions = {name: q[joint.qpos] for name, joint in self._joints.items()}
        return {servo.key: servo.holding(positions) for servo in self._servos}


def pose(position: object, quaternion: object) -> mink.SE3:
    """A rigid transform from a position and a wxyz quaternion."""
    return mink.SE3(np.hstack([np.asarray(quaternion, dtype=float), np.asarray(position, dtype=float)]))
