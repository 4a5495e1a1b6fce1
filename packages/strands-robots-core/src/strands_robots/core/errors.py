"""The exceptions of strands-robots, under one root class."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable
from typing import Any

_MOST_NAMES_LISTED = 80
_repr = reprlib.Repr()
_repr.maxstring = _repr.maxother = 120


class StrandsRobotsError(Exception):
    """The root of our exceptions. `details` becomes the `json` block of an error result."""

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.details = details

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put it in quotes


class ArgumentError(StrandsRobotsError, ValueError):
    """An argument or a file is outside its domain. Nothing was changed."""


class UnknownNameError(ArgumentError, KeyError):
    """A name matches nothing."""


class UnsupportedModelError(ArgumentError):
    """A model uses what the engine cannot simulate. The detail `features` names what that is."""

    CODE = "unsupported_model_feature"

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message, **{"code": self.CODE, **details})


class StateError(StrandsRobotsError, RuntimeError):
    """The call is valid, but the engine cannot serve it as things stand."""


class DivergenceError(StateError):
    """The physics became unstable. The world keeps the state it had before the failed steps."""


class UnavailableError(StateError):
    """The backend has the feature, but this machine lacks what it needs, such as OpenGL or a GPU."""

    CODE = "unavailable_here"

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message, **{"code": self.CODE, **details})


class MissingPackageError(StrandsRobotsError, ImportError):
    """A feature needs a package that is not installed."""


def show(value: object) -> str:
    """A `repr` of bounded length, for quoting a caller's value in a message."""
    if isinstance(value, int) and value.bit_length() > 256:
        return "a huge integer"
    return _repr.repr(value)


def describe_error(error: BaseException) -> str:
    """Our own errors by their message; any other with its class in front."""
    if isinstance(error, MemoryError):
        return f"The memory ran out ({str(error) or 'MemoryError'}). Fewer environments or a smaller scene need less."
    return str(error) if isinstance(error, StrandsRobotsError) else f"{type(error).__name__}: {error}"


def first_few(names: Iterable[str], most: int) -> str:
    """Names for a message, such as `a, b and 7 more`."""
    every = list(names)
    more = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(every[:most]) + more


def unknown_name(kind: str, name: object, valid: Iterable[str], hint: str = "") -> UnknownNameError:
    """The error for a wrong name: it suggests the nearest valid one and lists them."""
    import difflib  # here, since importing the package should cost little

    names = list(valid)
    parts = [f"Unknown {kind} {show(name)}."]
    spellings = {n.rpartition("/")[2]: n for n in names} | {n: n for n in names}
    if isinstance(name, str) and (near := difflib.get_close_matches(name[:200], spellings, n=1)):
        parts.append(f"Did you mean {spellings[near[0]]!r}?")
    parts.append(f"Available: {first_few(names, _MOST_NAMES_LISTED) or 'none'}.")
    return UnknownNameError(" ".join([*parts, hint]).rstrip())


def missing_package(feature: str, requirement: str) -> MissingPackageError:
    """The error for a feature whose package is absent, with the install command."""
    return MissingPackageError(f"{feature} needs a package that is not installed: pip install '{requirement}'")
