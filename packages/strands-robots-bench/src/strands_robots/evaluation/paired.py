"""Tests and intervals for paired samples."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from strands_robots.simulation.statistics import wilson_interval

LEVEL = 0.05
"""The chance of a false alarm that a verdict accepts."""
FEWEST_PAIRS = 6
"""With five, even a difference of one sign in all of them has p = 0.0625."""
_EXACT_UP_TO = 14
_PATTERNS = 2**_EXACT_UP_TO
_ROUNDING = 1e-12

Key = TypeVar("Key", bound=Hashable)


def exact_p_value(only_first: int, only_second: int) -> float:
    """McNemar's exact test, two-sided: both tails of a fair coin's binomial. SciPy's takes a second to import."""
    tosses = only_first + only_second
    fewer = min(only_first, only_second)
    chance_of_fewer = math.comb(tosses, fewer) / (1 << tosses)
    heads = np.arange(fewer, 0, -1)
    still_fewer = np.cumprod(heads / (tosses - heads + 1))  # the chance of each lower count, over that of `fewer`
    return min(2 * chance_of_fewer * float(1 + still_fewer.sum()), 1.0)


def paired_interval(both: float, only_first: float, only_second: float, neither: float) -> list[float]:
    """The 95% interval of the second rate minus the first: method 10 of Newcombe, Statistics in Medicine 17, 1998."""
    n = both + only_first + only_second + neither
    wins = (both + only_first, both + only_second)
    cross = both * neither - only_first * only_second
    spread = math.sqrt(math.prod(max(k * (n - k), 0) for k in wins))
    phi = (max(cross - n / 2, 0) if cross > 0 else cross) / spread if spread else 0.0
    (below_a, above_a), (below_b, above_b) = ([abs(end - k / n) for end in wilson_interval(k, n)] for k in wins)

    def width(x: float, y: float) -> float:
        return math.sqrt(max(x * x - 2 * phi * x * y + y * y, 0))

    difference = (only_second - only_first) / n
    return [difference - width(below_b, above_a), difference + width(above_b, below_a)]


def sign_flip_test(groups: Sequence[Sequence[float]]) -> tuple[float, list[float]]:
    """The paired permutation test of a mean difference: its two-sided p-value, and the 95% interval that inverts it.

    Flipping some signs raises the mean just when the flipped differences have a mean below zero. So the p-value and
    the interval can both be read from the means of subsets.

    Args:
        groups: The finite differences, in any unit, in `FEWEST_PAIRS` or more independent groups. Those of one group
            change sign together, so they are one sample.
    """
    totals = np.array([math.fsum(group) for group in groups])
    counts = np.array([len(group) for group in groups], dtype=float)
    sums, sizes = _subsets(np.stack([totals, counts]))
    means = np.sort(sums[sizes > 0] / sizes[sizes > 0])
    means[np.abs(means) <= _ROUNDING * np.abs(totals / counts).max()] = 0.0
    unflipped = len(sums) - len(means)  # they equal what was observed, so they count in both tails
    tail = unflipped + int(min(np.sum(means <= 0), np.sum(means >= 0)))
    rank = math.ceil(LEVEL / 2 * len(sums)) - unflipped
    return min(2 * tail / len(sums), 1.0), [float(means[rank - 1]), float(means[-rank])]


def _subsets(columns: NDArray[np.float64]) -> NDArray[np.float64]:
    """The sums of every subset of the columns; or, if those are too many, of the empty one and of random ones."""
    count = columns.shape[1]
    if count <= _EXACT_UP_TO:
        return _every_subset(columns)
    generator = np.random.default_rng(0)  # so that a folder's report is the same each time
    sums = np.zeros((len(columns), _PATTERNS))
    for start in range(0, count, _EXACT_UP_TO):
        block = _every_subset(columns[:, start : start + _EXACT_UP_TO])
        sums += block.take(generator.integers(block.shape[1], size=_PATTERNS), axis=1)
    sums[:, 0] = 0.0
    return sums


def _every_subset(columns: NDArray[np.float64]) -> NDArray[np.float64]:
    sums = np.zeros((len(columns), 1))
    for column in columns.T:
        sums = np.concatenate([sums, sums + column[:, None]], axis=1)
    return sums


def holm(p_values: Mapping[Key, float]) -> dict[Key, float]:
    """Holm's adjusted p-values, which bound the chance of any false alarm however the tests depend on each other.

    Args:
        p_values: Each test's own, by its name.
    """
    adjusted = {}
    highest = 0.0
    for rank, name in enumerate(sorted(p_values, key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[name])
        adjusted[name] = min(highest, 1.0)
    return adjusted
