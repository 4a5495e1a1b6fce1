"""Policies that are only a curve of success, so that their edges are known exactly."""

import math
from typing import NamedTuple

import numpy as np

from strands_robots.sweep.levels import FEWEST_SUCCESSES, MISS, SUCCESS, Level
from strands_robots.sweep.search import Search


def logistic(edge, steepness):
    """The share of nominal success that is left at a value: a half at `edge`."""
    return lambda value: 1 / (1 + math.exp(min(steepness * math.log(value / edge), 700)))


def with_dip(edge, steepness, recovery):
    """It falls at `edge`, is back at `recovery` times that, and falls again at four times that."""
    first = logistic(edge, steepness)
    back = logistic(edge * recovery, -steepness)
    last = logistic(4 * edge * recovery, steepness)
    return lambda value: min(first(value) + back(value) * last(value), 1)


class Trial(NamedTuple):
    search: Search
    episodes: int


def simulate(span, curve, rng, *, rate=1.0, pairing=1.0, episodes=40):
    """Search to the end. With the chance `pairing`, an episode is as hard at a level as it is in the nominal run.

    None if the sweep would refuse the policy.
    """
    hardness = rng.random(episodes)

    def outcomes(chance):
        own = np.where(rng.random(episodes) < pairing, hardness, rng.random(episodes))
        return "".join(SUCCESS if draw < chance else MISS for draw in own)

    nominal = outcomes(rate)
    if nominal.count(SUCCESS) < FEWEST_SUCCESSES:
        return None
    drawn = {}
    levels = {}
    while step := (search := Search(span, nominal, levels.values())).next_step():
        if step.value not in drawn:
            drawn[step.value] = outcomes(rate * curve(step.value))
        levels[step.value] = Level(step.value, drawn[step.value][: step.episodes])
    return Trial(search, sum(len(level.outcomes) for level in levels.values()))


def covers(span, edge, truth):
    """Whether an edge's interval holds the true one."""
    share = span.share(truth)
    return span.share(edge.near) <= share and (edge.far is None or share <= span.share(edge.far))
