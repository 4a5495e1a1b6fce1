"""A suite's results as one table: in a terminal, as CSV, and as the cells and notes of its page."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from strands_robots.evaluation import rules, verdict
from strands_robots.evaluation.page import describe_variations, storage_caveats, variations_of
from strands_robots.evaluation.suite_results import SuiteResults
from strands_robots.evaluation.tables import format_csv
from strands_robots.simulation.scores import caveats, conventions_note, stopping_places
from strands_robots.simulation.statistics import percentages

Row = dict[str, Any]
"""One run of one task, by the CSV's columns. What does not apply is absent or None."""

MEAN = "(mean)"
_RATE_COLUMNS = ("task", "run", "status", "episodes", "successes", "success_rate", "ci95_low", "ci95_high")
_OTHER_COLUMNS = ("avg_steps", "avg_reward", "avg_progress", "commonest_stop", "vary", "stopped_because")
_PAIR_COLUMNS = (
    "difference",
    "difference_ci95_low",
    "difference_ci95_high",
    "p_value",
    "adjusted_p_value",
    "differs_in",
)


def rows(results: SuiteResults) -> list[Row]:
    """Each task's runs, and then their means."""
    return [*(row for name in results.tasks for row in _task_rows(results, name)), *_mean_rows(results)]


def _task_rows(results: SuiteResults, name: str) -> Iterator[Row]:
    arms, pairs = results.tasks[name]
    status = "error" if name in results.errors else "unfinished" if name in results.unfinished else "finished"
    for run, label in enumerate(results.manifest.labels):
        row = {"task": name, "run": label, "status": status, "error": results.errors.get(name)}
        row |= _report_values(arms[run].run.report) if run < len(arms) else {}
        yield row | (_pair_values(pairs[run - 1]) if 0 < run <= len(pairs) else {})


def _mean_rows(results: SuiteResults) -> Iterator[Row]:
    for run, mean in enumerate(results.runs):
        row = {"task": MEAN, "run": mean["label"], "success_rate": mean["mean_success_rate"]}
        row |= _ends("ci95", mean["mean_success_ci95"])
        yield row | (_pair_values(results.pairs[run - 1]) if run else {})


def _report_values(report: Mapping[str, Any]) -> Row:
    row = {key: report.get(key) for key in ("avg_steps", "avg_reward", "avg_progress")}
    row |= {"episodes": report["net_episodes"], "vary": variations_of(report), **_outcome(report)}
    if report["success_measured"]:
        row |= {"successes": report["net_successes"], "success_rate": report["net_success_rate"]}
        row |= _ends("ci95", report["net_success_ci95"])
    if report.get("stages") and any((places := stopping_places(report)).values()):
        row["commonest_stop"] = max(places, key=places.__getitem__)
    return row


def _pair_values(pair: Mapping[str, Any]) -> Row:
    row = {key: pair.get(key) for key in ("difference", "p_value", "adjusted_p_value")}
    row["differs_in"] = " ".join(pair.get("differs_in", ()))
    return row | _ends("difference_ci95", pair["difference_ci95"]) | _outcome(pair)


def _ends(prefix: str, interval: list[float] | None) -> Row:
    return dict(zip((f"{prefix}_low", f"{prefix}_high"), interval or (), strict=False))


def _outcome(results: Mapping[str, Any]) -> Row:
    return {"stopped_because": results.get("stopping", {}).get("stopped_because")}


def as_csv(results: SuiteResults) -> str:
    """With every figure, unrounded."""
    columns = [*_RATE_COLUMNS, *(_PAIR_COLUMNS if results.manifest.compares else ()), *_OTHER_COLUMNS, "error"]
    return format_csv([columns, *(map(row.get, columns) for row in rows(results))])


def cells(results: SuiteResults) -> tuple[list[str], list[tuple[Row, dict[str, str]]]]:
    """The headings of the columns that have something, and each row with its texts by heading."""
    texts = [(row, _texts(results, row)) for row in rows(results)]
    return [heading for heading in texts[0][1] if any(own[heading] for _, own in texts)], texts


