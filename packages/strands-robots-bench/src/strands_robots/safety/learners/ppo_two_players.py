"""PPO for a controller and an adversary, which take turns to learn."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.utils import FloatSchedule, obs_as_tensor

from strands_robots.core import checks
from strands_robots.safety.learners.base import TwoPlayerLearner
from strands_robots.safety.learners.buffers import MarginBuffer
from strands_robots.safety.learners.environment import split_actions
from strands_robots.safety.learners.ppo import SafetyPPO1P


class SafetyPPO2P(TwoPlayerLearner, SafetyPPO1P):
    """Learns how safe a state can be kept against an adversary. Each player has its own actor and critic.

    One player learns from a rollout, while the other samples its actions and does not change.

    Args:
        *args: Those of `SafetyPPO1P`.
        adversary_warmup: How many rollouts the adversary gets first. Cycles follow.
        adversary_rollouts: How many it gets in a cycle.
        controller_rollouts: How many the controller gets in a cycle.
        adversary_learning_rate: A number, or a function of the share of the training that is left.
        adversary_ent_coef: The weight of the adversary's entropy.
        adversary_share: The share of the environments in which the controller learns against the adversary.
            Half of the rest are undisturbed, and half get uniform noise.
        **kwargs: Those of `SafetyPPO1P`, and `force_curriculum`.
    """

    adversary: ActorCriticPolicy
    _last_obs: Any
    _last_episode_starts: Any

    def __init__(
        self,
        *args: Any,
        adversary_warmup: int = 20,
        adversary_rollouts: int = 1,
        controller_rollouts: int = 4,
        adversary_learning_rate: Any = 3e-4,
        adversary_ent_coef: float = 2e-3,
        adversary_share: float = 0.75,
        **kwargs: Any,
    ) -> None:
        self.adversary_warmup = checks.integer("adversary_warmup", adversary_warmup, 0)
        self.adversary_rollouts = checks.integer("adversary_rollouts", adversary_rollouts, 1)
        self.controller_rollouts = checks.integer("controller_rollouts", controller_rollouts, 1)
        if not callable(adversary_learning_rate):
            checks.number("adversary_learning_rate", adversary_learning_rate, 0)
        self.adversary_learning_rate = adversary_learning_rate
        self.adversary_ent_coef = checks.number("adversary_ent_coef", adversary_ent_coef, 0)
        self.adversary_share = checks.number("adversary_share", adversary_share, 0, 1)
        self.is_adversarys_turn = False
        super().__init__(*args, **kwargs)

    def _setup_model(self) -> None:
        self._prepare()
        controls, disturbances = split_actions(self.action_space, self.dstb_dim)
        with self._using(action_space=disturbances, learning_rate=self.adversary_learning_rate):
            super()._setup_model()
        self.adversary = self.policy
        self._adversary_buffer = self.rollout_buffer
        seed = None if self.seed is None else self.seed + 1  # or the two players would start with the same weights
        with self._using(action_space=controls, seed=seed):
            super()._setup_model()
        self.set_random_seed(self.seed)

    @contextlib.contextmanager
    def _using(self, **attributes: Any) -> Iterator[None]:
        """Have PPO's own methods work on one player's parts."""
        own = {name: getattr(self, name) for name in attributes}
        try:
            self.__dict__.update(attributes)
            yield
        finally:
            self.__dict__.update(own)

    def _choose_turn(self) -> None:
        """From the count of steps alone, so a training that resumes is in the right turn."""
        since_warmup = self.num_timesteps // (self.n_steps * self.n_envs) - self.adversary_warmup
        cycle = self.controller_rollouts + self.adversary_rollouts
        self.is_adversarys_turn = since_warmup < 0 or since_warmup % cycle >= self.controller_rollouts

    def collect_rollouts(self, env: Any, callback: Any, rollout_buffer: Any, n_rollout_steps: int) -> bool:
        self._choose_turn()
        self._follow_gamma_schedule()
        player = self.adversary if self.is_adversarys_turn else self.policy
        buffer: MarginBuffer = self._adversary_buffer if self.is_adversarys_turn else rollout_buffer
        buffer.reset()
        buffer.gamma = self.gamma
        self.policy.set_training_mode(False)
        self.adversary.set_training_mode(False)
        callback.on_rollout_start()
        for _ in range(n_rollout_steps):
            with torch.no_grad():
                actions, values, log_probs = player(obs_as_tensor(self._last_obs, self.device))
            actions = actions.cpu().numpy()
            new_obs, rewards, dones, infos = env.step(self._with_opponent(actions))
            self.num_timesteps += env.num_envs
            callback.update_locals(locals())
            if not callback.on_step():
                return False
            with self._using(rollout_buffer=buffer):
                self._update_info_buffer(infos, dones)
            buffer.add(self._last_obs, actions, rewards, self._last_episode_starts, values, log_probs)
            self._last_obs = new_obs
            self._last_episode_starts = dones
        with torch.no_grad():
            last_values = player.predict_values(obs_as_tensor(new_obs, self.device))
        buffer.compute_returns_and_advantage(last_values, dones)
        callback.update_locals(locals())
        callback.on_rollout_end()
        return True

    def _with_opponent(self, actions: Any) -> Any:
        """The environments' whole actions, from those of the player who is learning."""
        if self.is_adversarys_turn:
            parts = [self.policy.predict(self._last_obs)[0], actions]
        else:
            parts = [actions, self._mixed_disturbances()]
        return np.hstack(parts).clip(self.action_space.low, self.action_space.high)

    def _mixed_disturbances(self) -> Any:
        """A controller that met only the adversary could learn to lean on it."""
        disturbances, _ = self.adversary.predict(self._last_obs)
        space: Any = self.adversary.action_space
        count = int(self.n_envs * (1 - self.adversary_share) / 2)
        disturbances[:count] = 0
        noise = torch.rand(count, self.dstb_dim).numpy()
        disturbances[count : 2 * count] = space.low + noise * (space.high - space.low)
        return disturbances

    def train(self) -> None:
        if self.is_adversarys_turn:
            self._train_adversary()
        else:
            super().train()

    def _train_adversary(self) -> None:
        """Its critic fits the same values as the controller's, and it gains where they fall."""
        self._adversary_buffer.advantages *= -1
        log = Logger(None, [])
        with self._using(
            policy=self.adversary,
            rollout_buffer=self._adversary_buffer,
            lr_schedule=FloatSchedule(self.adversary_learning_rate),
            ent_coef=self.adversary_ent_coef,
            _logger=log,
        ):
            super().train()
        for name, value in log.name_to_value.items():
            self.logger.record(name.replace("train/", "adversary/"), value, log.name_to_excluded[name])

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_adversary_buffer"]

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        state_dicts, tensors = super()._get_torch_save_params()
        return [*state_dicts, "adversary", "adversary.optimizer"], tensors


class ReachAvoidPPO2P(SafetyPPO2P):
    """Learns to reach the target without failing first, against an adversary."""

    _REACHES = True
