"""Spreads an evaluation's episodes over a Ray cluster."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import logging
import math
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from strands_robots.core.errors import StateError, describe_error, missing_package
from strands_robots.evaluation import references, shipping, stopping
from strands_robots.evaluation.evidence import WRITTEN, Files
from strands_robots.evaluation.log import Entry
from strands_robots.evaluation.plan import Plan
from strands_robots.evaluation.pools import Needs, Pool, find_needs, make_pool
from strands_robots.evaluation.setup import Evaluator
from strands_robots.evaluation.worker import Job

LOCAL = "local"
_RETRIES = 3
_RELEASE_S = 5.0
"""How long to wait for Ray to count ended workers' cores as free. Another job may have taken them."""
_TASK_EPISODES = {False: 32, True: 1024}
"""The most in one task, without and with a GPU for the engine."""
_ENVIRONMENT = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
"""Nothing is reported. Under `uv run`, Ray would upload the whole working directory."""


@contextlib.contextmanager
def joined(evaluators: Sequence[Evaluator], plan: Plan) -> Iterator[Cluster]:
    """Connect to the plan's cluster, with the files of all these set-ups as the job's `working_dir`."""
    assert plan.ray
    with tempfile.TemporaryDirectory() as folder:
        shipment, runtime_env = shipping.pack(evaluators, Path(folder, "files.zip"))
        with connect(plan.ray, runtime_env):
            yield Cluster(shipment, plan)


class Cluster:
    """One command's workers. They serve each of its set-ups in turn, so a heavy policy is loaded once for a suite."""

    def __init__(self, shipment: shipping.Shipment, plan: Plan) -> None:
        self._shipment = shipment
        self._plan = plan
        self._free_cores = _free_cores()
        self._pool: Pool | None = None
        self._needs: Needs | None = None

    def runner(self, evaluator: Evaluator) -> RayRunner:
        """Raises if no node has the GPUs that the set-up needs."""
        import ray

        plan = self._plan
        needs = find_needs(evaluator, plan.policy_gpus, plan.workers_per_node)
        options = [*references.worker_options(evaluator.policy), *evaluator.setup.policy_option]
        job = Job(
            setup=dataclasses.replace(evaluator.setup, policy_option=options),
            facts=evaluator.fingerprint.facts,
            shipment=self._shipment,
            num_envs=evaluator.num_envs,
            timeout=evaluator.timeout,
            whole_traces=plan.whole_traces,
            takes_turns=plan.rule is not None,
        )
        return RayRunner(evaluator, ray.put(job), functools.partial(self._pool_for, needs))

    def _pool_for(self, needs: Needs) -> Pool:
        """Workers of one kind hold cores that those of another would wait for, so they go first."""
        if self._pool and needs == self._needs:
            return self._pool
        if self._pool:
            self._pool.close()
            deadline = time.monotonic() + _RELEASE_S
            while _free_cores() < self._free_cores and time.monotonic() < deadline:
                time.sleep(0.05)
        self._pool = make_pool(needs)
        self._needs = needs
        return self._pool


def _free_cores() -> float:
    import ray

    return float(ray.available_resources().get("CPU", 0))


