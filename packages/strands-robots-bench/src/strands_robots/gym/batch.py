"""An `Env` that takes Gymnasium's actions and gives its observations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from strands_robots.gym.actions import action_form
from strands_robots.gym.cameras import free_picture
from strands_robots.gym.observations import observer_for
from strands_robots.gym.setting import Setting
from strands_robots.simulation.env import NO_MARGIN, Env, LazyImage
from strands_robots.simulation.models import DEFAULT_IMAGE_SIZE


class Outcome(NamedTuple):
    """What a step came to, with a value for each environment."""

    reward: Any
    terminated: Any
    steps: Any
    is_success: Any
    is_failure: Any
    margin: Any
    """NaN where success was not judged."""

    @classmethod
    def blank(cls, count: int) -> Outcome:
        """As before any step."""
        return cls(*(np.zeros(count, kind) for kind in (float, bool, int, bool, bool, float)))

    def clear(self, envs: Any) -> None:
        """Episodes begin in these environments."""
        for values in self:
            values[envs] = 0


class Batch:
    """An argument `rows` is an array of the indices of some of the `Env`'s environments, in rising order."""

    def __init__(self, setting: Setting, env: Env) -> None:
        self.env = env
        self._host = setting.host
        self.starts = {0: env.draw_start(0)}
        """Of each environment's latest episode."""
        env.reset([0], [self.starts[0]])  # the spaces follow from it
        self.observer = observer_for(setting, env, self.starts)
        self.observation_space = self.observer.space()
        self.actions = action_form(setting, env)
        self.action_space = self.actions.space
        self._is_awake = np.ones(env.num_envs, dtype=bool)

    def reset(self, rows: Any, seeds: Sequence[int]) -> None:
        """Begin an episode in each."""
        starts = [self.env.draw_start(seed) for seed in seeds]
        is_awake = self._is_awake.copy()
        is_awake[rows] = True
        self._keep_awake(is_awake)
        self.env.reset(rows.tolist(), starts)
        for row, start in zip(rows.tolist(), starts, strict=True):
            self.starts[row] = start
            self.actions.reset(row)

    def _keep_awake(self, is_awake: Any) -> None:
        if (is_awake != self._is_awake).any():
            self._is_awake = is_awake
            self.env.worlds.rest(np.flatnonzero(~is_awake).tolist())

    def advance(self, rows: Any, actions: Any) -> None:
        """Apply an action in each. The other environments' states mean nothing afterwards."""
        is_awake = np.zeros(self.env.num_envs, dtype=bool)
        is_awake[rows] = True
        self._keep_awake(is_awake)
        faults = self.env.advance(self.actions.resolve(rows, actions))
        for row, fault in faults.items():
            if is_awake[row]:
                raise fault.error

    def step(self, rows: Any, actions: Any) -> Outcome:
        """`advance`, and judge."""
        self.advance(rows, actions)
        self.env.score()
        scorer = self.env.scorer
        margin = np.where(scorer.margin > NO_MARGIN, scorer.margin, np.nan)
        whole = Outcome(scorer.reward, scorer.terminated, scorer.steps, scorer.success, scorer.failure, margin)
        return whole if len(rows) == self.env.num_envs else Outcome(*(values[rows] for values in whole))

    def take_picture(self, row: int) -> LazyImage:
        """The free camera's, of one environment."""
        return free_picture(self._host, self.env.worlds, row, self.starts.get(row), DEFAULT_IMAGE_SIZE)
