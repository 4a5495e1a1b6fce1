"""`strands-robots conformance`"""

from __future__ import annotations

import argparse
import json
from typing import Any

from tqdm import tqdm

from strands_robots.conformance import Report
from strands_robots.conformance.isolation import run_isolated
from strands_robots.conformance.runner import select
from strands_robots.core import checks
from strands_robots.evaluation.references import parse_options


def add_commands(commands: Any) -> None:
    """Add `conformance`."""
    parser = commands.add_parser("conformance", help="prove that a backend keeps the contract")
    add = parser.add_argument
    add("backend", metavar="NAME_OR_module:Class")
    add("--only", action="append", default=[], metavar="ID", help="a check's id, or a pattern such as 'physics.*'")
    add("--option", action="append", default=[], metavar="KEY=VALUE", help="an argument for the backend")
    add("--timeout", type=float, default=600, metavar="S", help="for each check, compiling included (default: 600)")
    add("--json", action="store_true", help="print the whole report as JSON")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    """The status is 0 only if nothing failed and nothing was left unrun."""
    chosen = select(arguments.only)
    timeout = checks.positive("--timeout", arguments.timeout, 1e6)
    results = run_isolated(arguments.backend, chosen, parse_options(arguments.option), timeout)
    report = Report(arguments.backend, tuple(tqdm(results, total=len(chosen), unit="check", leave=False, disable=None)))
    print(json.dumps(report.to_dict(), indent=2) if arguments.json else report)
    return int(not report.ok)
