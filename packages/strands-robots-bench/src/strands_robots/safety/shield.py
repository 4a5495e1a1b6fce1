"""A policy that lets another act while that is safe."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.evaluation.references import resolve_policy
from strands_robots.interfaces import BoundInterface, InterfaceLike
from strands_robots.policies import Observation, PDGains, Policy, PolicyLike, RobotDescription, resolve_chunk_length
from strands_robots.policies.base import offers
from strands_robots.safety.trained import TrainedPolicy
from strands_robots.simulation.policy_runner import Inference, PolicyRequest

DEFAULT_THRESHOLD = 0.2


class ShieldPolicy(Policy):
    """A task policy acts while it is safe, and a trained safety policy takes over where it is not.

    `interventions` of the `steps` so far were the safety policy's.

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
        if not self.safety.facts["learner"].endswith("1P"):
            raise ArgumentError(f"{path} holds a cumulative task's policy, whose value says nothing of safety.")
        if isinstance(policy, str):
            self._wrap(resolve_policy(policy, dict(policy_config or {})))
        else:
            self._wrap(PolicyRequest.choose("mock", policy_config, policy))

    def _wrap(self, policy: Policy | PolicyRequest) -> None:
        self._inference = Inference(policy)
        self.policy = self._inference.policy
        self.steps = self.interventions = 0
        self._chunk: list[Any] = []

    @property
    def provider_name(self) -> str:
        return "shield"

    def clone(self) -> ShieldPolicy | None:
        """Only if the task policy can be cloned. The safety policy has no memory, so the clones share it."""
        if not offers(type(self.policy), "clone") or (own := self.policy.clone()) is None:
            return None
        twin = copy.copy(self)
        twin._wrap(own)
        twin._inference.options = self._inference.options
        return twin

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
        features = self.safety.features_of_one(observation_dict, kwargs)
        self.steps += 1
        self._in_charge = not self.safety.value(features)[0] >= self.threshold + self.hysteresis * self._in_charge
        if not self._in_charge:
            return proposed
        self.interventions += 1
        self._chunk = []  # it was planned for a motion that did not happen
        return [self.safety.action(features)]
