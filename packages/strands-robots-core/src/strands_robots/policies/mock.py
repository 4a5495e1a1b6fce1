"""A test motion that needs no model."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.robots import UNBOUNDED, RobotDescription
from strands_robots.policies.base import Observation, StatePolicy
from strands_robots.policies.batch import BatchPolicy


class MockPolicy(StatePolicy):
    """Key j at tick n is amplitude sin(2 pi (0.3 + 0.15 j) 0.02 n + j pi / 3), clipped to its range.

    Args:
        amplitude: In each actuator's own unit, such as radians.
    """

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

    def batched(self, num_envs: int) -> BatchPolicy:
        return _Waves(self, num_envs)

    def _waveform(self) -> Callable[[Any], Any]:
        """From an array of ticks to their actions, along a new last axis."""
        actuator = np.arange(len(self.keys))
        angular_frequency = math.tau * (0.3 + 0.15 * actuator)
        phase = actuator * math.pi / 3
        low, high = np.reshape([self._ranges.get(key, UNBOUNDED) for key in self.keys], (-1, 2)).T

        def actions_at(ticks: Any) -> Any:
            seconds = 0.02 * ticks[..., None]
            return (self.amplitude * np.sin(angular_frequency * seconds + phase)).clip(low, high)

        return actions_at

    def _next_chunks(self) -> list[list[dict[str, float]]]:
        """Many at once, since NumPy costs more to call than to compute."""
        rows = self._waveform()(self._tick + np.arange(self._TICKS_AT_ONCE)).tolist()
        actions = [dict(zip(self.keys, row, strict=False)) for row in rows]
        return [actions[start : start + self._CHUNK] for start in range(0, len(actions), self._CHUNK)]


class _Waves(BatchPolicy):
    def __init__(self, policy: MockPolicy, num_envs: int) -> None:
        self.keys = policy.keys
        self._actions_at = policy._waveform()
        self._ticks = np.zeros(num_envs, dtype=int)

    def reset(self, env: int, seed: int | None) -> None:
        self._ticks[env] = 0

    def get_actions(self, observations: Observation, envs: Any, instruction: str, **kwargs: Any) -> Any:
        chunks = self._actions_at(self._ticks[envs, None] + np.arange(MockPolicy._CHUNK))
        self._ticks[envs] += MockPolicy._CHUNK
        return chunks
