"""Stable-Baselines3's buffers, with `g` as the reward and `l` beside it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.buffers import ReplayBuffer, RolloutBuffer
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor

from strands_robots.core.errors import ArgumentError
from strands_robots.safety.learners.backup import value_target


def target_margins(infos: Sequence[Mapping[str, Any]]) -> list[float]:
    """Each environment's `l`."""
    try:
        return [info["l_x"] for info in infos]
    except KeyError:
        raise ArgumentError("A reach-avoid learner needs the target margin in each step's info, as 'l_x'.") from None


class MarginBuffer(RolloutBuffer):
    """PPO's. The value that follows a step mixes the critic's with the next target, by `gae_lambda`."""

    def __init__(self, *args: Any, reaches: bool = False, terminal_type: str = "all", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.reach = np.zeros((self.buffer_size, self.n_envs), np.float32) if reaches else None
        self.terminal_type = terminal_type

    def add_reach(self, infos: Sequence[Mapping[str, Any]]) -> None:
        """Keep `l` for the step that `add` stores next."""
        if self.reach is not None:
            self.reach[self.pos] = target_margins(infos)

    def compute_returns_and_advantage(self, last_values: Any, dones: Any) -> None:
        following = last_values.cpu().numpy().flatten()
        done = dones
        for t in reversed(range(self.buffer_size)):
            reach = None if self.reach is None else self.reach[t]
            self.returns[t] = value_target(self.rewards[t], reach, following, done, self.gamma, self.terminal_type)
            following = (1 - self.gae_lambda) * self.values[t] + self.gae_lambda * self.returns[t]
            done = self.episode_starts[t]
        self.advantages = self.returns - self.values


class Transitions(NamedTuple):
    """A row for each. `done` is false at a timeout, whose `next_observations` are from before the restart."""

    observations: Tensor
    actions: Tensor
    next_observations: Tensor
    g: Tensor
    reach: Tensor | None
    done: Tensor


class MarginReplayBuffer(ReplayBuffer):
    """SAC's."""

    def __init__(self, *args: Any, reaches: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.reach = np.zeros((self.buffer_size, self.n_envs), np.float32) if reaches else None

    def add(self, obs: Any, next_obs: Any, action: Any, reward: Any, done: Any, infos: list[dict[str, Any]]) -> None:
        if self.reach is not None:
            self.reach[self.pos] = target_margins(infos)
        super().add(obs, next_obs, action, reward, done, infos)

    def draw(self, count: int, env: VecNormalize | None = None) -> Transitions:
        """Transitions at random, with their observations normalized by `env` if there is one."""
        rows = divmod(torch.randint(self.size() * self.n_envs, (count,)).numpy(), self.n_envs)
        return Transitions(
            observations=self._tensor(self._normalize_obs(self.observations[rows], env)),
            actions=self._tensor(self.actions[rows]),
            next_observations=self._tensor(self._normalize_obs(self.next_observations[rows], env)),
            g=self._tensor(self.rewards[rows]),
            reach=None if self.reach is None else self._tensor(self.reach[rows]),
            done=self._tensor((self.dones[rows] > 0) & (self.timeouts[rows] == 0)),
        )

    def _tensor(self, array: Any) -> Tensor:
        return self.to_torch(array, copy=False)
