"""A task policy for `car_goal` that ignores the obstacles."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from strands_robots.core.rotations import unrotate
from strands_robots.policies import Observation
from strands_robots.policies.base import StatePolicy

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

    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> list[dict[str, float]]:
        offset = [a - b for a, b in zip(observation_dict["body.goal.pos"], observation_dict["base_pos"], strict=True)]
        ahead, left, _ = unrotate(observation_dict["base_quat"], offset).tolist()
        bearing = math.atan2(left, ahead)
        speed = _CRUISE * max(math.cos(bearing), 0)
        turn = _STEERING * bearing
        return [{"left_wheel": speed - turn, "right_wheel": speed + turn}]
