"""`strands-robots compare`"""

from __future__ import annotations

import argparse
import contextlib
import json
import re
from typing import Any

from strands_robots.cli import options
from strands_robots.core.errors import ArgumentError
from strands_robots.evaluation import comparison
from strands_robots.evaluation.campaign import Campaign
from strands_robots.evaluation.folder import FORMAT_VERSION, choose_folder, held, write_whole
from strands_robots.evaluation.page import Arm, write_page
from strands_robots.evaluation.setup import Evaluator
from strands_robots.simulation.benchmark import find_benchmark
from strands_robots.simulation.factory import DEFAULT_BACKEND, load_backend
from strands_robots.simulation.policy_runner.reports import summarize


def add_commands(commands: Any) -> None:
    """Add `compare`."""
    parser = commands.add_parser("compare", help="run the same episodes in several engines, or with several policies")
    options.add_setup(parser, several=True)
    add = parser.add_argument
    add("--backends", "--backend", default=DEFAULT_BACKEND, metavar="B,B", help="engines, each NAME[:KEY=VALUE]")
    add("--policy", action="append", metavar="P", help="as for eval, with options as P:KEY=VALUE; repeatable")
    options.add_plan(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    """Each later run is compared with the first. The status does not depend on whether they differ."""
    plan = options.read_plan(arguments, whole_traces=True)
    with options.running(arguments), contextlib.ExitStack() as stack:
        evaluators = _evaluators(arguments)
        stack.enter_context(held(path := choose_folder(arguments.out, evaluators[0][1].name)))
        if (path / "report.json").exists() or (path / "episodes.jsonl").exists():
            raise ArgumentError(f"{path} holds the result of a different evaluation. Choose another --out.")
        campaigns, arms = [], []
        for number, (label, evaluator) in enumerate(evaluators, 1):
            stack.enter_context(held(own := path / f"run-{number}"))
            campaigns.append((label, Campaign(evaluator, plan, own)))
        for label, campaign in campaigns:
            arms.append(Arm(label, campaign, campaign.run()))
            options.require_complete(arms[-1].report)
        pairs = [
            {"first": arms[0].label, "second": arm.label}
            | comparison.compare(arms[0].log, arm.log, range(plan.episodes))
            for arm in arms[1:]
        ]
        runs = [{"label": arm.label, **arm.report} for arm in arms]
        text = json.dumps({"format_version": FORMAT_VERSION, "runs": runs, "pairs": pairs}, indent=2)
        write_whole(path / "comparison.json", text + "\n")
        write_page(path / "report.html", arms, pairs, arguments.failure_videos)
    lines = [f"{arms[0].report['benchmark']}, seed {arguments.seed}"]
    lines += [f"{arm.label}: {line}" for arm in arms for line in summarize(arm.report)]
    lines += [*(line for pair in pairs for line in comparison.describe(pair)), f"Report: {path / 'report.html'}"]
    print(text if arguments.json else "\n".join(lines))
    return 0


def _evaluators(arguments: argparse.Namespace) -> list[tuple[str, Evaluator]]:
    """Every name is checked before the first run, which may be long."""
    backends, policies = re.split(r"\s*,\s*", arguments.backends.strip()), arguments.policy or ["mock"]
    if len(backends) * len(policies) < 2:
        raise ArgumentError("There is nothing to compare. Give several --backends, or --policy several times.")
    evaluators = []
    for policy in policies:
        for backend in backends:
            evaluator = Evaluator(options.read_setup(arguments, backend=backend, policy=policy))
            load_backend(evaluator.backend)
            label = " in ".join([policy] * (len(policies) > 1) + [backend] * (len(backends) > 1))
            evaluators.append((label, evaluator))
    if not find_benchmark(evaluator.name).measures_success:
        raise ArgumentError(f"{evaluator.name!r} has no success clause, so there are no rates to compare.")
    return evaluators
