"""`strands-robots compare`"""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import re

from strands_robots.cli import options
from strands_robots.core.errors import ArgumentError
from strands_robots.core.files import Transaction, uninterrupted
from strands_robots.evaluation import publishing, stored
from strands_robots.evaluation.campaign import Campaign, Plan
from strands_robots.evaluation.films import film_misses
from strands_robots.evaluation.folder import (
    Output,
    as_json,
    choose_folder,
    require_own_page,
    results_in,
    save_report,
)
from strands_robots.evaluation.page import Arm
from strands_robots.evaluation.resume import CURE
from strands_robots.evaluation.setup import Evaluator
from strands_robots.evaluation.stored import COMPARISON, PAGE
from strands_robots.evaluation.twins import require_different
from strands_robots.simulation.benchmark import find_benchmark
from strands_robots.simulation.factory import DEFAULT_BACKEND


def define(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `compare`."""
    options.add_setup(parser, several=True)
    add = parser.add_argument
    add("--backends", "--backend", default=DEFAULT_BACKEND, metavar="B,B", help="engines, each NAME[:KEY=VALUE]")
    add("--policy", action="append", metavar="P", help="as for eval, with options as P:KEY=VALUE; repeatable")
    options.add_plan(parser)


def run(arguments: argparse.Namespace) -> int:
    """Each later run is compared with the first. The status does not depend on whether they differ."""
    plan = options.read_plan(arguments, whole_traces=True)
    with options.running(arguments), contextlib.ExitStack() as stack:
        evaluators = _evaluators(arguments)
        path = choose_folder(arguments.out, evaluators[0].name)
        output = Output(path, stack.enter_context(Transaction(path)))
        campaigns = _campaigns(evaluators, plan, output)
        labels = publishing.label_runs([vars(evaluator.setup) for evaluator in evaluators])
        arms, pairs = _compare(campaigns, labels, output)
        _add_films(campaigns, arms, pairs, output, arguments.failure_videos)
    lines = [*publishing.describe_comparison(arms, pairs), f"Report: {path / PAGE}"]
    print(as_json(publishing.comparison_fields(arms, pairs)) if arguments.json else "\n".join(lines))
    return 0


def _evaluators(arguments: argparse.Namespace) -> list[Evaluator]:
    """Every name is checked before the first run, which may be long."""
    backends = re.split(r"\s*,\s*", arguments.backends.strip())
    policies = arguments.policy or ["mock"]
    if len(backends) * len(policies) < 2:
        raise ArgumentError("There is nothing to compare. Give several --backends, or --policy several times.")
    evaluators = [
        options.make_evaluator(arguments, backend=backend, policy=policy) for policy in policies for backend in backends
    ]
    if not find_benchmark(name := evaluators[0].name).measures_success:
        raise ArgumentError(f"{name!r} has no success clause, so there are no rates to compare.")
    require_different(evaluators)
    return evaluators


def _campaigns(evaluators: list[Evaluator], plan: Plan, output: Output) -> list[Campaign]:
    """One for each run, all for as many episodes as any has stored."""
    root = output.root
    stored_runs = stored.run_folders(output.root)
    if stored.holds_a_run(root):
        raise ArgumentError(f"{output.path} holds the result of a different evaluation. Choose another --out.")
    names = [f"run-{number}" for number in range(1, len(evaluators) + 1)]
    if plan.overwrite:
        output.obsolete = [root / name for name in (COMPARISON, PAGE) if (root / name).exists()]
        output.obsolete += (file for folder in stored_runs for file in results_in(folder, evaluators[0].name))
    elif extra := [folder.name for folder in stored_runs if folder.name not in names]:
        raise ArgumentError(f"{output.path} holds a comparison of more runs, such as {extra[0]}. {CURE}")
    elif (root / COMPARISON).exists() and not stored_runs:
        raise ArgumentError(f"{output.path / COMPARISON} is of no runs that this folder holds. {CURE}")
    else:
        require_own_page(root)
    campaigns = [Campaign(evaluator, plan, output, name) for evaluator, name in zip(evaluators, names, strict=True)]
    episodes = max(campaign.episodes for campaign in campaigns)
    for campaign in campaigns:
        campaign.plan = dataclasses.replace(plan, episodes=episodes)
    return campaigns


def _compare(campaigns: list[Campaign], labels: list[str], output: Output) -> tuple[list[Arm], publishing.Pairs]:
    """Run them all. However that ends, the folder's reports then cover all that it stores."""
    for campaign in campaigns[1:]:  # before the first run replaces anything, or adds to a different experiment
        if output.obsolete or campaign.records:
            campaign.rehearse()
            campaign.evaluator.unload_policy()
    try:
        for campaign in campaigns:
            campaign.run()
            campaign.evaluator.unload_policy()
            result = campaign.result()
            assert result
            options.require_complete(result.report)
    finally:
        with uninterrupted():
            saved = _save(campaigns, labels, output)
    return saved


def _save(campaigns: list[Campaign], labels: list[str], output: Output) -> tuple[list[Arm], publishing.Pairs]:
    results = [campaign.result() for campaign in campaigns]
    if not any(result and result.log for result in results):
        return [], []
    arms = []
    for label, campaign, result in zip(labels, campaigns, results, strict=True):
        assert campaign.folder
        if result and result.log:
            save_report(output, campaign.folder.path, result)
            arms.append(Arm(label, result))
        elif campaign.records:
            arms.append(Arm(label, stored.read_run(campaign.folder.path)))
    output.commit()
    pairs = publishing.pair_up(arms)
    if pairs:
        publishing.save_comparison(output, arms, pairs)
    return arms, pairs


def _add_films(campaigns: list[Campaign], arms: list[Arm], pairs: publishing.Pairs, output: Output, count: int) -> None:
    """Misses on which the runs disagree are the first to be filmed."""
    disputed = {episode for pair in pairs for episode in pair["disagreeing_episodes"]}
    filmed = []
    for campaign, arm in zip(campaigns, arms, strict=True):
        filmed.append(arm._replace(films=film_misses(campaign.evaluator, arm.run.report, count, disputed)))
        campaign.evaluator.unload_policy()
    if any(arm.films for arm in filmed):
        publishing.write_page(output, filmed, pairs)
        output.commit()
