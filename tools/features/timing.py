"""Times a job against its floor."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from strands_robots.simulation import unwrap

Work = Callable[[], Any]

_BUDGET_S = 0.2
"""A pair is repeated for about this long, and at least `_ROUNDS` times."""
_ROUNDS = 3
_LONG_S = 1.5
"""A pair that takes longer is timed only once more after its first round."""
_VERY_LONG_S = 6.0
"""One that takes longer still gains little from warm caches, so its first round counts."""


def nothing() -> None:
    pass


def checked(answer: Any) -> Any:
    """An error result raises, so that a refusal is never timed as if it were the job."""
    if isinstance(answer, dict) and "status" in answer:
        return unwrap(answer)
    return answer


def each(*works: Work) -> Work:
    """All of them in order, with the last one's answer."""

    def work() -> Any:
        for part in works[:-1]:
            checked(part())
        return works[-1]()

    return work


class Side(NamedTuple):
    """One way to do a job. Only `work` is timed."""

    work: Work
    before: Work = nothing
    after: Work = nothing
    physics: Callable[[], float] | None = None
    """Runs the job's physics in bare MuJoCo and returns its seconds, which are added."""

    def seconds(self) -> float:
        checked(self.before())
        work = self.work
        started = time.perf_counter()
        answer = work()
        seconds = time.perf_counter() - started
        checked(answer)
        checked(self.after())
        return seconds + self.physics() if self.physics else seconds


class Pair(NamedTuple):
    """Our way, and the floor's if there is one."""

    ours: Side
    floor: Side | None = None


class Timing(NamedTuple):
    """Medians in seconds, and the median of the rounds' ratios."""

    ours: float
    floor: float | None = None
    ratio: float | None = None


def measure(pair: Pair) -> Timing:
    """The two sides take turns."""
    sides = [side for side in pair if side]
    started = time.perf_counter()
    rounds = [[side.seconds() for side in sides]]
    first_s = time.perf_counter() - started
    if first_s < _VERY_LONG_S:
        rounds = []
        least = 1 if first_s > _LONG_S else _ROUNDS
        deadline = time.perf_counter() + _BUDGET_S
        while len(rounds) < least or time.perf_counter() < deadline:
            rounds.append([side.seconds() for side in sides])
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    if pair.floor is None:
        return Timing(*medians)
    return Timing(*medians, statistics.median(ours / floor for ours, floor in rounds))
