"""Turns an interface's actions into a robot's controls, on every control step and for many arms at once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.errors import ArgumentError
from strands_robots.core.kinematics import Poses
from strands_robots.core.rotations import Floats
from strands_robots.interfaces._arm import Arm, Posture
from strands_robots.interfaces._servos import Servos
from strands_robots.interfaces._terms import BoundTerm, GripperTerm, JointsTerm, ToolTerm, with_columns

_SHORT_STEP = 0.02  # rad; what such a step of the inverse kinematics leaves is about a tenth of a millimetre
_MOST_STEPS = 10
_POSITION_REACHED = 1e-3  # m
_ORIENTATION_REACHED = 1e-2  # rad


class Controller:
    """Keeps each environment's last target. `BoundInterface.controller` makes one.

    An environment's controls do not depend on the others.

    Args:
        arm: The robot.
        terms: The action's, on that robot.
        num_envs: How many environments it serves.
    """

    def __init__(self, arm: Arm, terms: Sequence[BoundTerm], num_envs: int) -> None:
        self._arm = arm
        self._terms = terms
        self._parts = with_columns(terms)
        tool_terms = [term for term in terms if isinstance(term, ToolTerm)]
        self._moves_tool = bool(tool_terms)
        self._sums_moves = any(term.is_relative and term.spec.relative_to == "target" for term in tool_terms)
        self._grips = any(isinstance(term, GripperTerm) for term in terms)
        self._servos = Servos(arm, self._driven_joints())
        self.keys = (*self._servos.keys, *([arm.gripper_servo.key] if self._grips else []))
        """The robot's action keys that it commands, in the order of the controls."""
        self._is_new = np.ones(num_envs, dtype=bool)
        self._rest = np.zeros((num_envs, len(arm.chain)))
        self._joints = np.zeros((num_envs, len(arm.joints)))
        self._tool = Poses(np.zeros((num_envs, 3)), np.zeros((num_envs, 4)))
        self._grip = np.zeros(num_envs)

    def _driven_joints(self) -> dict[int, bool]:
        """By column: whether the joint's weight is to be held for it. A plain position target sags, as on hardware."""
        arm = self._arm
        driven = dict.fromkeys(arm.chain if self._moves_tool else (), True)
        fingers = [arm.index_of(joint) for joint in arm.gripper_servo.weights] if self._grips else []
        for term in self._terms:
            for column in term.joints if isinstance(term, JointsTerm) else ():
                if column in driven or column in fingers:
                    raise ArgumentError(f"The action drives {arm.joints[column]!r} twice.")
                if term.is_relative and term.spec.relative_to == "measured" and column not in arm.chain:
                    raise ArgumentError(
                        f"{arm.joints[column]!r} is not between a fixed base and a gripper role, so its weight is not "
                        "known, and it would sink under deltas from where it is measured. Use relative_to: target."
                    )
                driven[column] = term.is_relative and column in arm.chain
        return driven

    def reset(self, env: int) -> None:
        """An episode begins. Its first target will be where the robot is then.

        Args:
            env: Its environment's index.
        """
        self._is_new[env] = True

    def clip(self, actions: Floats) -> Floats:
        """Actions as they take effect: within their limits, and with a binary gripper open or closed.

        Args:
            actions: Shaped (arms, action columns).
        """
        return np.concatenate([term.clip(actions[:, part]) for term, part in self._parts], axis=1)

    def resolve(self, envs: Any, actions: Floats, observations: Mapping[str, Any]) -> Floats:
        """This step's controls, shaped (len(envs), len(keys)).

        Args:
            envs: An array of environments' indices.
            actions: Shaped (len(envs), action columns). `BoundInterface.are_sound` must hold of them.
            observations: By joint, its present positions in radians or metres, one for each of `envs`.
        """
        measured = self._measure(envs, observations)
        last = self._target(envs)
        goal = self._target(envs)
        for term, part in self._parts:
            term.apply(term.clip(actions[:, part]), goal, _origin(term, measured, last))
        if self._moves_tool:
            self._solve(envs, goal)
        self._keep(envs, goal)
        controls = self._servos.controls(goal.joints, measured.joints)
        return np.column_stack([controls, goal.grip]) if self._grips else controls

    def express(self, envs: Any, controls: Floats, observations: Mapping[str, Any]) -> Floats:
        """The actions that come nearest to giving these controls now. It is the inverse of `resolve`.

        Args:
            envs: An array of environments' indices.
            controls: Shaped (len(envs), len(keys)).
            observations: As for `resolve`.
        """
        measured = self._measure(envs, observations)
        last = self._target(envs)
        goal = Posture(self._arm, self._servos.targets(controls[:, : len(self._servos.keys)], measured.joints))
        if self._grips:
            goal.grip = controls[:, -1]
        return self.clip(np.concatenate([t.express(goal, _origin(t, measured, last)) for t in self._terms], axis=1))

    def joint_targets(self, envs: Any) -> Floats:
        """Where all the robot's joints were last sent, shaped (len(envs), joints), in radians or metres.

        Args:
            envs: An array of environments' indices.
        """
        return np.array(self._joints[envs])

    def _measure(self, envs: Any, observations: Mapping[str, Any]) -> Posture:
        measured = Posture.observed(self._arm, observations)
        is_new = self._is_new[envs]
        if is_new.any():
            start = Posture(self._arm, measured.joints[is_new])
            self._keep(envs[is_new], start)
            self._rest[envs[is_new]] = start.joints[:, self._arm.chain]
            self._is_new[envs] = False
        return measured

    def _target(self, envs: Any) -> Posture:
        target = Posture(self._arm, self._joints[envs])
        target.tool = Poses(self._tool.positions[envs], self._tool.orientations[envs])
        target.grip = self._grip[envs]
        return target

    def _keep(self, envs: Any, target: Posture) -> None:
        self._joints[envs] = target.joints
        if self._moves_tool:
            self._tool.positions[envs] = target.tool.positions
            self._tool.orientations[envs] = target.tool.orientations
        if self._grips:
            self._grip[envs] = target.grip

    def _solve(self, envs: Any, goal: Posture) -> None:
        """Set the goal's joints, from its last ones."""
        arm = self._arm
        start = goal.joints[:, arm.chain]
        solved = arm.kinematics.inverse(goal.tool, start, self._rest[envs], _SHORT_STEP, _MOST_STEPS)
        goal.joints[:, arm.chain] = solved
        if self._sums_moves:
            goal.tool = _within_reach(goal.tool, arm.kinematics.poses(solved))


def _origin(term: BoundTerm, measured: Posture, last: Posture) -> Posture:
    return measured if term.spec.relative_to == "measured" else last


def _within_reach(wanted: Poses, reached: Poses) -> Poses:
    """A target that the arm cannot reach is pulled in, so that the next move back takes effect at once."""
    distances = np.linalg.norm(wanted.positions - reached.positions, axis=1, keepdims=True)
    angles = np.linalg.norm(rotations.turns_between(wanted.orientations, reached.orientations), axis=1, keepdims=True)
    return Poses(
        np.where(distances < _POSITION_REACHED, wanted.positions, reached.positions),
        np.where(angles < _ORIENTATION_REACHED, wanted.orientations, reached.orientations),
    )
