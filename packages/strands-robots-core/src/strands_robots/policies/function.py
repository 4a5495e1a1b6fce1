"""Lets a plain function be a policy."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from strands_robots.core import checks
from strands_robots.policies.base import Observation, Policy

PolicyLike = Policy | Callable[..., Any]


class FunctionPolicy(Policy):
    """Calls `function(observation)` for an action or a chunk.

    The function also gets `instruction` and any key of the goal that its signature names.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        parameters = list(inspect.signature(function).parameters.values())[1:]
        self._named = {p.name for p in parameters}
        self._takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters)

    @property
    def provider_name(self) -> str:
        return "function"

    @property
    def reads_instruction(self) -> bool:
        return self._takes_all or "instruction" in self._named

    def set_robot_state_keys(self, robot_state_keys: list[str]) -> None:
        """A function names its own keys, or returns vectors."""

    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> Any:
        offered = {"instruction": instruction, **kwargs}
        wanted = {key: value for key, value in offered.items() if self._takes_all or key in self._named}
        return self.function(observation_dict, **wanted)


def as_policy(policy: object) -> Policy:
    """A `Policy` as it is, or a function wrapped as one."""
    if isinstance(policy, Policy):
        return policy
    if callable(policy) and not isinstance(policy, type):
        return FunctionPolicy(policy)
    raise checks.refuse("The policy", "a Policy instance or a function of the observation", policy)
