"""Private copies of a world's scene, for episodes that run side by side."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np

from strands_robots.core import checks
from strands_robots.core.arrays import NUMPY, Arrays
from strands_robots.core.errors import DivergenceError, StateError, StrandsRobotsError
from strands_robots.engine._action_space import Command
from strands_robots.engine._built_scene import BuiltScene
from strands_robots.engine._copy_observer import CopyObserver
from strands_robots.engine._device_state import DeviceState
from strands_robots.engine._env_state import EnvState
from strands_robots.engine._learner import Learner
from strands_robots.engine._observations import observe_states, sensor_of
from strands_robots.engine._saturation import SaturationMeter
from strands_robots.engine._scene_state import ContactSurvey, SceneState
from strands_robots.engine._varied_parameters import Values, varied_row, with_rows
from strands_robots.engine._world import World
from strands_robots.policies import Observation
from strands_robots.simulation.device_physics import Starts
from strands_robots.simulation.env import (
    ActionBatch,
    ActionHealth,
    Actions,
    Copies,
    EpisodeClock,
    EpisodeStart,
    Fault,
    Faults,
)
from strands_robots.simulation.physics import State, stack_states
from strands_robots.simulation.predicates import StateView, Term

if TYPE_CHECKING:
    from strands_robots.engine._timeline import Timeline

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
            self._watched = survey.columns
            self.state = SceneState(world.sim, self.built, None, self._watched)
            self._env_states = functools.cache(functools.partial(SceneState, world.sim, self.built))
            self._observer = CopyObserver(world, self.robot, self.built, self._env_states)
            self._equip()
        self.span = source.layout.spans[robot]
        self.sensor = sensor_of(self.built, self.robot)
        self._initial = EnvState.initial(source.layout)
        self._parameters_by_source: dict[int, Mapping[str, Any]] = {}
        self._parameters_by_env = [self.parameters(0)] * count
        self._varied_rows: dict[int, Values] = {}
        """By environment, what its episode's variations change of those."""
        self._health = [ActionHealth(self.robot.actions.keys) for _ in range(count)]
        self._saturation = SaturationMeter(self.robot, count)
        self._batch_keys: tuple[str, ...] = ()
        self._batch_actions = np.zeros(count, dtype=int)
        self._batch_clamped = np.zeros(count, dtype=int)
        """The two are not in `_health` yet."""
        self._learner: Learner | None = None
        self._timeline: Timeline | None = None
        """It takes the steps once an episode has had a latency or pushes."""
        self._expected: tuple[Sequence[int], Sequence[EpisodeStart], State, Any] | None = None
        """The environments that the next step is to place, their starts, and those as states and controls."""
        self._placed: dict[int, EpisodeStart] = {}
        """Those that the last step placed."""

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

    def reset(self, envs: Sequence[int], starts: Sequence[EpisodeStart] | State | Starts) -> None:
        """A learner's `State` or `Starts` is taken as it is, and leaves the parameters and the controls to it."""
        if isinstance(starts, Starts):
            self.built.restart_on_device(starts)
            return
        if isinstance(starts, State):
            self.built.restart(envs, starts)
            return
        if not all(self._placed.pop(env, None) is start for env, start in zip(envs, starts, strict=True)):
            self._expected = None
            self.built.restart(envs, *self._prepare(envs, starts))
        for env, start in zip(envs, starts, strict=True):
            self._health[env] = ActionHealth(self.robot.actions.keys)
            self._observer.starts[env] = start
            self._observer.begin(env, start.seed)
        self._batch_actions[list(envs)] = self._batch_clamped[list(envs)] = 0
        self._saturation.clear(list(envs))
        if self._timeline:
            self._timeline.end(envs)

    def start_clock(self, env: int, start: EpisodeStart) -> EpisodeClock:
        from strands_robots.engine._timeline import Timeline

        self._expected = None  # only a step that is taken whole can place them
        self._timeline = self._timeline or Timeline(self.robot.name)
        return self._timeline.begin(self.built, env, start)

    def expect(self, envs: Sequence[int], starts: Sequence[EpisodeStart]) -> bool:
        if self.built.device_physics and not self._timeline:
            self._expected = envs, starts, *self._prepare(envs, starts)
        return self._expected is not None

    def _prepare(self, envs: Sequence[int], starts: Sequence[EpisodeStart]) -> tuple[State, list[Any]]:
        """Give these environments the parameters of their starts. Returns their states and their controls."""
        if self._settings != self._world_settings():
            raise StateError(_WORLD_EDITED)
        posed = [self.posed(start) for start in starts]
        self._give_parameters(dict(zip(envs, starts, strict=True)))
        return stack_states([env.state for env in posed]), [env.controls for env in posed]

    def posed(self, start: EpisodeStart) -> EnvState:
        """A start as one environment's state and controls."""
        return self._initial.at_start(self.robot.name, start)

    def state_of_world(self) -> EnvState:
        """The engine's own world as it is now."""
        with self._lock:
            return self._source.env_state(0)

    def _give_parameters(self, starts: Mapping[int, EpisodeStart]) -> None:
        present = self._parameters_by_env
        changed = {env: start.parameters for env, start in starts.items() if start.parameters != present[env]}
        varied = [env for env, start in starts.items() if start.variations or env in self._varied_rows]
        if not (changed or varied):
            return
        layout = self.built.layout
        self._parameters = self._parameters.with_envs(changed)
        values = self._parameters.for_port(layout, self.num_envs)
        for env in varied:
            self._varied_rows[env] = varied_row(layout, self.robot.name, starts[env], values, env)
        self.built.replace_parameters(with_rows(values, self._varied_rows, layout, self.num_envs))
        for env, given in changed.items():
            self._parameters_by_env[env] = given

    # Stepping

    def serve_learner(self, xp: Arrays, controls: Any) -> Learner:
        """From now on a step takes arrays of `xp`, which are NumPy's or are on the engine's device.

        `controls` are those of one environment, which stay where the actions do not replace them.
        """
        state = self.state if xp is NUMPY else DeviceState(self._world.sim, self.built, self._watched, xp)
        self._learner = Learner(self.built, self.robot, state, controls)
        return self._learner

    def step(self, actions: Actions, substeps: int) -> Faults:
        faults: dict[int, Fault] = {}
        idle_envs = None
        if not isinstance(actions, ActionBatch):
            idle_envs = self._write_each(actions, faults)
        elif self._learner:
            self._learner.start_step(actions, substeps)
            return faults
        else:
            self._write_batch(actions, faults)
        for env, cause in self._advance(substeps).items():
            faults.setdefault(
                env, Fault(DivergenceError(f"The physics diverged: {cause}.", diverged=True, cause=cause))
            )
        self._saturation.add(self.built.efforts(self.robot), idle_envs)
        return faults

    def _advance(self, substeps: int) -> Mapping[int, str]:
        if self._expected is None:
            self._placed = {}
            self.built.push_controls()
            return self._timeline.step(self.built, substeps) if self._timeline else self.built.step(substeps)
        envs, starts, rows, controls = self._expected
        self._expected = None
        self._placed = dict(zip(envs, starts, strict=True))
        return self.built.step_and_restart(substeps, envs, rows, controls)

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
        idle_envs = [env for env in range(self.num_envs) if env not in actions]
        for env in idle_envs:
            self._health[env].idle_steps += 1
        return idle_envs

    def _write_batch(self, batch: ActionBatch, faults: dict[int, Fault]) -> None:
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
        command.write_rows(self.built.controls[:, self.span.ctrl], rows if is_ordinary else command.clamp(rows), envs)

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

    def rest(self, envs: Sequence[int]) -> None:
        self.built.physics.rest(envs)
        if self._timeline:
            self._timeline.end(envs)

    # Reading

    def read(self, reader: Callable[[StateView], T]) -> T:
        return reader(self.state)

    def read_bodies(self, env: int | None, reader: Callable[[StateView], T]) -> T:
        return reader(self._env_states(env))

    def observe(self, env: int, images: bool) -> Observation:
        return self._observer.observe(env, images)

    def observe_batch(self, envs: Any, images: bool) -> dict[str, Any]:
        if self._observer.is_noisy:
            observations = super().observe_batch(envs, images=False)
        else:
            observations = observe_states(self.built, self.robot, envs)
        return self._observer.with_images(observations, envs) if images else observations

    def joint_kind(self, name: str) -> Literal["hinge", "slide"] | None:
        return self.built.layout.joint_kind(name, self.robot.name)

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
            world.use_episode(self.robot.name, start)
            self._source.restart([0], stack_states([state.state]), (controls_of or state).controls)
            world.set_time(physics_steps * world.record.timestep, physics_steps)

    def close(self) -> None:
        with self._lock:
            self._world.use_episode(self.robot.name, None)
        self.built.close()
