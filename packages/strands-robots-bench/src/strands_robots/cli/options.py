"""What `eval`, `compare` and `record` share."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import logging
import os
import sys
from collections.abc import Iterator
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.evaluation import stopping
from strands_robots.evaluation.campaign import Plan
from strands_robots.evaluation.cluster import LOCAL
from strands_robots.evaluation.setup import Evaluator, Setup
from strands_robots.evaluation.watchdog import DEFAULT_TIMEOUT_S
from strands_robots.interfaces import load_interface
from strands_robots.simulation.factory import DEFAULT_BACKEND


def add_setup(parser: argparse.ArgumentParser, *, several: bool = False, seed: int = 0) -> None:
    """For every command that runs episodes. With `several`, the command adds its own backends and policies."""
    add = parser.add_argument
    add("benchmark", metavar="BENCHMARK_OR_FILE", help="a name from `strands-robots benchmarks`, or a spec file")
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
    add("--episodes", type=int, default=50 if several else 10, metavar="N", help="how many (default: %(default)s)")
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


def read_plan(arguments: argparse.Namespace, **own: Any) -> Plan:
    """What `add_plan` parsed."""
    checks.integer("--failure-videos", arguments.failure_videos, 0)
    if arguments.resume and arguments.out is None:
        raise ArgumentError("--resume needs --out, the folder to add to.")
    keys = ("episodes", "num_envs", "ray", "policy_gpus", "workers_per_node", "overwrite", "resume")
    return Plan(**{key: getattr(arguments, key) for key in keys}, **own)


def require_complete(report: dict[str, Any]) -> None:
    """Raise the report's error, or Ctrl-C's."""
    if report["error"]:
        kept = f" ({report['episodes_completed']} episodes were completed before.)"
        raise StateError(report["error"] + (kept if report["episodes_completed"] else ""))
    if report["stopped_early"]:
        raise KeyboardInterrupt
    stopping.raise_if_asked()


@contextlib.contextmanager
def running(arguments: argparse.Namespace) -> Iterator[None]:
    """Around the user's code. With --json, whatever a policy or an engine prints, from Python or C, goes to stderr."""
    if not arguments.verbose:  # the summary repeats the report's warnings
        logging.getLogger("strands_robots.simulation.policy_runner._reports").setLevel(logging.ERROR)
    with contextlib.ExitStack() as stack:
        if getattr(arguments, "json", False):
            sys.stdout.flush()
            saved = os.dup(1)
            stack.callback(os.close, saved)
            stack.callback(os.dup2, saved, 1)
            os.dup2(2, 1)
            stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        yield
