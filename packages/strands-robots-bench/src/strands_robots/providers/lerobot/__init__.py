"""Runs a LeRobot checkpoint, with its pre- and post-processors."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.policies import BatchPolicy, Observation, PDGains, Policy, RobotDescription
from strands_robots.providers.lerobot.binding import Binding
from strands_robots.providers.lerobot.checkpoint import locate, training_schema
from strands_robots.recording import require_lerobot
from strands_robots.simulation.datasets import ACTION, ENVIRONMENT, STATE

__all__ = ["LeRobotPolicy"]


class LeRobotPolicy(Policy):
    """Runs a LeRobot checkpoint.

    A checkpoint knows the sizes of its inputs but not their names. Those come from the dataset that it was trained on.

    Args:
        path: A checkpoint's folder, a training run's folder, or an id on the Hub.
        dataset: That dataset's folder. By default it is found through the training config.
        state_keys: The names of the state vector's values, in place of the dataset's.
        environment_keys: Likewise, for the environment state.
        action_keys: Likewise, for the action.
        cameras: For each of the checkpoint's images, a camera. By default the one of the same name.
        positional: Whether to bind by order what has no match by name.
        stretch: Whether frames of another shape than the checkpoint's are stretched to fit, and not refused.
        device: Torch's. By default CUDA if there is one.
        revision: On the Hub.
        trust_remote_code: Whether the checkpoint may name code to run that is not LeRobot's.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        dataset: str | os.PathLike[str] | None = None,
        state_keys: Sequence[str] | None = None,
        environment_keys: Sequence[str] | None = None,
        action_keys: Sequence[str] | None = None,
        cameras: Mapping[str, str] | None = None,
        positional: bool = False,
        stretch: bool = False,
        device: str | None = None,
        revision: str | None = None,
        trust_remote_code: bool = False,
    ) -> None:
        require_lerobot("The lerobot policy")
        started = time.perf_counter()
        given = {STATE: ("state_keys", state_keys), ENVIRONMENT: ("environment_keys", environment_keys)}
        given[ACTION] = "action_keys", action_keys
        names = {key: checks.names(*option) for key, option in given.items() if option[1] is not None}
        self._cameras = checks.optional(checks.mapping, "cameras", cameras) or {}
        self._positional = checks.flag("positional", positional)
        self._stretch = checks.flag("stretch", stretch)
        trusted = checks.flag("trust_remote_code", trust_remote_code)
        folder, from_hub = locate(path, checks.optional(checks.name, "revision", revision))
        self._schema = training_schema(folder, dataset, from_hub=from_hub)
        self._names = {**(self._schema.columns if self._schema else {}), **names}
        from strands_robots.providers.lerobot.network import Network

        self._network = Network(folder, checks.optional(checks.name, "device", device), trusted)
        self.load_cache_hit = self._network.was_cached
        self.load_time_s = time.perf_counter() - started
        self._binding: Binding | None = None
        self.reset()

    @property
    def provider_name(self) -> str:
        return "lerobot"

    @property
    def binding(self) -> Binding:
        """How it meets the robot."""
        if self._binding is None:
            raise ArgumentError("Call bind_robot first, as a rollout does.")
        return self._binding

    def set_robot_state_keys(self, robot_state_keys: list[str]) -> None:
        """`bind_robot` has them too."""

    def set_control_frequency(self, hz: float) -> None:
        if self._schema and not math.isclose(hz, fps := self._schema.fps):
            raise ArgumentError(
                f"This policy was trained at {fps:g} Hz, not {hz:g}. Set the control frequency to match."
            )

    def bind_robot(self, robot: RobotDescription) -> None:
        self._binding = Binding(
            self._network.shapes, self._names, self._cameras, robot, positional=self._positional, stretch=self._stretch
        )
        self.positional_fallback_used = self._binding.by_position

    @property
    def requires_images(self) -> bool:
        return bool(self.binding.cameras)

    @property
    def required_cameras(self) -> Sequence[str]:
        return list(dict.fromkeys(self.binding.cameras.values()))

    @property
    def reads_instruction(self) -> bool:
        return self._network.reads_language

    @property
    def required_bodies(self) -> Sequence[str]:
        return self.binding.bodies

    @property
    def pd_gains(self) -> Mapping[str, PDGains]:
        drives, columns = (self._schema.drives, self._schema.columns.get(ACTION, [])) if self._schema else ({}, [])
        return {
            key: drives[column] for column, key in zip(columns, self.binding.actions, strict=False) if column in drives
        }

    @property
    def execution_horizon(self) -> int:
        return self._network.chunk_length

    def reset(self, seed: int | None = None) -> None:
        self._network.reset()

    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> list[dict[str, float]]:
        one = {key: np.asarray(observation_dict[key])[None] for key in self.binding.keys if key in observation_dict}
        chunk = self._network.act(self.binding.inputs(one), instruction)[0]
        return [dict(zip(self.binding.actions, row, strict=True)) for row in chunk.tolist()]

    def batched(self, num_envs: int) -> BatchPolicy | None:
        return None if self._network.has_memory else _Batch(self)


class _Batch(BatchPolicy):
    def __init__(self, policy: LeRobotPolicy) -> None:
        self.keys = policy.binding.actions
        self._binding = policy.binding
        self._network = policy._network

    def get_actions(self, observations: Observation, envs: Any, instruction: str, **kwargs: Any) -> Any:
        return self._network.act(self._binding.inputs(observations), instruction)
