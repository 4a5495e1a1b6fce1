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
from strands_robots.simulation.scores import kind_of
from strands_robots.simulation.statistics import percentages, wilson_interval

PARTING = 0.01
"""Metres or radians in any one coordinate."""
_SAME_START = 1e-4
_QUATERNION = (".qw", ".qx", ".qy", ".qz")
_OUTCOMES = {"both": (True, True), "only_first": (True, False), "only_second": (False, True), "neither": (False, False)}


def exact_p_value(only_first: int, only_second: int) -> float:
    """McNemar's exact test, two-sided."""
    from scipy.stats import binomtest

    return float(binomtest(only_first, only_first + only_second).pvalue) if only_first + only_second else 1.0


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
    return _compare_outcomes(first, second, episodes) | _compare_paths(first, second, episodes)


def _compare_outcomes(first: EpisodeLog, second: EpisodeLog, episodes: Sequence[int]) -> dict[str, Any]:
    """Episodes that either had won at reset are left out, and copies of one pair count once in interval and test."""
    logs = first, second
    net = [i for i in episodes if not any(log.records[i]["success_at_reset"] for log in logs)]
    outcomes = {i: tuple(log.records[i]["success"] for log in logs) for i in net}
    kinds = {i: tuple(kind_of(log.records[i], log.fingerprints) for log in logs) for i in net}
    tally = Counter(outcomes.values())
    table = {name: tally[outcome] for name, outcome in _OUTCOMES.items()}
    distinct = Counter({kinds[i]: outcomes[i] for i in net}.values())
    difference = interval = None
    if net:
        difference = (table["only_second"] - table["only_first"]) / len(net)
        interval = paired_interval(*(count * distinct.total() / len(net) for count in table.values()))
    return {
        **table,
        "episodes_won_at_reset": len(episodes) - len(net),
        "distinct_pairs": distinct.total(),
        "difference": difference,
        "difference_ci95": interval,
        "p_value": exact_p_value(distinct[_OUTCOMES["only_first"]], distinct[_OUTCOMES["only_second"]]),
        "disagreeing_episodes": [i for i, (a, b) in outcomes.items() if a != b],
    }


def _compare_paths(first: EpisodeLog, second: EpisodeLog, episodes: Sequence[int]) -> dict[str, Any]:
    partings = {}
    start = 0.0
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
        "largest_start_gap": start,
        "parting_threshold": PARTING,
        "median_parting_step": statistics.median(p["step"] for p in partings.values()) if partings else None,
        "commonest_parting_coordinate": places.most_common(1)[0][0] if places else None,
        "partings": [{"episode": i, **parting} for i, parting in partings.items()],
    }


def describe(pair: dict[str, Any]) -> list[str]:
    """A comparison in sentences."""
    net = sum(pair[key] for key in _OUTCOMES)
    n = net + pair.get("episodes_won_at_reset", 0)
    lines = [f"{pair['second']} minus {pair['first']}: {_verdict(pair)}"]
    if 0 < net < n:
        lines.append(f"That leaves out the {n - net} of {n} episodes that were already won at reset.")
    if (distinct := pair.get("distinct_pairs", net)) < net:
        lines.append(
            f"Identical copies count once in the interval and the test, which leaves {distinct} of {net} pairs."
        )
    disagreeing = pair["disagreeing_episodes"]
    parted = len(pair["partings"])
    listed = ", ".join(map(str, disagreeing[:12])) + (" and more" if len(disagreeing) > 12 else "")
    parting = f"Trajectories stay within {PARTING:g} m or rad in every episode."
    if parted:
        where = (
            f"at step {pair['median_parting_step']:g} (median), most often in {pair['commonest_parting_coordinate']}"
        )
        parting = f"Trajectories part by {PARTING:g} m or rad in {parted} of {n} episodes, {where}."
    return [*lines, f"{len(disagreeing)} of {net} episodes disagree" + (f": {listed}." if listed else "."), parting]


def _verdict(pair: dict[str, Any]) -> str:
    if pair["difference"] is None:
        return "every episode was already won at reset, so there are no rates to compare."
    difference, low, high = percentages(pair["difference"], *pair["difference_ci95"], sign="+")
    verdict = "The rates differ" if pair["p_value"] < 0.05 else "No difference is shown"
    test = f"exact McNemar test, p = {pair['p_value']:.2g}"
    return f"{difference} points (95% interval {low} to {high}). {verdict} ({test})."
