"""PPO under the avoid and the reach-avoid backup."""

from __future__ import annotations

import math
from typing import Any

import torch
from stable_baselines3 import PPO

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.safety.learners.base import SafetyLearner
from strands_robots.safety.learners.buffers import MarginBuffer

# PPO's defaults, 2,048 steps in minibatches of 64, are for one environment. These give the same for one.
_LEAST_STEPS = 64
_LEAST_ROLLOUT = 2048
_LEAST_BATCH = 64
_MINIBATCHES = 32


class SafetyPPO1P(SafetyLearner, PPO):
    """Learns how safe a state can be kept. An episode ends on its anchor, at a timeout too.

    Args:
        policy: As in Stable-Baselines3, such as `MlpPolicy`.
        env: From `make_tensor` or `make_numpy`; or any environment whose reward is `g`.
        learning_rate: A number, or a function of the share of the training that is left.
        n_steps: Each environment's steps in a rollout. By default 64, or a multiple that gives 2,048 in all.
        batch_size: By default a 32nd of a rollout, and at least 64.
        *args: PPO's.
        max_std: The most that the actions' standard deviation may grow to.
        **kwargs: PPO's; and `normalize_obs`, `gamma_schedule` and `terminal_type`.
    """

    rollout_buffer: MarginBuffer

    def __init__(
        self,
        policy: Any,
        env: Any,
        learning_rate: Any = 3e-4,
        n_steps: int | None = None,
        batch_size: int | None = None,
        *args: Any,
        max_std: float | None = None,
        **kwargs: Any,
    ) -> None:
        self.max_std = checks.optional(checks.positive, "max_std", max_std)
        num_envs = getattr(env, "num_envs", 1)
        if n_steps is None:
            n_steps = _LEAST_STEPS * math.ceil(_LEAST_ROLLOUT / (_LEAST_STEPS * num_envs))
        if batch_size is None:
            batch_size = max(_LEAST_BATCH, n_steps * num_envs // _MINIBATCHES)
        super().__init__(policy, env, learning_rate, n_steps, batch_size, *args, **kwargs)

    def _setup_model(self) -> None:
        self._prepare()
        self.rollout_buffer_class = MarginBuffer
        self.rollout_buffer_kwargs = {"reaches": self._REACHES, "terminal_type": self.terminal_type}
        super()._setup_model()
        if self.max_std is not None and not hasattr(self.policy, "log_std"):
            raise ArgumentError("max_std is for continuous actions.")

    def collect_rollouts(self, env: Any, callback: Any, rollout_buffer: Any, n_rollout_steps: int) -> bool:
        self._follow_gamma_schedule()
        rollout_buffer.gamma = self.gamma
        return bool(super().collect_rollouts(env, callback, rollout_buffer, n_rollout_steps))

    def _update_info_buffer(self, infos: list[dict[str, Any]], dones: Any = None) -> None:
        """PPO calls this between a step and storing it. After it, PPO would add a value to a timeout's reward."""
        super()._update_info_buffer(infos, dones)
        self.rollout_buffer.add_reach(infos)
        for info in infos:
            info.pop("TimeLimit.truncated", None)

    def train(self) -> None:
        super().train()
        if self.max_std is not None:
            with torch.no_grad():
                self.policy.log_std.clamp_(max=math.log(self.max_std))


class ReachAvoidPPO1P(SafetyPPO1P):
    """Learns to reach the target without failing first. Each step's info must hold `l` as `l_x`."""

    _REACHES = True
