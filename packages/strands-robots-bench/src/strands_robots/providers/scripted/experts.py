"""Runs a skill in each of several environments, and solves for all their arms at once."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strands_robots.policies import BatchPolicy
from strands_robots.providers.rows import Row
from strands_robots.providers.scripted.arm import Arm, ArmControl, Wish
from strands_robots.providers.scripted.hand import Hand, Motion


class Experts(BatchPolicy):
    """A hand and its script for each environment. A lone episode is a batch of one, so it goes the same way."""

    def __init__(self, arm: Arm, skill: Callable[[Hand], Motion], period: float, num_envs: int) -> None:
        self.keys = arm.keys
        self._arm = arm
        self._skill = skill
        self._period = period
        self._control = ArmControl(arm, num_envs)
        self._running: dict[int, tuple[Hand, Motion]] = {}

    def reset(self, env: int, seed: int | None) -> None:
        self._running.pop(env, None)

    def get_actions(
        self, observations: dict[str, Any], envs: NDArray[Any], instruction: str, **kwargs: Any
    ) -> NDArray[Any]:
        rows = [Row(observations, row) for row in range(len(envs))]
        return np.array(self.act(envs.tolist(), rows))[:, None]

    def act(self, envs: list[int], observations: Sequence[Mapping[str, Any]]) -> list[list[float]]:
        """The next controls for each of these environments, from an observation of each."""
        wishes = [self._wish(env, observation) for env, observation in zip(envs, observations, strict=True)]
        return self._control.follow(envs, wishes)

    def _wish(self, env: int, observation: Mapping[str, Any]) -> Wish:
        if env not in self._running:
            self._control.start(env, observation)
            hand = Hand(self._arm, observation, self._period)
            self._running[env] = hand, self._skill(hand)
        hand, script = self._running[env]
        hand.observation = observation
        next(script, None)  # once the script ends, the hand stays where it is
        return hand.wish()
