"""`strands-robots eval`"""

from __future__ import annotations

import argparse
import contextlib
from typing import Any

from strands_robots.cli import options
from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.core.files import Transaction, uninterrupted
from strands_robots.evaluation import publishing, stopping, stored
from strands_robots.evaluation.campaign import Campaign
from strands_robots.evaluation.films import film_misses
from strands_robots.evaluation.folder import Output, as_json, choose_folder, results_in
from strands_robots.simulation.scores import summarize


def define(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `eval`."""
    options.add_setup(parser)
    options.add_plan(parser)
    parser.add_argument("--video", action="store_true", help="film each episode, into --out or a new folder in runs/")
    parser.add_argument("--rerun", type=int, metavar="I", help="run only episode I, and film it")


def run(arguments: argparse.Namespace) -> int:
    """The status is 0 whenever the evaluation ran, whatever the policy scored."""
    plan = options.read_plan(arguments, video=arguments.video)
    episode = checks.optional(checks.integer, "--rerun", arguments.rerun, 0)
    if episode is not None and (plan.overwrite or plan.ray):
        raise ArgumentError("--rerun runs one episode here and replaces nothing, so it takes no --overwrite or --ray.")
    with options.running(arguments), contextlib.ExitStack() as stack:
        evaluator = options.make_evaluator(arguments)
        output = None
        if arguments.out is not None or plan.video or episode is not None:
            path = choose_folder(arguments.out, evaluator.name)
            output = Output(path, stack.enter_context(Transaction(path)))
            if (path / stored.COMPARISON).exists() or stored.run_folders(path):
                raise ArgumentError(f"{path} holds a comparison. Choose another --out.")
            output.obsolete = results_in(output.root, evaluator.name) if plan.overwrite else []
        campaign = Campaign(evaluator, plan, output)
        if episode is None:
            report, lines = _evaluate(campaign, output, arguments.failure_videos)
        else:
            report, lines = _rerun(campaign, episode)
    if arguments.json:
        print(as_json(report))
    elif not report["error"]:
        print("\n".join(lines))
    options.require_complete(report)
    return 0


def _evaluate(campaign: Campaign, output: Output | None, failure_videos: int) -> tuple[dict[str, Any], list[str]]:
    try:
        campaign.run()
    finally:
        with uninterrupted():
            result = campaign.result()
            if output and result and result.log:
                publishing.save_run(output, result)
    assert result
    lines = publishing.describe_run(result)
    if output and result.log:
        lines.append(publishing.where_to_look(output))
        if not stopping.is_asked() and (films := film_misses(campaign.evaluator, result.report, failure_videos)):
            publishing.write_page(output, [publishing.run_arm(result)._replace(films=films)], [])
            output.commit()
    return result.report, lines


def _rerun(campaign: Campaign, episode: int) -> tuple[dict[str, Any], list[str]]:
    report, repeats = campaign.rerun(episode)
    heading = publishing.run_heading(stored.Run(vars(campaign.evaluator.setup), {}, report, None))
    lines = [heading, *summarize(report), *(f"Video: {path}" for path in report["video_paths"])]
    if repeats is not None:
        lines.append("It repeats the stored record." if repeats else "It differs from the stored record.")
    return report, lines
