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
    """Hands and their script for each environment. A lone episode is a batch of one, so it goes the same way."""

    def __init__(self, arms: Sequence[Arm], skill: Callable[[Hand], Motion], period: float, num_envs: int) -> None:
        self.keys = [key for arm in arms for key in arm.keys]
        self._arms = arms
        self._skill = skill
        self._period = period
        self._controls = [ArmControl(arm, num_envs) for arm in arms]
        self._running: dict[int, tuple[list[Hand], Motion]] = {}

    def reset(self, env: int, seed: int | None) -> None:
        self._running.pop(env, None)

    def get_actions(
        self, observations: dict[str, Any], envs: NDArray[Any], instruction: str, **kwargs: Any
    ) -> NDArray[Any]:
        rows = [Row(observations, row) for row in range(len(envs))]
        return np.array(self.act(envs.tolist(), rows))[:, None]

    def act(self, envs: list[int], observations: Sequence[Mapping[str, Any]]) -> list[list[float]]:
        """The next controls for each of these environments, from an observation of each."""
        wishes = [self._wishes(env, observation) for env, observation in zip(envs, observations, strict=True)]
        rows: list[list[float]] = [[] for _ in envs]
        for index, control in enumerate(self._controls):
            for row, controls in zip(rows, control.follow(envs, [own[index] for own in wishes]), strict=True):
                row += controls
        return rows

    def _wishes(self, env: int, observation: Mapping[str, Any]) -> list[Wish]:
        if env not in self._running:
            self._start(env, observation)
        hands, script = self._running[env]
        for hand in hands:
            hand.observation = hand.arm.with_tool(observation)
        next(script, None)  # once the script ends, the hands stay where they are
        return [hand.wish() for hand in hands]

    def _start(self, env: int, observation: Mapping[str, Any]) -> None:
        for control in self._controls:
            control.start(env, observation)
        hands = [Hand(arm, arm.with_tool(observation), self._period) for arm in self._arms]
        hands[0].others = hands[1:]
        self._running[env] = hands, self._skill(hands[0])
