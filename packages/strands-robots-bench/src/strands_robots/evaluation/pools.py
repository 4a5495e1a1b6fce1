"""The workers of an evaluation on a Ray cluster: a task for each core, or a few that keep a heavy policy loaded."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, Protocol

from strands_robots.core import checks
from strands_robots.core.errors import StateError
from strands_robots.evaluation.setup import Evaluator
from strands_robots.evaluation.worker import Worker, work

_QUEUED_TASKS = 256
"""Beyond one for each worker: enough to wake an autoscaler, and few enough to look through for each episode."""
_NEEDS = ("no", "preferred", "required")


class Pool(Protocol):
    """A task is Ray's generator of what `Worker.work` yields."""

    engine_has_gpu: bool

    @property
    def size(self) -> int:
        """How many tasks can run at once."""

    def submit(self, job: Any, indices: Sequence[int]) -> Any | None:
        """A new task, of a `Job` in Ray's store; or None if there is no room until another is over."""

    def finish(self, task: Any) -> None:
        """It has given its report."""

    def abandon(self, task: Any) -> None:
        """It has failed, or is no longer wanted."""

    def close(self) -> None:
        """Let its idle workers go."""


@dataclasses.dataclass(frozen=True)
class Needs:
    """What a set-up asks of each worker."""

    stays: bool
    """Whether it keeps the policy loaded."""
    gpus: float
    engine_has_gpu: bool
    per_node: int | None


def find_needs(evaluator: Evaluator, policy_gpus: float | None, workers_per_node: int | None) -> Needs:
    """Raises if no node has the GPUs that are needed. The engine and the policy share a worker's."""
    policy_class = evaluator.policy_class
    most = max((node["Resources"].get("GPU", 0) for node in _living_nodes()), default=0)
    engine_gpus = _gpus_for(f"The backend {evaluator.backend!r}", evaluator.engine_class.GPU, most)
    if policy_gpus is None:
        need = checks.choice("The policy's GPU", getattr(policy_class, "GPU", None) or "no", _NEEDS)
        policy_gpus = _gpus_for(f"The policy {policy_class.__name__}", need, most)
    elif policy_gpus > most:
        raise StateError(f"--policy-gpus is {policy_gpus:g}, and no node of the cluster has more than {most:g} GPUs.")
    stays = bool(policy_gpus or workers_per_node or getattr(policy_class, "HEAVY", False))
    return Needs(stays, max(engine_gpus, policy_gpus), bool(engine_gpus), workers_per_node)


def make_pool(needs: Needs) -> Pool:
    """No worker starts before its first task."""
    return _Residents(needs) if needs.stays else _Tasks(needs.gpus)


def _gpus_for(who: str, need: str, most: float) -> int:
    if need == "required" and not most:
        raise StateError(f"{who} needs a GPU, and the cluster has none.")
    return int(need != "no" and most >= 1)


def _living_nodes() -> list[dict[str, Any]]:
    import ray

    return [node for node in ray.nodes() if node["Alive"]]


class _Tasks:
    """Each task has one core, and builds the policy anew."""

    def __init__(self, gpus: float) -> None:
        import ray

        self.engine_has_gpu = bool(gpus)
        self.size = int(ray.cluster_resources().get("GPU" if gpus else "CPU", 1)) or 1
        self._work = ray.remote(num_cpus=1, num_gpus=gpus, max_calls=0, max_retries=0)(work)
        self._running = 0

    def submit(self, job: Any, indices: Sequence[int]) -> Any | None:
        if self._running >= self.size + _QUEUED_TASKS:
            return None
        self._running += 1
        return self._work.remote(job, indices)

    def finish(self, task: Any) -> None:
        self._running -= 1

    def abandon(self, task: Any) -> None:
        import ray

        ray.cancel(task, force=True)
        self.finish(task)

    def close(self) -> None:
        """It has none."""


@dataclasses.dataclass
class _Seat:
    """Where one worker runs. Its process starts with its first task."""

    node: str | None
    """None leaves it to Ray."""
    cores: int
    actor: Any = None
    task: Any = None


class _Residents:
    """Each node's free cores are divided among a few workers, which load the policy once and stay."""

    def __init__(self, needs: Needs) -> None:
        import ray

        self.engine_has_gpu = needs.engine_has_gpu
        self._gpus = needs.gpus
        self._per_node = needs.per_node
        self._actor_class = ray.remote(Worker)
        self._seats: list[_Seat] = []
        self._survey()

    @property
    def size(self) -> int:
        return len(self._seats)

    def _survey(self) -> None:
        """Nodes may come and go. With no room on any, one worker waits for some, which also wakes an autoscaler."""
        from ray._private.state import available_resources_per_node

        living = {node["NodeID"] for node in _living_nodes()}
        self._seats = [seat for seat in self._seats if seat.task is not None or seat.node in {*living, None}]
        free = available_resources_per_node()
        for node in sorted(living - {seat.node for seat in self._seats}):
            self._seats += self._seats_on(node, free.get(node, {}))
        self._seats = self._seats or [_Seat(None, 1)]

    def _seats_on(self, node: str, free: dict[str, float]) -> list[_Seat]:
        cores = int(free.get("CPU", 0))
        if not self._gpus:
            count = min(cores, self._per_node or 1)
        else:
            count = min(cores, self._per_node or cores, _shares(free.get("GPU", 0), self._gpus))
        return [_Seat(node, cores // count) for _ in range(count)]

    def submit(self, job: Any, indices: Sequence[int]) -> Any | None:
        self._survey()
        seat = next((seat for seat in self._seats if seat.task is None), None)
        if seat is None:
            return None
        seat.actor = seat.actor or self._start(seat)
        seat.task = seat.actor.work.remote(job, indices)
        return seat.task

    def _start(self, seat: _Seat) -> Any:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        where = NodeAffinitySchedulingStrategy(seat.node, soft=False) if seat.node else None
        placed = self._actor_class.options(num_cpus=seat.cores, num_gpus=self._gpus, scheduling_strategy=where)
        return placed.remote(seat.cores)

    def _seat_of(self, task: Any) -> _Seat:
        return next(seat for seat in self._seats if seat.task is task)

    def finish(self, task: Any) -> None:
        self._seat_of(task).task = None

    def abandon(self, task: Any) -> None:
        import ray

        seat = self._seat_of(task)
        ray.kill(seat.actor)
        seat.actor = None
        seat.task = None

    def close(self) -> None:
        import ray

        for seat in self._seats:
            if seat.actor:
                ray.kill(seat.actor)


def _shares(gpus: float, each: float) -> int:
    """Ray takes a fraction from one GPU, never from two."""
    whole, part = divmod(gpus, 1)
    return int(gpus // each) if each >= 1 else int(whole) * int(1 / each) + int(part / each)
