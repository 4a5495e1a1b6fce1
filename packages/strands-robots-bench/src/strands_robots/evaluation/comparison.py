"""Compares two evaluations that began each episode in the same state."""

from __future__ import annotations

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from strands_robots.core.errors import StateError
from strands_robots.evaluation.log import EpisodeLog
from strands_robots.simulation.policy_runner.statistics import wilson_interval

PARTING = 0.01
"""Metres or radians in any one coordinate."""
_SAME_START = 1e-4
_QUATERNION = (".qw", ".qx", ".qy", ".qz")


def exact_p_value(only_first: int, only_second: int) -> float:
    """McNemar's exact test, two-sided."""
    from scipy.stats import binomtest

    return float(binomtest(only_first, only_first + only_second).pvalue) if only_first + only_second else 1.0


def paired_interval(both: int, only_first: int, only_second: int, neither: int) -> list[float]:
    """The 95% interval of the second rate minus the first: method 10 of Newcombe, Statistics in Medicine 17, 1998."""
    n, wins = both + only_first + only_second + neither, (both + only_first, both + only_second)
    cross, spread = both * neither - only_first * only_second, math.sqrt(math.prod(k * (n - k) for k in wins))
    phi = (max(cross - n / 2, 0) if cross > 0 else cross) / spread if spread else 0.0
    (below_a, above_a), (below_b, above_b) = ([abs(end - k / n) for end in wilson_interval(k, n)] for k in wins)

    def width(x: float, y: float) -> float:
        return math.sqrt(max(x * x - 2 * phi * x * y + y * y, 0))

    difference = (only_second - only_first) / n
    return [difference - width(below_b, above_a), difference + width(above_b, below_a)]


def gaps(first: dict[str, Any], second: dict[str, Any]) -> tuple[list[int], list[str], Any]:
    """Two traces' common steps and coordinates, and how far apart they are in each. Orientations are left out."""
    steps = sorted({*first["steps"]} & {*second["steps"]})
    names = [name for name in first["names"] if name in second["names"] and not name.endswith(_QUATERNION)]
    a, b = (
        np.array(t["coordinates"])[np.ix_(np.searchsorted(t["steps"], steps), list(map(t["names"].index, names)))]
        for t in (first, second)
    )
    return steps, names, np.nan_to_num(np.abs(a - b))


def compare(first: EpisodeLog, second: EpisodeLog, episodes: Sequence[int]) -> dict[str, Any]:
    """The second against the first, episode by episode."""
    outcomes = {i: (first.records[i]["success"], second.records[i]["success"]) for i in episodes}
    tally = Counter(outcomes.values())
    table = tally[True, True], tally[True, False], tally[False, True], tally[False, False]
    partings, start = {}, 0.0
    for i in episodes:
        steps, names, gap = gaps(first.trace(i), second.trace(i))
        if not names:
            continue
        if (start := max(start, float(gap[0].max()))) > _SAME_START:
            name = names[gap[0].argmax()]
            raise StateError(f"Episode {i} does not start the same in both: {name} differs by {start:.3g}.")
        if (apart := np.flatnonzero(gap.max(axis=1) > PARTING)).size:
            partings[i] = {"step": steps[apart[0]], "coordinate": names[gap[apart[0]].argmax()]}
    places = Counter(parting["coordinate"] for parting in partings.values())
    return {
        **dict(zip(("both", "only_first", "only_second", "neither"), table, strict=True)),
        "difference": (table[2] - table[1]) / len(episodes),
        "difference_ci95": paired_interval(*table),
        "p_value": exact_p_value(*table[1:3]),
        "disagreeing_episodes": [i for i, (a, b) in outcomes.items() if a != b],
        "largest_start_gap": start,
        "parting_threshold": PARTING,
        "median_parting_step": statistics.median(p["step"] for p in partings.values()) if partings else None,
        "commonest_parting_coordinate": places.most_common(1)[0][0] if places else None,
        "partings": [{"episode": i, **parting} for i, parting in partings.items()],
    }


def describe(pair: dict[str, Any]) -> list[str]:
    """A comparison in sentences."""
    n = sum(pair[key] for key in ("both", "only_first", "only_second", "neither"))
    low, high = (100 * end for end in pair["difference_ci95"])
    verdict = "The rates differ" if pair["p_value"] < 0.05 else "No difference is shown"
    disagreeing, parted = pair["disagreeing_episodes"], len(pair["partings"])
    listed = ", ".join(map(str, disagreeing[:12])) + (" and more" if len(disagreeing) > 12 else "")
    parting = f"Trajectories stay within {PARTING:g} m or rad in every episode."
    if parted:
        where = (
            f"at step {pair['median_parting_step']:g} (median), most often in {pair['commonest_parting_coordinate']}"
        )
        parting = f"Trajectories part by {PARTING:g} m or rad in {parted} of {n} episodes, {where}."
    return [
        f"{pair['second']} minus {pair['first']}: {100 * pair['difference']:+.1f} points "
        f"(95% interval {low:+.1f} to {high:+.1f}). {verdict} (exact McNemar test, p = {pair['p_value']:.2g}).",
        f"{len(disagreeing)} of {n} episodes disagree" + (f": {listed}." if disagreeing else "."),
        parting,
    ]
