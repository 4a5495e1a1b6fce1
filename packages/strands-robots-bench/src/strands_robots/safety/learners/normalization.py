"""Normalizes observations inside the networks, so that the statistics are saved and exported with the weights."""

from __future__ import annotations

import torch
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from strands_robots.core.errors import ArgumentError

_CLIP = 10.0
_LEAST_VARIANCE = 1e-6  # so that rounding errors in a constant observation stay small


class ObservationNormalizer(BaseFeaturesExtractor):
    """A `features_extractor_class` that subtracts the mean, divides by the deviation, and clips at 10 either way.

    Args:
        observation_space: A box of one dimension.
    """

    mean: torch.Tensor
    var: torch.Tensor
    count: torch.Tensor

    def __init__(self, observation_space: spaces.Space[object]) -> None:
        if not isinstance(observation_space, spaces.Box) or len(observation_space.shape) != 1:
            raise ArgumentError(f"Only vectors of numbers can be normalized, and not {observation_space}.")
        size = observation_space.shape[0]
        super().__init__(observation_space, size)
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("var", torch.ones(size))
        self.register_buffer("count", torch.zeros((), dtype=torch.int64))

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        """Normalize a batch.

        Args:
            observations: A row for each.
        """
        return ((observations - self.mean) / (self.var + _LEAST_VARIANCE).sqrt()).clamp(-_CLIP, _CLIP)


class UpdateNormalizer(BaseCallback):
    """Keeps a model's `ObservationNormalizer` up to date. It does nothing for a model that has none.

    The networks get new statistics only as a rollout starts, so PPO trains on a rollout as it was collected.
    """

    def __init__(self) -> None:
        super().__init__()

    def _on_training_start(self) -> None:
        networks = torch.nn.ModuleList(part for part in vars(self.model).values() if isinstance(part, torch.nn.Module))
        self._normalizers = [module for module in networks.modules() if isinstance(module, ObservationNormalizer)]
        self._moments = RunningMeanStd()
        if self._normalizers:
            saved = self._normalizers[0]
            self._moments.mean = saved.mean.cpu().numpy().astype(float)
            self._moments.var = saved.var.cpu().numpy().astype(float)
            self._moments.count = int(saved.count)

    def _on_rollout_start(self) -> None:
        for normalizer in self._normalizers:
            normalizer.mean.copy_(torch.from_numpy(self._moments.mean))
            normalizer.var.copy_(torch.from_numpy(self._moments.var))
            normalizer.count.fill_(int(self._moments.count))

    def _on_step(self) -> bool:
        if self._normalizers:
            self._moments.update(self.locals["new_obs"].astype(float))
        return True
