"""`strands-robots report`"""

from __future__ import annotations

import argparse
import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from strands_robots.cli import suite
from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.core.files import Transaction, finish_writing
from strands_robots.evaluation import publishing, stored
from strands_robots.evaluation.folder import Output, as_json, require_own_page
from strands_robots.evaluation.rereading import reread
from strands_robots.evaluation.suite_folder import reread_suite


def define(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `report`."""
    add = parser.add_argument
    add("folder", metavar="DIR", help="what `eval`, `compare` or `sweep` wrote, in any release")
    add("--json", action="store_true", help="print only the report, as that command's --json would")
    add("--overwrite", action="store_true", help="replace a report.html that strands-robots did not write")


def run(arguments: argparse.Namespace) -> int:
    """It needs no engine and no policy. The status is 0 whatever became of the evaluation."""
    folder = checks.path("DIR", arguments.folder)
    if not folder.is_dir():
        raise ArgumentError(f"{folder} is no folder.")
    finish_writing(folder)
    manifests = (folder / name for name in (stored.SUITE, stored.SWEEP))
    if not (stored.holds_a_run(folder) or stored.holds_a_comparison(folder) or any(map(Path.exists, manifests))):
        raise ArgumentError(f"{folder} holds no results of eval or compare, and none of sweep.")
    with _held(folder, overwrite=arguments.overwrite) as output:
        fields, lines = _report(folder, output, overwrite=arguments.overwrite)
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


def _report(folder: Path, output: Output | None, *, overwrite: bool) -> tuple[dict[str, Any], list[str]]:
    """The JSON and the summary."""
    arms, pairs = reread(folder, output)
    if not arms and (folder / stored.SWEEP).exists():
        from strands_robots.sweep import folder as sweeps

        return sweeps.report(folder, output)
    if not arms:
        results = reread_suite(folder, output, overwrite=overwrite)
        return results.as_json(), suite.describe(results)
    if not stored.holds_a_run(folder):
        return publishing.comparison_fields(arms, pairs), publishing.describe_comparison(arms, pairs)
    result = arms[0].run
    error = result.report["error"]
    return result.report, [*publishing.describe_run(result), *([f"It ended in an error. {error}"] if error else [])]
