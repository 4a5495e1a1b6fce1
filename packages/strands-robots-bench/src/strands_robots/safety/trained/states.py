"""A robot's state as a task's `Readings` and as a rollout's observations. Both have a leading environment axis."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from strands_robots.core.robots import BASE_KEYS
from strands_robots.policies import Observation
from strands_robots.safety.readings import Readings
from strands_robots.safety.trained.folder import Facts


def columns_of(observations: Mapping[str, Any], commands: Any, facts: Facts) -> list[Any]:
    """The fields of `Readings`, as NumPy's arrays."""
    count = len(commands)

    def stacked(keys: list[str], *shape: int) -> Any:
        return np.reshape([observations[key] for key in keys], (len(keys), count, *shape)).swapaxes(0, 1)

    return [
        stacked(facts["joints"]),
        stacked([f"{joint}.vel" for joint in facts["joints"]]),
        *(observations.get(key, np.empty((count, 0))) for key in BASE_KEYS),
        stacked([f"body.{body}.pos" for body in facts["bodies"]], 3),
        stacked([f"body.{body}.quat" for body in facts["bodies"]], 4),
        commands,
    ]


def observations_of(readings: Readings, facts: Facts) -> tuple[Observation, Any]:
    """What a rollout would give a policy in those states, and the commands."""
    arrays = Readings(*(tensor.numpy(force=True) for tensor in readings))
    observations = {key: getattr(arrays, key) for key in BASE_KEYS}
    for column, joint in enumerate(facts["joints"]):
        observations[joint] = arrays.joint_pos[:, column]
        observations[f"{joint}.vel"] = arrays.joint_vel[:, column]
    for column, body in enumerate(facts["bodies"]):
        observations[f"body.{body}.pos"] = arrays.body_pos[:, column]
        observations[f"body.{body}.quat"] = arrays.body_quat[:, column]
    return observations, arrays.command
