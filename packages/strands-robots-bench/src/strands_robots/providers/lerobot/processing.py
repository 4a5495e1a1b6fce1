"""A checkpoint's config and its pre- and post-processors: all of it but the weights."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import make_pre_post_processors
from lerobot.processor.joint_affine_processor import JointAffineProcessorStep
from lerobot.processor.rename_processor import RenameObservationsProcessorStep

from strands_robots.core.errors import ArgumentError, describe_error
from strands_robots.providers.lerobot.training import Statistics, Training, read_training


@contextlib.contextmanager
def loading(folder: Path) -> Iterator[None]:
    """Around LeRobot's reading of a checkpoint."""
    try:
        yield
    except Exception as error:  # of JSON, draccus, safetensors, torch or LeRobot
        raise ArgumentError(f"{folder}: the checkpoint cannot be loaded. {describe_error(error)}") from error


def load_config(folder: Path, device: str, trusted: bool) -> Any:
    """The config, for a model on that device."""
    config = PreTrainedConfig.from_pretrained(folder, trust_remote_code=trusted)
    config.device = device
    if hasattr(config, "pretrained_backbone_weights"):  # the checkpoint has them, so nothing is downloaded
        config.pretrained_backbone_weights = None
    return config


class Processors:
    """They take the inputs under the model's own keys, as in training, whatever its `rename_map`."""

    def __init__(self, folder: Path, config: Any) -> None:
        overrides = {"device_processor": {"device": config.device}}
        self.before, self.after = make_pre_post_processors(config, str(folder), preprocessor_overrides=overrides)
        self._config = config
        self._rename_map: dict[str, str] = {}
        for step in self.before.steps:
            if isinstance(step, RenameObservationsProcessorStep):
                self._rename_map |= step.rename_map
                step.rename_map = {}

    def training(self, dataset: Path | None) -> Training:
        """What they, the config and the dataset tell of the training."""
        return read_training(self._config, self._rename_map, self._statistics(), dataset)

    def convert_joints(self, scales: Sequence[float], offsets: Sequence[float]) -> None:
        """From now on the model gets `scales * state + offsets`, and its actions are converted back."""
        step = JointAffineProcessorStep(list(scales), list(offsets))
        self.before.steps = [step, *self.before.steps]
        self.after.steps = [*self.after.steps, dataclasses.replace(step, inverse=True)]

    def _statistics(self) -> dict[str, Statistics]:
        """The normalizer's, in the units that the pipeline takes."""
        stats: Any = {}
        for step in reversed(self.before.steps):
            if isinstance(step, JointAffineProcessorStep):
                stats = dataclasses.replace(step, inverse=not step.inverse).transform_stats(stats)
            stats = getattr(step, "stats", None) or stats
        return {key: {name: np.asarray(values) for name, values in own.items()} for key, own in stats.items()}
