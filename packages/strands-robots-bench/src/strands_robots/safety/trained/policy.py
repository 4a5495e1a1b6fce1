"""A trained folder as a policy."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError
from strands_robots.evaluation.references import TRAINED_FILE
from strands_robots.policies import BatchPolicy, Observation, PDGains, RobotDescription
from strands_robots.policies.base import StatePolicy
from strands_robots.providers.drives import read_drives
from strands_robots.safety.trained.folder import read_facts
from strands_robots.safety.trained.networks import open_network
from strands_robots.safety.trained.outputs import Outputs


class TrainedPolicy(StatePolicy):
    """The mean action of a trained network. It runs the folder's ONNX export if there is one, and else needs torch.

    It has no memory, so it may be given a higher rate than it was trained at.

    Args:
        path: A folder that `strands-robots train` wrote.
        target_velocity: vx and vy in m/s, and the yaw rate in rad/s. It takes the place of a benchmark's command. With
            neither, the command is zero.
    """

    def __init__(self, path: str | os.PathLike[str], target_velocity: list[float] | None = None) -> None:
        folder = checks.path("path", path)
        self._command = checks.optional(checks.vector, "target_velocity", target_velocity, 3)
        self.facts = read_facts(folder)
        with located(folder / TRAINED_FILE):
            self._gains = read_drives("pd_gains", self.facts["pd_gains"], self.facts["action_keys"])
        self.network = open_network(folder, self.facts)

    @property
    def provider_name(self) -> str:
        return "trained"

    @property
    def declared_frequency(self) -> float | None:
        """A folder of release 0.1 goes on running at the benchmark's rate, so that its results stay the same."""
        return None if self.facts["format_version"] == 1 else float(self.facts["control_frequency"])

    @property
    def chosen_goal(self) -> Mapping[str, Any]:
        return {"target_velocity": self._command} if self._command else {}

    @property
    def required_bodies(self) -> Sequence[str]:
        return list(self.facts["bodies"])

    @property
    def pd_gains(self) -> Mapping[str, PDGains]:
        return self._gains

    def set_control_frequency(self, hz: float) -> None:
        super().set_control_frequency(hz)
        if hz < (trained := self.facts["control_frequency"]) * (1 - 1e-9):
            raise ArgumentError(f"This policy was trained at {trained:g} Hz, so it cannot run at {hz:g}.")

    def bind_robot(self, robot: RobotDescription) -> None:
        present = {*(actuator.key for actuator in robot.actuators), *(robot.joints or ())}
        if missing := [name for name in (*self.facts["action_keys"], *self.facts["joints"]) if name not in present]:
            raise ArgumentError(
                f"The policy does not fit {robot.name!r}, which lacks {', '.join(dict.fromkeys(missing))}."
            )

    def run(self, observations: Mapping[str, Any], count: int, goal: Mapping[str, Any]) -> Outputs:
        """The `controls` in the order of `facts["action_keys"]`, and a safety learner's `values`.

        Args:
            observations: A rollout's, with a leading environment axis.
            count: The length of that axis.
            goal: It may have `target_velocity`.
        """
        command = checks.vector("target_velocity", goal.get("target_velocity", self._command or [0, 0, 0]), 3)
        return self.network.run(observations, np.tile(command, (count, 1)))

    def run_one(self, observation: Mapping[str, Any], goal: Mapping[str, Any]) -> Outputs:
        """The same for one environment. The outputs still have a leading axis.

        Args:
            observation: A rollout's.
            goal: It may have `target_velocity`.
        """
        return self.run(_OneRow(observation), 1, goal)

    def action(self, outputs: Outputs) -> dict[str, float]:
        """The first row's controls, by key.

        Args:
            outputs: From `run_one`.
        """
        return dict(zip(self.facts["action_keys"], outputs.controls[0].tolist(), strict=True))

    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> list[dict[str, float]]:
        return [self.action(self.run_one(observation_dict, kwargs))]

    def batched(self, num_envs: int) -> BatchPolicy:
        return _Batch(self)


class _OneRow(Mapping[str, Any]):
    """An observation as a batch of one. Only what is read is converted, so that no image is drawn."""

    def __init__(self, observation: Mapping[str, Any]) -> None:
        self._observation = observation

    def __getitem__(self, key: str) -> Any:
        return np.asarray(self._observation[key])[None]

    def __iter__(self) -> Iterator[str]:
        return iter(self._observation)

    def __len__(self) -> int:
        return len(self._observation)


class _Batch(BatchPolicy):
    def __init__(self, policy: TrainedPolicy) -> None:
        self.keys = policy.facts["action_keys"]
        self._policy = policy

    def get_actions(self, observations: Observation, envs: Any, instruction: str, **kwargs: Any) -> Any:
        return self._policy.run(observations, len(envs), kwargs).controls[:, None]
