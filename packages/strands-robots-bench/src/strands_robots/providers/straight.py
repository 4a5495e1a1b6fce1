"""A task policy for `car_goal` that ignores the obstacles."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from strands_robots.core.rotations import unrotate
from strands_robots.policies import BatchPolicy, Observation
from strands_robots.policies.base import StatePolicy
from strands_robots.providers.rows import Row

_WHEELS = ("left_wheel", "right_wheel")
_CRUISE = 14.0  # rad/s of a wheel
_STEERING = 10.0  # rad/s more for each radian off course


class StraightToGoal(StatePolicy):
    """Turns `demo_car` toward the body `goal`, and drives."""

    @property
    def provider_name(self) -> str:
        return "straight_to_goal"

    @property
    def required_bodies(self) -> Sequence[str]:
        return ["goal"]

    def clone(self) -> StraightToGoal:
        return StraightToGoal()

    def batched(self, num_envs: int) -> BatchPolicy:
        return _Batch()

    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> list[dict[str, float]]:
        return [dict(zip(_WHEELS, _wheel_speeds(observation_dict), strict=True))]


class _Batch(BatchPolicy):
    keys = _WHEELS

    def get_actions(self, observations: Observation, envs: Any, instruction: str, **kwargs: Any) -> Any:
        return np.array([[_wheel_speeds(Row(observations, row))] for row in range(len(envs))])


def _wheel_speeds(observation: Mapping[str, Any]) -> tuple[float, float]:
    offset = [a - b for a, b in zip(observation["body.goal.pos"], observation["base_pos"], strict=True)]
    ahead, left, _ = unrotate(observation["base_quat"], offset).tolist()
    bearing = math.atan2(left, ahead)
    speed = _CRUISE * max(math.cos(bearing), 0)
    turn = _STEERING * bearing
    return speed - turn, speed + turn
