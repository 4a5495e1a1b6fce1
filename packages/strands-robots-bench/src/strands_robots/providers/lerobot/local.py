"""The provider `lerobot_local`: `lerobot` under the option names of the `strands-robots` package."""

from __future__ import annotations

import functools
import os
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.policies import BatchPolicy
from strands_robots.providers.lerobot import LeRobotPolicy

_INSTEAD = {
    "observation_mapping": "Name the state's values with state_keys, and the images with cameras.",
    "action_mapping": "Name the action's values with action_keys.",
    "processor_overrides": "A checkpoint runs with the processors that it was saved with. To move it, give device.",
}


class LeRobotLocalPolicy(LeRobotPolicy):
    """Runs a LeRobot checkpoint, as `LeRobotPolicy` does.

    Args:
        pretrained_name_or_path: A checkpoint's folder, a training run's folder, or an id on the Hub.
        policy_type: Such as `act`. A checkpoint of another type is refused.
        actions_per_step: How many actions of a chunk run. By default the model's `n_action_steps`.
        use_processor: It must be True, since a model without its processors gets and gives unnormalized values.
        **options: The keywords of `LeRobotPolicy`.
    """

    def __init__(
        self,
        pretrained_name_or_path: str | os.PathLike[str],
        *,
        policy_type: str | None = None,
        actions_per_step: int | None = None,
        use_processor: bool = True,
        **options: Any,
    ) -> None:
        _check_options(options)
        checks.path("pretrained_name_or_path", pretrained_name_or_path)
        expected_type = checks.optional(checks.name, "policy_type", policy_type)
        self._actions_per_step = checks.optional(checks.integer, "actions_per_step", actions_per_step)
        if not checks.flag("use_processor", use_processor):
            raise ArgumentError("Leave use_processor out: without its processors a model's values are not normalized.")
        super().__init__(pretrained_name_or_path, **options)
        if expected_type not in (None, self._network.type):
            raise ArgumentError(f"policy_type is {expected_type!r}, but the checkpoint's is {self._network.type!r}.")

    @property
    def provider_name(self) -> str:
        return "lerobot_local"

    @property
    def execution_horizon(self) -> int:
        return self._actions_per_step or super().execution_horizon

    def batched(self, num_envs: int) -> BatchPolicy | None:
        """An inherited one would be ignored."""
        return super().batched(num_envs)


def _check_options(options: dict[str, Any]) -> None:
    for option, advice in _INSTEAD.items():
        if option in options:
            raise ArgumentError(f"The policy 'lerobot_local' has no option {option!r}. {advice}")
    checks.keywords("policy 'lerobot_local'", functools.partial(LeRobotPolicy, ""), options)
