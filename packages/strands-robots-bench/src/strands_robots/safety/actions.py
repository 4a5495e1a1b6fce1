"""Turns actions in [-1, 1] into a robot's controls."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from strands_robots.core import checks
from strands_robots.policies import RobotDescription


class ActionMap(NamedTuple):
    """The controls for the actions -1, 0 and 1, in the order of the action keys. Arrays or tensors."""

    low: Any
    home: Any
    high: Any

    @classmethod
    def of(cls, robot: RobotDescription, home: Any, reach: float | None) -> ActionMap:
        """Up to `reach` from `home`; with None, to the ends of each control's range, or 1 where it has none."""
        low, high = np.reshape([actuator.control_range for actuator in robot.actuators], (-1, 2)).T
        span = np.where(np.isfinite(high - low), np.inf, 1.0) if reach is None else reach
        return cls(np.maximum(low, home - span), np.asarray(home), np.minimum(high, home + span))

    def controls(self, actions: Any) -> Any:
        """Actions outside the range count as its ends."""
        return self.home + actions.clip(0, 1) * (self.high - self.home) + actions.clip(-1, 0) * (self.home - self.low)

    def controls_of_one(self, action: Any) -> list[float]:
        """The same for one action. Raises unless it is a finite number for each key."""
        is_array = isinstance(action, np.ndarray) and action.shape == self.home.shape and action.dtype.kind == "f"
        if not (is_array and math.isfinite(sum(action.tolist()))):
            action = checks.vector("action", action, len(self.home))
        controls: list[float] = self.controls(np.asarray(action, dtype=float)).tolist()
        return controls
