"""What a Ray worker does with one share of an evaluation."""

from __future__ import annotations

import contextlib
import dataclasses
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


def work(job: Job, indices: Sequence[int]) -> Iterator[dict[str, Any]]:
    """One task: its entries, and then its report. It has one core, so an engine that takes `num_threads` gets one."""
    ended = queue.SimpleQueue[Entry | None]()
    try:
        setup, home, root = job.shipment.receive(job.setup)
        with contextlib.chdir(home):
            evaluator = Evaluator(setup, job.timeout, job.num_envs)
            if changes := "; ".join(differences(job.facts, evaluator.fingerprint.facts)):
                raise StateError(f"A worker differs from the machine that started the run: {changes}.")
            threaded = "num_threads" in inspect.signature(evaluator.engine_class).parameters
            defaults = {"num_threads": 1} if threaded else {}
            with evaluator.opened(**defaults), evaluator.evidence.paused(), ThreadPoolExecutor(1) as pool:
                running = pool.submit(evaluator.stream, indices, ended.put, whole_traces=job.whole_traces)
                running.add_done_callback(lambda _: ended.put(None))
                while entry := ended.get():
                    files = {key.removeprefix(root): content for key, content in entry["policy_files"].items()}
                    yield entry | {"policy_files": files}
                report = running.result()
    except (StrandsRobotsError, OSError) as error:
        report = {"error": str(error)}
    yield report | {"episodes": []}
