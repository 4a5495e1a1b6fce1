"""Turns finished runs into what users read: the summary, the JSON and the page."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from strands_robots.evaluation import comparison, rules, verdict
from strands_robots.evaluation.films import films_on
from strands_robots.evaluation.folder import Output, as_json, save_report
from strands_robots.evaluation.keys import hide_key
from strands_robots.evaluation.log import FORMAT_VERSION
from strands_robots.evaluation.page import Arm, describe_variations, render_page, storage_caveats
from strands_robots.evaluation.references import proper_backend
from strands_robots.evaluation.stored import COMPARISON, PAGE, REPORT, Run, engine_of
from strands_robots.simulation.scores import describe_path, summarize

Pairs = list[dict[str, Any]]


class Findings(NamedTuple):
    """One benchmark's results: its runs, and each later one against the first."""

    arms: list[Arm]
    pairs: Pairs

    @property
    def error(self) -> str | None:
        """That of the first run that met one."""
        return next(filter(None, (arm.run.report["error"] for arm in self.arms)), None)

    @property
    def was_won_at_reset(self) -> bool:
        """Whether that leaves a run with no rate, or a pair with no difference."""
        rates = [arm.run.report["net_success_rate"] for arm in self.arms]
        return None in (*rates, *(pair["difference"] for pair in self.pairs))

    def is_finished(self, runs: int) -> bool:
        """Whether so many runs have all the episodes that were asked of them."""
        reports = [arm.run.report for arm in self.arms]
        if len(reports) < runs or self.error or len({report["episodes_completed"] for report in reports}) > 1:
            return False
        return not any(own.get("stopped_early") or rules.is_open(own) for own in (*reports, *self.pairs))


def _title(report: dict[str, Any]) -> str:
    return f"{report['benchmark']} (version {report['benchmark_version']})"


def run_heading(run: Run) -> str:
    """What ran, and where."""
    return f"{_title(run.report)} in {engine_of(run.setup, run.report)}, seed {run.report['seed']}"


def describe_run(run: Run) -> list[str]:
    """An evaluation's summary."""
    report = run.report
    lines = [run_heading(run), *describe_variations(report), *summarize(report), *storage_caveats(report)]
    lines += [*rules.describe_outcome(report), *rules.describe_method(report)]
    if report["episodes"]:
        failures = f"; {report['n_failure']} ended in the failure clause" if report["n_failure"] else ""
        lines.append(f"Mean episode: {report['avg_steps']:.1f} steps, reward {report['avg_reward']:.2f}{failures}.")
    if resumed := report["episodes_resumed"]:
        lines.append(f"Resumed: {resumed} episodes were there already.")
    if resumed < report["n_episodes"] and "sequential_reason" in report and run.is_saved:
        lines.append(describe_path(report))
    if videos := report["video_paths"]:
        lines.append(f"Video: {videos[0]}" + (f" and {len(videos) - 1} more" if len(videos) > 1 else ""))
    return lines


def where_to_look(output: Output) -> str:
    """The last line of an evaluation's summary."""
    return f"Report: {output.path / REPORT} and {PAGE}"


def label_runs(setups: Sequence[dict[str, Any]]) -> list[str]:
    """Each run of a comparison by what sets it apart: its policy, its engine, or both."""
    policies = [hide_key(setup["policy"]) for setup in setups]
    engines = [proper_backend(setup["backend"]) for setup in setups]
    columns = [column for column in (policies, engines) if len(set(column)) > 1] or [policies, engines]
    return [" in ".join(parts) for parts in zip(*columns, strict=True)]


def pair_up(arms: Sequence[Arm]) -> Pairs:
    """Each later run against the first, on the episodes that both have. The tests are corrected together."""
    first = arms[0]
    pairs = Pairs()
    for arm in arms[1:]:
        assert first.run.log
        assert arm.run.log
        shared = range(min(side.run.report["episodes_completed"] for side in (first, arm)))
        rates = [side.run.report["control_frequency"] for side in (first, arm)]
        rule = rules.Rule.of(first.run.report) or rules.Rule.of(arm.run.report)
        compared = comparison.compare(first.run.log, arm.run.log, shared, rates, rule)
        pairs.append({"first": first.label, "second": arm.label} | compared)
    comparison.correct(pairs)
    return pairs


def comparison_fields(arms: Sequence[Arm], pairs: Pairs) -> dict[str, Any]:
    """The content of `comparison.json`."""
    runs = [{"label": arm.label} | arm.run.report for arm in arms]
    return {"format_version": FORMAT_VERSION, "runs": runs, "pairs": pairs}


def describe_comparison(arms: Sequence[Arm], pairs: Pairs) -> list[str]:
    """A comparison's summary."""
    report = arms[0].run.report
    lines = [f"{_title(report)}, seed {report['seed']}", *describe_variations(report)]
    for arm in arms:
        lines += [f"{arm.label}: {line}" for line in (*summarize(arm.run.report), *storage_caveats(arm.run.report))]
    if not pairs:
        lines.append("The comparison did not get past its first run.")
    return [*lines, *(line for pair in pairs for line in verdict.describe(pair))]


def write_page(output: Output, arms: Sequence[Arm], pairs: Pairs) -> None:
    """Add the page to the next commit. A run with no new films keeps those that the present page has."""
    kept = films_on(output.root / PAGE)
    shown = list(arms)
    for i, (arm, old) in enumerate(zip(arms, kept, strict=False)):
        if old and (not arm.films or isinstance(arm.films, str)):
            shown[i] = arm._replace(films=old)
    output.write(output.root / PAGE, render_page(shown, pairs))


def run_arm(run: Run) -> Arm:
    """An evaluation as the only one on its page."""
    return Arm(f"{run.setup['policy']} in {engine_of(run.setup, run.report)}", run)


def save_run(output: Output, run: Run) -> None:
    """Write an evaluation's report and page."""
    save_report(output, output.root, run)
    write_page(output, [run_arm(run)], [])
    output.commit()


def save_comparison(output: Output, arms: Sequence[Arm], pairs: Pairs) -> None:
    """Write a comparison's JSON and page."""
    output.write(output.root / COMPARISON, as_json(comparison_fields(arms, pairs)) + "\n")
    write_page(output, arms, pairs)
    output.commit()
