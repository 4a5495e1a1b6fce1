"""Any benchmark as a Gymnasium vector environment."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from strands_robots.core import checks
from strands_robots.core.errors import StateError
from strands_robots.gym.actions import checked_actions
from strands_robots.gym.base import NO_EPISODE, Described, next_seed, start_info
from strands_robots.gym.batch import Outcome
from strands_robots.gym.pool import Pool
from strands_robots.gym.setting import Options
from strands_robots.gym.trees import map_arrays, put_rows, row_of
from strands_robots.simulation import BenchmarkProtocol
from strands_robots.simulation.physics import MAX_ENVS

_INFO = ("is_success", "is_failure", "margin")


class BenchmarkVectorEnv(Described, gymnasium.vector.VectorEnv):
    """`num_envs` environments, which have the episodes that as many `BenchmarkEnv` would have with the same seeds.

    They are copies of one world, whose images are drawn together. If the engine has no batch, or Python code judges
    the episodes, each has an engine of its own. With a varied wording, `info["instruction"]` has each one's own, and
    `task_description` the first one's.

    Args:
        benchmark: A name, a spec file or an instance.
        num_envs: How many.
        autoreset_mode: One of Gymnasium's, or its value: `NextStep`, `SameStep` or `Disabled`. With `Disabled`, an
            environment whose episode is over repeats its last observation and flags, with no reward, until its reset.
        max_episode_steps: In control steps, to end episodes before the benchmark's limit.
        **options: Those of `BenchmarkEnv`.
    """

    closed = True  # until there is something to close, since Gymnasium 1.2 closes even one that could not be made

    def __init__(
        self,
        benchmark: str | os.PathLike[str] | BenchmarkProtocol,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        self.num_envs = checks.integer("num_envs", num_envs, 1, MAX_ENVS)
        modes = [mode.value for mode in AutoresetMode]
        mode = checks.choice("autoreset_mode", getattr(autoreset_mode, "value", autoreset_mode), modes)
        self.autoreset_mode = AutoresetMode(mode)
        shorter = checks.optional(checks.integer, "max_episode_steps", max_episode_steps)
        given = {"benchmark": benchmark, **options}
        checks.keywords("environment", Options, given)
        pool = Pool(Options(**given), self.num_envs)
        self._pool = pool
        self.closed = False
        limit = pool.setting.task.max_steps
        arguments = given | {"num_envs": num_envs, "autoreset_mode": mode}
        self._describe(pool.setting, min(limit, shorter or limit), arguments)
        self.metadata["autoreset_mode"] = self.autoreset_mode
        self.single_observation_space = pool.first.observation_space
        self.single_action_space = pool.first.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._generators: list[Any] = [None] * self.num_envs
        self._has_begun = False
        self._is_running = np.zeros(self.num_envs, dtype=bool)
        self._outcome = Outcome.blank(self.num_envs)
        self._final: dict[int, Any] = {}
        """The last observation of each environment whose episode is over."""
        self._start_info: dict[str, Any] = {}
        """What `info` says of each environment's variations."""

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Begin an episode in every environment.

        Args:
            seed: One for each environment, or the first of those that count up. See `BenchmarkEnv.reset`.
            options: Its `reset_mask`, an array of booleans, chooses the environments. The others go on.
        """
        seeds = self._seeds(seed)
        envs = self._chosen((options or {}).get("reset_mask"))
        if isinstance(seed, int):
            super().reset(seed=seed)
        self._begin(envs, seeds)
        self._has_begun = True
        return self._observe(), self._variations_info()

    def _seeds(self, seed: object) -> list[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if isinstance(seed, int | np.integer):
            return [checks.seed("seed", seed) + env for env in range(self.num_envs)]
        seeds = [checks.optional(checks.seed, "A seed", one) for one in checks.sequence("seed", seed)]
        if len(seeds) != self.num_envs:
            raise checks.refuse("seed", f"one integer, or {self.num_envs} of them", seed)
        return seeds

    def _chosen(self, reset_mask: object) -> Any:
        if reset_mask is None:
            return np.arange(self.num_envs)
        mask = np.asarray(reset_mask)
        if mask.dtype != bool or mask.shape != (self.num_envs,):
            raise checks.refuse("reset_mask", f"{self.num_envs} booleans", reset_mask)
        if not (self._has_begun or mask.all()):
            raise StateError("Reset all the environments before you reset some of them.")
        return np.flatnonzero(mask)

    def _begin(self, envs: Any, seeds: Sequence[int | None] | None = None) -> None:
        """`seeds` has one for every environment."""
        episode_seeds = [self._episode_seed(env, seeds[env] if seeds else None) for env in envs.tolist()]
        self._pool.reset(envs, episode_seeds)
        self._is_running[envs] = True
        self._outcome.clear(envs)
        for env in envs.tolist():
            self._final.pop(env, None)
        if self._pool.setting.task.variations:
            for env in envs.tolist():
                self._add_info(self._start_info, start_info(self._pool.start_of(env)), env)
            self.task_description = self._pool.start_of(0).instruction or self._pool.setting.instruction

    def _variations_info(self) -> dict[str, Any]:
        """New arrays. They tell of every environment."""
        info: dict[str, Any] = map_arrays(np.copy, self._start_info)
        return info

    def _episode_seed(self, env: int, seed: int | None) -> int:
        if seed is not None or self._generators[env] is None:
            self._generators[env], _ = seeding.np_random(seed)
        return next_seed(self._generators[env]) if seed is None else seed

    def _observe(self) -> Any:
        observations = self._pool.observe(np.flatnonzero(self._is_running))
        for env, final in self._final.items():
            put_rows(observations, env, final)
        return observations

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """As `BenchmarkEnv.step`, with a row for each environment. A margin that was not judged is NaN.

        Args:
            actions: (num_envs, action size). Those of environments whose episodes are over are not read.
        """
        if not self._has_begun:
            raise StateError(NO_EPISODE)
        stepped = self._is_running.copy()
        envs = np.flatnonzero(stepped)
        actions = checked_actions(actions, self.action_space.shape, envs)
        outcome = self._outcome
        outcome.reward[:] = 0.0
        self._has_begun = False  # so that after an error, such as physics that diverged, all must be reset
        self._pool.step(envs, actions, outcome)
        if self.autoreset_mode is AutoresetMode.NEXT_STEP and self._final:
            self._begin(np.flatnonzero(~stepped))
        observations = self._observe()
        terminated = outcome.terminated.copy()
        truncated = (outcome.steps >= self.max_episode_steps) & ~terminated
        rewards = outcome.reward.copy()
        info = self._info(stepped | ~self._is_running)
        ended = stepped & (terminated | truncated)
        if ended.any():
            self._end(ended, observations)
            if self.autoreset_mode is AutoresetMode.SAME_STEP:
                info = self._restart_at_once(ended, observations)
        self._has_begun = True
        return observations, rewards, terminated, truncated, info

    def _info(self, present: Any) -> dict[str, Any]:
        """As Gymnasium has it: each key has a mask of the environments that it tells of, and zeros for the others."""
        info = {}
        for key in _INFO:
            values = getattr(self._outcome, key)
            info[key] = np.where(present, values, values.dtype.type(0))
            info[f"_{key}"] = present.copy()
        return info | self._variations_info() if self._start_info else info

    def _end(self, ended: Any, observations: Any) -> None:
        self._is_running &= ~ended
        for env in np.flatnonzero(ended).tolist():
            self._final[env] = map_arrays(np.copy, row_of(observations, env))

    def _restart_at_once(self, ended: Any, observations: Any) -> dict[str, Any]:
        """Replace these environments' observations with those of their next episodes. Returns the step's info."""
        final_observations = np.full(self.num_envs, None)
        for env, final in self._final.items():
            final_observations[env] = final
        info = self._info(~ended)
        info |= {"final_obs": final_observations, "_final_obs": ended.copy()}
        info |= {"final_info": self._info(ended), "_final_info": ended.copy()}
        envs = np.flatnonzero(ended)
        self._begin(envs)
        put_rows(observations, envs, map_arrays(lambda array: array[envs], self._pool.observe(envs)))
        return info | self._variations_info()

    def render(self) -> tuple[Any, ...] | None:
        """The free camera's picture of each environment, if there is a `render_mode`."""
        return self._pool.render() if self.render_mode else None

    def close_extras(self, **kwargs: Any) -> None:
        """Release the engines."""
        self._has_begun = False
        self._pool.close()
