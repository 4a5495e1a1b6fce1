"""Turns actions in [-1, 1] into a robot's controls."""

from __future__ import annotations

from collections.abc import Sequence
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


class SingleActionMap:
    """An `ActionMap` for one action at a time, in Python's floats: on so few numbers NumPy costs five times as much."""

    def __init__(self, keys: Sequence[str], action_map: ActionMap) -> None:
        low, home, high = action_map
        self._keys = list(zip(keys, home.tolist(), (home - low).tolist(), (high - home).tolist(), strict=True))

    def controls(self, action: Any) -> dict[str, float]:
        """By action key. Raises unless the action is a finite number for each."""
        values = action.tolist() if type(action) is np.ndarray else None
        if not (type(values) is list and len(values) == len(self._keys)):
            values = checks.vector("action", action, len(self._keys))
        controls = {}
        for value, (key, home, below, above) in zip(values, self._keys):  # noqa: B905 (the lengths are checked)
            if type(value) is not float or not -1.0 <= value <= 1.0:
                value = min(max(checks.number("An action's value", value), -1.0), 1.0)
            controls[key] = home + value * (above if value > 0.0 else below)
        return controls
