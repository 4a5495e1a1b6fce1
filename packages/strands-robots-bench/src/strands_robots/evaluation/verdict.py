"""Puts a comparison of two runs into words. A pair that release 0.1 stored has only the success rate."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from strands_robots.evaluation import rules
from strands_robots.evaluation.comparison import OUTCOMES, PARTING
from strands_robots.evaluation.paired import FEWEST_PAIRS, LEVEL
from strands_robots.simulation.statistics import percentages

_NAMES = {"success": "success rate", "steps": "steps to success", "reward": "reward"}
_MOST_LISTED = 12
_MOST_DECIMALS = 12


class Row(NamedTuple):
    """One measure, as text. The last three are empty where there is no test."""

    measure: str
    pairs: int
    first: str
    second: str
    difference: str
    lower: int
    higher: int
    differs: bool
    interval: str = ""
    p_value: str = ""
    adjusted_p_value: str = ""


def describe(pair: dict[str, Any]) -> list[str]:
    """The whole comparison, in lines for a terminal.

    Args:
        pair: An entry of `pairs` in `comparison.json`.
    """
    measures = [_line(row, is_sequential="stopping" in pair) for row in rows(pair)]
    return [f"{pair['second']} minus {pair['first']}: {verdict(pair)}", *measures, *notes(pair)]


def verdict(pair: dict[str, Any]) -> str:
    """One sentence on which measures differ, and which way.

    Args:
        pair: An entry of `pairs` in `comparison.json`.
    """
    if pair["difference"] is None:
        return "Every episode was already won at reset, so there is nothing to compare."
    if pair.get("distinct_pairs", _net(pair)) < FEWEST_PAIRS:
        return f"No difference is shown, and it takes at least {FEWEST_PAIRS} distinct pairs of episodes to show one."
    if not (differing := _differing(pair)):
        tested = [_NAMES[name] for name, test in _tests(pair).items() if test["p_value"] is not None]
        return f"No difference is shown in {_listed(tested, 'or')}."
    return f"The runs differ: {pair['second']} {_listed([_finding(pair, name) for name in differing], 'and')}."


def rows(pair: dict[str, Any]) -> list[Row]:
    """Each measure that has a pair of episodes.

    Args:
        pair: An entry of `pairs` in `comparison.json`.
    """
    return [_rate_row(pair) if name == "success" else _mean_row(pair, name) for name in _tests(pair)]


def notes(pair: dict[str, Any]) -> list[str]:
    """What a reader must know of the numbers, and then where the runs disagree and part.

    Args:
        pair: An entry of `pairs` in `comparison.json`.
    """
    net = _net(pair)
    n = net + pair.get("episodes_won_at_reset", 0)
    lines = [*rules.describe_outcome(pair), *rules.describe_method(pair)]
    if 0 < net < n:
        lines.append(f"That leaves out the {n - net} of {n} episodes that were already won at reset.")
    if (distinct := pair.get("distinct_pairs", net)) < net:
        lines.append(
            f"Identical copies count once in the intervals and the tests, which leaves {distinct} of {net} pairs."
        )
    if "control_frequencies" in pair:
        first, second = pair["control_frequencies"]
        lines.append(
            f"The runs were at {first:g} and {second:g} Hz, so their steps, rewards and trajectories are not compared. "
            "--control-frequency gives both one rate."
        )
        return [*lines, _disagreement(pair["disagreeing_episodes"], net)]
    if "steps" in pair and pair["both"] < net:
        lines.append(f"Steps are compared only where both runs succeeded, in {pair['both']} of {net} episodes.")
    if pair.get("reward") and (unscored := net - pair["reward"]["pairs"]):
        lines.append(f"Reward leaves out {unscored} of {net} episodes, in which it was not finite.")
    if {"steps", "reward"} <= set(_differing(pair)):
        lines.append("Reward is summed over an episode, so the difference in length alone may explain it.")
    return [*lines, _disagreement(pair["disagreeing_episodes"], net), _parting(pair, n)]


def _net(pair: dict[str, Any]) -> int:
    return sum(pair[key] for key in OUTCOMES)


def _tests(pair: dict[str, Any]) -> dict[str, dict[str, Any]]:
    tests = {name: pair if name == "success" else pair.get(name) for name in _NAMES}
    return {name: test for name, test in tests.items() if test and test["difference"] is not None}


def _differing(pair: dict[str, Any]) -> list[str]:
    return list(pair.get("differs_in", ["success"] if pair["p_value"] < LEVEL else []))


def _listed(parts: list[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _finding(pair: dict[str, Any], name: str) -> str:
    if name == "success":
        return f"succeeds {'less' if pair['difference'] < 0 else 'more'} often"
    change = pair[name]["difference"]
    if name == "reward":
        return f"collects {'less' if change < 0 else 'more'} reward"
    [share] = percentages(abs(change) / pair[name]["first_mean"])
    return f"takes {share}% {'fewer' if change < 0 else 'more'} steps to succeed"


def _rate_row(pair: dict[str, Any]) -> Row:
    net = _net(pair)
    first, second = percentages(*((pair["both"] + pair[only]) / net for only in ("only_first", "only_second")))
    difference, low, high = percentages(pair["difference"], *pair["difference_ci95"], sign="+")
    row = Row(
        measure=_NAMES["success"].capitalize(),
        pairs=net,
        first=f"{first}%",
        second=f"{second}%",
        difference=f"{difference} points",
        lower=pair["only_first"],
        higher=pair["only_second"],
        differs="success" in _differing(pair),
    )
    return _with_test(row, pair, low, high)


def _mean_row(pair: dict[str, Any], name: str) -> Row:
    test = pair[name]
    interval = test["difference_ci95"] or ()
    scale = max(map(abs, [test["difference"], *interval])) or abs(test["first_mean"]) or 1.0
    decimals = min(max(2 - math.floor(math.log10(scale)), 1), _MOST_DECIMALS)  # three figures of the difference
    row = Row(
        measure=_NAMES[name].capitalize(),
        pairs=test["pairs"],
        first=f"{test['first_mean']:.{decimals}f}",
        second=f"{test['second_mean']:.{decimals}f}",
        difference=f"{test['difference']:+.{decimals}f}",
        lower=test["second_lower"],
        higher=test["second_higher"],
        differs=name in _differing(pair),
    )
    return _with_test(row, test, *(f"{end:+.{decimals}f}" for end in interval)) if interval else row


def _with_test(row: Row, test: dict[str, Any], low: str, high: str) -> Row:
    adjusted = test.get("adjusted_p_value", test["p_value"])
    return row._replace(interval=f"{low} to {high}", p_value=p_text(test["p_value"]), adjusted_p_value=p_text(adjusted))


def p_text(p_value: float) -> str:
    """With enough figures to show which side of the level it is on."""
    texts = (f"{p_value:.{figures}g}" for figures in range(2, 18))
    return next(text for text in texts if (float(text) < LEVEL) == (p_value < LEVEL))


def _line(row: Row, *, is_sequential: bool) -> str:
    means = f"from {row.first} to {row.second}, lower in {row.lower} and higher in {row.higher} of {row.pairs} pairs"
    if not row.interval:
        why = (
            "a test needs a fixed number of episodes"
            if is_sequential
            else f"a test needs {FEWEST_PAIRS} distinct pairs"
        )
        return f"  {row.measure}: {row.difference}, {means}; {why}."
    method = "Bonferroni" if is_sequential else "Holm"
    adjusted = f" ({method}-adjusted {row.adjusted_p_value})" if row.adjusted_p_value != row.p_value else ""
    return f"  {row.measure}: {row.difference} (95% interval {row.interval}), {means}; p = {row.p_value}{adjusted}."


def _disagreement(episodes: list[int], net: int) -> str:
    listed = ", ".join(map(str, episodes[:_MOST_LISTED])) + (" and more" if len(episodes) > _MOST_LISTED else "")
    return f"{len(episodes)} of {net} episodes disagree on success" + (f": {listed}." if listed else ".")


def _parting(pair: dict[str, Any], n: int) -> str:
    if not (parted := len(pair["partings"])):
        return f"Trajectories stay within {PARTING:g} m or rad in every episode."
    where = f"at step {pair['median_parting_step']:g} (median), most often in {pair['commonest_parting_coordinate']}"
    return f"Trajectories part by {PARTING:g} m or rad in {parted} of {n} episodes, {where}."
