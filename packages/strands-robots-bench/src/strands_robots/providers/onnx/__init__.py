"""Runs an ONNX network that maps one observation vector to joint position targets."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError, unknown_name
from strands_robots.policies import BatchPolicy, Observation, PDGains, RobotDescription
from strands_robots.policies.base import StatePolicy
from strands_robots.providers.onnx.files import locate
from strands_robots.providers.onnx.network import Network
from strands_robots.providers.onnx.terms import Inputs

__all__ = ["OnnxPolicy"]


class OnnxPolicy(StatePolicy):
    """Runs a network with onnxruntime.

    Args:
        path: A layout file, an `.onnx` file with one beside it, or their folder.
        target_velocity: vx and vy in m/s, and the yaw rate in rad/s. It takes the place of a benchmark's command, and
            only a call's own `policy_kwargs` override it.
    """

    def __init__(self, path: str | os.PathLike[str], target_velocity: list[float] | None = None) -> None:
        weights, self.layout = locate(checks.path("path", path))
        self._default_command = checks.optional(checks.vector, "target_velocity", target_velocity, 3)
        self._takes_command = any(term.name == "command" for term in self.layout.terms)
        if self._default_command and not self._takes_command:
            raise ArgumentError("This network's layout has no command, so target_velocity would have no effect.")
        self._network = Network(weights, len(self.layout.scales), len(self.layout.joints))
        self._action_keys = list(self.layout.joints)
        self._period = 1 / self.layout.control_frequency
        self.reset()

    @property
    def provider_name(self) -> str:
        return "onnx"

    @property
    def chosen_goal(self) -> Mapping[str, Any]:
        return {"target_velocity": self._default_command} if self._default_command else {}

    @property
    def pd_gains(self) -> Mapping[str, PDGains]:
        return dict(zip(self._action_keys, self.layout.gains, strict=False))

    def set_control_frequency(self, hz: float) -> None:
        if abs(hz * self._period - 1) > 1e-6:
            trained = self.layout.control_frequency
            raise ArgumentError(f"This policy runs at {trained:g} Hz, not {hz:g}. Set the control frequency to match.")

    def bind_robot(self, robot: RobotDescription) -> None:
        actuators = {actuator.joint or actuator.key: actuator for actuator in robot.actuators}
        for joint in self.layout.joints:
            if joint not in actuators:
                raise unknown_name("joint", joint, actuators, f"The policy does not fit the robot {robot.name!r}.")
            if actuators[joint].kind == "motor" and not self.layout.gains:
                raise ArgumentError(f"{joint!r} has a torque motor, so the policy's layout needs kp and kd.")
        self._action_keys = [actuators[joint].key for joint in self.layout.joints]

    def bind_goal(self, goal: Mapping[str, Any]) -> None:
        self._command(goal)

    def _command(self, goal: Mapping[str, Any]) -> list[float]:
        if not self._takes_command:
            return []
        command = goal.get("target_velocity", self._default_command)
        if command is None:
            raise ArgumentError("This policy needs target_velocity = [vx, vy, yaw rate] in its goal or its options.")
        return checks.vector("target_velocity", command, 3)

    def reset(self, seed: int | None = None) -> None:
        self._last = np.zeros(len(self.layout.joints))
        self._ticks = np.zeros(1)

    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> list[dict[str, float]]:
        self._last, targets = self._act(observation_dict, kwargs, self._last, self._ticks)
        self._ticks += 1
        return [dict(zip(self._action_keys, targets.tolist(), strict=True))]

    def batched(self, num_envs: int) -> BatchPolicy:
        return _Batch(self, num_envs)

    def _act(self, observation: Observation, goal: Mapping[str, Any], last: Any, ticks: Any) -> tuple[Any, Any]:
        """The network's output and the targets, shaped as `last` is."""
        layout = self.layout
        inputs = Inputs(
            observation, layout.joints, layout.default_pose, self._command(goal), last, ticks * self._period
        )
        vectors = np.empty((last.size // len(layout.joints), len(layout.scales)))
        try:
            for term, columns in zip(layout.terms, layout.columns, strict=True):
                vectors[:, columns] = term.read(inputs)
        except KeyError as error:
            raise StateError(f"The policy's layout reads {error}, which this robot's observation lacks.") from None
        raw = self._network.run((layout.scales * vectors).astype(np.float32)).reshape(last.shape)
        return raw, layout.default_pose + layout.action_scale * raw


class _Batch(BatchPolicy):
    def __init__(self, policy: OnnxPolicy, num_envs: int) -> None:
        self.keys = policy._action_keys
        self._policy = policy
        self._last = np.zeros((num_envs, len(self.keys)))
        self._ticks = np.zeros((num_envs, 1))

    def reset(self, env: int, seed: int | None) -> None:
        self._last[env] = 0
        self._ticks[env] = 0

    def get_actions(self, observations: Observation, envs: Any, instruction: str, **kwargs: Any) -> Any:
        self._last[envs], targets = self._policy._act(observations, kwargs, self._last[envs], self._ticks[envs])
        self._ticks[envs] += 1
        return targets[:, None]
