"""The idle policy: the baseline that any benchmark should score zero."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import Actuator, PDGains, Response, RobotDescription
from strands_robots.policies.base import Observation, StatePolicy
from strands_robots.policies.batch import BatchPolicy

_ERROR_AT_FULL_EFFORT = 0.15  # rad or m
_BANDWIDTH = 0.4
"""Of a feedback loop, in radians for each control period and lag. Much more would not be stable."""


class HoldPolicy(StatePolicy):
    """Keeps the pose that it first sees in each episode.

    Servos get that pose, and torque motors a stiff joint drive. Any other actuator that has a length, such as a
    muscle or a velocity servo, is held by feedback on each step. Thrusters, dampers and adhesion get zero.
    """

    def __init__(self) -> None:
        self._actuators: dict[str, Actuator] = {}
        self._gains: dict[str, PDGains] = {}
        self._ball_joints: Mapping[str, list[float]] = {}
        self._fed_back: list[Actuator] = []
        self._period = 0.02
        self._action: dict[str, float] | None = None
        self._loops: dict[str, _Feedback] = {}

    @property
    def provider_name(self) -> str:
        return "hold"

    @property
    def pd_gains(self) -> Mapping[str, PDGains]:
        return self._gains

    def set_control_frequency(self, hz: float) -> None:
        super().set_control_frequency(hz)
        self._period = 1 / hz

    def bind_robot(self, robot: RobotDescription) -> None:
        self._actuators = {actuator.key: actuator for actuator in robot.actuators}
        self._ball_joints = robot.ball_joints
        self._gains = {
            actuator.key: _stiff_gains(actuator, robot.timestep)
            for actuator in robot.actuators
            if actuator.kind == "motor" and actuator.joint and robot.timestep
        }
        self._fed_back = [a for a in robot.actuators if a.response and not a.response.takes_a_length]
        for actuator in self._fed_back:
            _require_holdable(actuator, robot)

    def reset(self, seed: int | None = None) -> None:
        self._action = None

    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> list[dict[str, float]]:
        if self._action is None:
            self._action = {key: self._target(key, observation_dict) for key in self.keys}
            self._loops = {a.key: _Feedback(a, observation_dict, self._period) for a in self._fed_back}
        return [self._action | {key: loop.control(observation_dict) for key, loop in self._loops.items()}]

    def batched(self, num_envs: int) -> BatchPolicy | None:
        return None if self._fed_back else _Poses(self, num_envs)

    def clone(self) -> HoldPolicy:
        return HoldPolicy()

    def _target(self, key: str, observation: Observation) -> float:
        actuator = self._actuators.get(key)
        if actuator is None or (actuator.kind == "other" and actuator.joint is None and not actuator.response):
            return float(observation.get(key, 0.0))  # all that is known is the key's name
        if key in self._gains and actuator.joint:
            return float(observation[actuator.joint])
        return actuator.holding({**self._ball_joints, **observation} if self._ball_joints else observation)


class _Poses(BatchPolicy):
    def __init__(self, policy: HoldPolicy, num_envs: int) -> None:
        self.keys = policy.keys
        self._policy = policy
        self._poses = np.zeros((num_envs, 1, len(self.keys)))
        self._new = np.ones(num_envs, dtype=bool)

    def reset(self, env: int, seed: int | None) -> None:
        self._new[env] = True

    def get_actions(self, observations: Observation, envs: Any, instruction: str, **kwargs: Any) -> Any:
        for row in np.flatnonzero(self._new[envs]):
            observation = {key: values[row] for key, values in observations.items()}
            self._poses[envs[row]] = [self._policy._target(key, observation) for key in self.keys]
        self._new[envs] = False
        return self._poses[envs]


class _Feedback:
    """A PID loop that keeps one actuator at the length that it first had."""

    def __init__(self, actuator: Actuator, observation: Observation, period: float) -> None:
        assert actuator.response
        self._response: Response = actuator.response
        self._range = actuator.control_range
        self._period = period
        self._bandwidth = _BANDWIDTH / (period + self._response.lag)
        self._target = self._response.length(observation)
        self._last_error = 0.0
        self._integral = 0.0

    def control(self, observation: Observation) -> float:
        """The control for this step."""
        response = self._response
        bandwidth = self._bandwidth
        assert response.gain
        error = self._target - response.length(observation)
        speed = (error - self._last_error) / self._period
        self._last_error = error
        if response.integrates:  # the control is the speed of a servo's target
            return self._clip(bandwidth / 2 * error * response.stiffness / response.gain)
        stiffness = bandwidth * (response.inertia * bandwidth + response.damping)
        damping = 1.4 * response.inertia * bandwidth
        self._integral = self._clip(self._integral + bandwidth / 4 * stiffness * error * self._period / response.gain)
        return self._clip(self._integral + (stiffness * error + damping * speed) / response.gain)

    def _clip(self, control: float) -> float:
        return min(max(control, self._range[0]), self._range[1])


def _require_holdable(actuator: Actuator, robot: RobotDescription) -> None:
    response = actuator.response
    assert response
    if response.gain is None or (response.integrates and response.stiffness <= 0):
        raise ArgumentError(f"hold cannot keep the pose of {actuator.key!r}: its force follows a law of its own.")
    if unseen := sorted(response.joints.difference(robot.joints or ())):
        raise ArgumentError(
            f"hold cannot keep the pose of {actuator.key!r}: it is no servo, and observations lack its joint "
            f"{unseen[0]!r}."
        )


def _stiff_gains(motor: Actuator, timestep: float) -> PDGains:
    """Critically damped, and inside what an explicit integrator keeps stable at this timestep."""
    strongest = max(map(abs, motor.effort_range))
    kp = min(strongest / _ERROR_AT_FULL_EFFORT, 0.1 * motor.inertia / timestep**2)
    return PDGains(kp, 2 * math.sqrt(kp * motor.inertia))
