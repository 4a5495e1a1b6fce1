"""PPO under the avoid and the reach-avoid backup."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.vec_env import unwrap_vec_normalize

from strands_robots.core.errors import ArgumentError
from strands_robots.safety.margins import has_target
from strands_robots.safety.vec_envs import TensorSafetyEnv


def value_target(g: Any, reach: Any, following: Any, done: Any, gamma: float) -> Any:
    """(1 - gamma) anchor + gamma backup, and the anchor alone at an episode's end. `reach` is `l`, or None to avoid."""
    anchor = g if reach is None else np.minimum(reach, g)
    backup = np.minimum(g, following if reach is None else np.maximum(reach, following))
    return np.where(done, anchor, (1 - gamma) * anchor + gamma * backup)


class MarginBuffer(RolloutBuffer):
    """Its rewards are `g`. The value that follows a step mixes the critic's with the next target, by `gae_lambda`."""

    def __init__(self, *args: Any, reaches: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.reach = np.zeros((self.buffer_size, self.n_envs), np.float32) if reaches else None

    def compute_returns_and_advantage(self, last_values: Any, dones: Any) -> None:
        following = last_values.cpu().numpy().flatten()
        done = dones
        for t in reversed(range(self.buffer_size)):
            reach = None if self.reach is None else self.reach[t]
            self.returns[t] = value_target(self.rewards[t], reach, following, done, self.gamma)
            following = (1 - self.gae_lambda) * self.values[t] + self.gae_lambda * self.returns[t]
            done = self.episode_starts[t]
        self.advantages = self.returns - self.values


class SafetyPPO1P(PPO):
    """Learns how safe a state can be kept. It takes PPO's arguments, and an environment whose reward is `g`."""

    _REACHES: ClassVar[bool] = False

    def _setup_model(self) -> None:
        self.rollout_buffer_class = MarginBuffer
        self.rollout_buffer_kwargs = {"reaches": self._REACHES}
        super()._setup_model()

    @classmethod
    def _wrap_env(cls, env: Any, verbose: int = 0, monitor_wrapper: bool = True) -> Any:
        if (normalized := unwrap_vec_normalize(env)) and normalized.norm_reward:
            raise ArgumentError("The reward is the margin g, whose zero must stay put. Pass norm_reward=False.")
        if core := getattr(getattr(env, "unwrapped", env), "core", None):
            if core.cfg.dense:
                raise ArgumentError(f"{cls.__name__} needs g as the reward, and this environment is in dense mode.")
            if cls._REACHES and not has_target(core.cfg.margin_fn):
                raise ArgumentError("This task is avoid-only, so its learner is SafetyPPO1P.")
        return super()._wrap_env(env.as_numpy() if isinstance(env, TensorSafetyEnv) else env, verbose, monitor_wrapper)

    def _update_info_buffer(self, infos: list[dict[str, Any]], dones: Any = None) -> None:
        """PPO calls this between a step and storing it. After it, PPO would add a value to a timeout's reward."""
        super()._update_info_buffer(infos, dones)
        if self._REACHES:
            self.rollout_buffer.reach[self.rollout_buffer.pos] = [info["l_x"] for info in infos]
        for info in infos:
            info.pop("TimeLimit.truncated", None)


class ReachAvoidPPO1P(SafetyPPO1P):
    """Learns to reach the target without failing first. Each step's info must hold `l` as `l_x`."""

    _REACHES = True
