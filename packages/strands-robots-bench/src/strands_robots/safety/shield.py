"""A policy that lets another act while that is safe."""

from __future__ import annotations

import copy
import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.evaluation.references import resolve_policy
from strands_robots.interfaces import BoundInterface, InterfaceLike
from strands_robots.policies import (
    BatchPolicy,
    Observation,
    PDGains,
    Policy,
    PolicyLike,
    RobotDescription,
    resolve_chunk_length,
)
from strands_robots.policies.base import offers
from strands_robots.providers.rows import Row
from strands_robots.safety.trained import TrainedPolicy
from strands_robots.safety.trained.folder import has_safety_value
from strands_robots.safety.trained.outputs import Outputs
from strands_robots.simulation.policy_runner import Inference, PolicyRequest

DEFAULT_THRESHOLD = 0.2


@dataclasses.dataclass
class _Counts:
    steps: int = 0
    interventions: int = 0


class ShieldPolicy(Policy):
    """A task policy acts while it is safe, and a trained safety policy takes over where it is not.

    `interventions` of the `steps` so far were the safety policy's, over all environments.

    Args:
        path: The safety policy's folder, from `train`.
        policy: The task policy: an object, or a name as for `--policy`. It sees every step either way.
        policy_config: The options of a policy that is named.
        threshold: The safety policy takes over where its value, in the margins' units, is under this.
        hysteresis: It hands back once the value is this much above that, or the two would cancel each other.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        policy: str | PolicyLike,
        policy_config: Mapping[str, Any] | None = None,
        threshold: float = DEFAULT_THRESHOLD,
        hysteresis: float = 0.6,
    ) -> None:
        self.threshold = checks.number("threshold", threshold)
        self.hysteresis = checks.number("hysteresis", hysteresis, 0)
        self._in_charge = False
        self.safety = TrainedPolicy(path)
        self._counts = _Counts()
        if not has_safety_value(self.safety.facts):
            raise ArgumentError(f"{path} holds a cumulative task's policy, whose value says nothing of safety.")
        if isinstance(policy, str):
            self._wrap(resolve_policy(policy, dict(policy_config or {})))
        else:
            self._wrap(PolicyRequest.choose("mock", policy_config, policy))

    def _wrap(self, policy: Policy | PolicyRequest) -> None:
        self._inference = Inference(policy)
        self.policy = self._inference.policy
        self._chunk: list[Any] = []

    @property
    def steps(self) -> int:
        """How many actions it has given."""
        return self._counts.steps

    @property
    def interventions(self) -> int:
        """How many of them were the safety policy's."""
        return self._counts.interventions

    @property
    def provider_name(self) -> str:
        return "shield"

    def clone(self) -> ShieldPolicy | None:
        """Only if the task policy can be cloned. The clones share the counts, and the safety policy."""
        if not offers(type(self.policy), "clone") or (own := self.policy.clone()) is None:
            return None
        twin = copy.copy(self)
        twin._wrap(own)
        twin._inference.options = self._inference.options
        return twin

    def batched(self, num_envs: int) -> BatchPolicy | None:
        """Only if the task policy takes a batch, and drives the same actuators. Otherwise it runs as clones."""
        batch = self.policy.batched(num_envs) if offers(type(self.policy), "batched") else None
        if batch is None or sorted(batch.keys) != sorted(self.safety.facts["action_keys"]):
            return None
        return _Batch(self, batch, num_envs)

    @property
    def identity(self) -> str | None:
        return self.policy.identity

    @property
    def chosen_goal(self) -> Mapping[str, Any]:
        return {**self._inference.options, **self.policy.chosen_goal}

    @property
    def declared_frequency(self) -> float | None:
        return self.policy.declared_frequency

    @property
    def declared_interface(self) -> InterfaceLike | None:
        return self.policy.declared_interface

    @property
    def acts_natively(self) -> bool:
        return bool(self.policy.acts_natively)

    @property
    def sequential_reason(self) -> str | None:
        return self.policy.sequential_reason

    @property
    def required_joints(self) -> Sequence[str]:
        return self.policy.required_joints

    @property
    def requires_images(self) -> bool:
        return bool(self.policy.requires_images)

    @property
    def reads_instruction(self) -> bool:
        return bool(self.policy.reads_instruction)

    @property
    def required_bodies(self) -> Sequence[str]:
        return list(dict.fromkeys([*self.policy.required_bodies, *self.safety.required_bodies]))

    @property
    def required_cameras(self) -> Sequence[str] | None:
        return self.policy.required_cameras

    @property
    def pd_gains(self) -> Mapping[str, PDGains]:
        if self.policy.pd_gains != self.safety.pd_gains:
            raise ArgumentError(
                "The two policies need different PD gains, and a value holds only under those it was learned with. "
                "Train the safety task with the task policy's gains."
            )
        return self.safety.pd_gains

    def set_robot_state_keys(self, robot_state_keys: list[str]) -> None:
        self.policy.set_robot_state_keys(robot_state_keys)

    def set_control_frequency(self, hz: float) -> None:
        super().set_control_frequency(hz)
        self.policy.set_control_frequency(hz)
        self.safety.set_control_frequency(hz)

    def set_action_horizon(self, steps: int) -> None:
        """The shield gives one action at a time, out of the task policy's chunks."""
        self.policy.set_action_horizon(resolve_chunk_length(self.policy, None))

    def bind_interface(self, interface: BoundInterface) -> None:
        raise ArgumentError(
            f"The task policy would act through the interface {interface.interface.name!r}, and a shield needs the "
            "robot's own observations and controls."
        )

    def bind_stop(self, raise_if_stopped: Callable[[], None]) -> None:
        self.policy.bind_stop(raise_if_stopped)

    def after_rollout(self) -> None:
        self.policy.after_rollout()

    def bind_robot(self, robot: RobotDescription) -> None:
        self.policy.bind_robot(robot)
        self.safety.bind_robot(robot)

    def bind_goal(self, goal: Mapping[str, Any]) -> None:
        self.policy.bind_goal(goal)

    def set_sim_context(self, model: Any, namespace: str) -> None:
        """Passed on, if the task policy takes it."""
        if hook := getattr(self.policy, "set_sim_context", None):
            hook(model, namespace)

    def reset(self, seed: int | None = None) -> None:
        self._inference.reset(seed)
        self._chunk = []
        self._in_charge = False

    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> list[Any]:
        if not self._chunk:
            length = resolve_chunk_length(self.policy, None)
            self._chunk = self._inference.query(observation_dict, instruction, kwargs)[:length]
        proposed = self._chunk[:1]
        self._chunk = self._chunk[1:]
        outputs = self.safety.run_one(observation_dict, kwargs)
        self._in_charge = bool(self._takes_over(outputs.values, self._in_charge)[0])
        if not self._in_charge:
            return proposed
        self._chunk = []  # it was planned for a motion that did not happen
        return [self.safety.action(outputs)]

    def _takes_over(self, values: Any, was_in_charge: Any) -> Any:
        """Whether the safety policy acts in each environment, which is counted. A value that is NaN is not safe."""
        in_charge = ~(values >= self.threshold + self.hysteresis * was_in_charge)
        self._counts.steps += len(in_charge)
        self._counts.interventions += int(in_charge.sum())
        return in_charge


