"""Lets a plain function, or any other callable, be a policy."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from strands_robots.core import checks
from strands_robots.core.overridable import overridable
from strands_robots.policies.base import Observation, Policy, seeded_reset

PolicyLike = Policy | Callable[..., Any]

_DECLARATIONS = ("declared_frequency", "declared_interface", "execution_horizon", "acts_natively")


class FunctionPolicy(Policy):
    """Calls `function(observation)` for an action or a chunk.

    The function also gets `instruction` and any key of the goal that its signature names. Its `reset`, `identity`,
    `required_cameras`, `declared_frequency`, `declared_interface`, `execution_horizon` and `acts_natively` are used if
    it has them; for a method, its object's.

    Args:
        function: Any callable.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        parameters = list(inspect.signature(function).parameters.values())[1:]
        self._named = {p.name for p in parameters}
        self._takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters)
        reset = self._member("reset")
        self._reset = seeded_reset(reset) if callable(reset) else None
        for name in _DECLARATIONS:
            if (declared := self._member(name)) is not None:
                setattr(self, name, declared)

    def _member(self, name: str) -> Any:
        return next((getattr(layer, name) for layer in _layers(self.function) if hasattr(layer, name)), None)

    @property
    def provider_name(self) -> str:
        return "function"

    @property
    def identity(self) -> str | None:
        declared = self._member("identity")
        return declared if isinstance(declared, str) else None  # a network may have a layer of that name

    @overridable
    def required_cameras(self) -> Sequence[str] | None:
        declared: Sequence[str] | None = self._member("required_cameras")
        return declared

    @property
    def reads_instruction(self) -> bool:
        return self._takes_all or "instruction" in self._named

    def set_robot_state_keys(self, robot_state_keys: list[str]) -> None:
        """A function names its own keys, or returns vectors."""

    def reset(self, seed: int | None = None) -> Any:
        return self._reset(seed) if self._reset else None

    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> Any:
        if not self._named:
            return self.function(observation_dict)
        offered = {"instruction": instruction, **kwargs}
        wanted = {key: value for key, value in offered.items() if self._takes_all or key in self._named}
        return self.function(observation_dict, **wanted)


def _layers(function: Any) -> Iterator[Any]:
    """A callable, and then what it stands for: a partial's function, a method's object, a decorator's original."""
    yield function
    if isinstance(function, functools.partial):
        yield from _layers(function.func)
    elif inspect.ismethod(function):
        yield function.__self__
    elif inspect.isfunction(function) and hasattr(function, "__wrapped__"):
        yield from _layers(function.__wrapped__)


def as_policy(policy: object) -> Policy:
    """A `Policy` as it is, or a function wrapped as one.

    Args:
        policy: A `Policy`, or any callable.
    """
    if isinstance(policy, Policy):
        return policy
    if callable(policy) and not isinstance(policy, type):
        return FunctionPolicy(policy)
    raise checks.refuse("The policy", "a Policy instance or a function of the observation", policy)
