"""Keeps a rollout to the wall clock."""

from __future__ import annotations

import time
from collections.abc import Collection

from strands_robots.simulation.clock import Claim
from strands_robots.simulation.env import Env
from strands_robots.simulation.policy_runner._episode import Episode, Listener

_LONGEST_SLEEP_S = 0.05


class Pacer(Listener):
    """It sleeps to each step's deadline, so a slow step is made up for. A `speed` of 1 is real time."""

    def __init__(self, env: Env, claim: Claim, speed: float) -> None:
        self._scorer = env.scorer
        self._claim = claim
        self._steps_per_second = env.schedule.control_frequency * speed

    def after_score(self, episodes: Collection[Episode]) -> None:
        if self._scorer.terminated:
            return
        [episode] = episodes
        deadline = episode.started_at + self._scorer.steps_of(0) / self._steps_per_second
        while not self._claim.stopped and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, _LONGEST_SLEEP_S))
