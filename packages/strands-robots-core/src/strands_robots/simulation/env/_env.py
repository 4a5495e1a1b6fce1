"""N episodes of one task."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.arrays import Arrays, Vector
from strands_robots.core.rotations import joined
from strands_robots.policies import Observation
from strands_robots.simulation.env import keys
from strands_robots.simulation.env._lazy_observation import lazy_images
from strands_robots.simulation.env._observations import ObservationSpec, observe_bodies
from strands_robots.simulation.env._schedule import SubstepSchedule
from strands_robots.simulation.env._scorer import Scorer
from strands_robots.simulation.env._start import EpisodeStart, start_generator
from strands_robots.simulation.env._task import Task
from strands_robots.simulation.env._worlds import Actions, Faults, Worlds

if TYPE_CHECKING:
    from strands_robots.simulation.env._sensor_noise import Readings
    from strands_robots.simulation.env._sensors import Sensors


class Env:
    """Resets environments to starts, observes them, steps them and scores them. It knows no policy.

    A reset is `place` and then `begin`, and a step is `advance` and then `score`. They are apart so that a caller can
    reset its policy, or run a hook, between the two.

    Args:
        worlds: Where the episodes run.
        task: How they start, and how they are judged.
        schedule: How many physics steps each action lasts.
        xp: The kind of array that the task's verdicts are. By default, that of the worlds.
    """

    def __init__(self, worlds: Worlds, task: Task, schedule: SubstepSchedule, xp: Arrays | None = None) -> None:
        self.worlds = worlds
        self.task = task
        self.schedule = schedule
        self.num_envs = worlds.num_envs
        self._xp = xp or worlds.xp
        self.scorer = Scorer(self.num_envs, self._xp, task.max_steps, task.hold_steps)
        self.restarts_freely = self.num_envs == 1 or schedule.make_even(task.max_steps)
        """False where control periods alternate in length. Only episodes that begin together can then share them."""
        self.actions: Actions = {}
        """Those of the latest step."""
        self.sensors: dict[int, Sensors] = {}
        """Those of the environments whose episodes have noise or a latency in their observations."""
        self._timed: dict[int, EpisodeStart] = {}
        """By environment, the starts that have been placed, and whose clocks are yet to start."""
        self._readings: dict[tuple[str, ...], Readings] = {}

    def draw_start(self, seed: int | None, episode: int = 0) -> EpisodeStart:
        """An episode's start.

        Args:
            seed: The episode's own seed. With None, the start does not repeat.
            episode: Its index. That chooses among the draws which `randomize` made for the engine's environments.
        """
        start = EpisodeStart(seed=seed, parameters=self.worlds.parameters(episode))
        start = self.task.draw_start(start, start_generator(seed))
        return self.task.variations.draw(start) if self.task.variations else start

    def reset(self, envs: Sequence[int], starts: Sequence[EpisodeStart]) -> None:
        """Begin an episode in each of these environments.

        Args:
            envs: Their indices.
            starts: One for each.
        """
        start_by_env = dict(zip(envs, starts, strict=False))
        if not len(envs) == len(starts) == len(start_by_env):
            raise checks.refuse("envs", f"{len(starts)} different environments, one for each start", envs)
        envs = sorted(checks.integer("An environment", env, 0, self.num_envs - 1) for env in envs)
        self.place(envs, [start_by_env[env] for env in envs])
        for start in starts:
            self.task.finish_start(self.worlds, start)
        self.begin(envs)

    def place(self, envs: Sequence[int], starts: Any) -> None:
        """Put environments in their starts, all at once.

        Args:
            envs: Their indices, in rising order.
            starts: An `EpisodeStart` for each. Copies on the port also take a `State` with a row for each.
        """
        self.worlds.reset(envs, starts)
        if starts and isinstance(starts[0], EpisodeStart):
            self._note_variations(envs, starts)
        if len(envs) == self.num_envs or not self.restarts_freely:
            self.schedule.restart()

    def _note_variations(self, envs: Sequence[int], starts: Sequence[EpisodeStart]) -> None:
        for env, start in zip(envs, starts, strict=True):
            self.sensors.pop(env, None)
            self._timed.pop(env, None)
            if start.variations and any(map(start.variations.get, keys.TIMED)):
                self._timed[env] = start

    def begin(self, envs: Sequence[int]) -> None:
        """Clear the scores and the task's memory.

        Args:
            envs: The environments that have just been placed.
        """
        fresh = np.zeros(self.num_envs, dtype=bool)
        fresh[list(envs)] = True
        self.task.begin(self.worlds, fresh)
        self.scorer.reset(self._xp.asarray(fresh))
        for env in [env for env in self._timed if fresh[env]]:
            self._start_clock(env, self._timed.pop(env))

    def _start_clock(self, env: int, start: EpisodeStart) -> None:
        clock = self.worlds.start_clock(env, start)
        if any(map(start.variations.get, keys.SENSED)):
            from strands_robots.simulation.env._sensors import Sensors

            sense = functools.partial(self._sense, env)
            self.sensors[env] = Sensors(start, clock, self.schedule, sense, self.task.augment, self._readings_in)

    def _readings_in(self, observation: Observation) -> Readings:
        names = tuple(observation)
        if names not in self._readings:
            from strands_robots.simulation.env._sensor_noise import Readings

            images = lazy_images(observation)
            self._readings[names] = Readings.among([key for key in names if key not in images], self.worlds.joint_kind)
        return self._readings[names]

    def observe(self, env: int, spec: ObservationSpec) -> Observation:
        """One environment's observation.

        Args:
            env: Its index.
            spec: What to observe besides the robot's state.
        """
        if env in self.sensors:
            return self.sensors[env].observe(spec)
        return self.task.augment(self._sense(env, spec))

    def _sense(self, env: int, spec: ObservationSpec) -> Observation:
        observation = self.worlds.observe(env, spec.images)
        if spec.bodies:
            observation = observation | {key: list(vector) for key, vector in self.observe_bodies(env, spec).items()}
        if spec.joints:
            observation = observation | self.observe_joints(env, spec)
        return observation

    def observe_batch(self, envs: Any, spec: ObservationSpec) -> dict[str, Any]:
        """One observation whose values have a row for each of these environments.

        Args:
            envs: An array of their indices.
            spec: What to observe besides the robot's state.
        """
        if self.sensors:
            from strands_robots.simulation.env._sensors import stack_observations

            return stack_observations([self.observe(env, spec) for env in envs.tolist()])
        bodies = {key: joined(vector)[envs] for key, vector in self.observe_bodies(None, spec).items()}
        joints = {key: positions[envs] for key, positions in self.observe_joints(None, spec).items()}
        return self.worlds.observe_batch(envs, spec.images) | bodies | joints

    def observe_joints(self, env: int | None, spec: ObservationSpec) -> dict[str, Any]:
        """The `joint.` keys alone, with no noise or latency. Raises for a joint that the world lacks.

        Args:
            env: An environment's index; or None, for arrays over all environments.
            spec: It names the joints.
        """
        if not spec.joints:
            return {}
        return self.worlds.read_bodies(env, lambda state: {f"joint.{name}": state.joint(name) for name in spec.joints})

    def observe_bodies(self, env: int | None, spec: ObservationSpec) -> dict[str, Vector]:
        """The `body.` keys alone, with no noise or latency. Raises for a body that the world lacks.

        Args:
            env: An environment's index; or None, for vectors of arrays over all environments.
            spec: It names the bodies.
        """
        if not spec.bodies:
            return {}
        return self.worlds.read_bodies(env, lambda state: observe_bodies(state, spec))

    def advance(self, actions: Actions) -> Faults:
        """Apply actions for one control period. Returns what went wrong, by environment.

        Args:
            actions: By environment, or as one array.
        """
        self.actions = actions
        faults = self.worlds.step(actions, self.schedule.substeps)
        if not faults or self.num_envs > 1:  # a lone world has not moved after a fault
            self.schedule.advance()
        return faults

    def score(self) -> Sequence[int]:
        """Judge the step that `advance` took. Returns the environments whose episodes are over; see `scorer`."""
        return self.scorer.add(self.task.judge(self.worlds, self.actions))

    def close(self) -> None:
        """Release the worlds."""
        self.worlds.close()
