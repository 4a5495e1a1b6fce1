"""Private copies of a world's scene, for episodes that run side by side."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from strands_robots.core import checks
from strands_robots.core.arrays import NUMPY, Arrays
from strands_robots.core.errors import DivergenceError, StateError, StrandsRobotsError
from strands_robots.engine._action_space import Command
from strands_robots.engine._built_scene import BuiltScene
from strands_robots.engine._copy_observer import CopyObserver
from strands_robots.engine._env_state import EnvState
from strands_robots.engine._observations import RobotState, sensor_of
from strands_robots.engine._saturation import SaturationMeter
from strands_robots.engine._scene_state import ContactSurvey, SceneState
from strands_robots.engine._world import World
from strands_robots.policies import Observation
from strands_robots.simulation.env import (
    ActionBatch,
    ActionHealth,
    Actions,
    Copies,
    EpisodeStart,
    Fault,
    Faults,
)
from strands_robots.simulation.physics import State, stack_states
from strands_robots.simulation.predicates import StateView, Term

T = TypeVar("T")

_WORLD_EDITED = "The world was edited while episodes ran on copies of it. Pass num_envs=1 for that."


class WorldCopies(Copies):
    """`count` copies of a world, with its joint drives. `host_of(sim).copies` makes them.

    `state` is what predicates read, `built` has the `Physics`, and `robot` is the entity that is driven.
    """

    xp = NUMPY

    def __init__(self, world: World, robot: str, count: int, terms: Sequence[Term]) -> None:
        self.num_envs = count
        self._world = world
        self._lock = world.clock.lock
        with self._lock:
            self._source = source = world.built()
            self.robot = world.robot(robot)
            self._settings = self._world_settings()
            self._parameters = world.parameters.repeated(count)
            survey = ContactSurvey(world.sim, source, terms)
            scene = dataclasses.replace(source.physics.scene, watched=tuple(survey.pairs))
            self.built = BuiltScene(world.build_physics(scene, count), source.layout)
            self.state = SceneState(world.sim, self.built, None, survey.columns)
            self._env_states = functools.cache(functools.partial(SceneState, world.sim, self.built))
            self._observer = CopyObserver(world, self.robot, self.built, self._env_states)
            self._equip()
        self.span = source.layout.spans[robot]
        self.sensor = sensor_of(self.built, self.robot)
        self._initial = EnvState.initial(source.layout)
        self._parameters_by_source: dict[int, Mapping[str, Any]] = {}
        self._parameters_by_env = [self.parameters(0)] * count
        self._health = [ActionHealth(self.robot.actions.keys) for _ in range(count)]
        self._saturation = SaturationMeter(self.robot, count)
        self._batch_keys: tuple[str, ...] = ()
        self._batch_actions = np.zeros(count, dtype=int)
        self._batch_clamped = np.zeros(count, dtype=int)
        """The two are not in `_health` yet."""
        self._learner: tuple[Arrays, Any] | None = None

    def _equip(self) -> None:
        parameters = self._parameters.for_port(self.built.layout, self.num_envs)
        if "gravity" in self._source.parameters:
            parameters["gravity"] = np.tile(self._source.parameter("gravity"), (self.num_envs, 1))
        self.built.equip(parameters)

    def _world_settings(self) -> tuple[object, ...]:
        world = self._world
        return world.current, world.parameters, world.record.gravity

    # Starting

    def parameters(self, episode: int) -> Mapping[str, Any]:
        source = episode % self._world.num_envs
        if source not in self._parameters_by_source:
            self._parameters_by_source[source] = self._world.parameters.of_env(source)
        return self._parameters_by_source[source]

    def reset(self, envs: Sequence[int], starts: Sequence[EpisodeStart] | State) -> None:
        """Rows of a `State` are taken as they are, and leave the parameters and the controls to the caller."""
        if isinstance(starts, State):
            self.built.restart(envs, starts)
            return
        if self._settings != self._world_settings():
            raise StateError(_WORLD_EDITED)
        posed = [self.posed(start) for start in starts]
        self._give_parameters(dict(zip(envs, (start.parameters for start in starts), strict=True)))
        self.built.restart(envs, stack_states([env.state for env in posed]), [env.controls for env in posed])
        for env, start in zip(envs, starts, strict=True):
            self._health[env] = ActionHealth(self.robot.actions.keys)
            self._observer.begin(env, start.seed)
        self._batch_actions[list(envs)] = self._batch_clamped[list(envs)] = 0
        self._saturation.clear(list(envs))

    def posed(self, start: EpisodeStart) -> EnvState:
        """A start as one environment's state and controls."""
        return self._initial.at_start(self.robot.name, start)

    def state_of_world(self) -> EnvState:
        """The engine's own world as it is now."""
        with self._lock:
            return self._source.env_state(0)

    def _give_parameters(self, wanted: Mapping[int, Mapping[str, Any]]) -> None:
        changed = {env: given for env, given in wanted.items() if given != self._parameters_by_env[env]}
        if not changed:
            return
        self._parameters = self._parameters.with_envs(changed)
        self.built.write_parameters(self._parameters.for_port(self.built.layout, self.num_envs))
        for env, given in changed.items():
            self._parameters_by_env[env] = given

    # Stepping

    def serve_learner(self, xp: Arrays, controls: Any) -> None:
        """From now on every step has a batch of finite actions for all environments, as arrays of `xp`.

        They stay on the engine's device, and nothing is counted of them. `controls` are those of one environment,
        which stay where the actions do not replace them.
        """
        self._learner = xp, xp.asarray(np.tile(controls, (self.num_envs, 1)))

    def step(self, actions: Actions, substeps: int) -> Faults:
        faults: dict[int, Fault] = {}
        idle_envs = None
        if not isinstance(actions, ActionBatch):
            idle_envs = self._write_each(actions, faults)
        elif self._learner:
            self._write_batch(self.robot.actions.command(actions.keys), None, actions.values, *self._learner)
        else:
            self._write_counted_batch(actions, faults)
        for env, cause in self.built.step(substeps).items():
            faults.setdefault(
                env, Fault(DivergenceError(f"The physics diverged: {cause}.", diverged=True, cause=cause))
            )
        if not self._learner:
            self._saturation.add(self.built.efforts(self.robot), idle_envs)
        return faults

    def _write_each(self, actions: Mapping[int, Any], faults: dict[int, Fault]) -> list[int]:
        """Returns the environments that got no action."""
        for env, action in actions.items():
            health = self._health[env]
            try:
                keys, excess = self.built.write_action(self.robot, env, action)
            except StrandsRobotsError as error:
                health.count_refusal(error)
                faults[env] = Fault(health.error())
                continue
            health.count_applied(keys, excess)
            if not keys and health.is_hopeless:
                faults[env] = Fault(health.error())
        self.built.push_controls()
        idle_envs = [env for env in range(self.num_envs) if env not in actions]
        for env in idle_envs:
            self._health[env].idle_steps += 1
        return idle_envs

    def _write_counted_batch(self, batch: ActionBatch, faults: dict[int, Fault]) -> None:
        command = self.robot.actions.command(batch.keys)
        envs = batch.envs
        rows = batch.values
        is_ordinary = command.are_ordinary(rows)
        if not is_ordinary:
            envs, rows = self._count_excess(command, np.arange(self.num_envs) if envs is None else envs, rows, faults)
        self._batch_keys = command.keys
        if envs is None:
            self._batch_actions += 1
        else:
            self._batch_actions[envs] += 1
        self._write_batch(command, envs, rows, None if is_ordinary else NUMPY, self.built.controls)

    def _count_excess(self, command: Command, envs: Any, rows: Any, faults: dict[int, Fault]) -> tuple[Any, Any]:
        """Returns the environments whose actions are finite, and those actions. The others get a fault."""
        finite = np.isfinite(rows).all(axis=1)
        for env, row in zip(envs[~finite].tolist(), rows[~finite].tolist(), strict=True):
            faults[env] = Fault(checks.refuse("The action", "finite", dict(zip(command.keys, row, strict=True))))
        envs = envs[finite]
        rows = rows[finite]
        clamped, turns_out = command.out_of_range(rows)
        self._batch_clamped[envs] += clamped.any(axis=1)
        for row in np.flatnonzero(turns_out.any(axis=1)):
            self._health[envs[row]].turns_out_of_range[tuple(itertools.compress(command.keys, turns_out[row]))] += 1
        return envs, rows

    def _write_batch(self, command: Command, envs: Any, rows: Any, clamp_as: Arrays | None, controls: Any) -> None:
        """`clamp_as` is the kind of the arrays, or None if they are known to be in range."""
        command.write_rows(controls[:, self.span.ctrl], command.clamp(rows, clamp_as) if clamp_as else rows, envs)
        self.built.physics.write_controls(controls)

    def rest(self, envs: Sequence[int]) -> None:
        self.built.physics.rest(envs)

    # Reading

    def read(self, reader: Callable[[StateView], T]) -> T:
        return reader(self.state)

    def read_bodies(self, env: int | None, reader: Callable[[StateView], T]) -> T:
        return reader(self._env_states(env))

    def observe(self, env: int, images: Any) -> Observation:
        return self._observer.observe(env, images)

    def observe_batch(self, envs: Any, images: Any) -> dict[str, Any]:
        return self._observer.observe_batch(envs, images)

    def observe_arrays(self, convert: Callable[[Any], Any]) -> RobotState:
        """The robot in every environment, without leaving the device. `convert` takes one of the engine's arrays."""
        qpos, qvel, _, _ = self.built.physics.read_state()
        return self.sensor.as_arrays(convert(qpos)[:, self.span.qpos], convert(qvel)[:, self.span.qvel])

    def coordinates(self, env: int) -> tuple[Sequence[str], Any]:
        return self.built.layout.coordinates, self.built.coordinates(env)

    def health(self, env: int) -> ActionHealth:
        health = self._health[env]
        if count := self._batch_actions.item(env):
            health.count_applied(self._batch_keys, times=count)
            health.clamped += self._batch_clamped.item(env)
            self._batch_actions[env] = self._batch_clamped[env] = 0
        self._saturation.move_to(health, env)
        return health

    # Showing an episode in the engine's own world

    def state_of(self, env: int) -> EnvState:
        return self.built.env_state(env)

    def show(self, start: EpisodeStart, state: EnvState, physics_steps: int, controls_of: Any = None) -> None:
        world = self._world
        with self._lock:
            if world.built() is not self._source:
                raise StateError(_WORLD_EDITED)
            world.use_episode_parameters(start.parameters)
            self._source.restart([0], stack_states([state.state]), (controls_of or state).controls)
            world.set_time(physics_steps * world.record.timestep, physics_steps)

    def close(self) -> None:
        with self._lock:
            self._world.use_episode_parameters(None)
        self.built.close()
