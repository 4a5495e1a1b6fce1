"""Converts between the port's state and an engine's, and works out where every body is."""

from __future__ import annotations

from typing import Any, NamedTuple

import mujoco
import numpy as np

from strands_robots.core import rotations
from strands_robots.core.rotations import Floats
from strands_robots.engine.translation._mechanism import Mechanism
from strands_robots.simulation.physics import State

_FEW_ROOTS = 6
"""Up to this many, plain floats are quicker to work with than arrays."""


class LinkState(NamedTuple):
    """A state as engines have it, for N environments, the D `Mechanism.joints` and the R `Mechanism.roots`."""

    positions: Floats
    """(N, D), in radians or metres from each joint's reference position."""
    velocities: Floats
    """(N, D)"""
    poses: Floats
    """(N, R, 7): the position of the link's origin, and a wxyz quaternion."""
    twists: Floats
    """(N, R, 6): the velocity of the centre of mass, and the angular velocity, both in the world frame."""


def _port_twist(turn: Any, twist: Any, centre: Any) -> tuple[Any, ...]:
    """The velocity of the origin, and the angular velocity in the body's frame. All are components."""
    vx, vy, vz, *spin = twist
    x, y, z = own_spin = rotations.unrotate_parts(turn, spin)
    a, b, c = centre
    dx, dy, dz = rotations.rotate_parts(turn, (y * c - z * b, z * a - x * c, x * b - y * a))
    return vx - dx, vy - dy, vz - dz, *own_spin


class Coordinates:
    """Converts states, and gives every body's pose and velocity from a state, so that they never lag a step.

    Args:
        mechanism: The links.
    """

    def __init__(self, mechanism: Mechanism) -> None:
        model = self._model = mechanism.model
        roots = np.array([mechanism.links[link].body for link in mechanism.roots], dtype=int)
        self._positions = model.jnt_qposadr[mechanism.joints].astype(np.intp)
        self._velocities = model.jnt_dofadr[mechanism.joints].astype(np.intp)
        self._references = model.qpos0[self._positions]
        self._poses = model.jnt_qposadr[model.body_jntadr[roots], None] + np.arange(7)
        self._twists = model.body_dofadr[roots, None] + np.arange(6)
        self._centres = model.body_ipos[roots]
        self._qpos_order = np.argsort(np.concatenate([self._positions, self._poses.ravel()]))
        self._qvel_order = np.argsort(np.concatenate([self._velocities, self._twists.ravel()]))
        self._data = mujoco.MjData(model)

    def for_engine(self, state: State) -> LinkState:
        """The engine's state, in single precision.

        Args:
            state: The port's.
        """
        poses = state.qpos[:, self._poses]
        twists = state.qvel[:, self._twists]
        poses[..., 3:] /= np.linalg.norm(poses[..., 3:], axis=-1, keepdims=True)
        twists[..., 3:] = rotations.rotate(poses[..., 3:], twists[..., 3:])
        twists[..., :3] += np.cross(twists[..., 3:], rotations.rotate(poses[..., 3:], self._centres))
        positions = state.qpos[:, self._positions] - self._references
        velocities = state.qvel[:, self._velocities]
        return LinkState(*(array.astype(np.float32) for array in (positions, velocities, poses, twists)))

    def from_engine(self, links: LinkState, before: State) -> State:
        """The port's state.

        Args:
            links: The engine's.
            before: Gives `act` and `mocap`, which no step changes.
        """
        count = len(links.positions)
        qpos = links.positions + self._references
        qvel = links.velocities.astype(float)
        if self._centres.size:
            qpos = np.concatenate([qpos, links.poses.reshape(count, -1)], axis=1).take(self._qpos_order, axis=1)
            twists = self._port_twists(links).reshape(count, -1)
            qvel = np.concatenate([qvel, twists], axis=1).take(self._qvel_order, axis=1)
        return State(qpos, qvel, before.act, before.mocap)

    def _port_twists(self, links: LinkState) -> Floats:
        turns = links.poses[..., 3:]
        if turns.size > 4 * _FEW_ROOTS:
            components = (np.moveaxis(array.astype(float), -1, 0) for array in (turns, links.twists, self._centres))
            return np.stack(_port_twist(*components), axis=-1)
        centres = self._centres.tolist()
        rows = zip(turns.tolist(), links.twists.tolist(), strict=True)
        return np.array([list(map(_port_twist, *row, centres)) for row in rows])

    def _posed(self, state: State, env: int) -> Any:
        """One environment at a time, because MuJoCo 3, which Isaac Sim pins, has no batches."""
        data = self._data
        data.qpos = state.qpos[env]
        if state.mocap.size:
            data.mocap_pos = state.mocap[env, :, :3]
            data.mocap_quat = state.mocap[env, :, 3:]
        mujoco.mj_kinematics(self._model, data)
        return data

    def poses(self, state: State) -> tuple[Floats, Floats]:
        """What `Physics.read_poses` gives.

        Args:
            state: The port's.
        """
        positions = np.empty((len(state.qpos), self._model.nbody, 3))
        orientations = np.empty((len(state.qpos), self._model.nbody, 4))
        for env in range(len(positions)):
            data = self._posed(state, env)
            positions[env] = data.xpos
            orientations[env] = data.xquat
        return positions, orientations

    def velocities(self, state: State) -> tuple[Floats, Floats]:
        """What `Physics.read_velocities` gives.

        Args:
            state: The port's.
        """
        model = self._model
        twists, arms = (np.empty((len(state.qpos), model.nbody, width)) for width in (6, 3))
        for env in range(len(twists)):
            data = self._posed(state, env)
            data.qvel = state.qvel[env]
            mujoco.mj_comPos(model, data)
            mujoco.mj_comVel(model, data)
            twists[env] = data.cvel
            arms[env] = data.xipos - data.subtree_com[model.body_rootid]
        return twists[..., 3:] + rotations.cross(twists[..., :3], arms), twists[..., :3]
