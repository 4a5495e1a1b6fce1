"""Rebuilds a trained controller and its value from plain facts and weights, so that loading runs no code."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from stable_baselines3 import SAC
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.sac.policies import Actor, SACPolicy
from torch import Tensor, nn

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.safety.learners.normalization import ObservationNormalizer
from strands_robots.safety.learners.sac import least_q
from strands_robots.safety.learners.sac_two_players import TwoPlayerPolicy

_ACTIVATIONS = {kind.__name__: kind for kind in (nn.Tanh, nn.ReLU, nn.ELU, nn.LeakyReLU, nn.SiLU, nn.GELU)}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Architecture:
    """The shape of a model's networks. `dataclasses.asdict` makes it JSON.

    Args:
        algorithm: `PPO` or `SAC`.
        observation_size: The number of an observation's values.
        ctrl_dim: The number of controls.
        net_arch: The hidden layers' sizes, as in Stable-Baselines3.
        dstb_dim: The number of the adversary's values, or 0 with no adversary.
        normalize_obs: Whether the networks begin with an `ObservationNormalizer`.
        activation: The name of a class in `torch.nn`. By default the algorithm's.
    """

    algorithm: str
    observation_size: int
    ctrl_dim: int
    net_arch: Any
    dstb_dim: int = 0
    normalize_obs: bool = False
    activation: str | None = None

    def __post_init__(self) -> None:
        checks.choice("algorithm", self.algorithm, ("PPO", "SAC"))
        checks.integer("observation_size", self.observation_size, 1)
        checks.integer("ctrl_dim", self.ctrl_dim, 1)
        checks.integer("dstb_dim", self.dstb_dim, 0)
        checks.flag("normalize_obs", self.normalize_obs)
        if self.activation is not None:
            checks.choice("activation", self.activation, tuple(_ACTIVATIONS))

    @classmethod
    def of(cls, model: Any) -> Architecture:
        """That of a model.

        Args:
            model: Any of `LEARNERS`, with an `MlpPolicy` and actions in [-1, 1].
        """
        policy = model.policy
        if model.use_sde or policy.features_extractor_class not in (FlattenExtractor, ObservationNormalizer):
            raise ArgumentError("A policy with use_sde, or with a features extractor of its own, cannot be rebuilt.")
        dstb_dim = getattr(model, "dstb_dim", 0)
        return cls(
            algorithm="SAC" if isinstance(model, SAC) else "PPO",
            observation_size=int(model.observation_space.shape[0]),
            ctrl_dim=int(model.action_space.shape[0]) - dstb_dim,
            net_arch=policy.net_arch,
            dstb_dim=dstb_dim,
            normalize_obs=policy.features_extractor_class is ObservationNormalizer,
            activation=policy.activation_fn.__name__,
        )


class Controller(nn.Module):
    """The part of a model that is deployed. It keeps no gradients, and `forward` and `value` can be traced.

    Args:
        architecture: The model's.
        weights: Its `policy.state_dict()`.
    """

    def __init__(self, architecture: Architecture, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.architecture = architecture
        with torch.random.fork_rng(devices=[]):
            self.policy = _untrained(architecture)
        self.policy.load_state_dict(weights)
        self.requires_grad_(False)
        self.eval()

    def forward(self, observations: Tensor) -> Tensor:
        """The mean control for each row, in [-1, 1].

        Args:
            observations: A row for each environment, not normalized.
        """
        policy = self.policy
        if isinstance(policy, SACPolicy):
            return _mean_action(policy.actor, observations)
        latent = policy.mlp_extractor.forward_actor(policy.pi_features_extractor(observations))
        return torch.clamp(policy.action_net(latent), -1, 1)

    def value(self, observations: Tensor) -> Tensor:
        """The learned value of each row. For SAC it is the lower critic's, at the players' mean actions.

        Args:
            observations: A row for each environment, not normalized.
        """
        policy = self.policy
        if not isinstance(policy, SACPolicy):
            return policy.predict_values(observations)[:, 0]
        actors = [policy.actor, policy.adversary] if isinstance(policy, TwoPlayerPolicy) else [policy.actor]
        return least_q(policy.critic, observations, [_mean_action(actor, observations) for actor in actors])


def _mean_action(actor: Actor, observations: Tensor) -> Tensor:
    return torch.tanh(actor.mu(actor.latent_pi(actor.features_extractor(observations))))


def _untrained(architecture: Architecture) -> ActorCriticPolicy | SACPolicy:
    options: dict[str, Any] = {
        "observation_space": Box(-np.inf, np.inf, (architecture.observation_size,)),
        "action_space": Box(-1, 1, (architecture.ctrl_dim,)),
        "lr_schedule": lambda _: 0.0,
        "net_arch": architecture.net_arch,
        "optimizer_class": lambda *_, **__: None,  # making an optimizer imports torch's compiler
    }
    if architecture.normalize_obs:
        options["features_extractor_class"] = ObservationNormalizer
    if architecture.activation:
        options["activation_fn"] = _ACTIVATIONS[architecture.activation]
    if architecture.algorithm == "PPO":
        return ActorCriticPolicy(**options, ortho_init=False)
    if not architecture.dstb_dim:
        return SACPolicy(**options)
    options["action_space"] = Box(-1, 1, (architecture.ctrl_dim + architecture.dstb_dim,))
    return TwoPlayerPolicy(**options, dstb_dim=architecture.dstb_dim)
