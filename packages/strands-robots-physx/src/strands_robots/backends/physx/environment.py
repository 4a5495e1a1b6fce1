"""One environment: its actors in a SAPIEN scene."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from strands_robots.backends.physx.actors import Actors
from strands_robots.backends.physx.runtime import new_scene, sapien
from strands_robots.backends.physx.turning import TurningFriction
from strands_robots.core import rotations
from strands_robots.engine.translation import LinkContacts, LinkState, Mechanism, SolverSettings
from strands_robots.simulation.physics import Contacts

_TOUCHING = 1e-4  # m
_BODY_WIDTH = 13
_POSE = [4, 5, 6, 0, 1, 2, 3]
_TWIST = [7, 8, 9, 10, 11, 12]


def _move(root: Any, pose: Any) -> None:
    """Put a loose body, or an articulation by its root, at a position and a quaternion."""
    if articulation := getattr(root, "articulation", None):
        articulation.root_pose = sapien.Pose(pose[:3], pose[3:])
    else:
        root.entity.pose = sapien.Pose(pose[:3], pose[3:])


class Environment:
    """A PhysX scene remembers contacts and impulses, so every placing moves the actors to a new one."""

    def __init__(
        self,
        mechanism: Mechanism,
        actors: Actors,
        settings: SolverSettings,
        gravity: Any,
        turning: TurningFriction | None,
    ) -> None:
        self._turning = turning
        self._mechanism = mechanism
        self._actors = actors
        self._settings = settings
        self._gravity = gravity
        self._timestep = mechanism.model.opt.timestep
        self._scene: Any = None
        self._enter_new_scene()
        self._joints = [actors.joints[joint] for joint in mechanism.joints]
        self._setters = {
            "position": [joint.set_drive_target for joint in self._joints],
            "velocity": [joint.set_drive_velocity_target for joint in self._joints],
        }
        self._articulations = []
        """Each with the columns of `Mechanism.joints` that its own joints are, in its own order."""
        for tree in mechanism.articulations:
            articulation = actors.links[tree.links[0]].articulation
            columns = np.array([self._joints.index(joint) for joint in articulation.active_joints], dtype=np.intp)
            self._articulations.append((articulation, columns))
        self._has_run = False

    def _enter_new_scene(self) -> None:
        self.close()
        self._scene, self.system = new_scene(self._settings, self._gravity, self._timestep)
        for entity in self._actors.entities:
            self._scene.add_entity(entity)
        self._step = self.system.step
        if self._turning:
            self._turning.forget()
            self._step = functools.partial(self._turning.step, self.system)

    def close(self) -> None:
        """Leave the scene."""
        if self._scene is not None:
            self._scene.clear()
            self._scene = None

    def packed_indices(self) -> tuple[Any, ...]:
        """Where each array of a `LinkState` is in what `system.pack()` gives, as single-precision numbers.

        That has each loose body and then each articulation, in the order in which they were made. A body is its
        quaternion, position and twist. An articulation is its root, its positions, its velocities, and two targets for
        each joint.
        """
        mechanism = self._mechanism
        starts = {link: _BODY_WIDTH * i for i, link in enumerate(mechanism.loose("free"))}
        end = _BODY_WIDTH * len(starts)
        positions, velocities = np.empty((2, len(self._joints)), dtype=np.intp)
        for tree, (_, columns) in zip(mechanism.articulations, self._articulations, strict=True):
            starts[tree.links[0]] = end
            positions[columns] = end + _BODY_WIDTH + np.arange(len(columns))
            velocities[columns] = positions[columns] + len(columns)
            end += _BODY_WIDTH + 4 * len(columns)
        assert 4 * end == len(self.system.pack())
        roots = np.array([starts[link] for link in mechanism.roots], dtype=np.intp)[:, None]
        return positions, velocities, roots + _POSE, roots + _TWIST

    def place(self, state: LinkState, carried: Any) -> None:
        """Start over from one environment's state."""
        links = self._actors.links
        mechanism = self._mechanism
        if self._has_run:
            self._enter_new_scene()
            self._has_run = False
        for link, pose in zip(mechanism.carried, carried, strict=True):
            _move(links[link], pose)
        for link, pose, twist in zip(mechanism.roots, state.poses, state.twists, strict=True):
            _move(links[link], pose)
            if articulation := getattr(links[link], "articulation", None):
                articulation.root_linear_velocity = twist[:3]
                articulation.root_angular_velocity = twist[3:]
            else:
                links[link].linear_velocity = twist[:3]
                links[link].angular_velocity = twist[3:]
        for articulation, columns in self._articulations:
            articulation.qpos = state.positions[columns]
            articulation.qvel = state.velocities[columns]

    def command(self, commands: Mapping[str, Any], env: int) -> None:
        """Take one row of `Actuation.commands`. It lasts until the next."""
        for quantity, values in commands.items():
            if quantity == "effort":
                for articulation, columns in self._articulations:
                    articulation.set_qf(values[env].take(columns))
            else:
                for set_target, target in zip(self._setters[quantity], values[env].tolist(), strict=True):
                    set_target(target)

    def step(self, n_steps: int) -> None:
        """Advance."""
        self._has_run = True
        step = self._step
        for _ in range(n_steps):
            step()

    def step_pushed(self, n_steps: int, world: Any, local: Any) -> None:
        """Advance under (links, 6) wrenches in the world's frame and in the links' own. PhysX keeps one for a step."""
        links = self._actors.links
        pushed = [(links[link], world[link, :3], world[link, 3:]) for link in np.flatnonzero(world.any(axis=1))]
        thrust = [(links[link], *local[link].reshape(2, 3).tolist()) for link in np.flatnonzero(local.any(axis=1))]
        for _ in range(n_steps):
            for link, force, torque in pushed:
                link.add_force_torque(force, torque)
            for link, force, torque in thrust:
                turn = link.entity.pose.q.tolist()
                link.add_force_torque(rotations.rotate_parts(turn, force), rotations.rotate_parts(turn, torque))
            self.step(1)

    def contacts(self) -> LinkContacts:
        """The points of the last step that carried a force or touched, in the order of their geoms."""
        geoms = self._actors.geoms
        rows = []
        for contact in self.system.get_contacts():
            first, second = contact.shapes
            pair = (geoms[first], geoms[second])
            for point in contact.points:
                impulse = point.impulse.tolist()
                if any(impulse) or point.separation < _TOUCHING:
                    rows.append((*pair, *point.position.tolist(), *point.normal.tolist(), *impulse, point.separation))
        table = np.array(sorted(rows)).reshape(-1, 12)
        normals = table[:, 5:8]
        forces = np.einsum("ki,ki->k", table[:, 8:11], normals) / self._timestep
        return LinkContacts(Contacts(table[:, :2].astype(int), table[:, 2:5], table[:, 11], forces), normals)
