"""Compares two evaluations that began each episode in the same state."""

from __future__ import annotations

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from strands_robots.core.errors import StateError
from strands_robots.evaluation import rules, samples
from strands_robots.evaluation.log import EpisodeLog
from strands_robots.evaluation.paired import FEWEST_PAIRS, LEVEL, exact_p_value, holm, paired_interval, sign_flip_test
from strands_robots.evaluation.stored import Run
from strands_robots.simulation.scores import Record, kind_of

PARTING = 0.01
"""Metres or radians in any one coordinate."""
_SAME_START = 1e-4
_SAME_REWARD = 1e-5
"""Relative. Single precision alone moves every episode's reward the same way, which a test would find."""
_QUATERNION = (".qw", ".qx", ".qy", ".qz")
OUTCOMES = {"both": (True, True), "only_first": (True, False), "only_second": (False, True), "neither": (False, False)}

Records = Mapping[int, tuple[Record, Record]]
"""Both runs' records of each episode, by its index."""
Amounts = dict[int, tuple[float, float]]


def gaps(first: dict[str, Any], second: dict[str, Any]) -> tuple[list[int], list[str], Any]:
    """Two traces' common steps and coordinates, and how far apart they are in each. Orientations are left out."""
    steps = sorted({*first["steps"]} & {*second["steps"]})
    names = [name for name in first["names"] if name in second["names"] and not name.endswith(_QUATERNION)]
    a, b = (
        np.array(t["coordinates"])[np.ix_(np.searchsorted(t["steps"], steps), list(map(t["names"].index, names)))]
        for t in (first, second)
    )
    return steps, names, np.nan_to_num(np.abs(a - b))


def compare(
    first: EpisodeLog,
    second: EpisodeLog,
    episodes: Sequence[int],
    rates: Sequence[float] = (),
    rule: rules.Rule | None = None,
) -> dict[str, Any]:
    """The second against the first, episode by episode: an entry of `pairs` in `comparison.json`.

    Args:
        first: The run that the other is measured from.
        second: A run with the same starts.
        episodes: The indices of episodes that both have finished.
        rates: Both runs' control frequencies, in Hz. If they differ, so does what a step is, and only success counts.
        rule: The one that chose how many episodes there are. Only success then has a test, which is anytime-valid.
    """
    in_step = not rates or math.isclose(*rates)
    records = {i: (first.records[i], second.records[i]) for i in episodes}
    net = _not_won_at_reset(records)
    kinds = {i: (kind_of(a, first.fingerprints), kind_of(b, second.fingerprints)) for i, (a, b) in net.items()}
    outcomes = _compare_outcomes(net, kinds)
    if rule:
        changes = samples.changes(records.values(), first.fingerprints, second.fingerprints)
        outcomes |= rules.difference_fields(rule, changes, len(records))
    means = {
        name: _compare_amounts(values, kinds, tested=rule is None) if in_step else None
        for name, values in amounts(records).items()
    }
    pair = {
        "differs_in": ["success"] if rule and outcomes["adjusted_p_value"] < LEVEL else [],
        "episodes_won_at_reset": len(records) - len(net),
        **outcomes,
        **means,
        **_compare_paths(first, second, episodes, in_step),
        **({} if in_step else {"control_frequencies": list(rates)}),
    }
    correct([pair])
    return pair


def correct(pairs: Sequence[dict[str, Any]]) -> None:
    """Set each test's `adjusted_p_value` and each pair's `differs_in`, by Holm's method over all their tests.

    Args:
        pairs: What `compare` gave. One that a rule watched is left alone: the rule has shared out the 5% beforehand.
    """
    fixed = [pair for pair in pairs if "stopping" not in pair]
    tests = {(i, name): test for i, pair in enumerate(fixed) for name, test in _tests(pair).items()}
    adjusted = holm({key: test["p_value"] for key, test in tests.items() if test["p_value"] is not None})
    for key, test in tests.items():
        test["adjusted_p_value"] = adjusted.get(key)
    for i, pair in enumerate(fixed):
        pair["differs_in"] = [name for name in _tests(pair) if adjusted.get((i, name), 1.0) < LEVEL]


