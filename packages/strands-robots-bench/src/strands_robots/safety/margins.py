"""A task's margins. `g` is negative in the failure set; `l` is zero or more in the target set."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.safety.readings import Tensor
from strands_robots.simulation.predicates import Condition, compile_clause

CLAMP = 3.0
_OUTSIDE = -1e-6

Context = Any
"""The `TaskEnv` that a task's functions are given. It is made of them, so they cannot name its class."""
Margin = Callable[[Context], Tensor]
"""One value for each environment. If it reads predicates, its attribute `terms` lists them."""
MarginFn = Callable[[Context], tuple[Tensor, Tensor]]


def terms_of(*functions: object) -> list[Any]:
    """The predicates that these functions read."""
    return [term for function in functions for term in getattr(function, "terms", ())]


def has_target(margin_fn: object) -> bool:
    """Whether its `l` means something. One that does not say is taken to.

    Args:
        margin_fn: A function of the environment that gives `(g, l)`.
    """
    return bool(getattr(margin_fn, "has_target", True))


def clause_margin(clause: Mapping[str, Any]) -> Margin:
    """A predicate clause's margin, which is zero or more exactly where the clause holds.

    Args:
        clause: As in a spec file.
    """
    return condition_margin(compile_clause(clause))


def condition_margin(condition: Condition) -> Margin:
    """The same for a compiled clause."""

    def margin(env: Context) -> Tensor:
        view = env.stage.view_for(condition)
        holds, distance = condition.judge(view)
        return env.tensor(view.xp.where(holds, distance.clip(0, None), distance.clip(None, _OUTSIDE)))

    vars(margin)["terms"] = [condition]
    return margin


def all_of(*margins: Margin | Mapping[str, Any]) -> Margin:
    """The least of some margins, which is zero or more where all of them are.

    Args:
        *margins: Functions of the environment, or clauses.
    """
    if not margins:
        raise ArgumentError("all_of needs at least one margin.")
    first, *others = (_as_margin("A margin", margin) for margin in margins)

    def least(env: Context) -> Tensor:
        values = first(env)
        for other in others:
            values = values.minimum(other(env))
        return values

    vars(least)["terms"] = terms_of(first, *others)
    return least


def compose(
    g_fn: Margin | Mapping[str, Any], l_fn: Margin | Mapping[str, Any] | None = None, clamp: float = CLAMP
) -> MarginFn:
    """A task's `margin_fn`, from its two margins.

    Args:
        g_fn: A function of the environment, or a clause that holds where it is safe.
        l_fn: The same for the target. With None there is no target, and `l` is zeros that only an avoid learner may be
            given.
        clamp: Both are kept within this much of zero.
    """
    limit = checks.positive("clamp", clamp)
    safe = _as_margin("g_fn", g_fn)
    there = None if l_fn is None else _as_margin("l_fn", l_fn)

    def clamped(margin: Margin, env: Context) -> Tensor:
        values = margin(env).clip(-limit, limit)
        return env.tensor(values) if isinstance(values, np.ndarray) else values

    def margin_fn(env: Context) -> tuple[Tensor, Tensor]:
        g = clamped(safe, env)
        return g, clamped(there, env) if there else g.new_zeros(g.shape)

    vars(margin_fn).update(has_target=there is not None, terms=terms_of(safe, there))
    return margin_fn


def avoid_only(margin_fn: MarginFn) -> MarginFn:
    """The same `g`, and no target.

    Args:
        margin_fn: A function of the environment that gives `(g, l)`.
    """

    def twin(env: Context) -> tuple[Tensor, Tensor]:
        g = margin_fn(env)[0]
        return g, g.new_zeros(g.shape)

    vars(twin).update(has_target=False, terms=terms_of(margin_fn))
    return twin


def _as_margin(label: str, given: Margin | Mapping[str, Any]) -> Margin:
    if isinstance(given, Mapping):
        return clause_margin(given)
    checks.function(label, given)
    return given
