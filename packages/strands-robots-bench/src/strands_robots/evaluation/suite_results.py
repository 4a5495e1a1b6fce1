"""What a suite's tasks add up to: each run's mean, the differences between the means, and the corrected tests."""

from __future__ import annotations

import copy
import dataclasses
import functools
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from strands_robots.core.errors import first_few
from strands_robots.evaluation import comparison, means, publishing, rules, samples
from strands_robots.evaluation.log import FORMAT_VERSION
from strands_robots.evaluation.paired import LEVEL
from strands_robots.evaluation.publishing import Findings
from strands_robots.evaluation.sequential import DIFFERENCE, RATE

_MOST_NAMED = 5


@dataclasses.dataclass(frozen=True)
class Manifest:
    """What a suite's command set out to run. It is stored with the first episode, so that no task can go missing."""

    name: str
    version: int | None
    labels: Sequence[str]
    """One for each run. Several make it a comparison."""
    tasks: Sequence[str]

    @property
    def compares(self) -> bool:
        """Whether it is `compare`'s."""
        return len(self.labels) > 1


class SuiteResults:
    """The results of all tasks. There is a mean only if every task is finished, so that none can be hidden in it.

    Args:
        manifest: The suite and its runs.
        findings: What each task has, by its name.
        errors: Why a task ended, for those that met an error.
    """

    def __init__(self, manifest: Manifest, findings: Mapping[str, Findings], errors: Mapping[str, str]) -> None:
        self.manifest = manifest
        found = {name: findings.get(name, Findings([], [])) for name in manifest.tasks}
        self.tasks = {name: own._replace(pairs=copy.deepcopy(own.pairs)) for name, own in found.items()}
        self.errors = {name: error for name, own in found.items() if (error := errors.get(name) or own.error)}
        self.unfinished = [
            name for name, own in found.items() if name in self.errors or not own.is_finished(len(manifest.labels))
        ]
        self.rated = [name for name, own in found.items() if own.arms and own.arms[0].run.report["success_measured"]]
        """The tasks that the mean is over."""
        self.runs = [{"label": label, **self._mean_rate(run)} for run, label in enumerate(manifest.labels)]
        self.pairs = [self._mean_difference(run) for run in range(1, len(manifest.labels))]
        comparison.correct([*self.pairs, *(pair for own in self.tasks.values() for pair in own.pairs)])

    @functools.cached_property
    def why_no_mean(self) -> str | None:
        """A sentence, unless there is a mean."""
        if self.unfinished:
            return f"There is no mean, because these tasks did not finish: {first_few(self.unfinished, _MOST_NAMED)}."
        if not self.rated:
            return "There is no mean, because no task has a success clause."
        if won := [name for name in self.rated if self.tasks[name].was_won_at_reset]:
            return f"There is no mean, because every episode was won at reset in {first_few(won, _MOST_NAMED)}."
        return None

    @functools.cached_property
    def rule(self) -> rules.Rule | None:
        """If any task's episodes were counted by one, the means are anytime-valid too."""
        reports = (arm.run.report for own in self.tasks.values() for arm in own.arms)
        return next(filter(None, map(rules.Rule.of, reports)), None)

    def _mean_rate(self, run: int) -> dict[str, Any]:
        if self.why_no_mean:
            return {"mean_success_rate": None, "mean_success_ci95": None}
        runs = [self.tasks[name].arms[run].run for name in self.rated]
        tasks = [samples.successes(own.report["episodes"], own.fingerprints) for own in runs]
        return {"mean_success_rate": means.mean(tasks), "mean_success_ci95": self._interval(tasks, RATE)}

    def _mean_difference(self, run: int) -> dict[str, Any]:
        pair: dict[str, Any] = {"first": self.manifest.labels[0], "second": self.manifest.labels[run], "differs_in": []}
        pair |= dict.fromkeys(("difference", "difference_ci95", "p_value", "adjusted_p_value"))
        if self.why_no_mean:
            return pair
        arms = [self.tasks[name].arms for name in self.rated]
        tasks = [comparison.success_changes(own[0].run, own[run].run) for own in arms]
        low, high = self._interval(tasks, DIFFERENCE)
        pair |= {"difference": means.mean(tasks), "difference_ci95": [low, high]}
        if self.rule:  # it can leave out zero only if a task's does, so it adds no chance of a false alarm
            return pair | {"stopping": self.rule.as_json(), "differs_in": [] if low < 0 < high else ["success"]}
        return pair | {"p_value": means.p_value(tasks)}

    def _interval(self, tasks: Sequence[samples.Samples], bounds: tuple[float, float]) -> list[float]:
        """Tasks that a rule stopped share no count of episodes. The mean of intervals that hold at once holds too."""
        if self.rule is None:
            return means.interval(tasks, bounds)
        level = LEVEL / (len(tasks) * max(len(self.manifest.labels) - 1, 1))
        intervals = filter(None, (rules.interval(own, bounds, level) for own in tasks))
        return [statistics.fmean(ends) for ends in zip(*intervals, strict=True)]

    def as_json(self) -> dict[str, Any]:
        """The content of `suite.json`."""
        manifest = self.manifest
        fields: dict[str, Any] = {"format_version": FORMAT_VERSION, "suite": manifest.name}
        fields["suite_version"] = manifest.version
        fields |= {"runs": self.runs, "pairs": self.pairs} if manifest.compares else self.runs[0]
        fields |= {"tasks_in_mean": [] if self.why_no_mean else self.rated}
        fields |= {"unfinished": self.unfinished, "errors": self.errors}
        return fields | {"tasks": {name: self._task_json(name) for name in manifest.tasks}}

    def _task_json(self, name: str) -> dict[str, Any]:
        own = self.tasks[name]
        if self.manifest.compares:
            return publishing.comparison_fields(*own) | {"error": self.errors.get(name)}
        return (own.arms[0].run.report if own.arms else {"benchmark": name}) | {"error": self.errors.get(name)}