def _texts(results: SuiteResults, row: Row) -> dict[str, str]:
    compares = results.manifest.compares
    rate, interval = _with_interval(row, "success_rate", "ci95", "%")
    difference, difference_interval = _with_interval(row, "difference", "difference_ci95", "", sign="+")
    return {
        "task": row["task"] if "status" in row else _mean_name(results),
        "run": row["run"] if compares else "",
        "successes": f"{row['successes']} of {row['episodes']}" if "successes" in row else "",
        "rate": rate,
        "95% interval": interval,
        "steps": "" if compares or row.get("avg_steps") is None else f"{row['avg_steps']:.1f}",
        "progress": "" if row.get("avg_progress") is None else f"{percentages(row['avg_progress'])[0]}%",
        "commonest stop": "" if compares else row.get("commonest_stop", ""),
        "difference": difference,
        "its interval": difference_interval,
        "adjusted p": "" if row.get("adjusted_p_value") is None else verdict.p_text(row["adjusted_p_value"]),
        "differs in": row.get("differs_in", "").replace(" ", ", "),
        "stopped": (row.get("stopped_because") or "").replace("_", " "),
        "status": "" if row.get("status", "finished") == "finished" else row["status"],
    }


def _mean_name(results: SuiteResults) -> str:
    count = len(results.rated)
    return "no mean" if results.why_no_mean else f"mean of {count} task{'s' if count > 1 else ''}"


def _with_interval(row: Row, key: str, prefix: str, unit: str, sign: str = "") -> tuple[str, str]:
    if row.get(key) is None:
        return "", ""
    value, low, high = percentages(row[key], row[f"{prefix}_low"], row[f"{prefix}_high"], sign=sign)
    return f"{value}{unit}", f"{low}{unit} to {high}{unit}"


def heading(results: SuiteResults) -> str:
    """What ran."""
    manifest = results.manifest
    title = manifest.name + (f" (version {manifest.version})" if manifest.version else "")
    return f"{title}: {describe_runs(results)}"


def describe_runs(results: SuiteResults) -> str:
    """The policies, the engines and the seed."""
    seeds = [f"seed {own.arms[0].run.report['seed']}" for own in results.tasks.values() if own.arms]
    return ", ".join([*results.manifest.labels, *seeds[:1]])


def verdicts(results: SuiteResults) -> list[str]:
    """For each later run: whether its mean differs from the first's, and in how many tasks its rate does."""
    lines = []
    for run, pair in enumerate(results.pairs if not results.why_no_mean else ()):
        changes = [own.pairs[run] for own in results.tasks.values()]
        shown = [change["difference"] for change in changes if "success" in change["differs_in"]]
        way = "less" if pair["difference"] < 0 else "more"
        whole = f"It succeeds {way} often on average." if pair["differs_in"] else "No difference in the mean is shown."
        worse = sum(difference < 0 for difference in shown)
        counts = (
            f"Its rate is shown to be lower in {worse} of {len(changes)} tasks, and higher in {len(shown) - worse}."
        )
        tasks = counts if shown else "No task's rate is shown to differ."
        lines.append(f"{pair['second']} against {pair['first']}: {whole} {tasks}")
    return lines


def explanations(results: SuiteResults) -> list[str]:
    """What the table's numbers are."""
    lines = rules.describe_method({"stopping": results.rule.as_json()}) if results.rule else []
    if results.manifest.compares:
        method = (
            "Bonferroni's method over all tasks and runs"
            if results.rule
            else "Holm's method over all tasks, runs and measures"
        )
        first = results.manifest.labels[0]
        lines.append(f"The difference from {first} is in points of success, and its p is adjusted by {method}.")
    return lines


def problems(results: SuiteResults) -> list[str]:
    """The errors, and why there is no mean."""
    errors = _by_text(
        results, [(name, f"The run ended in an error. {error}") for name, error in results.errors.items()]
    )
    return [*errors, *filter(None, [results.why_no_mean])]


def notes(results: SuiteResults) -> list[str]:
    """What a reader must know of each task's runs."""
    lines = []
    for run, label in enumerate(results.manifest.labels):
        reports = {name: own.arms[run].run.report for name, own in results.tasks.items() if run < len(own.arms)}
        prefix = f"{label}: " if results.manifest.compares else ""
        for name, report in reports.items():
            own = [*conventions_note(report), *caveats(report), *storage_caveats(report)]
            own += [] if report["success_measured"] else ["It has no success clause, so the mean leaves it out."]
            lines += [(name, line) for line in (*describe_variations(report), *(prefix + line for line in own))]
    return _by_text(results, lines)


def _by_text(results: SuiteResults, lines: list[tuple[str, str]]) -> list[str]:
    """Each text once, after the tasks that it is of, unless that is all of them."""
    tasks = defaultdict[str, dict[str, None]](dict)
    for name, line in lines:
        tasks[line][name] = None
    return [
        line if len(names) == len(results.tasks) else f"{', '.join(names)}: {line}" for line, names in tasks.items()
    ]
