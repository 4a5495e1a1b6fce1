"""Finds two runs of a comparison that are one set-up, spelled in two ways."""

from __future__ import annotations

import functools
import inspect
import itertools
import os
from collections.abc import Mapping, Sequence
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.evaluation.keys import hide_key
from strands_robots.evaluation.setup import Evaluator
from strands_robots.policies.factory import provider_class
from strands_robots.simulation import SimEngine, unwrap
from strands_robots.simulation.policy_runner import PolicyRequest

_NO_EFFECT = ("num_envs", "num_threads", "tool_name", "headless", "foxglove")
"""The options of an engine that leave an episode as it is."""


def require_different(evaluators: Sequence[Evaluator]) -> None:
    """Raise if two have the same engine and policy, with the same options."""
    for first, second in itertools.combinations(evaluators, 2):
        if _policy(first) == _policy(second) and _same_engine(first, second):
            one, other = (f"{hide_key(side.setup.policy)} in {side.setup.backend}" for side in (first, second))
            engine = first.engine_class.NAME or first.backend
            raise ArgumentError(
                f"{one!r} and {other!r} are the same set-up: one policy, in the engine {engine}, with the same "
                "options. There is nothing to compare."
            )


def _policy(evaluator: Evaluator) -> object:
    policy = evaluator.policy
    if not isinstance(policy, PolicyRequest):
        return getattr(policy, "function", policy)
    policy_class = provider_class(policy.provider)
    return policy_class, _in_full(f"policy {policy.provider!r}", policy_class, policy.config)


def _same_engine(first: Evaluator, second: Evaluator) -> bool:
    if first.engine_class is not second.engine_class:
        return False
    one, other = (_in_full(f"backend {e.backend!r}", e.engine_class, e.backend_options) for e in (first, second))
    differing = {key for key in one | other if one.get(key) != other.get(key) and key not in _NO_EFFECT}
    if differing == {"timestep"} and None in (one["timestep"], other["timestep"]):
        return _timestep(first) == _timestep(second)
    return not differing


def _timestep(evaluator: Evaluator) -> float | None:
    """By default it is the robot's own, which the benchmark may bring."""
    with evaluator.opened() as sim:
        rate = evaluator.setup.control_frequency
        unwrap(sim.evaluate_benchmark(evaluator.name, control_frequency=rate, episode_indices=[]))
        return sim.physics_timestep()


def _in_full(label: str, kind: type[Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """With the defaults filled in, and with real paths."""
    constructor = (
        functools.partial(kind.__init__, None) if inspect.isclass(kind) and issubclass(kind, SimEngine) else kind
    )
    checks.keywords(label, constructor, options)
    parameters = inspect.signature(constructor).parameters.values()
    given = {p.name: p.default for p in parameters if p.default is not p.empty} | dict(options)
    return {key: _real(value) for key, value in given.items()}


def _real(value: object) -> object:
    if isinstance(value, str) and os.path.exists(path := os.path.expanduser(value)):  # noqa: PTH110, PTH111
        return os.path.realpath(path)
    return value
