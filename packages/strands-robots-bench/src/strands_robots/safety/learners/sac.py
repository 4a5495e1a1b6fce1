"""SAC under the avoid and the reach-avoid backup."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from gymnasium.spaces import Dict
from stable_baselines3 import SAC
from stable_baselines3.common.utils import polyak_update
from stable_baselines3.sac.policies import Actor
from torch import Tensor
from torch.nn.functional import mse_loss

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.safety.learners.backup import value_target
from strands_robots.safety.learners.base import SafetyLearner
from strands_robots.safety.learners.buffers import MarginReplayBuffer, Transitions


class Player(NamedTuple):
    """`sign` is 1 for one who raises the value, and -1 for one who lowers it. `log` is its section in the logs."""

    actor: Actor
    sign: int
    target_entropy: float
    log: str


def least_q(critic: Any, observations: Tensor, actions: Sequence[Tensor]) -> Tensor:
    """The lower of the critics' values for each row. `actions` has an entry for each player."""
    return torch.cat(critic(observations, torch.cat(tuple(actions), dim=1)), dim=1).amin(dim=1)


class SafetySAC1P(SafetyLearner, SAC):
    """Learns how safe a state can be kept. A timeout is no end: the value goes on from its last observation.

    Args:
        policy: As in Stable-Baselines3, such as `MlpPolicy`.
        env: From `make_tensor` or `make_numpy`; or any environment whose reward is `g`.
        *args: SAC's.
        ent_coef: The entropy's weight alpha: a number, or `auto_` and the number from which it is learned.
        min_ent_coef: The least that a learned alpha may fall to.
        **kwargs: SAC's; and `normalize_obs`, `gamma_schedule` and `terminal_type`.
    """

    replay_buffer: MarginReplayBuffer
    replay_buffer_kwargs: dict[str, Any]
    target_entropy: str | float
    log_ent_coef: Tensor | None

    def __init__(
        self,
        policy: Any,
        env: Any,
        *args: Any,
        ent_coef: str | float = "auto_0.1",
        min_ent_coef: float = 1e-3,
        **kwargs: Any,
    ) -> None:
        self.min_ent_coef = checks.positive("min_ent_coef", min_ent_coef)
        super().__init__(policy, env, *args, ent_coef=ent_coef, **kwargs)

    def _setup_model(self) -> None:
        self._prepare()
        self._check_replay_options()
        self.replay_buffer_class = MarginReplayBuffer
        self.replay_buffer_kwargs = {**self.replay_buffer_kwargs, "reaches": self._REACHES}
        if self.target_entropy == "auto":
            self.target_entropy = self.dstb_dim - math.prod(self.action_space.shape or ())
        super()._setup_model()
        if self.log_ent_coef is not None:  # an entry for each player
            self._first_log_ent_coef = self.log_ent_coef.item()
            self.log_ent_coef = self.log_ent_coef.detach().repeat(self._PLAYERS).requires_grad_()
            self.ent_coef_optimizer = torch.optim.Adam([self.log_ent_coef], lr=self.lr_schedule(1))

    def _check_replay_options(self) -> None:
        unsupported = {
            "n_steps": self.n_steps != 1,
            "optimize_memory_usage": self.optimize_memory_usage,
            "replay_buffer_class": self.replay_buffer_class not in (None, MarginReplayBuffer),
            "observations that are dictionaries": isinstance(self.observation_space, Dict),
        }
        if given := [name for name, is_given in unsupported.items() if is_given]:
            raise ArgumentError(f"{type(self).__name__} does not take {' or '.join(given)}.")

    def _players(self) -> list[Player]:
        return [Player(self.actor, 1, float(self.target_entropy), "train")]

    def train(self, gradient_steps: int, batch_size: int = 64) -> None:
        stored = self.replay_buffer.size() * self.n_envs
        if stored < self.learning_starts and not self.replay_buffer.full:
            return  # a model that was loaded without its buffer fills it first
        if self._follow_gamma_schedule():
            self._restart_ent_coefs()
        players = self._players()
        optimizers = [self.critic.optimizer, *(player.actor.optimizer for player in players)]
        self._update_learning_rate([*optimizers, *filter(None, [self.ent_coef_optimizer])])
        self.policy.set_training_mode(True)
        for _ in range(gradient_steps):
            self._update(players, self.replay_buffer.draw(batch_size, self._vec_normalize_env))
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")

    def _update(self, players: Sequence[Player], batch: Transitions) -> None:
        if self.use_sde:
            self.actor.reset_noise()
        actions, log_probs = zip(*(player.actor.action_log_prob(batch.observations) for player in players), strict=True)
        alphas = self._update_ent_coefs(players, log_probs)
        self._update_critics(players, alphas, batch)
        self._update_actors(players, alphas, batch.observations, actions, log_probs)
        if self._n_updates % self.target_update_interval == 0:
            polyak_update(self.critic.parameters(), self.critic_target.parameters(), self.tau)
            polyak_update(self.batch_norm_stats, self.batch_norm_stats_target, 1.0)
        self._n_updates += 1

    def _restart_ent_coefs(self) -> None:
        """A new discount changes the values, so the players explore again."""
        if self.log_ent_coef is not None and self.ent_coef_optimizer is not None:
            self.log_ent_coef.detach().fill_(self._first_log_ent_coef)
            self.ent_coef_optimizer.state.clear()

    def _update_ent_coefs(self, players: Sequence[Player], log_probs: Sequence[Tensor]) -> Tensor:
        """Returns each player's alpha."""
        if self.log_ent_coef is None or self.ent_coef_optimizer is None:
            return self.ent_coef_tensor.expand(len(players))
        shortfalls = [
            log_prob.detach().mean() + player.target_entropy
            for player, log_prob in zip(players, log_probs, strict=True)
        ]
        _descend(self.ent_coef_optimizer, -(self.log_ent_coef * torch.stack(shortfalls)).sum())
        return self.log_ent_coef.detach().clamp_(min=math.log(self.min_ent_coef)).exp()

    @torch.no_grad()
    def _targets(self, players: Sequence[Player], alphas: Tensor, batch: Transitions) -> Any:
        samples = [player.actor.action_log_prob(batch.next_observations) for player in players]
        following = least_q(self.critic_target, batch.next_observations, [action for action, _ in samples])
        for player, alpha, (_, log_prob) in zip(players, alphas, samples, strict=True):
            following -= player.sign * alpha * log_prob
        return value_target(batch.g, batch.reach, following, batch.done, self.gamma, self.terminal_type)

    def _update_critics(self, players: Sequence[Player], alphas: Tensor, batch: Transitions) -> None:
        targets = self._targets(players, alphas, batch)
        errors = [mse_loss(q[:, 0], targets) for q in self.critic(batch.observations, batch.actions)]
        loss = torch.stack(errors).sum() / 2
        _descend(self.critic.optimizer, loss)
        self.logger.record_mean("train/critic_loss", loss.item())

    def _update_actors(
        self,
        players: Sequence[Player],
        alphas: Tensor,
        observations: Tensor,
        actions: Sequence[Tensor],
        log_probs: Sequence[Tensor],
    ) -> None:
        """One pass through the critics gives the value's slope in each player's action, with the other's fixed."""
        value = least_q(self.critic, observations, actions).mean()
        slopes = torch.autograd.grad(value, actions)
        for player, alpha, action, log_prob, slope in zip(players, alphas, actions, log_probs, slopes, strict=True):
            _descend(player.actor.optimizer, alpha * log_prob.mean() - player.sign * (slope * action).sum())
            self.logger.record(f"{player.log}/ent_coef", alpha.item())
            self.logger.record_mean(f"{player.log}/entropy", -log_prob.mean().item())
        self.logger.record_mean("train/value", value.item())


class ReachAvoidSAC1P(SafetySAC1P):
    """Learns to reach the target without failing first. Each step's info must hold `l` as `l_x`."""

    _REACHES = True


def _descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    torch.autograd.backward(loss)
    optimizer.step()