def _tests(pair: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {"success": pair} | {name: pair[name] for name in ("steps", "reward") if pair.get(name)}


def success_changes(first: Run, second: Run) -> samples.Samples:
    """The second run's success minus the first's, in the episodes that both have."""
    records = zip(first.report["episodes"], second.report["episodes"], strict=False)
    return samples.changes(records, first.fingerprints, second.fingerprints)


def amounts(records: Records) -> dict[str, Amounts]:
    """Both runs' `steps` and `reward`, in the episodes where each can be compared.

    A miss lasts until a time-out or a fall, so its length is no speed. A benchmark with no reward scores zero.

    Args:
        records: Both runs' records of each episode, by its index.
    """
    net = _not_won_at_reset(records)
    steps = {i: (a["steps"], b["steps"]) for i, (a, b) in net.items() if a["success"] and b["success"]}
    rewards = {i: (a["cumulative_reward"], b["cumulative_reward"]) for i, (a, b) in net.items()}
    finite = {i: pair for i, pair in rewards.items() if all(map(math.isfinite, pair))}
    return {"steps": steps, "reward": finite if any(map(any, finite.values())) else {}}


def differences(values: Amounts) -> dict[int, float]:
    """The second minus the first in each episode, and zero where rounding explains it.

    Args:
        values: One measure of `amounts`.
    """
    return {
        i: 0.0 if isinstance(a, float) and math.isclose(a, b, rel_tol=_SAME_REWARD) else b - a
        for i, (a, b) in values.items()
    }


def _not_won_at_reset(records: Records) -> Records:
    return {i: (a, b) for i, (a, b) in records.items() if not (a["success_at_reset"] or b["success_at_reset"])}


def _compare_outcomes(net: Records, kinds: Mapping[int, Hashable]) -> dict[str, Any]:
    """Copies of one pair count once in the interval and the test."""
    outcomes = {i: (a["success"], b["success"]) for i, (a, b) in net.items()}
    tally = Counter(outcomes.values())
    table = {name: tally[outcome] for name, outcome in OUTCOMES.items()}
    distinct = Counter({kinds[i]: outcomes[i] for i in net}.values())
    difference = interval = None
    if net:
        difference = (table["only_second"] - table["only_first"]) / len(net)
        interval = paired_interval(*(count * distinct.total() / len(net) for count in table.values()))
    return {
        **table,
        "distinct_pairs": distinct.total(),
        "difference": difference,
        "difference_ci95": interval,
        "p_value": exact_p_value(distinct[OUTCOMES["only_first"]], distinct[OUTCOMES["only_second"]]),
        "disagreeing_episodes": [i for i, (a, b) in outcomes.items() if a != b],
    }


def _compare_amounts(values: Amounts, kinds: Mapping[int, Hashable], *, tested: bool) -> dict[str, Any] | None:
    """The means are over every pair. Copies of one pair are one sample in the interval and the test."""
    if not values:
        return None
    changes = differences(values)
    copies = defaultdict[Hashable, list[float]](list)
    for i, change in changes.items():
        copies[kinds[i]].append(change)
    p_value, interval = (
        sign_flip_test(list(copies.values())) if tested and len(copies) >= FEWEST_PAIRS else (None, None)
    )
    return {
        "pairs": len(values),
        "distinct_pairs": len(copies),
        "first_mean": statistics.fmean(a for a, _ in values.values()),
        "second_mean": statistics.fmean(b for _, b in values.values()),
        "second_lower": sum(change < 0 for change in changes.values()),
        "second_higher": sum(change > 0 for change in changes.values()),
        "difference": statistics.fmean(changes.values()),
        "difference_ci95": interval,
        "p_value": p_value,
        "adjusted_p_value": None,
    }


def _compare_paths(first: EpisodeLog, second: EpisodeLog, episodes: Sequence[int], in_step: bool) -> dict[str, Any]:
    partings = {}
    start = 0.0
    for i in episodes:
        steps, names, gap = gaps(first.trace(i), second.trace(i))
        if not names:
            continue
        if (start := max(start, float(gap[0].max()))) > _SAME_START:
            name = names[gap[0].argmax()]
            raise StateError(f"Episode {i} does not start the same in both: {name} differs by {start:.3g}.")
        if in_step and (apart := np.flatnonzero(gap.max(axis=1) > PARTING)).size:
            partings[i] = {"step": steps[apart[0]], "coordinate": names[gap[apart[0]].argmax()]}
    places = Counter(parting["coordinate"] for parting in partings.values())
    return {
        "largest_start_gap": start,
        "parting_threshold": PARTING,
        "median_parting_step": statistics.median(p["step"] for p in partings.values()) if partings else None,
        "commonest_parting_coordinate": places.most_common(1)[0][0] if places else None,
        "partings": [{"episode": i, **parting} for i, parting in partings.items()],
    }
