"""Turns `stop_when`, `success_when` and `success_fn` into conditions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from strands_robots.core import checks
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError
from strands_robots.simulation.predicates import Condition, Side, as_condition, compile_clause, contact, read_state
from strands_robots.simulation.simulator import Simulator

if TYPE_CHECKING:
    from strands_robots.simulation.policy_runner._options import EvaluationOptions

_COUNTING_THE_FLOOR = (
    "'contact' means that the robot touches an object. To count the floor too, give "
    "success_when={'predicate': 'contact_any'} in its place."
)


def condition_of(label: str, given: Any) -> Condition | None:
    """A clause or a function of the engine, as a condition."""
    if given is None:
        return None
    return as_condition(given) if callable(given) else compile_clause(given, label)


def success_condition(options: EvaluationOptions) -> Condition | None:
    """That of `success_fn` or `success_when`."""
    success_fn = options.success_fn
    if success_fn is None:
        return condition_of("success_when", options.success_when)
    if options.success_when is not None:
        raise ArgumentError("Give success_fn or success_when, but not both.")
    if _is_contact(success_fn):
        return contact(Side("robot"), Side("objects"))
    if not callable(success_fn):
        domain = "'contact' or a function of the engine (a predicate goes in success_when)"
        raise checks.refuse("success_fn", domain, success_fn)
    return as_condition(success_fn)


def probe(sim: Simulator, label: str, condition: Condition | None) -> None:
    """Raise for a name that the world lacks."""
    if condition:
        with located(label):
            read_state(sim, condition.probe)


def probe_success(sim: Simulator, options: EvaluationOptions, condition: Condition | None) -> None:
    """`probe`, for what `success_condition` gave."""
    try:
        probe(sim, "success_when" if options.success_fn is None else "success_fn", condition)
    except ArgumentError as error:
        if _is_contact(options.success_fn):
            raise ArgumentError(f"{error} {_COUNTING_THE_FLOOR}") from None
        raise


def _is_contact(success_fn: object) -> bool:
    return isinstance(success_fn, str) and success_fn == "contact"
