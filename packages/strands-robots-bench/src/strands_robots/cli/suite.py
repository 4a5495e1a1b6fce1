"""What `eval`, `compare` and `report` do with a suite."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence

from strands_robots.cli import options
from strands_robots.core.errors import StateError, first_few
from strands_robots.core.files import Transaction
from strands_robots.evaluation import stopping, suite_folder, suite_table
from strands_robots.evaluation.folder import Output, as_json, choose_folder
from strands_robots.evaluation.plan import Plan
from strands_robots.evaluation.setup import Evaluator
from strands_robots.evaluation.suite_results import SuiteResults
from strands_robots.evaluation.suite_run import SuiteRun
from strands_robots.evaluation.suites import Suite
from strands_robots.evaluation.tables import format_table

_MOST_NAMED = 5


def run(
    arguments: argparse.Namespace, suite: Suite, plan: Plan, make_runs: Callable[[], Sequence[Evaluator]]
) -> SuiteResults:
    """Run it and print its results. Then raise if it was stopped, or if a task met an error."""
    interrupt = None
    with options.running(arguments):
        runs = make_runs()
        path = choose_folder(arguments.out, suite.name)
        with Transaction(path) as transaction:
            job = SuiteRun(suite, runs, plan, Output(path, transaction))
            try:
                job.run(arguments.failure_videos)
            except KeyboardInterrupt as error:
                interrupt = error
    results = job.results
    if arguments.json:
        print(as_json(results.as_json()))
    elif job.is_saved:
        print("\n".join([*describe(results), suite_folder.where_to_look(path)]))
    if interrupt:
        raise interrupt
    if results.errors:
        raise StateError(_explain(results))
    stopping.raise_if_asked()
    return results


def describe(results: SuiteResults) -> list[str]:
    """A suite's summary."""
    headings, rows = suite_table.cells(results)
    table = format_table([headings, *([texts[heading] for heading in headings] for _, texts in rows)])
    parts = (suite_table.verdicts, suite_table.explanations, suite_table.notes, suite_table.problems)
    return [suite_table.heading(results), *table, *(line for part in parts for line in part(results))]


def _explain(results: SuiteResults) -> str:
    name, error = next(iter(results.errors.items()))
    failed = first_few(results.errors, _MOST_NAMED)
    return f"{len(results.errors)} of {len(results.tasks)} tasks ended in an error: {failed}. In {name}: {error}"
