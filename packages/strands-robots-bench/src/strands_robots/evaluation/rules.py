"""Rules that end a run once its answer is known, and the anytime-valid numbers that such a run reports."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from strands_robots.core import checks
from strands_robots.evaluation import samples
from strands_robots.evaluation.paired import LEVEL
from strands_robots.evaluation.sequential import DIFFERENCE, RATE, BoundedMean
from strands_robots.simulation.scores import MAX_EPISODES

METHOD = "anytime-valid confidence sequence (universal portfolio)"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rule:
    """When to stop. A report holds it under `stopping`."""

    most_episodes: int
    ci_width: float | None = None
    until_decided: bool = False
    paired: bool = False
    """Whether it reads the differences between runs, and not one run's rate."""
    intervals: int = 1
    """How many the command watches, over all its tasks and runs. They hold together at 95%."""

    def __post_init__(self) -> None:
        checks.integer("--episodes", self.most_episodes, 1, MAX_EPISODES)
        checks.integer("intervals", self.intervals)
        if self.ci_width is not None and not 0 < checks.number("--ci-width", self.ci_width) < 1:
            raise checks.refuse("--ci-width", "between 0 and 1, such as 0.1 for ten points", self.ci_width)

    @classmethod
    def of(cls, results: Mapping[str, Any]) -> Rule | None:
        """That of a report or of a pair, if it has one."""
        if (stored := results.get("stopping")) is None:
            return None
        names = [field.name for field in dataclasses.fields(cls)]
        fields = checks.mapping("stopping", stored, required=names)
        return cls(**{name: fields[name] for name in names})

    @property
    def level(self) -> float:
        """The chance that one of the intervals is ever wrong: Bonferroni's share of 5%."""
        return LEVEL / self.intervals

    def as_json(self) -> dict[str, Any]:
        """As a report has it."""
        return {"method": METHOD, **dataclasses.asdict(self)}

    def outcome(self, interval: list[float] | None, episodes: int) -> dict[str, Any]:
        """`as_json`, with `stopped_because`: `decided`, `narrow`, `ran_out`, or None if the run is to go on."""
        reason = "ran_out" if episodes >= self.most_episodes else None
        if interval and self.ci_width and interval[1] - interval[0] <= self.ci_width:
            reason = "narrow"
        if interval and self.until_decided and not interval[0] < 0 < interval[1]:
            reason = "decided"
        return self.as_json() | {"stopped_because": reason}


def interval(counted: samples.Samples, bounds: tuple[float, float], level: float) -> list[float] | None:
    """The anytime-valid interval of the samples' mean. None if there are none."""
    return _evidence(counted, bounds).interval(level) if counted else None


def _evidence(counted: samples.Samples, bounds: tuple[float, float]) -> BoundedMean:
    """Every episode counts in the mean, and all together weigh as much as the distinct ones.

    Dropping the copies would bias it where, say, all misses are alike and no two successes are.
    """
    episodes = [sample.value for sample in counted.values() for _ in range(sample.copies)]
    return BoundedMean(episodes, bounds, len(counted) / max(len(episodes), 1))


def rate_fields(rule: Rule, report: Mapping[str, Any], derived: samples.Derived) -> dict[str, Any]:
    """What takes the place of a report's intervals."""
    gross = interval(samples.successes(report["episodes"], derived, net=False), RATE, rule.level)
    net = interval(samples.successes(report["episodes"], derived), RATE, rule.level)
    stopping = rule.as_json() if rule.paired else rule.outcome(net, report["episodes_completed"])
    return {"success_ci95": gross, "net_success_ci95": net, "stopping": stopping}


def difference_fields(rule: Rule, changes: samples.Samples, episodes: int) -> dict[str, Any]:
    """What takes the place of a pair's interval and test of success."""
    ends = interval(changes, DIFFERENCE, rule.level)
    p_value = _evidence(changes, DIFFERENCE).p_value()
    return {
        "difference_ci95": ends,
        "p_value": p_value,
        "adjusted_p_value": min(p_value * rule.intervals, 1.0),
        "stopping": rule.outcome(ends, episodes),
    }


def is_open(results: Mapping[str, Any]) -> bool:
    """Whether a report or a pair has a rule that wants more episodes."""
    return results.get("stopping", {}).get("stopped_because", "") is None


def describe_outcome(results: Mapping[str, Any]) -> list[str]:
    """For a report or a pair that a rule watched: one line on why it ended."""
    rule = Rule.of(results)
    if rule is None or "stopped_because" not in results["stopping"]:
        return []
    goals = {"decided": "the difference in success was decided"} if rule.until_decided else {}
    if rule.ci_width:
        goals["narrow"] = f"the interval was at most {100 * rule.ci_width:g} points wide"
    reason = results["stopping"]["stopped_because"]
    if reason in goals:
        return [f"It stopped because {goals[reason]}."]
    ending = f"It ran out, at the limit of {rule.most_episodes} episodes," if reason else "It was cut short"
    return [f"{ending} before {' or '.join(goals.values())}."]


def describe_method(results: Mapping[str, Any]) -> list[str]:
    """For a report or a pair that a rule watched: one line on what its intervals are."""
    if (rule := Rule.of(results)) is None:
        return []
    shared = f", widened by Bonferroni's method so that {rule.intervals} hold at once" if rule.intervals > 1 else ""
    return [f"Each interval is an {METHOD}{shared}."]
