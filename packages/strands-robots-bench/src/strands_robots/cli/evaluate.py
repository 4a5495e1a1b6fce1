"""`strands-robots eval`"""

from __future__ import annotations

import argparse
import contextlib
import json
import logging
import os
import signal
import sys
from collections.abc import Iterator
from typing import Any

from tqdm import tqdm

from strands_robots.cli.output import OutputFolder
from strands_robots.cli.references import parse_options, resolve_benchmark, resolve_policy, resolve_robot
from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.simulation import (
    Result,
    RunPolicyEnded,
    RunPolicyEvent,
    RunPolicyStarted,
    SimEngine,
    create_simulation,
    result_json,
    result_text,
    unwrap,
)
from strands_robots.simulation.factory import DEFAULT_BACKEND

_SETUP = ("benchmark", "backend", "robot", "base", "policy", "policy_option", "episodes", "seed", "control_frequency")


def add_commands(commands: Any) -> None:
    """Add `eval`."""
    parser = commands.add_parser("eval", help="evaluate a policy on a benchmark")
    add = parser.add_argument
    add("benchmark", metavar="BENCHMARK_OR_FILE", help="a name from `strands-robots benchmarks`, or a spec file")
    add("--backend", default=DEFAULT_BACKEND, metavar="B", help="the physics engine (default: %(default)s)")
    add("--robot", metavar="R", help="a name from `strands-robots robots`, or a file (default: the benchmark's)")
    add("--policy", default="mock", metavar="P", help="a provider, a file or folder, or module:Class (default: mock)")
    add("--base", choices=("fixed", "floating"), help="for a URDF robot that is not a plain arm")
    add("--policy-option", action="append", default=[], metavar="KEY=VALUE", help="an argument for the policy")
    add("--episodes", type=int, default=10, metavar="N", help="how many episodes (default: %(default)s)")
    add("--seed", type=int, default=0, metavar="S", help="the master seed (default: %(default)s)")
    add("--control-frequency", type=float, metavar="HZ", help="actions a second (default: 50)")
    add("--video", action="store_true", help="film each episode, into --out or a new folder in runs/")
    add("--out", metavar="DIR", help="a folder for report.json and the videos")
    add("--json", action="store_true", help="print only the report, as JSON, on standard output")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    """The status is 0 whenever the evaluation ran, whatever the policy scored."""
    checks.integer("--episodes", arguments.episodes)
    checks.seed("--seed", arguments.seed)
    if not arguments.verbose:  # the summary repeats the report's warnings
        logging.getLogger("strands_robots.simulation.policy_runner.reports").setLevel(logging.ERROR)
    with _stdout_to_stderr() if arguments.json else contextlib.nullcontext():
        result, folder = _evaluate(arguments)
    report = result_json(result)
    if "episodes" not in report:
        raise StateError(result_text(result))
    if arguments.json:
        print(json.dumps(report, indent=2))
    if folder:
        folder.save(report)
    if report["error"]:
        kept = f" ({report['episodes_completed']} episodes were completed before.)"
        raise StateError(report["error"] + (kept if report["episodes_completed"] else ""))
    if not arguments.json:
        print(_summary(result, arguments.backend, folder))
    if report["stopped_early"]:
        raise KeyboardInterrupt
    return 0


def _evaluate(arguments: argparse.Namespace) -> tuple[Result, OutputFolder | None]:
    if arguments.base and arguments.robot is None:
        raise ArgumentError("--base says how --robot is held, so it needs --robot.")
    name = resolve_benchmark(arguments.benchmark)
    folder = None
    if arguments.out is not None or arguments.video:
        folder = OutputFolder(arguments.out, name, {key: getattr(arguments, key) for key in _SETUP})
    policy = resolve_policy(arguments.policy, parse_options(arguments.policy_option), arguments.seed)
    bar = _Progress(name, arguments.episodes)
    with create_simulation(arguments.backend) as sim, contextlib.closing(bar), _interruptible(sim):
        unwrap(sim.create_world())
        if arguments.robot is not None:
            unwrap(sim.add_robot(**resolve_robot(arguments.robot, arguments.base)))
        result = sim.evaluate_benchmark(
            name,
            **policy,
            n_episodes=arguments.episodes,
            seed=arguments.seed,
            control_frequency=arguments.control_frequency,
            video={"path": str(folder.path / f"{folder.stem}.mp4")} if folder and arguments.video else None,
            observer=bar,
        )
    return result, folder


class _Progress:
    """An observer. Its bar appears with the first episode, so a refusal is the only thing printed."""

    def __init__(self, name: str, total: int) -> None:
        self._name, self._total = name, total
        self._bar: tqdm[Any] | None = None

    def __call__(self, event: RunPolicyEvent) -> None:
        if isinstance(event, RunPolicyStarted) and self._bar is None:
            interval = 0.1 if sys.stderr.isatty() else 10  # few lines in a log
            self._bar = tqdm(desc=self._name, total=self._total, unit="episode", mininterval=interval)
        elif isinstance(event, RunPolicyEnded) and self._bar is not None and event.outcome == "success":
            self._bar.update()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


@contextlib.contextmanager
def _interruptible(sim: SimEngine) -> Iterator[None]:
    """Ctrl-C ends a running evaluation at its next step, keeping the finished episodes. A second one does not wait."""

    def stop(*_: object) -> None:
        signal.signal(signal.SIGINT, before)
        if sim.stop_policy()["status"] != "success":
            raise KeyboardInterrupt
        os.write(2, b"\nStopping after this step. Press Ctrl-C again not to wait.\n")  # print is not reentrant

    before = signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


@contextlib.contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Whatever a policy or an engine prints, from Python or from C, must not spoil the JSON."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def _summary(result: Result, backend: str, folder: OutputFolder | None) -> str:
    report = result_json(result)
    lines = [f"{report['benchmark']} in {backend}, seed {report['seed']}"]
    lines += [line for line in result_text(result).splitlines() if not line.startswith("Note:")]
    if report["episodes"]:
        failures = f"; {report['n_failure']} ended in the failure clause" if report["n_failure"] else ""
        lines.append(f"Mean episode: {report['avg_steps']:.1f} steps, reward {report['avg_reward']:.2f}{failures}.")
    if folder:
        lines.append(f"Report: {folder.report}")
    if videos := report["video_paths"]:
        lines.append(f"Video: {videos[0]}" + (f" and {len(videos) - 1} more" if len(videos) > 1 else ""))
    return "\n".join(lines)
