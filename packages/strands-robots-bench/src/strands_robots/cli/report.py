"""`strands-robots report`"""

from __future__ import annotations

import argparse
import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.core.files import Transaction, finish_writing
from strands_robots.evaluation import publishing, stored
from strands_robots.evaluation.folder import Output, as_json, require_own_page, save_report
from strands_robots.evaluation.page import Arm


def define(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `report`."""
    add = parser.add_argument
    add("folder", metavar="DIR", help="what `eval` or `compare` wrote, in any release")
    add("--json", action="store_true", help="print only the report, as `eval --json` or `compare --json` would")
    add("--overwrite", action="store_true", help="replace a report.html that strands-robots did not write")


def run(arguments: argparse.Namespace) -> int:
    """It needs no engine and no policy. The status is 0 whatever became of the evaluation."""
    folder = checks.path("DIR", arguments.folder)
    if not folder.is_dir():
        raise ArgumentError(f"{folder} is no folder.")
    finish_writing(folder)
    is_run = stored.holds_a_run(folder)
    if not (is_run or (folder / stored.COMPARISON).exists() or stored.run_folders(folder)):
        raise ArgumentError(f"{folder} holds no results of eval or compare.")
    with _held(folder, overwrite=arguments.overwrite) as output:
        fields, lines = _report_run(folder, output) if is_run else _report_comparison(folder, output)
    if output:
        lines.append(f"Page: {folder / stored.PAGE}")
    print(as_json(fields) if arguments.json else "\n".join(lines))
    return 0


@contextlib.contextmanager
def _held(folder: Path, *, overwrite: bool) -> Iterator[Output | None]:
    """Results can be read while a run is adding to them, and where they cannot be written."""
    try:
        if not overwrite:
            require_own_page(folder)
        transaction = Transaction(folder)
    except (ArgumentError, StateError, OSError) as error:
        print(f"Note: the page is left as it is. {error}", file=sys.stderr)
        transaction = None
    with transaction or contextlib.nullcontext():
        yield Output(folder, transaction) if transaction else None


def _report_run(folder: Path, output: Output | None) -> tuple[dict[str, Any], list[str]]:
    result = stored.read_run(folder)
    if output:
        if not result.is_saved:
            save_report(output, output.root, result)
        publishing.write_page(output, [publishing.run_arm(result)], [])
        output.commit()
    error = result.report["error"]
    return result.report, [*publishing.describe_run(result), *([f"It ended in an error. {error}"] if error else [])]


def _report_comparison(folder: Path, output: Output | None) -> tuple[dict[str, Any], list[str]]:
    labels, runs, stored_pairs = stored.read_comparison(folder)
    labels = labels or publishing.label_runs([run.setup for run in runs])
    arms = [Arm(label, run) for label, run in zip(labels, runs, strict=True)]
    pairs = publishing.pair_up(arms) if stored_pairs is None else stored_pairs
    if output:
        unsaved = [run for run in runs if run.log and not run.is_saved]
        for run in unsaved:
            assert run.log
            save_report(output, run.log.path.absolute().parent, run)
        if pairs and (unsaved or not (folder / stored.COMPARISON).exists()):
            publishing.save_comparison(output, arms, pairs)
        else:
            publishing.write_page(output, arms, pairs)
            output.commit()
    return publishing.comparison_fields(arms, pairs), publishing.describe_comparison(arms, pairs)
