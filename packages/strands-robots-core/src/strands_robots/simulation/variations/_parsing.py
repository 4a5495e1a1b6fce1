"""Reads what is to be varied, as far as that can be checked without a scene."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.simulation.env import keys
from strands_robots.simulation.variations._factor import Factor
from strands_robots.simulation.variations._table import rule_for

Vary = dict[str, Any]
"""By key, in alphabetical order: a number, or `[low, high]` with low < high. A wording may be `ANY`."""

ANY = "any"
"""The range of all the wordings that a benchmark has."""

_FORMS = "KEY=VALUE or KEY=LOW:HIGH"


def parse_variations(words: Iterable[str]) -> Vary:
    """What `check_variations` gives, from the words of `--vary`.

    Args:
        words: Each is `KEY=VALUE` or `KEY=LOW:HIGH`.
    """
    given = {}
    for word in words:
        key, equals, text = checks.text("A variation", word).rpartition("=")
        if not equals:
            raise checks.refuse("A variation", _FORMS, word)
        key = key.strip()
        if key in given:
            raise ArgumentError(f"{key} is varied twice. Give it one value, or one range as {key}=LOW:HIGH.")
        rule_for(key)  # a wrong key is the first thing to say
        given[key] = _parse_values(key, text)
    return check_variations(given)


def _parse_values(key: str, text: str) -> float | list[float] | str:
    if _is_any(key, text.strip()):
        return ANY
    try:
        numbers = [float(part) for part in text.split(":", 1)]
    except ValueError:
        raise checks.refuse(key, "a number or LOW:HIGH, with no unit", text) from None
    return numbers if len(numbers) > 1 else numbers[0]


def _is_any(key: str, given: object) -> bool:
    return key == keys.WORDING and isinstance(given, str) and given == ANY


def check_variations(vary: object) -> Vary:
    """The same variations as JSON has them: sorted by key, and each a number or `[low, high]`.

    Args:
        vary: By key, a value, or the two ends of a range from which each episode draws one.

    Raises:
        ValueError: A key is unknown, or a value is outside its factor's limits.
    """
    given = checks.mapping("vary", vary)
    return {key: check_values(rule_for(key).factor, given[key]) for key in sorted(given)}


def check_values(factor: Factor, given: object) -> Any:
    """One key's number or range."""
    if _is_any(factor.key, given):
        return ANY
    is_range = isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim > 0)
    if not is_range:
        return _check_value(factor, given)
    ends = checks.sequence(factor.key, given)
    if len(ends) != 2:
        raise checks.refuse(factor.key, "a number or [low, high]", given)
    low, high = (_check_value(factor, end) for end in ends)
    if low > high:
        raise checks.refuse(factor.key, "[low, high] with low <= high", given)
    return low if low == high else [low, high]


def _check_value(factor: Factor, given: object) -> float:
    label = factor.key if factor.unit in ("", "x") else f"{factor.key}, in {factor.unit},"
    value = checks.number(label, given, *factor.limits)
    if not factor.whole:
        return value + 0.0  # so that there is no negative zero
    if not value.is_integer():
        raise checks.refuse(label, "a whole number", given)
    return int(value)
