"""Runs a trained policy's weights in torch."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from strands_robots.core.errors import ArgumentError, StrandsRobotsError, describe_error
from strands_robots.gym.action_map import ActionMap
from strands_robots.safety import registry
from strands_robots.safety.config import Observe, observation_of
from strands_robots.safety.learners import Architecture, Controller
from strands_robots.safety.readings import Readings, Tensor
from strands_robots.safety.tasks.declarative import observe_everything
from strands_robots.safety.trained.folder import WEIGHTS, Facts, has_safety_value
from strands_robots.safety.trained.outputs import Outputs
from strands_robots.safety.trained.states import columns_of


class TorchNetwork(torch.nn.Module):
    """A folder's weights behind a task's `observe`, by default the registered task's. Loading them runs no code."""

    rounds_alike = False

    def __init__(self, folder: Path, facts: Facts, observe: Observe | None = None) -> None:
        super().__init__()
        self._facts = facts
        try:
            weights = torch.load(folder / WEIGHTS, map_location="cpu", weights_only=True)
            self.controller = Controller(Architecture(**facts["network"]), weights)
            self.action_map = ActionMap(*map(np.array, facts["action_map"]))
            self._observe = observe or _registered_observe(facts)
        except StrandsRobotsError:
            raise
        except Exception as error:  # torch's errors share no base class
            raise ArgumentError(f"{folder}: the policy cannot be loaded. {describe_error(error)}") from error

    def forward(self, readings: Readings) -> tuple[Tensor, Tensor | None]:
        """The actions in [-1, 1], and a safety learner's values."""
        observations = readings.joined(self._observe(readings))
        values = self.controller.value(observations) if has_safety_value(self._facts) else None
        return self.controller(observations), values

    def run(self, observations: Mapping[str, Any], commands: Any) -> Outputs:
        """Both arguments have a leading environment axis."""
        columns = columns_of(observations, commands, self._facts)
        with torch.no_grad():
            actions, values = self(Readings(*(torch.tensor(column, dtype=torch.float32) for column in columns)))
        return Outputs(self.action_map.controls(actions.numpy()), None if values is None else values.double().numpy())


def _registered_observe(facts: Facts) -> Observe:
    if facts["from_benchmark"]:
        return observe_everything
    cfg = registry.spec(facts["task"]).cfg_builder(**{"play": True} | facts["cfg_overrides"])
    return observation_of(cfg, facts["obs_key"])
