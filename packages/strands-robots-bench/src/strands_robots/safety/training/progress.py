"""The callback that logs, checkpoints and reports while a model learns."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from strands_robots.evaluation import stopping
from strands_robots.safety.core import TaskEnv

OnProgress = Callable[[int, int, Mapping[str, float]], object]

_MOST_LOG_ENTRIES = 1000
_LEAST_STEPS_BETWEEN_ENTRIES = 16
"""Of each environment."""


class Progress(BaseCallback):
    """It works between an update and the next rollout, when the learner's state is whole."""

    def __init__(
        self, env: TaskEnv, steps: int, save: Callable[[Any], None], save_every_s: float, report: OnProgress | None
    ) -> None:
        super().__init__()
        self._env = env
        self._steps = steps
        self._save = save
        self._save_every_s = save_every_s
        self._report = report
        self._saved_updates: int | None = None
        self._log_every = max(steps // _MOST_LOG_ENTRIES, _LEAST_STEPS_BETWEEN_ENTRIES * env.num_envs)

    def _on_training_start(self) -> None:
        self._saved_at = time.monotonic()
        self._saved_updates = self.model._n_updates
        self._logged_steps = self.model.num_timesteps
        self._show()

    def _on_rollout_start(self) -> None:
        if self.model.num_timesteps - self._logged_steps >= self._log_every:
            self._log()
        if time.monotonic() - self._saved_at >= self._save_every_s:
            self.save_if_learned()

    def _on_step(self) -> bool:
        stopping.raise_if_asked()
        return True

    def _on_training_end(self) -> None:
        if self.model.num_timesteps > self._logged_steps:
            self._log()

    def save_if_learned(self) -> None:
        """A network that has had no update replaces nothing."""
        if self._saved_updates is not None and self.model._n_updates > self._saved_updates:
            self._save(self.model)
            self._saved_at = time.monotonic()
            self._saved_updates = self.model._n_updates

    def _log(self) -> None:
        self.model.dump_logs()
        self._logged_steps = self.model.num_timesteps
        self._show()

    def _show(self) -> None:
        if self._report:
            metrics = self._env.metrics()
            if returns := [episode["r"] for episode in self.model.ep_info_buffer or ()]:
                metrics["mean_return"] = float(np.mean(returns))
            self._report(min(self.model.num_timesteps, self._steps), self._steps, metrics)
