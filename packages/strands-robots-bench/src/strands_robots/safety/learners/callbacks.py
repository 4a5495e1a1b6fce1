"""Callbacks that read and set the environment while a model learns."""

from __future__ import annotations

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.safety.learners.environment import attribute

_FIRST_SCALE = 0.5
_SCALE_STEP = 0.05
_LEAST_SCALE = 0.3


class LogMetrics(BaseCallback):
    """Gives the model's logger the environment's `metrics()`, if it has them, as `env/NAME`."""

    def __init__(self) -> None:
        super().__init__()

    def _on_training_start(self) -> None:
        self._metrics = attribute(self.training_env, "metrics")

    def _on_step(self) -> bool:
        return True

    def _on_rollout_end(self) -> None:
        if callable(self._metrics):
            for name, value in self._metrics().items():
                self.logger.record(f"env/{name}", value)


class ForceCurriculum(BaseCallback):
    """Raises the environment's `force_max`, and fits each environment's `force_scale` to how its episodes end.

    A scale starts at 0.5, and stays from 0.3 to 1. It rises by 0.05 after an episode that ends safely, and falls by as
    much after a failure. The environment gets its own settings back when the training ends.

    Args:
        start: The first `force_max`, as a share of the environment's own.
        until: The share of the training by which `force_max` is the environment's own.
    """

    def __init__(self, start: float = 0.16, until: float = 0.55) -> None:
        super().__init__()
        self.start = checks.number("start", start, 0, 1)
        self.until = checks.positive("until", until)

    def _on_training_start(self) -> None:
        env = self.training_env
        self._own = {name: attribute(env, name) for name in ("force_max", "force_scale")}
        if missing := [name for name, value in self._own.items() if value is None]:
            raise ArgumentError(f"A force curriculum needs an environment with {' and '.join(missing)}.")
        self.scales = np.full(env.num_envs, _FIRST_SCALE)

    def _on_rollout_start(self) -> None:
        progress = self.model.num_timesteps / self.model._total_timesteps
        force_max = self._own["force_max"] * float(np.interp(progress, (0, self.until), (self.start, 1)))
        self.training_env.set_attr("force_max", force_max)
        self.training_env.set_attr("force_scale", self.scales)
        self.logger.record("curriculum/force_max", force_max)
        self.logger.record("curriculum/force_scale", self.scales.mean())

    def _on_step(self) -> bool:
        change = np.where(self.locals["rewards"] < 0, -_SCALE_STEP, _SCALE_STEP)
        self.scales = np.clip(self.scales + self.locals["dones"] * change, _LEAST_SCALE, 1)
        return True

    def _on_training_end(self) -> None:
        for name, value in self._own.items():
            self.training_env.set_attr(name, value)
