"""A test motion that needs no model."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.robots import UNBOUNDED, RobotDescription
from strands_robots.policies.base import Observation, StatePolicy


class MockPolicy(StatePolicy):
    """Key j at tick n is amplitude sin(2 pi (0.3 + 0.15 j) 0.02 n + j pi / 3), clipped to its range."""

    _CHUNK = 8
    _TICKS_AT_ONCE = 32 * _CHUNK

    def __init__(self, amplitude: float = 0.5) -> None:
        self.amplitude = checks.number("amplitude", amplitude)
        self._ranges: dict[str, tuple[float, float]] = {}
        self._tick = 0
        self._ahead: list[list[dict[str, float]]] = []

    @property
    def provider_name(self) -> str:
        return "mock"

    def set_robot_state_keys(self, robot_state_keys: list[str]) -> None:
        super().set_robot_state_keys(robot_state_keys)
        self._ahead = []

    def bind_robot(self, robot: RobotDescription) -> None:
        self._ranges = {actuator.key: actuator.control_range for actuator in robot.actuators}
        self._ahead = []

    def reset(self, seed: int | None = None) -> None:
        self._tick = 0
        self._ahead = []

    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> list[dict[str, float]]:
        if not self._ahead:
            self._ahead = self._next_chunks()[::-1]
        self._tick += self._CHUNK
        return self._ahead.pop()

    def _next_chunks(self) -> list[list[dict[str, float]]]:
        """Many at once, since NumPy costs more to call than to compute."""
        j = np.arange(len(self.keys))
        seconds = 0.02 * (self._tick + np.arange(self._TICKS_AT_ONCE))[:, None]
        wave = self.amplitude * np.sin(math.tau * (0.3 + 0.15 * j) * seconds + j * math.pi / 3)
        low, high = np.reshape([self._ranges.get(key, UNBOUNDED) for key in self.keys], (-1, 2)).T
        actions = [dict(zip(self.keys, row, strict=False)) for row in np.clip(wave, low, high).tolist()]
        return [actions[start : start + self._CHUNK] for start in range(0, len(actions), self._CHUNK)]
