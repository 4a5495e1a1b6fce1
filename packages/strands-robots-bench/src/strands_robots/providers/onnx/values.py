"""The kinds of value in a layout that may be given once for all, or once for each."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from strands_robots.core import checks
from strands_robots.core.rotations import Floats


class Bounds(NamedTuple):
    """The least and the most of each of some values."""

    low: Floats
    high: Floats

    def clip(self, values: Floats) -> Floats:
        """Along the last axis."""
        return np.minimum(np.maximum(values, self.low), self.high)


def numbers(label: str, value: object, count: int) -> Floats:
    """`count` numbers, or one that stands for them all."""
    if isinstance(value, list):
        return np.array(checks.vector(label, value, count))
    return np.full(count, checks.number(label, value))


def bounds(label: str, value: object, count: int) -> Bounds | None:
    """A limit on the size, `[low, high]`, or `count` such pairs. None if nothing is bounded."""
    if value is None:
        return None
    if not isinstance(value, list):
        limit = checks.positive(label, value)
        pairs = [[-limit, limit]] * count
    elif len(value) == count and isinstance(value[0], list):
        pairs = [_pair(f"{label}[{i}]", pair) for i, pair in enumerate(value)]
    else:
        pairs = [_pair(label, value)] * count
    return None if np.isinf(pairs).all() else Bounds(*np.array(pairs).T)


def _pair(label: str, value: object) -> list[float]:
    """Either end may be infinite."""
    ends = [end if end in (-math.inf, math.inf) else checks.number(label, end) for end in checks.sequence(label, value)]
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise checks.refuse(label, "[low, high] with low < high", value)
    return ends
