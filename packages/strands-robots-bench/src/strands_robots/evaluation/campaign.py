"""Runs the episodes that a folder still lacks, and reports on them all."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.evaluation import cluster
from strands_robots.evaluation.fingerprint import Fingerprint
from strands_robots.evaluation.folder import OutputFolder
from strands_robots.evaluation.log import Entry, make_entry
from strands_robots.evaluation.setup import Evaluator
from strands_robots.evaluation.watchdog import DEFAULT_TIMEOUT_S, watchdog
from strands_robots.simulation import SimEngine
from strands_robots.simulation.physics import MAX_ENVS
from strands_robots.simulation.policy_runner.reports import score

Runner = Callable[[Sequence[int], Callable[[Entry], None]], dict[str, Any]]


@dataclasses.dataclass(frozen=True)
class Plan:
    """How many episodes to run and how. None of it changes what an episode is."""

    episodes: int
    num_envs: int | None = None
    ray: str | None = None
    timeout: float = DEFAULT_TIMEOUT_S
    video: bool = False
    overwrite: bool = False
    whole_traces: bool = False

    def __post_init__(self) -> None:
        checks.integer("--episodes", self.episodes)
        checks.optional(checks.integer, "--num-envs", self.num_envs, 1, MAX_ENVS)
        checks.positive("--timeout", self.timeout, 1e8)
        if self.ray and self.video:
            raise ArgumentError("--video films on this machine, so it does not go with --ray. Film one with --rerun.")


class Campaign:
    """One set-up's evaluation. With a `path`, which must be `held`, its episodes last."""

    def __init__(self, evaluator: Evaluator, plan: Plan, path: Path | None) -> None:
        self.evaluator, self.plan = evaluator, plan
        self.folder: OutputFolder | None = None
        if path:
            about = self.fingerprint.facts | {"trajectories": plan.whole_traces}
            setup = dataclasses.asdict(evaluator.setup)
            self.folder = OutputFolder(path, evaluator.name, setup, about, overwrite=plan.overwrite)
        self.records = self.folder.log.records if self.folder else {}

    @functools.cached_property
    def fingerprint(self) -> Fingerprint:
        """It reads all of a policy's weights, and only a folder or a cluster needs it."""
        return self.evaluator.fingerprint()

    def run(self) -> dict[str, Any]:
        """The report of the episodes from 0 up to the first that is missing."""
        plan, folder, records = self.plan, self.folder, self.records
        every = range(plan.episodes)
        pending = [i for i in every if i not in records or (folder and plan.video and not folder.video(i).exists())]
        with (
            self._runner() as runner,
            Progress(self.evaluator.name, plan.episodes, plan.episodes - len(pending)) as bar,
        ):
            if folder and plan.overwrite and not self._report(runner([], lambda entry: None))["error"]:
                folder.clear()

            def deliver(entry: Entry) -> None:
                if folder:
                    folder.log.add(entry)
                records.setdefault(entry["record"]["episode"], entry["record"])
                bar.advance()

            report = self._report(runner(pending, deliver))
        done = [records[i] for i in itertools.takewhile(records.__contains__, every)]
        report |= score(report, done, plan.episodes) | {"episodes_resumed": plan.episodes - len(pending)}
        report["error"] = report["error"] or report["uncommanded_error"]
        if folder and plan.video:
            report["video_paths"] = [str(folder.video(i)) for i in range(len(done)) if folder.video(i).exists()]
        if folder:
            folder.save(report)
        return report

    @staticmethod
    def _report(report: dict[str, Any]) -> dict[str, Any]:
        if "success_measured" not in report:
            raise StateError(report["error"])
        return report | {"error": None if report["error"] == report["uncommanded_error"] else report["error"]}

    @contextlib.contextmanager
    def _runner(self) -> Iterator[Runner]:
        plan = self.plan
        if plan.ray:
            with cluster.connect(plan.ray):
                how = {"num_envs": plan.num_envs, "timeout": plan.timeout, "whole_traces": plan.whole_traces}
                yield cluster.RayRunner(self.evaluator, self.fingerprint, **how)
            return
        with self.evaluator.opened() as sim, interruptible(sim), watchdog(sim, plan.timeout):
            yield lambda indices, deliver: self.evaluator.run(
                indices,
                num_envs=plan.num_envs,
                video={"path": str(self.folder.video())} if self.folder and plan.video else None,
                on_episode=lambda *ended: deliver(make_entry(*ended, whole=plan.whole_traces)),
            )


class Progress(contextlib.AbstractContextManager["Progress"]):
    """Its bar appears with the first episode, so a refusal is the only thing printed."""

    def __init__(self, name: str, total: int, done: int = 0) -> None:
        self._options: dict[str, Any] = {"desc": name, "total": total, "initial": done}
        self._bar: tqdm[Any] | None = None

    def advance(self) -> None:
        """Count an episode."""
        if self._bar is None:
            interval = 0.1 if sys.stderr.isatty() else 10  # few lines in a log
            self._bar = tqdm(**self._options, unit="episode", mininterval=interval)
        self._bar.update()

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()


@contextlib.contextmanager
def interruptible(sim: SimEngine) -> Iterator[None]:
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
