"""Forward and inverse kinematics of an arm's tool, for many arms of one kind at once.

Every array has a row for each arm. A row's result does not depend on the other rows, to the last bit: each product and
each solve is that of one row's own small matrices.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.robots import IDENTITY, Chain, Quaternion, Vector3
from strands_robots.core.rotations import Floats

_METRES_PER_RADIAN = 0.1
"""What an error in orientation counts for, beside one in position. An arm that cannot meet both keeps the position."""
_WEIGHTS = np.array([1.0, 1.0, 1.0, _METRES_PER_RADIAN, _METRES_PER_RADIAN, _METRES_PER_RADIAN])
_DAMPING = 1e-4
"""Keeps steps short near a singularity. Adding the squared error keeps them short far from the target too."""
_REST_WEIGHT = 1e-6
"""Of the squared distance from the rest pose. It is so small that it decides only what the tool leaves free."""


class Poses(NamedTuple):
    """In the world frame."""

    positions: Floats
    """Shaped (arms, 3), in metres."""
    orientations: Floats
    """Shaped (arms, 4), as quaternions."""


class Kinematics:
    """A chain whose base stands at a pose in the world. It keeps no state, so any number of arms may share it.

    Joint positions are shaped (arms, joints), in the chain's order.
    """

    def __init__(self, chain: Chain, position: Vector3 = (0.0, 0.0, 0.0), orientation: Quaternion = IDENTITY) -> None:
        joints = chain.joints
        self.low = np.array([joint.limits[0] for joint in joints])
        self.high = np.array([joint.limits[1] for joint in joints])
        self._references = np.array([joint.reference for joint in joints])
        self._turns = np.array([joint.turns for joint in joints])
        axes = rotations.rotate(orientation, [joint.axis for joint in joints])
        anchors = rotations.rotate(orientation, [joint.anchor for joint in joints]) + position
        self._lines = np.stack([_homogeneous(axes, 0), _homogeneous(anchors, 1)], axis=-1)
        self._twists = np.array([_twist(*line) for line in zip(axes, anchors, self._turns, strict=True)])
        self._twists_squared = self._twists @ self._twists
        self._spins = rotations.product_matrix(np.insert(axes, 0, 0, axis=1))
        self._tool_position = _homogeneous(rotations.rotate(orientation, chain.tool_position) + position, 1)[:, None]
        self._tool_orientation = rotations.multiply(orientation, chain.tool_orientation)[:, None]
        masses = np.array([joint.mass for joint in joints])
        centres = rotations.rotate(orientation, [joint.centre_of_mass for joint in joints]) + position
        self._mass_moments = (masses[:, None] * _homogeneous(centres, 1))[..., None]
        self._eye = np.eye(len(joints))
        self._eye4 = np.eye(4)

    def forward(self, joints: Floats) -> tuple[Poses, Floats]:
        """The tool's poses, and the Jacobians of its linear and then its angular velocity, shaped (arms, 6, joints)."""
        motions, angles = self._motions(joints)
        poses = self._poses(motions, angles)
        return poses, self._jacobians(motions, poses.positions)

    def poses(self, joints: Floats) -> Poses:
        """The tool's poses alone."""
        return self._poses(*self._motions(joints))

    def holding_efforts(self, joints: Floats, gravity: Floats) -> Floats:
        """The torque or force with which each joint holds the arm against this gravity, in m/s^2."""
        motions, _ = self._motions(joints)
        carried = (motions @ self._mass_moments)[:, ::-1, :, 0].cumsum(axis=1)[:, ::-1]
        masses = carried[..., 3:]
        lines = motions @ self._lines
        torques = rotations.cross(carried[..., :3] - masses * lines[..., :3, 1], gravity)
        loads = np.where(self._turns[:, None], torques, masses * gravity)
        return np.asarray(-(lines[..., :3, 0] * loads).sum(axis=-1))

    def _motions(self, joints: Floats) -> tuple[Floats, Floats]:
        """The 4 by 4 motion of what each joint carries, and the hinges' angles.

        This is the product of exponentials: each joint moves all that follows it along a screw that is fixed in space.
        """
        travel = (joints - self._references)[..., None, None]
        turns = self._turns[:, None, None]
        angles = travel * turns
        motions = self._eye4 + np.where(turns, np.sin(angles), travel) * self._twists
        motions += (1 - np.cos(angles)) * self._twists_squared
        for joint in range(1, joints.shape[1]):
            motions[:, joint] = motions[:, joint - 1] @ motions[:, joint]
        return motions, angles

    def _poses(self, motions: Floats, angles: Floats) -> Poses:
        return Poses((motions[:, -1] @ self._tool_position)[:, :3, 0], self._orientations(angles))

    def _orientations(self, angles: Floats) -> Floats:
        halves = angles / 2
        spins = np.cos(halves) * self._eye4 + np.sin(halves) * self._spins
        orientations = self._tool_orientation
        for joint in reversed(range(spins.shape[1])):
            orientations = spins[:, joint] @ orientations
        return orientations[..., 0]

    def _jacobians(self, motions: Floats, tool_positions: Floats) -> Floats:
        lines = motions @ self._lines
        axes = lines[..., :3, 0]
        levers = tool_positions[:, None] - lines[..., :3, 1]
        turns = self._turns[:, None]
        linear = np.where(turns, rotations.cross(axes, levers), axes)
        return np.concatenate([linear, axes * turns], axis=-1).swapaxes(1, 2)

    def inverse(self, targets: Poses, start: Floats, rest: Floats, tolerance: float, most_steps: int) -> Floats:
        """The joint positions, within their limits, that put the tool at the targets or as near as it gets.

        It takes steps of damped least squares from `start`, so it finds a solution near that. Of several, it drifts to
        the one nearest `rest`. An arm is done after a step that moves no joint by more than `tolerance`, in radians or
        metres; the error that such a step leaves is of the order of its square.
        """
        joints: Floats = np.clip(start, self.low, self.high)
        is_moving = np.ones((len(joints), 1), dtype=bool)
        for _ in range(most_steps):
            steps = self._step(targets, joints, rest)
            stepped = np.clip(joints + steps, self.low, self.high)
            joints = np.where(is_moving, stepped, joints)
            is_moving &= np.abs(steps).max(axis=1, keepdims=True) > tolerance
            if not is_moving.any():
                break
        return joints

    def _step(self, targets: Poses, joints: Floats, rest: Floats) -> Floats:
        poses, jacobians = self.forward(joints)
        turns = rotations.turns_between(poses.orientations, targets.orientations)
        errors = np.concatenate([targets.positions - poses.positions, turns], axis=1) * _WEIGHTS
        transposed = jacobians.swapaxes(1, 2) * _WEIGHTS
        damping = errors[:, None] @ errors[..., None] + (_DAMPING + _REST_WEIGHT)
        hessians = transposed @ transposed.swapaxes(1, 2) + damping * self._eye
        pulls = transposed @ errors[..., None] + _REST_WEIGHT * (rest - joints)[..., None]
        return _solve_in_box(hessians, pulls, (self.low - joints)[..., None], (self.high - joints)[..., None])[..., 0]


