"""The idle policy: the baseline that any benchmark should score zero."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from strands_robots.core.robots import Actuator, PDGains, RobotDescription
from strands_robots.policies.base import Observation, StatePolicy
from strands_robots.policies.batch import BatchPolicy

_ERROR_AT_FULL_EFFORT = 0.15  # rad or m


class HoldPolicy(StatePolicy):
    """Keeps the pose that it first sees in each episode. Torque motors get a stiff joint drive."""

    def __init__(self) -> None:
        self._actuators: dict[str, Actuator] = {}
        self._gains: dict[str, PDGains] = {}
        self._action: dict[str, float] | None = None

    @property
    def provider_name(self) -> str:
        return "hold"

    @property
    def pd_gains(self) -> Mapping[str, PDGains]:
        return self._gains

    def bind_robot(self, robot: RobotDescription) -> None:
        self._actuators = {actuator.key: actuator for actuator in robot.actuators}
        self._gains = {
            actuator.key: _stiff_gains(actuator, robot.timestep)
            for actuator in robot.actuators
            if actuator.kind == "motor" and actuator.joint and robot.timestep
        }

    def reset(self, seed: int | None = None) -> None:
        self._action = None

    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> list[dict[str, float]]:
        if self._action is None:
            self._action = {key: self._target(key, observation_dict) for key in self.keys}
        return [self._action]

    def batched(self, num_envs: int) -> BatchPolicy:
        return _Poses(self, num_envs)

    def _target(self, key: str, observation: Observation) -> float:
        actuator = self._actuators.get(key)
        if actuator is None or (actuator.kind == "other" and actuator.joint is None):
            return float(observation.get(key, 0.0))  # all that is known is the key's name
        if key in self._gains and actuator.joint:
            return float(observation[actuator.joint])
        return actuator.holding(observation)


class _Poses(BatchPolicy):
    def __init__(self, policy: HoldPolicy, num_envs: int) -> None:
        self.keys, self._policy = policy.keys, policy
        self._poses, self._new = np.zeros((num_envs, 1, len(self.keys))), np.ones(num_envs, dtype=bool)

    def reset(self, env: int, seed: int | None) -> None:
        self._new[env] = True

    def get_actions(self, observations: Observation, envs: Any, instruction: str, **kwargs: Any) -> Any:
        for row in np.flatnonzero(self._new[envs]):
            observation = {key: values[row] for key, values in observations.items()}
            self._poses[envs[row]] = [self._policy._target(key, observation) for key in self.keys]
        self._new[envs] = False
        return self._poses[envs]


def _stiff_gains(motor: Actuator, timestep: float) -> PDGains:
    """Critically damped, and inside what an explicit integrator keeps stable at this timestep."""
    kp = min(motor.effort_range[1] / _ERROR_AT_FULL_EFFORT, 0.1 * motor.inertia / timestep**2)
    return PDGains(kp, 2 * math.sqrt(kp * motor.inertia))
