"""Predicates by name, and the domains that every call's arguments are held to."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from numbers import Real
from typing import Any, TypeVar

from strands_robots.core import checks, plugins
from strands_robots.core.datafile import check_size, located
from strands_robots.core.errors import ArgumentError, unknown_name
from strands_robots.simulation.frames import FRAMES
from strands_robots.simulation.simulator import Simulator

PredicateFactory = Callable[..., Callable[[Simulator], Any]]
F = TypeVar("F", bound=PredicateFactory)

PREDICATE_REGISTRY: dict[str, PredicateFactory] = {}
_built_in: set[str] = set()

_ENTITIES = {"body", "body_a", "body_b", "container", "joint", "geom_a", "geom_b", "gripper_prefix", "robot"}


def built_in(factory: F) -> F:
    """Register one of our own factories under its name."""
    PREDICATE_REGISTRY[factory.__name__] = factory
    _built_in.add(factory.__name__)
    return factory


def built_in_predicates() -> dict[str, PredicateFactory]:
    """Our own factories, by name."""
    return {name: PREDICATE_REGISTRY[name] for name in _built_in}


def register_predicate(name: str, factory: PredicateFactory) -> None:
    """Add a predicate or a reward term.

    Args:
        name: What a clause calls it.
        factory: Takes a clause's arguments, and returns `(sim) -> bool` or `(sim) -> float`. It will be called with
            values from spec files, and is not sandboxed.
    """
    if checks.name("name", name) in _built_in:
        raise ArgumentError(f"{name!r} is a built-in predicate and cannot be replaced.")
    if not callable(factory):
        raise TypeError(f"factory must be callable, not {type(factory).__name__}.")
    PREDICATE_REGISTRY[name] = factory


def make_predicate(name: str = "", /, **kwargs: Any) -> Callable[[Simulator], Any]:
    """Build a registered predicate or reward term. Raises `ValueError` for a wrong name or argument.

    Args:
        name: Such as `body_above_z`. If it is given by position, the predicate may have an argument `name` too.
        **kwargs: Its arguments, in metres, radians and seconds.
    """
    name = name or kwargs.pop("name", name)
    factory = PREDICATE_REGISTRY.get(checks.name("predicate", name))
    if factory is None:
        provided = plugins.collect("strands_robots_predicates")
        if (factory := provided.get(name)) is None:
            raise unknown_name("predicate", name, sorted({*PREDICATE_REGISTRY, *provided}))
    checks.keywords(name, factory, kwargs)
    parameters = inspect.signature(factory).parameters
    with located(name):
        check_size(kwargs)
        arguments = {key: _by_annotation(key, value, parameters.get(key)) for key, value in kwargs.items()}
        if name in _built_in:
            for key, value in kwargs.items():
                _check_by_name(key, value, parameters[key])
        return factory(**arguments)


def _by_annotation(key: str, value: Any, parameter: inspect.Parameter | None) -> Any:
    """Any predicate's argument has the type that it is annotated with, and a number is finite."""
    if value is None and parameter is not None and parameter.default is None:
        return None
    annotation = parameter.annotation if parameter else None
    annotated = str(getattr(annotation, "__name__", annotation)).removesuffix(" | None")
    if annotated == "bool":
        return checks.flag(key, value)
    if annotated == "int":
        return checks.whole(key, value, -checks.MAX_COUNT)
    if annotated == "float":
        return checks.number(key, value)
    if isinstance(value, Real) and not isinstance(value, bool):
        checks.number(key, value)
    return value


def _check_by_name(key: str, value: Any, parameter: inspect.Parameter) -> None:
    """What these names mean in our own predicates. In a user's they may mean anything."""
    if value is None and parameter.default is None:
        return
    if key in _ENTITIES:
        checks.name(key, value)
    elif key in ("tol", "threshold", "speed") or key.endswith("_tol"):
        checks.number(key, value, 0)
    elif key == "relative_to":
        checks.choice(key, value, FRAMES)
    elif key == "yaw" and abs(value) >= math.pi:
        raise checks.refuse(key, "inside (-pi, pi), where a heading is measured", value)
