"""`strands-robots eval`"""

from __future__ import annotations

import argparse
import contextlib
import json
from typing import Any

from strands_robots.cli import options
from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.evaluation.campaign import Campaign
from strands_robots.evaluation.folder import OutputFolder, choose_folder, held
from strands_robots.evaluation.page import Arm, write_page
from strands_robots.evaluation.setup import Evaluator
from strands_robots.evaluation.watchdog import watchdog
from strands_robots.simulation.policy_runner.reports import summarize


def add_commands(commands: Any) -> None:
    """Add `eval`."""
    parser = commands.add_parser("eval", help="evaluate a policy on a benchmark")
    options.add_setup(parser)
    options.add_plan(parser)
    parser.add_argument("--video", action="store_true", help="film each episode, into --out or a new folder in runs/")
    parser.add_argument("--rerun", type=int, metavar="I", help="run only episode I, and film it")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    """The status is 0 whenever the evaluation ran, whatever the policy scored."""
    plan, rerun = options.read_plan(arguments, video=arguments.video), arguments.rerun is not None
    if rerun and (plan.overwrite or plan.ray):
        raise ArgumentError("--rerun runs one episode here and replaces nothing, so it takes no --overwrite or --ray.")
    with options.running(arguments), contextlib.ExitStack() as stack:
        evaluator, path = Evaluator(options.read_setup(arguments)), None
        if arguments.out is not None or plan.video or rerun:
            stack.enter_context(held(path := choose_folder(arguments.out, evaluator.name)))
        campaign = Campaign(evaluator, plan, path)
        if rerun:
            report, notes = _rerun(campaign, checks.integer("--rerun", arguments.rerun, 0))
        else:
            report, folder = campaign.run(), campaign.folder
            notes = _notes(report, folder)
            if folder:
                arm = Arm(f"{arguments.policy} in {arguments.backend}", campaign, report)
                write_page(folder.page, [arm], [], arguments.failure_videos)
    if arguments.json:
        print(json.dumps(report, indent=2))
    elif not report["error"]:
        print(
            "\n".join(
                [f"{report['benchmark']} in {arguments.backend}, seed {report['seed']}", *summarize(report), *notes]
            )
        )
    options.require_complete(report)
    return 0


def _rerun(campaign: Campaign, episode: int) -> tuple[dict[str, Any], list[str]]:
    assert campaign.folder
    with campaign.evaluator.opened() as sim, watchdog(sim, campaign.plan.timeout):
        report = campaign.evaluator.run([episode], video={"path": str(campaign.folder.video())})
    notes = [f"Video: {path}" for path in report["video_paths"]]
    if stored := campaign.records.get(episode):
        changed = [key for now in report["episodes"] for key in now if now[key] != stored.get(key)]
        notes.append(
            f"It differs from the stored record in {', '.join(changed)}."
            if changed
            else "It repeats the stored record."
        )
    return report, notes


def _notes(report: dict[str, Any], folder: OutputFolder | None) -> list[str]:
    lines = []
    if report["episodes"]:
        failures = f"; {report['n_failure']} ended in the failure clause" if report["n_failure"] else ""
        lines.append(f"Mean episode: {report['avg_steps']:.1f} steps, reward {report['avg_reward']:.2f}{failures}.")
    if resumed := report["episodes_resumed"]:
        lines.append(f"Resumed: {resumed} episodes were there already.")
    if resumed < report["n_episodes"]:
        reason = report["sequential_reason"]
        lines.append(f"Ran one at a time, because {reason}." if reason else f"Ran {report['num_envs']} side by side.")
    if folder:
        lines.append(f"Report: {folder.report} and {folder.page.name}")
    if videos := report["video_paths"]:
        lines.append(f"Video: {videos[0]}" + (f" and {len(videos) - 1} more" if len(videos) > 1 else ""))
    return lines
