"""The port, for an engine that only has to move links."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.rotations import Floats
from strands_robots.engine.renderer import Renderer
from strands_robots.engine.translation._actuation import Actuation
from strands_robots.engine.translation._coordinates import Coordinates, LinkState
from strands_robots.engine.translation._mechanism import Mechanism
from strands_robots.simulation.capabilities import CONTACTS, JOINT_DRIVES, PARAMETERS, CapabilityNotSupported
from strands_robots.simulation.physics import (
    LOOKS,
    Array,
    Contacts,
    Drive,
    Envs,
    Parameter,
    Part,
    Physics,
    Scene,
    State,
    default_state,
)

TRANSLATED_FEATURES = frozenset(
    {
        *("compound_joints", "joints_on_mocap_bodies", "joint_friction", "joint_springs", "limit_margins"),
        *("gravity_compensation", "mimic_joints", "connect_equalities", "weld_equalities"),
        *("collision_masks", "contact_exclusions", "friction_priority", "frictionless_contacts", "contact_margins"),
        *("joint_force_limits", "gripper_tendons", "thrusters"),
    }
)
"""The model features that an engine with links, drives and filters can have through this package."""

FASTEST = 1e6
"""In m/s or rad/s. Set an engine's speed clamps to this: their defaults are speeds that real robots reach."""

_DIVERGED = FASTEST / 10  # a speed that is clamped never becomes infinite


class LinkContacts(NamedTuple):
    """The K contacts of one environment."""

    contacts: Contacts
    """As the port lists them."""
    normals: Floats
    """(K, 3), towards the first geom."""