@contextlib.contextmanager
def connect(address: str, runtime_env: Mapping[str, str] | None = None) -> Iterator[Any]:
    """Join a cluster, or for `local` start one that listens on loopback only. Gives Ray's context."""
    from unittest import mock

    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, _ENVIRONMENT))
        try:
            import ray
        except ImportError as error:
            raise missing_package("--ray", "strands-robots-bench[ray]") from error
        options: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
        if address == LOCAL:
            options["include_dashboard"] = False
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # which means loopback, on any system
            stack.enter_context(mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
            # With the dashboard and the statistics off, that server would still ask the clouds' metadata addresses.
            stack.enter_context(mock.patch("ray._private.node.Node.start_api_server"))
        try:
            with stopping.handlers_kept():
                context = ray.init(address, runtime_env=runtime_env, **options)
        except Exception as error:  # its errors share no base class
            raise StateError(f"Ray could not be reached at {address}. {describe_error(error)}") from error
        stack.callback(ray.shutdown)
        yield context


class RayRunner:
    """Use it inside `joined`. Tasks hand over each episode as it ends, and a lost task's others are run again.

    Ray's own retries would not do: they skip as many results as came before, and episodes end in no fixed order.
    """

    def __init__(self, evaluator: Evaluator, job: Any, find_pool: Callable[[], Pool]) -> None:
        self._job = job
        self._find_pool = find_pool
        self._pool = find_pool()
        self._policy_files = dict(evaluator.evidence.files)
        self._runs_alone = references.must_run_alone(evaluator.policy)

    @property
    def _workers(self) -> int:
        return 1 if self._runs_alone else self._pool.size

    @property
    def batch_size(self) -> int:
        """How many episodes it takes to keep every worker busy."""
        return self._workers * (_TASK_EPISODES[True] if self._pool.engine_has_gpu else 1)

    def __call__(self, indices: Sequence[int], deliver: Callable[[Entry], None], **_: Any) -> dict[str, Any]:
        """The report of the earliest task that met an error, or else of any."""
        self._pool = self._find_pool()
        tasks: dict[Any, _Share] = {}
        try:
            return self._gather(indices, deliver, tasks)
        finally:
            for task in tasks:  # a suite goes on after an error, and needs their workers
                self._pool.abandon(task)

    def _gather(
        self, indices: Sequence[int], deliver: Callable[[Entry], None], tasks: dict[Any, _Share]
    ) -> dict[str, Any]:
        import ray

        size = min(_TASK_EPISODES[self._pool.engine_has_gpu], math.ceil(len(indices) / self._workers)) or 1
        starts = range(0, len(indices) or 1, size)
        waiting = collections.deque(_Share(start, list(indices[start : start + size])) for start in starts)
        report: dict[str, Any] = {}
        while tasks or waiting:
            self._submit(waiting, tasks)
            [task], _ = ray.wait(list(tasks))
            share = tasks[task]
            try:
                message = ray.get(next(task))
            except ray.exceptions.RayError as error:
                self._pool.abandon(task)
                message = {"error": share.give_up(error)}
                if not message["error"]:
                    waiting.appendleft(tasks.pop(task))
                    continue
            else:
                if "record" in message:
                    share.left.remove(message["record"]["episode"])
                    share.losses = 0
                    self._require_same_files(message["policy_files"])
                    deliver(message)
                    continue
                self._pool.finish(task)
            del tasks[task]
            if message["error"] in (None, message.get("uncommanded_error")):  # that is judged over all episodes
                report = message | report
                continue
            report |= message
            waiting.clear()
            for later in [task for task, other in tasks.items() if other.start > share.start]:
                self._pool.abandon(later)
                del tasks[later]
        return report | {"ray_workers": self._workers}

    def _submit(self, waiting: collections.deque[_Share], tasks: dict[Any, _Share]) -> None:
        """As many shares as there is room for."""
        while waiting and not (self._runs_alone and tasks):
            task = self._pool.submit(self._job, waiting[0].left)
            if task is None:
                return
            tasks[task] = waiting.popleft()

    def _require_same_files(self, files: Files) -> None:
        for key, content in files.items():
            first = self._policy_files.setdefault(key, content)
            if content != first and WRITTEN not in (content, first):
                raise StateError(
                    f"The policy's file {key} is not the same on every machine, or changed during the run."
                )


@dataclasses.dataclass
class _Share:
    """One task's episodes."""

    start: int
    left: list[int]
    losses: int = 0
    """Since an episode last came."""

    def give_up(self, error: Exception) -> str | None:
        """Count a task's failure. Returns why, if it is not to be tried again."""
        from ray.exceptions import RayTaskError

        self.losses += 1
        if isinstance(error, RayTaskError):
            return f"A worker could not run the evaluation. {describe_error(error.cause)}"
        if self.losses > _RETRIES:
            lost = f"A worker was lost {self.losses} times, by a crash or by --timeout. {type(error).__name__}."
            return f"Episodes from {min(self.left, default=0)}: {lost}"
        return None
