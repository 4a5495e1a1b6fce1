"""The list of checks."""

from __future__ import annotations

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable
from typing import NamedTuple

from strands_robots.conformance.lab import Lab

Body = Callable[[Lab], None]


class Check(NamedTuple):
    """Its id is `<module>.<function>`, and its clause is the function's docstring."""

    id: str
    clause: str
    needs: tuple[str, ...]
    hint: str
    body: Body
    features: tuple[str, ...]
    """The model features that it is about. A backend that lacks one must refuse its model."""


_checks: dict[str, Check] = {}


def clause(*needs: str, hint: str, features: tuple[str, ...] = ()) -> Callable[[Body], Body]:
    """Make a function a check that applies to backends with these capabilities."""

    def register(body: Body) -> Body:
        name = f"{body.__module__.rpartition('.')[2]}.{body.__name__}"
        _checks[name] = Check(name, " ".join((inspect.getdoc(body) or "").split()), needs, hint, body, features)
        return body

    return register


@functools.cache
def all_checks() -> dict[str, Check]:
    """Every check, by id."""
    package = importlib.import_module("strands_robots.conformance.checks")
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"{package.__name__}.{module.name}")
    return dict(_checks)
