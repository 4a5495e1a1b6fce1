"""Argument domains. Each check returns the value in its plain type or raises `ArgumentError`."""

from __future__ import annotations

import inspect
import math
import os
from collections.abc import Callable, Collection, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from strands_robots.core.errors import ArgumentError, show, unknown_name

T = TypeVar("T")

MAX_COUNT = 10**9
MAX_COORDINATE = 1e6
MAX_NAME_LENGTH = 200
MAX_PATH_LENGTH = 4096
MAX_IMAGE_SIDE = 4096


def refuse(label: str, domain: str, value: object) -> ArgumentError:
    """The error for a value outside its domain."""
    return ArgumentError(f"{label} must be {domain}, not {show(value)}.")


def number(label: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite real number in [low, high]. Booleans and strings are not numbers."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real):
        raise refuse(label, "a finite number", value)
    try:
        result = float(value)
    except OverflowError:
        result = math.inf
    if not math.isfinite(result):
        raise refuse(label, "a finite number", value)
    if not low <= result <= high:
        raise refuse(label, f">= {low:g}" if high == math.inf else f"from {low:g} to {high:g}", value)
    return result


def positive(label: str, value: object, high: float = math.inf) -> float:
    """A finite number above zero."""
    if number(label, value) <= 0:
        raise refuse(label, "a positive number", value)
    return number(label, value, 0, high)


def integer(label: str, value: object, low: int = 1, high: int = MAX_COUNT) -> int:
    """An integer in [low, high]; floats are refused."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        kind = {0: "a non-negative integer", 1: "a positive integer"}.get(low, f"an integer from {low}")
        raise refuse(label, f"{kind} up to {high:,}", value)
    return int(value)


def whole(label: str, value: object, low: int = 1, high: int = MAX_COUNT) -> int:
    """Like `integer`, but a float with no fraction counts too."""
    if type(value) is int and low <= value <= high:
        return value
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return integer(label, value, low, high)


def seed(label: str, value: object) -> int:
    """A seed for a random generator."""
    return integer(label, value, 0, 2**64 - 1)


def control_frequency(label: str, value: object) -> float:
    """Actions in a second."""
    return number(label, positive(label, value), 1e-3, 1e6)


def image_side(label: str, value: object) -> int:
    """A width or height in pixels."""
    return whole(label, value, 1, MAX_IMAGE_SIDE)


def flag(label: str, value: object) -> bool:
    """A real boolean: `0` and `"false"` are refused, not read by truthiness."""
    if not isinstance(value, bool | np.bool_):
        raise refuse(label, "a boolean", value)
    return bool(value)


def text(label: str, value: object) -> str:
    """Any string."""
    if not isinstance(value, str):
        raise refuse(label, "a string", value)
    return value


def name(label: str, value: object) -> str:
    """A string that is not blank."""
    if not isinstance(value, str) or not value.strip():
        raise refuse(label, "a non-empty string", value)
    return value


def new_name(label: str, value: object) -> str:
    """A name for a new entity. `/` separates a robot from its parts, and `$` starts a role."""
    result = name(label, value)
    if "/" in result or result[0] == "$" or not result.isprintable() or len(result) > MAX_NAME_LENGTH:
        domain = f"at most {MAX_NAME_LENGTH} printable characters, with no '/' and no leading '$'"
        raise refuse(label, domain, value)
    return result


def path(label: str, value: object) -> Path:
    """A file path, with `~` expanded."""
    spelled = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(spelled, str) or not 0 < len(spelled) <= MAX_PATH_LENGTH or "\0" in spelled:
        raise refuse(label, "a path", value)
    return Path(os.path.expanduser(spelled))  # noqa: PTH111 (Path's version raises on an unknown user)


def choice(label: str, value: object, valid: Collection[str]) -> str:
    """One of a closed set of strings."""
    if not isinstance(value, str) or value not in valid:
        raise unknown_name(label, value, valid)
    return value


def sequence(label: str, value: object) -> list[Any]:
    """A list, tuple or array; a string is not one."""
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0):
        return list(value)
    raise refuse(label, "a list", value)


def names(label: str, value: object) -> list[str]:
    """A list of non-empty strings."""
    return [name(f"{label}[{i}]", item) for i, item in enumerate(sequence(label, value))]


def vector(
    label: str, value: object, *lengths: int, low: float = -MAX_COORDINATE, high: float = MAX_COORDINATE
) -> list[float]:
    """A list of finite numbers with one of the given lengths."""
    items = sequence(label, value)
    if len(items) not in lengths:
        raise refuse(label, f"a list of {' or '.join(map(str, lengths))} numbers", value)
    return [number(f"{label}[{i}]", item, low, high) for i, item in enumerate(items)]


def interval(
    label: str, value: object, least: float = -MAX_COORDINATE, most: float = MAX_COORDINATE
) -> tuple[float, float]:
    """`[low, high]` with least <= low <= high <= most."""
    low, high = vector(label, value, 2, low=least, high=most)
    if low > high:
        raise refuse(label, "[low, high] with low <= high", value)
    return low, high


def quaternion(label: str, value: object) -> list[float]:
    """A wxyz quaternion, normalized."""
    items = vector(label, value, 4)
    norm = math.hypot(*items)
    if norm < 1e-9:
        raise refuse(label, "a non-zero [w, x, y, z] quaternion", value)
    return [item / norm for item in items]


def mapping(
    label: str, value: object, keys: Collection[str] | None = None, required: Collection[str] = ()
) -> dict[str, Any]:
    """A mapping with string keys, all among `keys` when those are given."""
    if not isinstance(value, Mapping):
        raise refuse(label, "a mapping", value)
    for key in value:
        if keys is not None:
            choice(f"{label} key", key, keys)
        text(f"A key of {label}", key)
    if missing := [key for key in required if key not in value]:
        raise ArgumentError(f"{label} lacks {', '.join(map(repr, missing))}.")
    return dict(value)


def function(label: str, value: T) -> T:
    """Something callable."""
    if not callable(value):
        raise refuse(label, "callable", value)
    return value


def optional(check: Callable[..., T], label: str, value: object, *args: Any) -> T | None:
    """`None`, or whatever `check` accepts."""
    return None if value is None else check(label, value, *args)


def keywords(label: str, callee: Callable[..., object], given: Mapping[str, Any]) -> None:
    """Refuse keywords that `callee` does not take, and required ones that are absent."""
    parameters = inspect.signature(callee).parameters.values()
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    accepted = [p.name for p in named]
    if not any(p.kind is p.VAR_KEYWORD for p in parameters):
        for key in given:
            choice(f"{label} keyword", key, accepted)
    if missing := [p.name for p in named if p.default is p.empty and p.name not in given]:
        raise ArgumentError(f"{label} needs {', '.join(map(repr, missing))}. It takes: {', '.join(accepted)}.")
