"""`strands-robots conformance`"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from tqdm import tqdm

from strands_robots.conformance import Report
from strands_robots.conformance.isolation import run_isolated
from strands_robots.conformance.runner import select
from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.core.files import whole_file
from strands_robots.evaluation.references import parse_options


def define(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `conformance`."""
    add = parser.add_argument
    add("backend", metavar="NAME_OR_module:Class")
    add("--only", action="append", default=[], metavar="ID", help="a check's id, or a pattern such as 'physics.*'")
    add("--option", action="append", default=[], metavar="KEY=VALUE", help="an argument for the backend")
    add("--timeout", type=float, default=600, metavar="S", help="for each check, compiling included (default: 600)")
    add("--json", action="store_true", help="print the whole report as JSON")
    add("--markdown", type=Path, metavar="FILE", help="also write the report there, for a README")
    add("--junit", type=Path, metavar="FILE", help="also write it there as JUnit XML, for CI")


def run(arguments: argparse.Namespace) -> int:
    """The status is 0 only if nothing failed and nothing was left unrun."""
    chosen = select(arguments.only)
    timeout = checks.positive("--timeout", arguments.timeout, 1e6)
    files = {Report.to_markdown: arguments.markdown, Report.to_junit: arguments.junit}
    for path in filter(None, files.values()):
        if path.is_dir() or not path.parent.is_dir():
            raise ArgumentError(f"{path} cannot be written: it must be a file in a folder that exists.")
    results = run_isolated(arguments.backend, chosen, parse_options(arguments.option), timeout)
    report = Report(arguments.backend, tuple(tqdm(results, total=len(chosen), unit="check", leave=False, disable=None)))
    print(json.dumps(report.to_dict(), indent=2) if arguments.json else report)
    for write, path in files.items():
        if path:
            with whole_file(path) as partial:
                partial.write_text(write(report), encoding="utf-8")
    return int(not report.ok)
