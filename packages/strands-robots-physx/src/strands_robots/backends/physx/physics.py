"""The port on SAPIEN, with a PhysX scene for each environment."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from strands_robots.backends.physx.actors import Actors
from strands_robots.backends.physx.environment import Environment
from strands_robots.backends.physx.filters import find_surfaces
from strands_robots.backends.physx.turning import TurningFriction
from strands_robots.core.rotations import Floats
from strands_robots.engine.translation import (
    Actuation,
    LinkContacts,
    LinkState,
    SolverSettings,
    TranslatedPhysics,
    turning_geoms,
)
from strands_robots.simulation.physics import OPTIONAL_PARAMETERS, Array, Parameter, Scene, State

_NO_WRENCHES = np.zeros((0, 6))
_FRICTIONS = ("geom_friction", "pair_friction")
_FIELDS = ("body_mass", "body_inertia", "body_ipos", *_FRICTIONS)


class PhysXPhysics(TranslatedPhysics):
    """An environment is built anew when its parameters or the drives change."""

    optional_parameters = OPTIONAL_PARAMETERS

    def __init__(self, scene: Scene, num_envs: int, settings: SolverSettings) -> None:
        super().__init__(scene, num_envs)
        model = scene.model
        self._settings = settings
        nominal = {name: getattr(model, name) for name in _FIELDS}
        nominal |= {"gravity": model.opt.gravity, "actuator_scale": np.ones(model.nu)}
        self._parameters = [nominal] * num_envs
        self._own_actuations: dict[int, Actuation] = {}
        """Those of the environments whose actuators are scaled."""
        self._surfaces = find_surfaces(self.mechanism, model.geom_friction)
        self._turning = set(turning_geoms(model))
        self.environments = [self._build(parameters) for parameters in self._parameters]
        self._indices = self.environments[0].packed_indices()
        first = np.frombuffer(self.environments[0].system.pack(), np.float32)
        self._packed = np.repeat(first[None], num_envs, axis=0)
        """Each environment's state after its last step or placing."""
        self._packed_bytes = [row.view(np.uint8).data for row in self._packed]
        self._awake: Sequence[int] = range(num_envs)
        self._placed: set[int] = set()
        """The environments that have not stepped since they were placed."""
        self._has_news = True
        """Whether an environment that is awake lacks the present controls."""
        self.reset()

    def _build(self, parameters: dict[str, Any]) -> Environment:
        is_nominal = all(np.array_equal(parameters[name], getattr(self.scene.model, name)) for name in _FRICTIONS)
        surfaces = self._surfaces if is_nominal else find_surfaces(self.mechanism, *map(parameters.get, _FRICTIONS))
        actors = Actors(
            self.mechanism, self._scaled_actuation(parameters) or self.actuation, surfaces, parameters, self._settings
        )
        turning = TurningFriction(self.mechanism, actors, self._turning, parameters) if self._turning else None
        return Environment(self.mechanism, actors, self._settings, parameters["gravity"], turning)

    def _scaled_actuation(self, parameters: dict[str, Any]) -> Actuation | None:
        scales = parameters["actuator_scale"]
        return Actuation(self.mechanism, self.actuation.drives, scales) if (scales != 1).any() else None

    def _rebuild(self, parameters: dict[int, dict[str, Any]]) -> None:
        """By environment. If one cannot be built, none is changed."""
        built = {env: self._build(own) for env, own in parameters.items()}
        for env, environment in built.items():
            self.environments[env].close()
            self.environments[env] = environment
            self._parameters[env] = parameters[env]
            self._own_actuations.pop(env, None)
            if scaled := self._scaled_actuation(parameters[env]):
                self._own_actuations[env] = scaled
        if built:
            self.restart(list(built))

    def update_drives(self) -> None:
        self._rebuild(dict(enumerate(self._parameters)))

    def update_parameter(self, name: Parameter, values: Floats) -> None:
        changed = [env for env, own in enumerate(self._parameters) if not np.array_equal(own[name], values[env])]
        self._rebuild({env: {**self._parameters[env], name: values[env]} for env in changed})

    def place(self, envs: list[int], state: LinkState, carried: Floats) -> None:
        for row, env in enumerate(envs):
            environment = self.environments[env]
            environment.place(LinkState(*(array[row] for array in state)), carried[row])
            self._packed_bytes[env][:] = environment.system.pack()
        self._placed.update(envs)
        self._has_news = True

    def write_controls(self, controls: Array) -> None:
        self.controls[...] = controls
        self._has_news = True

    def rest(self, envs: Sequence[int]) -> None:
        self._awake = sorted(set(range(self.num_envs)) - set(envs))
        self._has_news = True

    def _step(self, envs: Sequence[int], n_steps: int, *, has_news: bool) -> None:
        commands = self.actuation.commands(self.controls) if has_news else {}
        pushes = self.wrenches
        thrust = self.actuation.thrust(self.controls)
        for env in envs:
            environment = self.environments[env]
            own = self._own_actuations.get(env)
            if own and has_news:
                environment.command(own.commands(self.controls[env, None]), 0)
            else:
                environment.command(commands, env)
            if pushes is None and thrust is None:
                environment.step(n_steps)
            else:
                world = _NO_WRENCHES if pushes is None else pushes[env]
                local = _NO_WRENCHES if thrust is None else thrust[env]
                environment.step_pushed(n_steps, world, local)
            self._packed_bytes[env][:] = environment.system.pack()

    def advance(self, n_steps: int) -> LinkState:
        self._step(self._awake, n_steps, has_news=self._has_news)
        self._has_news = False
        if self._placed:
            self._placed.difference_update(self._awake)
        take = self._packed.take
        positions, velocities, poses, twists = self._indices
        return LinkState(take(positions, 1), take(velocities, 1), take(poses, 1), take(twists, 1))

    def read_efforts(self) -> Array:
        efforts = super().read_efforts()
        for env, own in self._own_actuations.items():
            state = State(*(array[env, None] for array in self.read_state()))
            efforts[env] = own.forces(self.controls[env, None], state)[0]
        return efforts

    def find_contacts(self, env: int) -> LinkContacts:
        if env not in self._placed or env not in self._awake:
            return self.environments[env].contacts()
        self._step([env], 1, has_news=True)
        found = self.environments[env].contacts()
        self.restart([env])
        return found

    def close(self) -> None:
        super().close()
        for environment in self.environments:
            environment.close()
