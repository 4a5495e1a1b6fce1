"""How an episode went, in a size that does not grow with its length."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from strands_robots.core.rotations import Floats

MOST_SAMPLES = 200


class Trace(NamedTuple):
    """Samples at step 0, at every `stride`-th step, and at the last."""

    steps: list[int]
    margins: list[float | None]
    """Of the success clause; None at step 0 and where it was not judged."""
    names: Sequence[str]
    coordinates: Floats
    """(len(steps), len(names)): joint positions, and the poses of bases and objects."""


OnEpisode = Callable[[dict[str, Any], Trace], object]
"""Called with an episode's record and trace as soon as it is scored."""


def stride(budget: int) -> int:
    """The steps from one sample to the next."""
    return math.ceil(budget / MOST_SAMPLES)


class Tracer:
    """Collects one episode's samples, beginning with its start."""

    def __init__(self, names: Sequence[str], start: Any) -> None:
        self.names = names
        self._samples: list[tuple[int, float | None, Any]] = [(0, None, start)]

    def add(self, step: int, margin: float | None, coordinates: Any) -> None:
        """Keep a sample."""
        self._samples.append((step, margin, coordinates))

    def trace(self) -> Trace:
        """What it has."""
        steps, margins, rows = map(list, zip(*self._samples, strict=True))
        return Trace(steps, margins, self.names, np.array(rows, dtype=float))
