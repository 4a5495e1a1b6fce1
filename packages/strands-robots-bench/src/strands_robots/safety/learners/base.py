"""What all the safety learners share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.vec_env import VecEnv

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.safety.learners.backup import TERMINAL_TYPES
from strands_robots.safety.learners.callbacks import ForceCurriculum, LogMetrics
from strands_robots.safety.learners.environment import check_margins, check_players, disturbance_size
from strands_robots.safety.learners.normalization import ObservationNormalizer, UpdateNormalizer
from strands_robots.safety.vec_envs import TensorSafetyEnv


class SafetyLearner(BaseAlgorithm):
    """Goes before `PPO` or `SAC` among a learner's bases.

    Args:
        policy: As in Stable-Baselines3, such as `MlpPolicy`.
        env: From `make_tensor` or `make_numpy`; or any environment whose reward is `g` and whose infos have `l_x`.
        *args: Those of the algorithm.
        normalize_obs: Whether the networks normalize observations by their running mean and variance.
        gamma_schedule: The discount from each share of the training on, such as `{0.2: 0.999, 0.4: 0.9999}`.
            Until the first it is `gamma`.
        terminal_type: What a reach-avoid episode's last step is worth: `all` for min(l, g), or `g`.
        **kwargs: Those of the algorithm.
    """

    _REACHES: ClassVar[bool] = False
    _PLAYERS: ClassVar[int] = 1
    gamma: float
    policy_kwargs: dict[str, Any]

    def __init__(
        self,
        policy: Any,
        env: Any,
        *args: Any,
        normalize_obs: bool = False,
        gamma_schedule: Mapping[float, float] | None = None,
        terminal_type: str = "all",
        **kwargs: Any,
    ) -> None:
        self.normalize_obs = checks.flag("normalize_obs", normalize_obs)
        self.terminal_type = checks.choice("terminal_type", terminal_type, TERMINAL_TYPES)
        later_discounts = _checked_schedule(gamma_schedule)
        self.dstb_dim = 0
        super().__init__(policy, env, *args, **kwargs)
        checks.number("gamma", self.gamma, 0, 1)
        self._discounts = [[0.0, self.gamma], *later_discounts] if later_discounts else []

    @classmethod
    def _wrap_env(cls, env: Any, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        arrays = env.as_numpy() if isinstance(env, TensorSafetyEnv) else env
        wrapped = super()._wrap_env(arrays, verbose, monitor_wrapper)
        check_margins(wrapped, cls.__name__, reaches=cls._REACHES)
        check_players(wrapped, cls.__name__, players=cls._PLAYERS)
        return wrapped

    def _prepare(self) -> None:
        """Comes before the networks are built."""
        if self.env is not None:
            self.dstb_dim = disturbance_size(self.env)
        if self.normalize_obs:
            self.policy_kwargs = {"features_extractor_class": ObservationNormalizer, **self.policy_kwargs}
            if not issubclass(self.policy_kwargs["features_extractor_class"], ObservationNormalizer):
                raise ArgumentError("With normalize_obs, a features extractor must be an ObservationNormalizer.")

    def _own_callbacks(self) -> list[BaseCallback]:
        return [UpdateNormalizer(), LogMetrics()]

    def _init_callback(self, callback: Any, progress_bar: bool = False) -> BaseCallback:
        if not isinstance(callback, list):
            callback = [callback if isinstance(callback, BaseCallback) else ConvertCallback(callback)]
        return super()._init_callback([*self._own_callbacks(), *callback], progress_bar)

    def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        started: tuple[int, BaseCallback] = super()._setup_learn(*args, **kwargs)
        self._follow_gamma_schedule()  # a training that resumes has not met a change
        return started

    def _follow_gamma_schedule(self) -> bool:
        """Set `gamma` for this point of the training. Returns whether it changed."""
        before = self.gamma
        progress = self.num_timesteps / max(self._total_timesteps, 1)
        for start, gamma in self._discounts:
            if start <= progress:
                self.gamma = gamma
        self.logger.record("train/gamma", self.gamma)
        return self.gamma != before


def _checked_schedule(schedule: Mapping[float, float] | None) -> list[list[float]]:
    """Pairs in order, which a saved model keeps as JSON."""
    if schedule is None:
        return []
    if not isinstance(schedule, Mapping):
        raise checks.refuse("gamma_schedule", "a mapping from shares of the training to discounts", schedule)
    return sorted(
        [checks.number("A share in gamma_schedule", start, 0, 1), checks.number("A discount", gamma, 0, 1)]
        for start, gamma in schedule.items()
    )


class TwoPlayerLearner(SafetyLearner):
    """Trains an adversary too. `predict` gives the control alone, and `adversary.predict` the disturbance.

    Args:
        *args: Those of the one-player learner.
        force_curriculum: Whether the adversary's force starts low and rises: see `ForceCurriculum`.
        **kwargs: Those of the one-player learner.
    """

    _PLAYERS = 2

    def __init__(self, *args: Any, force_curriculum: bool = False, **kwargs: Any) -> None:
        self.force_curriculum = checks.flag("force_curriculum", force_curriculum)
        super().__init__(*args, **kwargs)

    def _prepare(self) -> None:
        if self.use_sde:
            raise ArgumentError(f"{type(self).__name__} does not take use_sde.")
        super()._prepare()

    def _own_callbacks(self) -> list[BaseCallback]:
        return [*super()._own_callbacks(), *([ForceCurriculum()] if self.force_curriculum else [])]
