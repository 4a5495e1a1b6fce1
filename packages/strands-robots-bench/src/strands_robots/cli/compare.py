"""`strands-robots compare`"""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence

from strands_robots.cli import options
from strands_robots.core.errors import ArgumentError
from strands_robots.core.files import Transaction, uninterrupted
from strands_robots.evaluation import publishing, stopping, suites
from strands_robots.evaluation.campaign import require_finished
from strands_robots.evaluation.folder import Output, as_json, choose_folder
from strands_robots.evaluation.plan import Plan
from strands_robots.evaluation.schedule import Scheduler
from strands_robots.evaluation.setup import Evaluator
from strands_robots.evaluation.stored import PAGE
from strands_robots.evaluation.studies import Comparison
from strands_robots.evaluation.twins import require_different
from strands_robots.simulation.factory import DEFAULT_BACKEND


def define(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `compare`."""
    options.add_setup(parser, several=True, suites=True)
    add = parser.add_argument
    add("--backends", "--backend", default=DEFAULT_BACKEND, metavar="B,B", help="engines, each NAME[:KEY=VALUE]")
    add("--policy", action="append", metavar="P", help="as for eval, with options as P:KEY=VALUE; repeatable")
    options.add_plan(parser)
    add("--until-decided", action="store_true", help="stop once the success rates are shown to differ")
    add("--ci-width", type=float, metavar="W", help="stop once the difference's interval is this narrow, such as 0.1")


def run(arguments: argparse.Namespace) -> int:
    """Each later run is compared with the first. The status does not depend on whether they differ."""
    backends = re.split(r"\s*,\s*", arguments.backends.strip())
    runs = [{"backend": backend, "policy": policy} for policy in arguments.policy or ["mock"] for backend in backends]
    suite = suites.choose(arguments.benchmarks)
    benchmarks = suite.benchmarks if suite else arguments.benchmarks
    plan = options.read_plan(arguments, intervals=len(benchmarks) * max(len(runs) - 1, 1), paired=True)
    if len(runs) < 2:
        raise ArgumentError("There is nothing to compare. Give several --backends, or --policy several times.")
    options.require_rates(benchmarks, "to compare")
    if suite:
        from strands_robots.cli import suite as suite_command

        suite_command.run(arguments, suite, plan, lambda: _evaluators(arguments, benchmarks[0], runs))
        return 0
    with options.running(arguments):
        evaluators = _evaluators(arguments, benchmarks[0], runs)
        path = choose_folder(arguments.out, evaluators[0].name)
        with Transaction(path) as transaction:
            study = Comparison(evaluators, plan, Output(path, transaction))
            _compare(study, plan, arguments.failure_videos)
    lines = [*publishing.describe_comparison(*study.findings), f"Report: {path / PAGE}"]
    print(as_json(publishing.comparison_fields(*study.findings)) if arguments.json else "\n".join(lines))
    stopping.raise_if_asked()
    return 0


def _evaluators(arguments: argparse.Namespace, benchmark: str, runs: Sequence[dict[str, str]]) -> list[Evaluator]:
    """Every name is checked before the first run, which may be long."""
    evaluators = [options.make_evaluator(arguments, benchmark=benchmark, **chosen) for chosen in runs]
    require_different(evaluators)
    return evaluators


def _compare(study: Comparison, plan: Plan, failure_videos: int) -> None:
    """However the runs end, the folder's reports then cover all that it stores."""
    scheduler = Scheduler([study], plan)
    try:
        with scheduler.connected():
            for campaign in scheduler.to_rehearse():
                scheduler.rehearse(campaign)
            for _, campaigns in scheduler.steps():
                scheduler.run(campaigns)
                require_finished(campaigns)
    finally:
        with uninterrupted():
            study.save()
    scheduler.film(failure_videos)
