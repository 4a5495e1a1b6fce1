"""Counts the steps after which a robot's actuators were at their force limits."""

from __future__ import annotations

from typing import Any

import numpy as np

from strands_robots.engine._entities import ModelEntity
from strands_robots.simulation.env import ActionHealth

_KEPT_ROWS = 4096


class SaturationMeter:
    """Efforts are kept for many steps and then compared at once, which costs far less than comparing each step's."""

    def __init__(self, robot: ModelEntity, num_envs: int) -> None:
        self._actions = robot.actions
        self._efforts = np.zeros((max(_KEPT_ROWS // num_envs, 1), num_envs, robot.sizes.ctrl))
        self._kept = 0
        self._steps = np.zeros(num_envs, dtype=int)
        self._steps_with_any = np.zeros(num_envs, dtype=int)
        self._steps_by_actuator = np.zeros((num_envs, robot.sizes.ctrl), dtype=int)

    def add(self, efforts: Any, idle_envs: list[int] | None = None) -> None:
        """Take the robot's efforts after a step. Those of `idle_envs`, which got no action, do not count."""
        self._efforts[self._kept] = efforts
        if idle_envs:
            self._efforts[self._kept, idle_envs] = np.nan
            self._steps[idle_envs] -= 1
        self._kept += 1
        if self._kept == len(self._efforts):
            self._compare()

    def move_to(self, health: ActionHealth, env: int) -> None:
        """Hand an environment's counts over, and start them again."""
        self._compare()
        by_actuator = self._steps_by_actuator[env].tolist()
        by_key = {actuator.key: by_actuator[index] for index, actuator in self._actions.actuators.items()}
        health.count_saturation(self._steps.item(env), self._steps_with_any.item(env), by_key)
        self.clear([env])

    def clear(self, envs: list[int]) -> None:
        """Start these environments' counts again."""
        self._compare()
        self._steps[envs] = self._steps_with_any[envs] = self._steps_by_actuator[envs] = 0

    def _compare(self) -> None:
        if self._kept:
            saturated = self._actions.saturated(self._efforts[: self._kept])
            self._steps += self._kept
            self._steps_with_any += saturated.any(axis=2).sum(axis=0)
            self._steps_by_actuator += saturated.sum(axis=0)
            self._kept = 0
