"""`strands-robots eval`"""

from __future__ import annotations

import argparse
import contextlib
import math
import sys
from collections.abc import Sequence
from typing import Any

from strands_robots.cli import options
from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.core.files import Transaction, uninterrupted
from strands_robots.evaluation import publishing, stored, suites
from strands_robots.evaluation.campaign import Campaign
from strands_robots.evaluation.folder import Output, as_json, choose_folder
from strands_robots.evaluation.plan import Plan
from strands_robots.evaluation.references import open_benchmark
from strands_robots.evaluation.schedule import Scheduler
from strands_robots.evaluation.studies import Evaluation
from strands_robots.simulation.scores import summarize
from strands_robots.simulation.statistics import percentages

TOO_LOW = 3
"""The exit status of an evaluation that ran, and missed `--min-success-rate`."""


def define(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `eval`."""
    options.add_setup(parser, suites=True)
    options.add_plan(parser)
    add = parser.add_argument
    add("--ci-width", type=float, metavar="W", help="stop once the rate's interval is this narrow, such as 0.1")
    add(
        "--min-success-rate",
        type=float,
        metavar="R",
        help="exit with status 3 if the rate, or a suite's mean, is lower",
    )
    add("--video", action="store_true", help="film each episode, into --out or a new folder in runs/")
    add("--rerun", type=int, metavar="I", help="run only episode I, and film it")


def run(arguments: argparse.Namespace) -> int:
    """The status is 0 whenever the evaluation ran, whatever the policy scored, unless a least rate is given."""
    suite = suites.choose(arguments.benchmarks)
    benchmarks = suite.benchmarks if suite else arguments.benchmarks
    plan = options.read_plan(arguments, intervals=len(benchmarks), video=arguments.video)
    _check_options(arguments, plan, benchmarks, is_suite=suite is not None)
    if suite is None:
        return _judge("success rate", _run_one(arguments, plan)["net_success_rate"], arguments.min_success_rate)
    from strands_robots.cli import suite as suite_command

    results = suite_command.run(
        arguments, suite, plan, lambda: [options.make_evaluator(arguments, benchmark=benchmarks[0])]
    )
    return _judge("mean success rate", results.runs[0]["mean_success_rate"], arguments.min_success_rate)


def _check_options(arguments: argparse.Namespace, plan: Plan, benchmarks: Sequence[str], *, is_suite: bool) -> None:
    least = checks.optional(checks.number, "--min-success-rate", arguments.min_success_rate, 0, 1)
    if checks.optional(checks.integer, "--rerun", arguments.rerun, 0) is not None:
        if plan.overwrite or plan.ray:
            raise ArgumentError(
                "--rerun runs one episode here and replaces nothing, so it takes no --overwrite or --ray."
            )
        if plan.rule or least is not None:
            raise ArgumentError("--rerun runs one episode, so it takes no --ci-width or --min-success-rate.")
        if is_suite:
            raise ArgumentError("--rerun takes one benchmark. Name the task, and give its own folder as --out.")
    if plan.rule:
        options.require_rates(benchmarks, "for --ci-width")
    if least is not None and not any(open_benchmark(benchmark).measures_success for benchmark in benchmarks):
        options.require_rates(benchmarks, "for --min-success-rate")


def _run_one(arguments: argparse.Namespace, plan: Plan) -> dict[str, Any]:
    with options.running(arguments), contextlib.ExitStack() as stack:
        evaluator = options.make_evaluator(arguments, benchmark=arguments.benchmarks[0])
        output = None
        if arguments.out is not None or plan.video or arguments.rerun is not None:
            path = choose_folder(arguments.out, evaluator.name)
            output = Output(path, stack.enter_context(Transaction(path)))
        study = Evaluation(evaluator, plan, output)
        if arguments.rerun is None:
            report, lines = _evaluate(study, plan, arguments.failure_videos)
        else:
            report, lines = _rerun(study.campaigns[0], arguments.rerun)
    if arguments.json:
        print(as_json(report))
    elif not report["error"]:
        print("\n".join(lines))
    options.require_complete(report)
    return report


def _evaluate(study: Evaluation, plan: Plan, failure_videos: int) -> tuple[dict[str, Any], list[str]]:
    scheduler = Scheduler([study], plan)
    try:
        with scheduler.connected():
            scheduler.run(study.campaigns)
    finally:
        with uninterrupted():
            study.save()
    result = study.findings.arms[0].run
    lines = publishing.describe_run(result)
    if study.output and result.log:
        lines.append(publishing.where_to_look(study.output))
        scheduler.film(failure_videos)
    return result.report, lines


def _rerun(campaign: Campaign, episode: int) -> tuple[dict[str, Any], list[str]]:
    report, repeats = campaign.rerun(episode)
    heading = publishing.run_heading(stored.Run(vars(campaign.evaluator.setup), {}, report, None))
    lines = [heading, *summarize(report), *(f"Video: {path}" for path in report["video_paths"])]
    if repeats is not None:
        lines.append("It repeats the stored record." if repeats else "It differs from the stored record.")
    return report, lines


def _judge(measure: str, rate: float | None, least: float | None) -> int:
    """The rate itself decides, and not an end of its interval. Episodes that were won at reset earn nothing."""
    if least is None or (rate is not None and (rate >= least or math.isclose(rate, least))):
        return 0
    sys.stdout.flush()  # so that a log has this after the summary
    if rate is None:
        print(f"Failed: there is no {measure} to hold against --min-success-rate.", file=sys.stderr)
    else:
        found, wanted = percentages(rate, least)
        print(f"Failed: the {measure} is {found}%, and --min-success-rate asks for {wanted}%.", file=sys.stderr)
    return TOO_LOW
