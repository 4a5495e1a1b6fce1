"""Converts between the port's state and the driver's, and works out where every body is."""

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np

from strands_robots.backends.isaac.mechanism import Mechanism
from strands_robots.core import rotations
from strands_robots.simulation.physics import State


class Coordinates:
    """The driver measures a joint from its reference position, and a root's velocity at its centre of mass."""

    def __init__(self, mechanism: Mechanism) -> None:
        model = self._model = mechanism.model
        floating = [tree.links[0] for tree in mechanism.articulations if tree.root == "free"]
        roots = np.array([mechanism.links[link].body for link in floating + mechanism.loose("free")], dtype=int)
        self._positions = model.jnt_qposadr[mechanism.joints]
        self._velocities = model.jnt_dofadr[mechanism.joints]
        self._poses = model.jnt_qposadr[model.body_jntadr[roots], None] + np.arange(7)
        self._twists = model.body_dofadr[roots, None] + np.arange(6)
        self._centres = model.body_ipos[roots]
        self._data = mujoco.MjData(model)

    def joints(self, state: State) -> tuple[Any, Any]:
        """The driver's joint positions and velocities."""
        return state.qpos[:, self._positions] - self._model.qpos0[self._positions], state.qvel[:, self._velocities]

    def for_driver(self, state: State) -> list[Any]:
        """What `Driver.write` takes."""
        poses = state.qpos[:, self._poses]
        twists = state.qvel[:, self._twists]
        poses[..., 3:] /= np.linalg.norm(poses[..., 3:], axis=-1, keepdims=True)
        twists[..., 3:] = rotations.rotate(poses[..., 3:], twists[..., 3:])
        twists[..., :3] += np.cross(twists[..., 3:], rotations.rotate(poses[..., 3:], self._centres))
        return [array.astype(np.float32) for array in (*self.joints(state), poses, twists)]

    def from_driver(self, arrays: list[Any], before: State) -> State:
        """The state that `Driver.read` describes. Physics does not change `act` or `mocap`."""
        positions, velocities, poses, twists = arrays
        qpos = np.empty_like(before.qpos)
        qvel = np.empty_like(before.qvel)
        qpos[:, self._positions] = positions + self._model.qpos0[self._positions]
        qvel[:, self._velocities] = velocities
        if self._centres.size:
            turns = poses[..., 3:]
            spins = twists[..., 3:]
            qpos[:, self._poses] = poses
            qvel[:, self._twists[:, :3]] = twists[..., :3] - np.cross(spins, rotations.rotate(turns, self._centres))
            qvel[:, self._twists[:, 3:]] = rotations.unrotate(turns, spins)
        return before._replace(qpos=qpos, qvel=qvel)

    def _each(self, state: State) -> Any:
        """Isaac Sim's pin of MuJoCo has no batches."""
        data = self._data
        for env, (qpos, qvel, _, mocap) in enumerate(zip(*state, strict=True)):
            data.qpos = qpos
            data.qvel = qvel
            data.mocap_pos = mocap[:, :3]
            data.mocap_quat = mocap[:, 3:]
            mujoco.mj_kinematics(self._model, data)
            yield env, data

    def poses(self, state: State) -> tuple[Any, Any]:
        """Every body's position and orientation. They follow from the state, so they are never a step behind."""
        positions, orientations = (np.empty((len(state.qpos), self._model.nbody, width)) for width in (3, 4))
        for env, data in self._each(state):
            positions[env] = data.xpos
            orientations[env] = data.xquat
        return positions, orientations

    def velocities(self, state: State) -> tuple[Any, Any]:
        """Every body's linear velocity at its centre of mass, and its angular velocity."""
        model = self._model
        twists, arms = (np.empty((len(state.qpos), model.nbody, width)) for width in (6, 3))
        for env, data in self._each(state):
            mujoco.mj_comPos(model, data)
            mujoco.mj_comVel(model, data)
            twists[env] = data.cvel
            arms[env] = data.xipos - data.subtree_com[model.body_rootid]
        return twists[..., 3:] + np.cross(twists[..., :3], arms), twists[..., :3]