class TranslatedPhysics(Physics):
    """A `Physics` that keeps the state, the controls and the wrenches, and renders from the state.

    A subclass builds `mechanism` in its engine, calls `reset`, and writes `place` and `advance`. The other hooks
    each give a capability.

    Args:
        scene: What to build.
        num_envs: N, the number of copies.
    """

    def __init__(self, scene: Scene, num_envs: int) -> None:
        super().__init__(scene, num_envs)
        self.mechanism = Mechanism(scene.model)
        """The links to build."""
        self.actuation = Actuation(self.mechanism, {})
        """The joints' drives, and what the controls mean for them."""
        self.controls: Floats = np.zeros((num_envs, scene.model.nu))
        """(N, nu)"""
        self.wrenches: Floats | None = None
        """The (N, links, 6) force and torque at each centre of mass, in the world frame. It is None for none."""
        self._coordinates = Coordinates(self.mechanism)
        self._state = default_state(scene.model, num_envs)
        self._stepped: LinkState | None = None
        """The engine's state, while it is newer than `_state`."""
        self._known: dict[Any, Any] = {}
        """What was worked out since the last change."""
        self._renderer: Renderer | None = None

    # What a backend writes

    @abstractmethod
    def place(self, envs: list[int], state: LinkState, carried: Floats) -> None:
        """Put environments in a state, and make the engine forget its contacts and its warm start there.

        Args:
            envs: Their indices, in rising order.
            state: With a row for each.
            carried: (len(envs), C, 7): the poses of the links in `mechanism.carried`.
        """

    @abstractmethod
    def advance(self, n_steps: int) -> LinkState:
        """Step every environment under `actuation.commands(controls)`, and return new arrays of the state.

        Args:
            n_steps: How many timesteps.
        """

    def update_drives(self) -> None:
        """Give the engine the gains of `actuation`, which has been replaced. It gives `joint_drives`."""
        raise CapabilityNotSupported(JOINT_DRIVES, "set_joint_drives")

    def update_parameter(self, name: Parameter, values: Floats) -> None:
        """Give the engine new masses, inertias, frictions or gravity. It gives `parameters` and `randomize`.

        Args:
            name: `body_mass`, `body_inertia`, `geom_friction`, `gravity`, or one of `optional_parameters`.
            values: (N, the field's shape), in the field's unit.
        """
        raise CapabilityNotSupported(PARAMETERS, "write_parameter")

    def find_contacts(self, env: int) -> LinkContacts:
        """Those of the last step. After `place`, take a step to find them, and undo it. It gives `contacts`.

        Args:
            env: The environment's index.
        """
        raise CapabilityNotSupported(CONTACTS, "get_contacts")

    # Writing

    def reset(self, envs: Envs = None) -> None:
        rows = slice(None) if envs is None else list(envs)
        self.controls[rows] = 0
        if self.wrenches is not None:
            self.wrenches[rows] = 0
            self.wrenches = self.wrenches if self.wrenches.any() else None
        self.write_state(default_state(self.scene.model, self.num_envs if envs is None else len(envs)), envs)

    def write_state(self, state: State, envs: Envs = None) -> None:
        rows = list(range(self.num_envs) if envs is None else envs)
        whole = State(*map(np.copy, self.read_state()))
        for array, values in zip(whole, state, strict=True):
            array[rows] = values
        self._state = whole
        self.restart(rows)

    def restart(self, envs: list[int]) -> None:
        """Call `place` with the present state, as after a trial step or a rebuild.

        Args:
            envs: Environments' indices, in rising order.
        """
        state = State(*(array[envs] for array in self.read_state()))
        self._known = {}
        self.place(envs, self._coordinates.for_engine(state), state.mocap.astype(np.float32))

    def write_controls(self, controls: Array) -> None:
        self.controls[...] = controls

    def write_drives(self, drives: Mapping[int, Drive]) -> None:
        self.actuation = Actuation(self.mechanism, drives)
        self.update_drives()

    def write_wrenches(self, wrenches: Array) -> None:
        mechanism = self.mechanism
        wrenches = np.asarray(wrenches)
        on_links = np.zeros((self.num_envs, len(mechanism.links), 6))
        for body in np.flatnonzero(wrenches.any(axis=(0, 2)) & mechanism.can_move):
            link = mechanism.link_of[body]
            on_links[:, link] += wrenches[:, body]
            if (carrier := mechanism.links[link].body) != body:  # a frame, whose lever arm is taken as it is now
                offset = mechanism.rest.xipos[body] - mechanism.rest.xipos[carrier]
                arm = rotations.unrotate(mechanism.rest.xquat[carrier], offset)
                arms = rotations.rotate(self.read_poses()[1][:, carrier], arm)
                on_links[:, link, 3:] += np.cross(arms, wrenches[:, body, :3])
        self.wrenches = on_links if on_links.any() else None

    def write_parameter(self, name: Parameter, values: Array) -> None:
        if name in LOOKS:
            self.looks[name] = np.array(values, dtype=float)
        else:
            self.update_parameter(name, np.array(values, dtype=float))

    def step(self, n_steps: int) -> Mapping[int, str]:
        links = self.advance(n_steps)
        self._known = {}
        speeds = np.vdot(links.velocities, links.velocities) + np.vdot(links.twists, links.twists)
        if speeds < _DIVERGED**2:  # all at once, which is quick. It is false for NaN
            self._stepped = links
            return {}
        return self._undo_diverged(links)

    def _undo_diverged(self, links: LinkState) -> dict[int, str]:
        before = self.read_state()
        with np.errstate(all="ignore"):
            self._state = state = self._coordinates.from_engine(links, before)
            is_sound = (np.abs(state.qvel) < _DIVERGED).all(axis=1) & np.isfinite(state.qpos).all(axis=1)
        diverged = np.flatnonzero(~is_sound).tolist()
        if diverged:
            self.write_state(State(*(array[diverged] for array in before)), diverged)
        return dict.fromkeys(diverged, "a velocity is huge or not a number")

    # Reading

    def read_state(self) -> State:
        if self._stepped is not None:
            self._state = self._coordinates.from_engine(self._stepped, self._state)
            self._stepped = None
        return self._state

    def _once(self, key: Any, work: Any, argument: Any) -> Any:
        if key not in self._known:
            result = work(argument)  # it may call `restart`, which replaces `_known`
            self._known[key] = result
        return self._known[key]

    def read_poses(self) -> tuple[Array, Array]:
        positions, orientations = self._once("poses", self._coordinates.poses, self.read_state())
        return positions, orientations

    def read_velocities(self) -> tuple[Array, Array]:
        linear, angular = self._once("velocities", self._coordinates.velocities, self.read_state())
        return linear, angular

    def read_efforts(self) -> Array:
        return self.actuation.forces(self.controls, self.read_state())

    def _contacts(self, env: int) -> LinkContacts:
        found: LinkContacts = self._once(env, self.find_contacts, env)
        return found

    def list_contacts(self, env: int) -> Contacts:
        return self._contacts(env).contacts

    def read_contact_forces(self) -> Array:
        """Of normal forces alone, since engines report friction apart from the contacts, or not at all."""
        found = [self._contacts(env) for env in range(self.num_envs)]
        envs = np.repeat(np.arange(self.num_envs), [len(normals) for _, normals in found])
        geoms = np.concatenate([contacts.geoms for contacts, _ in found])
        forces = np.concatenate([contacts.force[:, None] * normals for contacts, normals in found])
        ids = {"geom": geoms, "body": self.scene.model.geom_bodyid[geoms]}

        def side(part: Part | None) -> Any:
            return np.ones(geoms.shape, dtype=bool) if part is None else ids[part.kind] == part.id

        net = np.zeros((self.num_envs, len(self.scene.watched), 3))
        for column, pair in enumerate(self.scene.watched):
            first, second = map(side, pair)
            signs = np.where(first[:, 0] & second[:, 1], 1, -1 * (first[:, 1] & second[:, 0]))
            np.add.at(net[:, column], envs, signs[:, None] * forces)
        return np.linalg.norm(net, axis=-1)

    def state_renderer(self) -> Renderer:
        self._renderer = self._renderer or Renderer(self.scene.model, shadows=self.scene.shadows)
        return self._renderer

    def close(self) -> None:
        if self._renderer:
            self._renderer.close()
