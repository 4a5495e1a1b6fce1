"""The settings with which `train` trains a task."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe:
    """What suits one learner on one task.

    Args:
        steps: Over all environments.
        num_envs: How many environments.
        options: Keywords of the learner, in place of `train`'s own.
        cfg_overrides: Parameters of the task for the training alone, such as harder pushes. The user's replace them.
            The final evaluation does not have them, so they must not change the robot or the observation.
    """

    steps: int = 1_500_000
    num_envs: int = 256
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    cfg_overrides: Mapping[str, Any] = dataclasses.field(default_factory=dict)
