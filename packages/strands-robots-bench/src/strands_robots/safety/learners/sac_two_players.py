"""SAC for a controller and an adversary, which share one pair of critics."""

from __future__ import annotations

from typing import Any, ClassVar

import torch
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.sac.policies import Actor, SACPolicy

from strands_robots.core.errors import ArgumentError
from strands_robots.safety.learners.base import TwoPlayerLearner
from strands_robots.safety.learners.environment import split_actions
from strands_robots.safety.learners.sac import Player, SafetySAC1P


class TwoPlayerPolicy(SACPolicy):
    """`actor` gives the control, and `adversary` the disturbance. The critics read both, and `predict` gives both."""

    def __init__(self, *args: Any, dstb_dim: int, **kwargs: Any) -> None:
        self.dstb_dim = dstb_dim
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Any) -> None:
        controls, disturbances = split_actions(self.action_space, self.dstb_dim)
        self.actor_kwargs["action_space"] = controls
        super()._build(lr_schedule)
        self.adversary = Actor(**self._update_features_extractor({**self.actor_kwargs, "action_space": disturbances}))
        options = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.adversary.optimizer = self.optimizer_class(self.adversary.parameters(), **options)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {**super()._get_constructor_parameters(), "dstb_dim": self.dstb_dim}

    def _predict(self, observation: Any, deterministic: bool = False) -> torch.Tensor:
        return torch.cat([self.actor(observation, deterministic), self.adversary(observation, deterministic)], dim=1)

    def set_training_mode(self, mode: bool) -> None:
        super().set_training_mode(mode)
        self.adversary.set_training_mode(mode)


class SafetySAC2P(TwoPlayerLearner, SafetySAC1P):
    """Learns how safe a state can be kept against an adversary. Both players learn from every update.

    Args:
        *args: Those of `SafetySAC1P`.
        **kwargs: Those of `SafetySAC1P`, and `force_curriculum`. `target_entropy` is the controller's.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"MlpPolicy": TwoPlayerPolicy}
    policy: TwoPlayerPolicy

    def _prepare(self) -> None:
        if self.action_noise is not None:
            raise ArgumentError(f"{type(self).__name__} does not take action_noise.")
        if not issubclass(self.policy_class, TwoPlayerPolicy):
            raise ArgumentError(f"The policy of {type(self).__name__} must be 'MlpPolicy'.")
        super()._prepare()
        self.policy_kwargs = {**self.policy_kwargs, "dstb_dim": self.dstb_dim}

    @property
    def adversary(self) -> Actor:
        """Its `predict` gives the disturbance."""
        return self.policy.adversary

    def _players(self) -> list[Player]:
        return [*super()._players(), Player(self.adversary, -1, -self.dstb_dim, "adversary")]

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> Any:
        """The control, without the disturbance; and None.

        Args:
            observation: One, or a row for each environment.
            state: Unused: the policy has no memory.
            episode_start: Unused.
            deterministic: Whether to take the mean action, and not a sample.
        """
        return self.actor.predict(observation, state, episode_start, deterministic)

    def _sample_action(self, learning_starts: int, action_noise: Any = None, n_envs: int = 1) -> Any:
        if self.num_timesteps < learning_starts:
            return super()._sample_action(learning_starts, action_noise, n_envs)
        assert self._last_obs is not None
        actions, _ = self.policy.predict(self._last_obs)
        return actions, self.policy.scale_action(actions)

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        state_dicts, tensors = super()._get_torch_save_params()
        return [*state_dicts, "adversary.optimizer"], tensors


class ReachAvoidSAC2P(SafetySAC2P):
    """Learns to reach the target without failing first, against an adversary."""

    _REACHES = True
