"""Keeps each episode's score, and says when it is over."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from strands_robots.core.arrays import Arrays, Value

NO_MARGIN = -math.inf
"""The margin of a step on which success was not judged."""

Verdict = tuple[Value, Value, Value | None, Value | None, Value | None, Value | None]
"""What a task says of one step, as `(holds, margin, failed, reward, done, stages)`.

They are whether the success condition holds, and its signed margin; whether the episode is lost; the step's reward;
whether the task ends the episode as neither a success nor a failure; and how many stages the episode has reached. A
task that never gives one of the last four has None for it. A named tuple would cost as much as the scoring.
"""


class Score(NamedTuple):
    """One episode's result so far."""

    steps: int
    success: bool
    failure: bool
    terminated: bool
    """Whether the task ended it, and not the step limit."""
    best_margin: float | None
    cumulative_reward: float
    stages_reached: int = 0


class Scorer:
    """Success must hold for `hold_steps` in a row, and failure comes before it. The attributes are arrays of `xp`.

    Args:
        num_envs: How many episodes it keeps at once.
        xp: The kind of array that verdicts come in.
        max_steps: The control steps after which an episode is over.
        hold_steps: On how many control steps in a row success must hold.
    """

    def __init__(self, num_envs: int, xp: Arrays, max_steps: int, hold_steps: int) -> None:
        self._xp = xp
        self._max_steps = max_steps
        self._hold_steps = hold_steps
        self.steps = self._held = self.stages_reached = xp.asarray(np.zeros(num_envs, dtype=int))
        self.success = self.failure = self.terminated = xp.asarray(np.zeros(num_envs, dtype=bool))
        self.reward = self.cumulative_reward = xp.asarray(np.zeros(num_envs))
        self.margin = self.best_margin = xp.asarray(np.full(num_envs, NO_MARGIN))

    def reset(self, fresh: Any) -> None:
        """Episodes begin where this mask is true."""
        where = self._xp.where
        self.steps = where(fresh, 0, self.steps)
        self._held = where(fresh, 0, self._held)
        self.stages_reached = where(fresh, 0, self.stages_reached)
        self.success = where(fresh, False, self.success)
        self.failure = where(fresh, False, self.failure)
        self.terminated = where(fresh, False, self.terminated)
        self.cumulative_reward = where(fresh, 0.0, self.cumulative_reward)
        self.best_margin = where(fresh, NO_MARGIN, self.best_margin)

    def add(self, verdict: Verdict) -> Sequence[int]:
        """Count a step. Returns the environments whose episodes are over."""
        xp = self._xp
        holds, margin, failed, reward, done, stages = verdict
        if stages is not None:
            self.stages_reached = stages
        if reward is not None:
            self.reward = reward
            self.cumulative_reward = self.cumulative_reward + reward
        if failed is not None:
            self.failure = failed
            margin = xp.where(failed, NO_MARGIN, margin)
            holds = holds > failed  # of booleans: it holds, and has not failed
        if self._hold_steps > 1:
            self._held = (self._held + 1) * holds
            holds = self._held >= self._hold_steps
        self.margin = margin
        self.best_margin = xp.maximum(self.best_margin, margin)
        self.success = holds
        self.terminated = holds if failed is None else holds | failed
        if done is not None:
            self.terminated = self.terminated | done
        return self.count_step()

    def count_step(self) -> Sequence[int]:
        """Count a step without a verdict, as when an action was refused. Returns what `add` does."""
        self.steps = self.steps + 1
        return self._xp.indices(self.terminated | (self.steps >= self._max_steps))

    def steps_of(self, env: int) -> int:
        """The steps that an environment's episode has taken."""
        steps: int = self._xp.item(self.steps, env)
        return steps

    def margin_of(self, env: int) -> float | None:
        """The success margin on the last step, if it was judged."""
        return _if_judged(self._xp.item(self.margin, env))

    def score_of(self, env: int) -> Score:
        """An environment's result so far.

        Args:
            env: Its index.
        """
        item = self._xp.item
        return Score(
            steps=item(self.steps, env),
            success=item(self.success, env),
            failure=item(self.failure, env),
            terminated=item(self.terminated, env),
            best_margin=_if_judged(item(self.best_margin, env)),
            cumulative_reward=item(self.cumulative_reward, env),
            stages_reached=item(self.stages_reached, env),
        )


def _if_judged(margin: float) -> float | None:
    return margin if margin > NO_MARGIN else None
