"""Reads the results and comparison folders of any release. It needs no engine and no policy."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from strands_robots.core import checks
from strands_robots.core.datafile import located, require_version
from strands_robots.core.errors import ArgumentError
from strands_robots.evaluation import rules
from strands_robots.evaluation.log import FORMAT_VERSION, LOG, EpisodeLog, check_record, check_setup
from strands_robots.evaluation.references import proper_backend, split_options
from strands_robots.simulation.clock import DEFAULT_CONTROL_FREQUENCY
from strands_robots.simulation.scores import Record, score

REPORT = "report.json"
COMPARISON = "comparison.json"
SUITE = "suite.json"
SWEEP = "sweep.json"
PAGE = "report.html"
HEADER_KEYS = ("format_version", "setup", "sha256", "versions", "trajectories")
"""Those of the log's header that `report.json` repeats."""
_READ = ("benchmark", "policy", "robot_name", "seed", "success_measured", "control_frequency", "n_episodes")


@dataclasses.dataclass
class Run:
    """One evaluation's results."""

    setup: dict[str, Any]
    versions: dict[str, str]
    report: dict[str, Any]
    log: EpisodeLog | None
    is_saved: bool = True
    """Whether `report.json` covers all that the log holds."""

    @property
    def fingerprints(self) -> Mapping[int, str]:
        """Of the episodes that were stored without one."""
        return self.log.fingerprints if self.log else {}


def engine_of(setup: Mapping[str, Any], report: Mapping[str, Any]) -> str:
    """The engine that ran, by its own name, with the options that it was given."""
    return ":".join([report["engine"], *split_options(setup["backend"])[1]])


def complete_report(
    context: Mapping[str, Any], records: Mapping[int, Record], requested: int, log: EpisodeLog | None
) -> dict[str, Any]:
    """`context` with the scores of the episodes from 0 up to the first that is missing."""
    requested = max(requested, max(records, default=-1) + 1)
    scored = [records[i] for i in itertools.takewhile(records.__contains__, range(requested))]
    report = {**context, **score(context, scored, requested, log.fingerprints if log else None)}
    if rule := rules.Rule.of(context):
        report |= rules.rate_fields(rule, report, log.fingerprints if log else {})
    report["episodes_after_a_gap"] = len(records) - len(scored)
    report["resume_doubts"] = list(log.doubts) if log else context.get("resume_doubts", [])
    if log and log.header and log.header.get("report", {}).get("engine_repeatable") is False:
        report["engine_repeatable"] = False  # whichever device has added to them since
    report["error"] = context.get("error") or report["uncommanded_error"]
    report["episodes"] = report.pop("episodes")
    return report


def read_ours(path: Path, *required: str) -> dict[str, Any]:
    """`report.json` or `comparison.json`."""
    with located(path):
        try:
            content = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise ArgumentError(f"it is damaged, or strands-robots did not write it ({error}).") from None
        fields = checks.mapping("A file of results", content, required=("format_version", *required))
    require_version(path, fields["format_version"], FORMAT_VERSION)
    return fields


def holds_a_run(folder: Path) -> bool:
    """Whether it has the files of `eval --out`."""
    return (folder / LOG).exists() or (folder / REPORT).exists()


def holds_a_comparison(folder: Path) -> bool:
    """Whether it has the files of `compare`."""
    return (folder / COMPARISON).exists() or bool(run_folders(folder))


def require_kind(folder: Path, kind: str) -> None:
    """Refuse a folder that holds another kind of results. Not even `--overwrite` replaces those."""
    held = {
        "an evaluation": holds_a_run(folder),
        "a comparison": holds_a_comparison(folder),
        "a suite": (folder / SUITE).exists() and _is_ours(folder / SUITE),
        "a sweep": (folder / SWEEP).exists() and _is_ours(folder / SWEEP),
    }
    for other in filter(held.get, held):
        if other != kind:
            what = "the result of a different evaluation" if other == "an evaluation" else other
            raise ArgumentError(f"{folder} holds {what}. Choose another --out.")


def _is_ours(path: Path) -> bool:
    """A user's own suite file may have the same name."""
    with path.open("rb") as file:
        return b'"format_version"' in file.read(64)