def _solve_in_box(hessians: Floats, pulls: Floats, low: Floats, high: Floats) -> Floats:
    """The columns x between `low` and `high` for which x'Hx / 2 - pull'x is least.

    This is the primal-dual active set method. An entry that passes a bound is held there while the others are solved
    for, and is let go if it then pulls inwards.
    """
    x: Floats = np.linalg.solve(hessians, pulls)
    sides = np.sign(x - np.clip(x, low, high))  # -1 where held low, 1 where held high, 0 where free
    if not sides.any():
        return x
    size = x.shape[1]
    for _ in range(2 * size):  # two or three passes are usual; the method may cycle, but it rarely does
        is_held = sides != 0
        equations = np.where(is_held, np.eye(size), hessians)
        x = np.linalg.solve(equations, np.where(is_held, np.where(sides < 0, low, high), pulls))
        pulls_outwards = sides * (pulls - hessians @ x) > 0
        before = sides
        sides = np.where(is_held, sides * pulls_outwards, np.sign(x - np.clip(x, low, high)))
        if np.array_equal(sides, before):
            break
    return x


def _homogeneous(vectors: Floats, last: float) -> Floats:
    """With a fourth entry: 1 for points, and 0 for directions."""
    return np.insert(vectors, 3, last, axis=-1)


def _twist(axis: Floats, anchor: Floats, turns: bool) -> Floats:
    """The 4 by 4 matrix that gives a point's velocity when a joint moves at unit speed."""
    twist = np.zeros((4, 4))
    if turns:
        twist[:3, :3] = np.cross(np.eye(3), axis)
        twist[:3, 3] = np.cross(anchor, axis)
    else:
        twist[:3, 3] = axis
    return twist
