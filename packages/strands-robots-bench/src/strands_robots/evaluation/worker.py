"""What a Ray worker does with one share of an evaluation."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import queue
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from strands_robots.core.errors import StateError, StrandsRobotsError
from strands_robots.evaluation.fingerprint import differences
from strands_robots.evaluation.log import Entry
from strands_robots.evaluation.setup import Evaluator, Setup
from strands_robots.evaluation.shipping import Shipment


@dataclasses.dataclass(frozen=True)
class Job:
    """All that a worker needs."""

    setup: Setup
    facts: dict[str, Any]
    """The starter's fingerprint, which the worker's must equal."""
    shipment: Shipment
    num_envs: int | None
    timeout: float
    whole_traces: bool
    takes_turns: bool = False
    """Whether the command's runs take turns, so that a worker is to keep all their policies."""


class _Received(NamedTuple):
    """A job, made ready to run on this machine."""

    benchmark: str
    evaluator: Evaluator
    root: str
    """What its paths are prefixed by."""


class Worker:
    """It builds the policy for its first share, and keeps it. An engine that takes `num_threads` gets its cores."""

    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._runs: dict[str, _Received] = {}
        """The latest job of each run, by its set-up with no benchmark."""

    def _receive(self, job: Job) -> _Received:
        run = repr(dataclasses.replace(job.setup, benchmark=""))
        if not job.takes_turns and run not in self._runs:
            self._runs.clear()
        before = self._runs.get(run)
        if before and before.benchmark == job.setup.benchmark:
            return before
        setup, home, root = job.shipment.receive(job.setup)
        with contextlib.chdir(home):
            if before:
                evaluator = before.evaluator.on_benchmark(setup.benchmark)
            else:
                evaluator = Evaluator(setup, job.timeout, job.num_envs)
            if changes := "; ".join(differences(job.facts, evaluator.fingerprint.facts)):
                raise StateError(f"A worker differs from the machine that started the run: {changes}.")
        self._runs[run] = _Received(job.setup.benchmark, evaluator, root)
        return self._runs[run]

    def work(self, job: Job, indices: Sequence[int]) -> Iterator[dict[str, Any]]:
        """One share: its entries, and then its report. The first entry has the files of earlier shares too."""
        ended = queue.SimpleQueue[Entry | None]()
        try:
            _, evaluator, root = self._receive(job)
            earlier = dict(evaluator.evidence.files)
            threaded = "num_threads" in inspect.signature(evaluator.engine_class).parameters
            defaults = {"num_threads": self._cores} if threaded else {}
            with (
                contextlib.chdir(evaluator.home),
                evaluator.opened(**defaults),
                evaluator.evidence.paused(),
                ThreadPoolExecutor(1) as pool,
            ):
                running = pool.submit(evaluator.stream, indices, ended.put, whole_traces=job.whole_traces)
                running.add_done_callback(lambda _: ended.put(None))
                while entry := ended.get():
                    used = earlier | entry["policy_files"]
                    earlier = {}
                    yield entry | {"policy_files": {key.removeprefix(root): content for key, content in used.items()}}
                report = running.result()
        except (StrandsRobotsError, OSError) as error:
            report = {"error": str(error)}
        yield report | {"episodes": []}


def work(job: Job, indices: Sequence[int]) -> Iterator[dict[str, Any]]:
    """One share, as a task with one core."""
    yield from Worker(1).work(job, indices)
