"""Solver options belong to a world, but robots' files declare them. This settles them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import mujoco
import numpy as np

Options = dict[str, Any]

_INTEGRATORS = {0: "Euler", 1: "RK4", 3: "implicitfast", 2: "implicit", 4: "discrete"}  # least stable first
_LABELS: dict[str, dict[int, str]] = {"integrator": _INTEGRATORS, "cone": {0: "pyramidal", 1: "elliptic"}}


def read_options(spec: Any) -> Options:
    """A spec's options, but for gravity, which is always the world's."""
    values = {name: getattr(spec.option, name) for name in dir(spec.option) if not name.startswith("_")}
    del values["gravity"]
    return {name: tuple(v.tolist()) if isinstance(v, np.ndarray) else _plain(v) for name, v in values.items()}


def _plain(value: Any) -> float | int:
    return value if isinstance(value, float) else int(value)


_DEFAULTS = read_options(mujoco.MjSpec())


def _rule(name: str) -> Callable[[list[Any]], Any]:
    """How to pick the most careful of several values."""
    if name == "timestep" or name.endswith("tolerance"):
        return min
    if name in ("impratio", "cone") or name.endswith("iterations"):
        return max
    if name == "integrator":
        return functools.partial(max, key=list(_INTEGRATORS).index)
    if name in ("enableflags", "disableflags"):
        return functools.partial(functools.reduce, operator.or_ if name == "enableflags" else operator.and_)
    return lambda values: next(value for value in values if value != _DEFAULTS[name])


def settle_options(robots: Mapping[str, Options], timestep: float | None) -> tuple[Options, dict[str, Any]]:
    """The world's options, and for each one that the robots disagree on, who wanted what.

    A `timestep` that the caller gave overrules the robots.
    """
    options = dict(_DEFAULTS)
    conflicts = {}
    for name in _DEFAULTS if robots else ():
        wanted = {robot: own[name] for robot, own in robots.items()}
        values = list(wanted.values())
        options[name] = values[0]
        if len(set(values)) > 1 and not (name == "timestep" and timestep):
            options[name] = _rule(name)(values)
            labels = _LABELS.get(name, {})
            conflicts[name] = {
                "used": labels.get(options[name], options[name]),
                "wanted": {robot: labels.get(value, value) for robot, value in wanted.items()},
            }
    options["timestep"] = timestep or options["timestep"]
    return options, conflicts
