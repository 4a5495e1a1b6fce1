"""What `eval`, `compare` and `record` share."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.evaluation.cluster import LOCAL
from strands_robots.evaluation.endings import require_complete as require_complete
from strands_robots.evaluation.plan import Plan
from strands_robots.evaluation.references import open_benchmark
from strands_robots.evaluation.rules import Rule
from strands_robots.evaluation.setup import Evaluator, Setup
from strands_robots.evaluation.suites import find_suite
from strands_robots.evaluation.watchdog import DEFAULT_TIMEOUT_S
from strands_robots.interfaces import load_interface
from strands_robots.simulation.factory import DEFAULT_BACKEND

_EPISODES = {False: 10, True: 50}
_MOST_EPISODES = {False: 2000, True: 500}
"""The defaults for one run and for several: without a stopping rule, and with one."""


def add_setup(parser: argparse.ArgumentParser, *, several: bool = False, suites: bool = False, seed: int = 0) -> None:
    """For every command that runs episodes. With `several`, the command adds its own backends and policies.

    With `suites` it gets a list of `benchmarks` in place of one `benchmark`, and `read_plan` chooses its episodes.
    """
    add = parser.add_argument
    if suites:
        what = "names from `strands-robots benchmarks`, spec files or suite files"
        add("benchmarks", nargs="+", metavar="BENCHMARK_OR_SUITE", help=what)
        count = (
            f"how many (default: {_EPISODES[several]}), or the most for a rule that stops ({_MOST_EPISODES[several]})"
        )
        add("--episodes", type=int, metavar="N", help=count)
    else:
        add("benchmark", metavar="BENCHMARK_OR_FILE", help="a name from `strands-robots benchmarks`, or a spec file")
        add("--episodes", type=int, default=_EPISODES[several], metavar="N", help="how many (default: %(default)s)")
    if not several:
        add("--backend", default=DEFAULT_BACKEND, metavar="B", help="the engine, as NAME[:KEY=VALUE] (default: mujoco)")
        add(
            "--policy",
            default="mock",
            metavar="P",
            help="a provider, a file or folder, or module:Class (default: mock)",
        )
    add("--robot", metavar="R", help="a name from `strands-robots robots`, or a file (default: the benchmark's)")
    add("--base", choices=("fixed", "floating"), help="for a URDF robot that is not a plain arm")
    add("--policy-option", action="append", default=[], metavar="KEY=VALUE", help="an argument for the policy")
    add("--seed", type=int, default=seed, metavar="S", help="the master seed (default: %(default)s)")
    add("--control-frequency", type=float, metavar="HZ", help="actions a second (default: as declared, or 50)")
    add("--interface", metavar="NAME_OR_FILE", help="how the policy sees and drives the robot, such as libero")
    add("--horizon", type=int, metavar="N", help="how many actions of each chunk run (default: as declared, or 8)")
    add(
        "--vary",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a factor; LOW:HIGH draws it; repeatable",
    )
    add("--num-envs", type=int, metavar="N", help="episodes side by side (default: many, if the policy offers it)")
    add("--timeout", type=float, default=DEFAULT_TIMEOUT_S, metavar="S", help="give up after that long with no step")
    add("--overwrite", action="store_true", help="replace what --out holds")


def add_plan(parser: argparse.ArgumentParser) -> None:
    """The options that say how to run and report."""
    add = parser.add_argument
    add("--out", metavar="DIR", help="a folder for the episodes and the reports; running again resumes")
    add("--resume", action="store_true", help="add to --out even if it cannot be shown to be the same evaluation")
    add("--ray", nargs="?", const=LOCAL, metavar="ADDRESS", help="run on a Ray cluster (default: one started here)")
    add("--policy-gpus", type=float, metavar="N", help="with --ray, each worker's GPUs, such as 1 or 0.5")
    add("--workers-per-node", type=int, metavar="N", help="with --ray, how many share a node's cores")
    add("--failure-videos", type=int, default=3, metavar="N", help="misses to film for report.html (default: 3)")
    add("--json", action="store_true", help="print only the report, as JSON, on standard output")


def make_evaluator(arguments: argparse.Namespace, **chosen: str) -> Evaluator:
    """From what `add_setup` parsed."""
    given: dict[str, Any] = vars(arguments) | chosen
    if "benchmarks" not in given and find_suite(given["benchmark"]):
        raise ArgumentError(f"{given['benchmark']} is a suite, and this command takes one benchmark. Name a task.")
    if arguments.interface is not None:
        given["interface"] = load_interface(arguments.interface).as_json()
    given["vary"] = _read_variations(arguments.vary)
    setup = Setup(**{field.name: given[field.name] for field in dataclasses.fields(Setup)})
    evaluator = Evaluator(setup, checks.positive("--timeout", arguments.timeout, 1e8), arguments.num_envs)
    if evaluator.backend == "mjx" and evaluator.engine_class.NAME == "mujoco":
        print("Note: mjx is only another name for mujoco, on the CPU. It is not MuJoCo XLA.", file=sys.stderr)
    return evaluator


def _read_variations(words: list[str]) -> dict[str, Any] | None:
    if not words:
        return None
    from strands_robots.simulation.variations import parse_variations

    return parse_variations(words)


def read_plan(arguments: argparse.Namespace, *, intervals: int = 1, paired: bool = False, **own: Any) -> Plan:
    """What `add_plan` parsed, with any stopping rule, which watches so many `intervals`. `compare` is `paired`."""
    checks.integer("--failure-videos", arguments.failure_videos, 0)
    if arguments.resume and arguments.out is None:
        raise ArgumentError("--resume needs --out, the folder to add to.")
    ci_width = getattr(arguments, "ci_width", None)
    until_decided = getattr(arguments, "until_decided", False)
    stops = until_decided or ci_width is not None
    episodes = (_MOST_EPISODES if stops else _EPISODES)[paired] if arguments.episodes is None else arguments.episodes
    if stops:
        own["rule"] = Rule(
            most_episodes=episodes, ci_width=ci_width, until_decided=until_decided, paired=paired, intervals=intervals
        )
    keys = ("num_envs", "ray", "policy_gpus", "workers_per_node", "overwrite", "resume")
    return Plan(episodes, **{key: getattr(arguments, key) for key in keys}, whole_traces=paired, **own)


def require_rates(benchmarks: Sequence[str], purpose: str) -> None:
    """Refuse a benchmark with no success clause."""
    for reference in benchmarks:
        if not open_benchmark(reference).measures_success:
            raise ArgumentError(f"{reference!r} has no success clause, so there are no rates {purpose}.")


@contextlib.contextmanager
def running(arguments: argparse.Namespace) -> Iterator[None]:
    """Around the user's code. With --json, whatever a policy or an engine prints, from Python or C, goes to stderr."""
    from strands_robots.evaluation.quiet import quiet_reports

    with contextlib.ExitStack() as stack:
        if not arguments.verbose:  # the summary repeats the report's warnings
            stack.enter_context(quiet_reports())
        if getattr(arguments, "json", False):
            sys.stdout.flush()
            saved = os.dup(1)
            stack.callback(os.close, saved)
            stack.callback(os.dup2, saved, 1)
            os.dup2(2, 1)
            stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        yield
