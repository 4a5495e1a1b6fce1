"""Compiles clauses: a call `{predicate: name, ...}`, or a group of `all`, `any` and `not`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from strands_robots.core import checks
from strands_robots.core.datafile import check_size, located
from strands_robots.core.errors import ArgumentError
from strands_robots.simulation.predicates._registry import make_predicate
from strands_robots.simulation.predicates._terms import Condition, Group, Not, Reward, as_condition, as_reward


def compile_clause(clause: object, place: str = "clause") -> Condition:
    """A clause as a `Condition`. Several group keys together mean AND. Errors start with `place`."""
    with located(place):
        check_size(clause)
    return _compile(clause, place)


def compile_reward(call: object, place: str = "reward") -> Reward:
    """One call as a `Reward`."""
    return as_reward(_call(checks.mapping(place, call, required=["predicate"]), place))


def _call(call: dict[str, Any], place: str) -> Callable[[Any], Any]:
    with located(place):
        return make_predicate(call.pop("predicate"), **call)


def _compile(clause: object, place: str) -> Condition:
    fields = checks.mapping(place, clause)
    if "predicate" in fields:
        name = fields["predicate"]
        term = _call(fields, place)
        if isinstance(term, Reward):
            raise ArgumentError(f"{place}: {name} is a reward term, and a condition is needed here.")
        return as_condition(term)
    checks.mapping(place, fields, ("predicate", "all", "any", "not"))
    parts = [_group(key, value, f"{place}.{key}") for key, value in fields.items()]
    if not parts:
        raise ArgumentError(f"{place} is empty. Give a 'predicate', or an 'all', 'any' or 'not' group.")
    return parts[0] if len(parts) == 1 else Group(parts, needs_all=True)


def _group(key: str, value: object, place: str) -> Condition:
    if key == "not":
        return Not(_compile(value, place))
    members = [_compile(member, f"{place}[{i}]") for i, member in enumerate(checks.sequence(place, value))]
    if not members:
        raise ArgumentError(f"{place} is empty, so it would be a constant.")
    return Group(members, needs_all=key == "all")
