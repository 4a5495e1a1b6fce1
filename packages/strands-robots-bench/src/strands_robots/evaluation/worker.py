"""What a Ray worker does with one share of an evaluation."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import inspect
import queue
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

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


class Worker:
    """It builds the policy for its first share, and keeps it. An engine that takes `num_threads` gets its cores."""

    def __init__(self, job: Job, cores: int) -> None:
        self._job = job
        self._cores = cores

    @functools.cached_property
    def _received(self) -> tuple[Evaluator, str]:
        """The evaluator, and what its paths are prefixed by."""
        job = self._job
        setup, home, root = job.shipment.receive(job.setup)
        with contextlib.chdir(home):
            evaluator = Evaluator(setup, job.timeout, job.num_envs)
            if changes := "; ".join(differences(job.facts, evaluator.fingerprint.facts)):
                raise StateError(f"A worker differs from the machine that started the run: {changes}.")
        return evaluator, root

    def work(self, indices: Sequence[int]) -> Iterator[dict[str, Any]]:
        """One share: its entries, and then its report."""
        ended = queue.SimpleQueue[Entry | None]()
        try:
            evaluator, root = self._received
            threaded = "num_threads" in inspect.signature(evaluator.engine_class).parameters
            defaults = {"num_threads": self._cores} if threaded else {}
            with (
                contextlib.chdir(evaluator.home),
                evaluator.opened(**defaults),
                evaluator.evidence.paused(),
                ThreadPoolExecutor(1) as pool,
            ):
                running = pool.submit(evaluator.stream, indices, ended.put, whole_traces=self._job.whole_traces)
                running.add_done_callback(lambda _: ended.put(None))
                while entry := ended.get():
                    files = {key.removeprefix(root): content for key, content in entry["policy_files"].items()}
                    yield entry | {"policy_files": files}
                report = running.result()
        except (StrandsRobotsError, OSError) as error:
            report = {"error": str(error)}
        yield report | {"episodes": []}


def work(job: Job, indices: Sequence[int]) -> Iterator[dict[str, Any]]:
    """One share, as a task with one core."""
    yield from Worker(job, 1).work(indices)