def run_folders(folder: Path) -> list[Path]:
    """A comparison's `run-1`, `run-2` and so on, of those that hold something."""
    numbered = {int(path.name[4:]): path for path in folder.glob("run-*") if re.fullmatch(r"run-\d+", path.name)}
    return [numbered[number] for number in sorted(numbered) if holds_a_run(numbered[number])]


def read_run(folder: Path) -> Run:
    """From the log where there is one, since a run that was killed has stored more than it has reported."""
    log = EpisodeLog(folder / LOG)
    saved = read_ours(folder / REPORT, "setup") if (folder / REPORT).exists() else None
    if log.header is None:
        if saved is None:
            raise ArgumentError(f"{folder} holds no episode.")
        with as_damage(folder / REPORT):
            return run_from_report(saved)
    with as_damage(folder / REPORT if saved else folder / LOG):
        context = _context(saved or log.header.get("report") or _guess_context(log), log.header["setup"])
        report = complete_report(context, log.records, context["n_episodes"], log)
        is_saved = saved is not None and saved["episodes_completed"] == report["episodes_completed"]
        if saved and saved["episodes_completed"] > report["episodes_completed"]:
            raise ArgumentError(f"it reports {saved['episodes_completed']} episodes, and {LOG} has lost some of them.")
    if not is_saved:
        report["error"] = report["uncommanded_error"]
    return Run(log.header["setup"], log.header["versions"], report, log, is_saved)


def run_from_report(saved: Mapping[str, Any]) -> Run:
    """A report with no log beside it has no traces."""
    setup = check_setup(saved["setup"]) if "setup" in saved else {}
    records = {record["episode"]: record for record in map(check_record, saved["episodes"])}
    report = complete_report(_context(saved, setup), records, saved["n_episodes"], None)
    return Run(setup, saved.get("versions", {}), report, None)


def _context(saved: Mapping[str, Any], setup: Mapping[str, Any]) -> dict[str, Any]:
    """A stored report, with what later releases have added to reports."""
    fields = checks.mapping("The report", saved, required=_READ)
    checks.integer("n_episodes", fields["n_episodes"], 0)
    checks.positive("control_frequency", fields["control_frequency"])
    engine = split_options(proper_backend(setup["backend"]))[0] if setup else None
    defaults: dict[str, Any] = {"engine": engine, "benchmark_version": 1, "video_paths": [], "episodes_resumed": 0}
    return {key: value for key, value in fields.items() if key not in (*HEADER_KEYS, "label")} | {
        key: value for key, value in defaults.items() if key not in fields
    }


def _guess_context(log: EpisodeLog) -> dict[str, Any]:
    """Of a run of release 0.1 that was killed before its first report. Only its command line is known."""
    assert log.header
    setup = log.header["setup"]
    return {
        "benchmark": setup["benchmark"],
        "policy": setup["policy"],
        "robot_name": setup["robot"] or "the benchmark's robot",
        "seed": setup["seed"],
        "control_frequency": setup["control_frequency"] or DEFAULT_CONTROL_FREQUENCY,
        "success_measured": any(record["best_margin"] is not None for record in log.records.values()),
        "n_episodes": 0,
    }


@contextlib.contextmanager
def as_damage(path: Path, faults: tuple[type[Exception], ...] = (KeyError, TypeError)) -> Iterator[None]:
    """Around the reading of a stored file's fields: one that is missing or wrong is the file's fault."""
    with located(path):
        try:
            yield
        except ArgumentError:
            raise
        except faults as error:
            raise ArgumentError(f"it is damaged: {error} is missing or wrong.") from None


def read_comparison(folder: Path) -> tuple[list[str] | None, list[Run], list[dict[str, Any]] | None]:
    """The runs' labels, if they were stored; the runs; and the stored pairs, if there are no logs to find them from."""
    runs = [read_run(path) for path in run_folders(folder)]
    if not (folder / COMPARISON).exists():
        return None, runs, None
    saved = read_ours(folder / COMPARISON, "runs", "pairs")
    with as_damage(folder / COMPARISON):
        labels = [checks.text("label", run["label"]) for run in saved["runs"]]
        if len(runs) >= len(labels) and all(run.log for run in runs):
            return labels if len(runs) == len(labels) else None, runs, None
        return labels, list(map(run_from_report, saved["runs"])), saved["pairs"]
