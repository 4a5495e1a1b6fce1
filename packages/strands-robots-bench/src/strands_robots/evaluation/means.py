"""The mean over a suite's tasks, of a success rate or of a paired difference.

The tasks are fixed, and each weighs the same. They are not independent: episode 7 of every task has the same seed, and
so perhaps the same friction or the same noise in the policy. The independent unit is therefore the seed.
"""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence

from strands_robots.evaluation.paired import FEWEST_PAIRS, sign_flip_test
from strands_robots.evaluation.samples import Samples, count_of, mean_of
from strands_robots.simulation.statistics import wilson_interval


def mean(tasks: Sequence[Samples]) -> float:
    """Of the tasks' own means."""
    return statistics.fmean(map(mean_of, tasks))


def interval(tasks: Sequence[Samples], bounds: tuple[float, float]) -> list[float]:
    """A 95% score interval of `mean`, with the variance clustered by seed. For one task's rate it is Wilson's.

    Args:
        tasks: Each task's samples. None may be empty.
        bounds: The least and the most that a sample could be.
    """
    least, most = bounds
    centre = mean(tasks)
    variance = math.fsum(part**2 for part in _by_seed(tasks, map(mean_of, tasks)))
    seeds = statistics.fmean(len(samples) ** -0.5 for samples in tasks) ** -2  # as errors add, where tasks go together
    return [least + _nearest(centre - least, variance, seeds), most - _nearest(most - centre, variance, seeds)]


def p_value(tasks: Sequence[Samples]) -> float | None:
    """The permutation test of paired differences, which swaps the two runs in all tasks of a seed at once.

    None if there are too few seeds for a test.
    """
    parts = _by_seed(tasks, [0.0] * len(tasks))
    return sign_flip_test([[part] for part in parts])[0] if len(parts) >= FEWEST_PAIRS else None


def _by_seed(tasks: Sequence[Samples], origins: Iterable[float]) -> list[float]:
    """What each seed adds to the mean, with each task measured from its own origin."""
    parts = defaultdict[int, float](float)
    for samples, origin in zip(tasks, origins, strict=True):
        weight = 1 / (len(tasks) * count_of(samples))
        for index, sample in samples.items():
            parts[index] += weight * sample.copies * (sample.value - origin)
    return [parts[index] for index in sorted(parts)]


def _nearest(distance: float, variance: float, seeds: float) -> float:
    """How near to a bound the true mean may be, if the observed one is `distance` from it.

    A nearer mean is tested with the variance that the seeds would have if some of them were moved onto the bound. That
    allows for seeds, not yet met, on which every task goes the other way, so the interval never collapses. It works out
    as Wilson's end for a coin that pays `prize` or nothing, and has the seeds' mean and variance.
    """
    if distance <= 0:
        return 0.0
    prize = distance + seeds * variance / distance
    return prize * wilson_interval(seeds * distance / prize, seeds)[0]
