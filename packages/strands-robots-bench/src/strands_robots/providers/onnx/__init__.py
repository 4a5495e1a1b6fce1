"""Runs an ONNX network that maps one observation vector to joint position targets, or to a robot's controls."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

from strands_robots.core import checks
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError, unknown_name
from strands_robots.policies import BatchPolicy, Observation, PDGains, RobotDescription
from strands_robots.policies.base import StatePolicy
from strands_robots.providers.onnx.episodes import Binding, Episodes
from strands_robots.providers.onnx.files import how_to_add_layout, locate
from strands_robots.providers.onnx.layout import Layout
from strands_robots.providers.onnx.mjlab import Metadata
from strands_robots.providers.onnx.network import Network

__all__ = ["OnnxPolicy"]

_SAME_RATE = 1e-6


class OnnxPolicy(StatePolicy):
    """Runs a network with onnxruntime.

    Args:
        path: An `.onnx` file, its layout or Unitree's `deploy.yaml`, or their folder. A network with mjlab's metadata
            needs no other file.
        target_velocity: vx and vy in m/s, and the yaw rate in rad/s. It takes the place of a benchmark's command, and
            only a call's own `policy_kwargs` override it.
    """

    def __init__(self, path: str | os.PathLike[str], target_velocity: list[float] | None = None) -> None:
        self._weights, layout, _ = locate(checks.path("path", path))
        self._network = Network(self._weights)
        self._metadata = Metadata(self._network.metadata)
        self.layout = layout or self._layout_of_metadata()
        self._network.require_widths(self.layout.history.input_width, len(self.layout.outputs))
        self._default_command = checks.optional(checks.vector, "target_velocity", target_velocity, 3)
        self._takes_command = any(term.reads_command for term in self.layout.terms)
        if self._default_command and not self._takes_command:
            raise ArgumentError("This network's layout has no command, so target_velocity would have no effect.")
        self._action_keys = list(self.layout.outputs)
        self._bind(Binding(self.layout.joints, 1 / self.layout.control_frequency))

    def _layout_of_metadata(self) -> Layout:
        advice = how_to_add_layout(self._weights)
        if not self._metadata.joints:
            raise ArgumentError(f"{self._weights}: no layout says what this network reads and writes. {advice}")
        try:
            return self._metadata.layout()
        except ArgumentError as error:
            raise ArgumentError(f"{self._weights}: no layout follows from its metadata: {error} {advice}") from None

    def _bind(self, binding: Binding) -> None:
        self._binding = binding
        self._episode = Episodes(self._network, self.layout, binding, 1)

    @property
    def provider_name(self) -> str:
        return "onnx"

    @property
    def declared_frequency(self) -> float:
        return self.layout.control_frequency

    @property
    def chosen_goal(self) -> Mapping[str, Any]:
        return {"target_velocity": self._default_command} if self._default_command else {}

    @property
    def required_bodies(self) -> Sequence[str]:
        return sorted({body for term in self.layout.terms for body in term.bodies})

    @property
    def pd_gains(self) -> Mapping[str, PDGains]:
        return self.layout.drives or dict(zip(self._action_keys, self.layout.gains, strict=False))

    def set_control_frequency(self, hz: float) -> None:
        super().set_control_frequency(hz)
        trained = self.layout.control_frequency
        stride = max(round(hz / trained), 1)
        is_multiple = math.isclose(hz, stride * trained, rel_tol=_SAME_RATE)
        if self._network.is_recurrent and not (is_multiple and stride == 1):
            raise ArgumentError(f"This policy's recurrent state runs at {trained:g} Hz, not {hz:g}.")
        if self.layout.history.length > 1 and not is_multiple:
            raise ArgumentError(f"This policy's history runs at {trained:g} Hz or a whole multiple of it, not {hz:g}.")
        self._bind(self._binding._replace(period=1 / (stride * trained if is_multiple else hz), stride=stride))

    def bind_robot(self, robot: RobotDescription) -> None:
        joints = self.layout.joints_on(robot)
        with located(f"{self._weights} contradicts its layout"):
            self._metadata.check(self.layout, joints)
        keys = self._named_keys(robot) if self.layout.names_actuators else self._keys_of_joints(robot, joints)
        if robot.ground is None and any(term.reads_ground for term in self.layout.terms):
            raise ArgumentError("This policy reads heights above the ground, and this world has no ground to measure.")
        self._action_keys = keys
        self._bind(self._binding._replace(joints=joints, ground=robot.ground))

    def _named_keys(self, robot: RobotDescription) -> list[str]:
        keys = [actuator.key for actuator in robot.actuators]
        for key in self.layout.outputs:
            if key not in keys:
                raise unknown_name("actuator", key, keys, f"The policy does not fit the robot {robot.name!r}.")
        return self.layout.outputs

    def _keys_of_joints(self, robot: RobotDescription, joints: list[str]) -> list[str]:
        actuators = {actuator.joint or actuator.key: actuator for actuator in robot.actuators}
        for joint in joints:
            if joint not in actuators:
                raise unknown_name("joint", joint, actuators, f"The policy does not fit the robot {robot.name!r}.")
            if actuators[joint].kind == "motor" and not self.layout.gains:
                raise ArgumentError(f"{joint!r} has a torque motor, so the policy's layout needs kp and kd.")
        return [actuators[joint].key for joint in joints]

    def bind_goal(self, goal: Mapping[str, Any]) -> None:
        self._command(goal)

    def _command(self, goal: Mapping[str, Any]) -> list[float]:
        if not self._takes_command:
            return []
        given = goal.get("target_velocity", self._default_command)
        if given is None:
            raise ArgumentError("This policy needs target_velocity = [vx, vy, yaw rate] in its goal or its options.")
        command = checks.vector("target_velocity", given, 3)
        self.layout.check_command(command)
        return command

    def reset(self, seed: int | None = None) -> None:
        self._episode.reset(0)

    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> list[dict[str, float]]:
        [targets] = self._episode.step(slice(None), observation_dict, self._command(kwargs)).tolist()
        return [dict(zip(self._action_keys, targets, strict=True))]

    def batched(self, num_envs: int) -> BatchPolicy:
        return _Batch(self, num_envs)


class _Batch(BatchPolicy):
    def __init__(self, policy: OnnxPolicy, num_envs: int) -> None:
        self.keys = policy._action_keys
        self._policy = policy
        self._episodes = Episodes(policy._network, policy.layout, policy._binding, num_envs)

    def reset(self, env: int, seed: int | None) -> None:
        self._episodes.reset(env)

    def get_actions(self, observations: Observation, envs: Any, instruction: str, **kwargs: Any) -> Any:
        return self._episodes.step(envs, observations, self._policy._command(kwargs))[:, None]
