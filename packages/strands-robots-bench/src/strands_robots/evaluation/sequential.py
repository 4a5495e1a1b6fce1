"""An interval and a test for a bounded mean that stay valid however often one looks.

A gambler who bets against a mean that is true cannot expect to gain. By Ville's inequality, the chance that the
gambler's wealth ever grows 20 times is then at most 5%. So the means that have not been refuted like this are a
confidence sequence. The bets are Cover's universal portfolio, as in Orabona and Jun, "Tight concentrations and
confidence sequences from the regret of universal portfolio", IEEE Transactions on Information Theory 70, 2024.

For successes and misses it is Robbins's beta-binomial mixture with Jeffreys's prior. For the paired differences -1, 0
and 1 against a mean of zero, it is the same mixture over the pairs that disagree: a sequential McNemar test.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from strands_robots.core import checks
from strands_robots.evaluation.paired import LEVEL

RATE = (0.0, 1.0)
"""The bounds of a success."""
DIFFERENCE = (-1.0, 1.0)
"""The bounds of one success minus another."""

_PORTFOLIOS = 2048
_SHARES = np.sin(np.pi * (np.arange(_PORTFOLIOS) + 0.5) / (2 * _PORTFOLIOS)) ** 2
"""The share of its wealth that each portfolio stakes on a high value. Any mixture of them is valid. Chebyshev's nodes
give Jeffreys's exactly up to 4,095 samples, and are fine enough for a million."""
_HALVINGS = 30
_LEAST_ROUND = 16


class BoundedMean:
    """What independent samples of one distribution say of its mean, whenever one stops to look.

    Args:
        samples: One for each independent episode, in any order.
        bounds: The least and the most that a sample could be, which must not depend on the samples.
        weight: What each sample counts for, at most 1. A lower one only widens the interval, by Jensen's inequality, so
            it may depend on the samples.
    """

    def __init__(self, samples: Iterable[float], bounds: tuple[float, float] = RATE, weight: float = 1.0) -> None:
        self._least, self._most = bounds
        tally = Counter(map(float, samples))
        self._values = np.array([self._scaled(checks.number("A sample", value, *bounds)) for value in tally])
        self._counts = weight * np.array(list(tally.values()), dtype=float)

    def p_value(self, mean: float = 0.0) -> float:
        """Two-sided. If this is the true mean, the chance that it is ever at or below a level is at most that level.

        Args:
            mean: The one to test, strictly between the bounds.
        """
        return math.exp(-max(self._log_wealth(self._scaled(mean)), 0.0))

    def interval(self, level: float = LEVEL) -> list[float]:
        """The means whose `p_value` is above `level`.

        Args:
            level: The chance that the true mean is ever outside it.
        """
        if not self._counts.size:
            return [self._least, self._most]
        observed = float(np.average(self._values, weights=self._counts))
        ends = [self._end(observed, bound, -math.log(level)) for bound in (0.0, 1.0)]
        return [self._least + end * (self._most - self._least) for end in ends]

    def _scaled(self, value: float) -> float:
        return (value - self._least) / (self._most - self._least)

    def _log_wealth(self, mean: float) -> float:
        """After betting on every sample at the odds that would be fair for this scaled mean."""
        if_high = self._values / mean
        if_low = (1 - self._values) / (1 - mean)
        growth = self._counts @ np.log(np.outer(if_high, _SHARES) + np.outer(if_low, 1 - _SHARES))
        best = growth.max()
        return float(best + np.log(np.exp(growth - best).mean()))

    def _end(self, kept: float, refuted: float, threshold: float) -> float:
        """The log of the wealth is convex in the mean, and at most zero at the observed one, so halving finds it."""
        if kept == refuted:
            return refuted
        for _ in range(_HALVINGS):
            middle = (kept + refuted) / 2
            if self._log_wealth(middle) < threshold:
                kept = middle
            else:
                refuted = middle
        return refuted


def looks(most: int) -> Iterator[int]:
    """After how many episodes to look. They are fixed, so where a run stops does not depend on its batch size.

    Each round adds about a quarter, in whole sixteens, so a long run has few rounds and full batches.

    Args:
        most: The episodes after which the run ends in any case. It is the last look.
    """
    count = 0
    while count < most:
        count += _LEAST_ROUND * max(1, count // (4 * _LEAST_ROUND))
        yield min(count, most)