class _Batch(BatchPolicy):
    """Each environment has its own chunk of the task policy's, and its own turn."""

    def __init__(self, shield: ShieldPolicy, task: BatchPolicy, num_envs: int) -> None:
        self.keys = task.keys
        self._shield = shield
        self._task = task
        self._columns = [shield.safety.facts["action_keys"].index(key) for key in self.keys]
        self._chunk_length = resolve_chunk_length(shield.policy, None)
        self._chunks = np.zeros((num_envs, self._chunk_length, len(self.keys)))
        self._used = np.zeros(num_envs, dtype=int)
        self._lengths = np.zeros(num_envs, dtype=int)
        self._in_charge = np.zeros(num_envs, dtype=bool)

    def reset(self, env: int, seed: int | None) -> None:
        self._task.reset(env, seed)
        self._lengths[env] = 0
        self._in_charge[env] = False

    def get_actions(self, observations: Observation, envs: Any, instruction: str, **kwargs: Any) -> Any:
        due = (self._used[envs] >= self._lengths[envs]).nonzero()[0]
        if len(due):
            theirs = observations if len(due) == len(envs) else {key: rows[due] for key, rows in observations.items()}
            self._query(theirs, envs[due], instruction, kwargs)
        proposed = self._chunks[envs, self._used[envs]]
        self._used[envs] += 1
        controls, values = self._run_safety(observations, len(envs), kwargs)
        in_charge = self._shield._takes_over(values, self._in_charge[envs])
        self._in_charge[envs] = in_charge
        self._lengths[envs[in_charge]] = 0
        return np.where(in_charge[:, None], controls[:, self._columns], proposed)[:, None]

    def _query(self, observations: Any, envs: Any, instruction: str, goal: Mapping[str, Any]) -> None:
        chunks = np.asarray(self._task.get_actions(observations, envs.copy(), instruction, **goal), dtype=float)
        if chunks.ndim != 3 or chunks.shape[::2] != (len(envs), len(self.keys)) or not chunks.size:
            expected = f"({len(envs)}, steps, {len(self.keys)})"
            raise checks.refuse("The shape of the task policy's chunks", expected, chunks.shape)
        length = min(chunks.shape[1], self._chunk_length)
        self._chunks[envs, :length] = chunks[:, :length]
        self._used[envs] = 0
        self._lengths[envs] = length

    def _run_safety(self, observations: Observation, count: int, goal: Mapping[str, Any]) -> Outputs:
        """Torch rounds by the size of the batch, and a value's last bit may decide who acts."""
        safety = self._shield.safety
        if safety.network.rounds_alike:
            return safety.run(observations, count, goal)
        rows = [safety.run_one(Row(observations, row), goal) for row in range(count)]
        return Outputs(*map(np.concatenate, zip(*rows, strict=True)))
