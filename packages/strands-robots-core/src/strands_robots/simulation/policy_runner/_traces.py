"""How an episode went, in a size that does not grow with its length."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from strands_robots.core.rotations import Floats
from strands_robots.simulation.env import Env
from strands_robots.simulation.policy_runner._episode import Episode, Listener

MOST_SAMPLES = 200


class Trace(NamedTuple):
    """Samples at step 0, at evenly spaced steps, and at the last."""

    steps: list[int]
    margins: list[float | None]
    """Of the success clause; None at step 0 and where it was not judged."""
    names: Sequence[str]
    coordinates: Floats
    """(len(steps), len(names)): joint positions, and the poses of bases and objects."""


OnEpisode = Callable[[dict[str, Any], Trace], object]
"""Called with an episode's record and trace as soon as it is scored."""


class EndTracer(Listener):
    """Samples each episode's start and end, by which its copies are known."""

    def __init__(self, env: Env) -> None:
        self._env = env

    def on_start(self, episode: Episode) -> None:
        episode.coordinate_names, values = self._env.worlds.coordinates(episode.env)
        episode.samples.append((0, None, values))

    def after_last_step(self, episode: Episode) -> None:
        last_sampled_step = episode.samples[-1][0]
        if episode.is_complete and last_sampled_step < episode.score.steps:
            self._sample(episode, episode.score.steps)

    def _sample(self, episode: Episode, step: int) -> None:
        names, values = self._env.worlds.coordinates(episode.env)
        if names is not episode.coordinate_names:  # something may have been added or removed
            by_name = dict(zip(names, values, strict=True))
            values = [by_name.get(name, math.nan) for name in episode.coordinate_names]
        episode.samples.append((step, self._env.scorer.margin_of(episode.env), values))


class Tracer(EndTracer):
    """It also takes up to `MOST_SAMPLES` on the way."""

    def after_score(self, episodes: Collection[Episode]) -> None:
        stride = math.ceil(self._env.task.max_steps / MOST_SAMPLES)
        for episode in episodes:
            step = self._env.scorer.steps_of(episode.env)
            if step % stride == 0:
                self._sample(episode, step)


def trace_of(episode: Episode) -> Trace:
    """What a tracer took of an episode."""
    steps, margins, rows = zip(*episode.samples, strict=True)
    return Trace(list(steps), list(margins), list(episode.coordinate_names), np.array(rows, dtype=float))
