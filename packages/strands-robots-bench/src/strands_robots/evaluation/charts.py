"""Lays numbers out for the page's SVG charts."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np

WIDTH = 460
HEIGHT = 230
LEFT = 52
RIGHT = 14
TOP = 10
BOTTOM = 38

Curve = tuple[str, Sequence[float], Sequence[float | None]]
"""A CSS class, and the points."""


class Ticked(Protocol):
    """An axis with any scale."""

    ticks: list[tuple[float, str]]


def round_step(rough: float) -> float:
    """The least of 1, 2 and 5 times a power of ten that is at least `rough`."""
    return float(next(s for m in (1, 2, 5, 10) if (s := m * 10.0 ** math.floor(math.log10(rough))) >= rough))


class Axis:
    """A linear scale that takes in zero, with round ticks."""

    def __init__(self, values: Iterable[float], start: float, end: float, least_step: float = 0.0) -> None:
        numbers = [0.0, *values]
        low = min(numbers)
        high = max(numbers)
        step = round_step(max((high - low or 1.0) / 5, least_step))
        first = math.floor(low / step)
        last = math.ceil(high / step)
        marks = [k * step for k in range(first, max(last, first + 1) + 1)]
        self._from = (marks[0], marks[-1])
        self._to = (start, end)
        self.ticks = [(self(mark), f"{mark:g}") for mark in marks]

    def __call__(self, value: float) -> float:
        """Where a value is drawn."""
        return round(float(np.interp(value, self._from, self._to)), 1)


def frame(x: Ticked, y: Axis, labels: tuple[str, str], **marks: Any) -> dict[str, Any]:
    """What the template's `chart` draws."""
    box = {"width": WIDTH, "height": HEIGHT, "left": LEFT, "right": WIDTH - RIGHT, "bottom": HEIGHT - BOTTOM}
    return {**box, "x": x.ticks, "y": y.ticks, "zero": y(0), "labels": labels, **marks}


def lines(curves: Sequence[Curve], labels: tuple[str, str]) -> dict[str, Any] | None:
    """None if there is nothing to draw."""
    kept = [
        (kind, [(a, b) for a, b in zip(xs, ys, strict=True) if b is not None and math.isfinite(b)])
        for kind, xs, ys in curves
    ]
    if not (points := [point for _, own in kept for point in own]):
        return None
    x = Axis((a for a, _ in points), LEFT, WIDTH - RIGHT, 1)
    y = Axis((b for _, b in points), HEIGHT - BOTTOM, TOP)
    return frame(x, y, labels, lines=[(kind, " ".join(f"{x(a):g},{y(b):g}" for a, b in own)) for kind, own in kept])


def histogram(values: Sequence[float], labels: tuple[str, str]) -> dict[str, Any] | None:
    """None if there is nothing to draw."""
    if not (finite := list(filter(math.isfinite, values))):
        return None
    counts, edges = np.histogram(finite, 20, (min(*finite, 0), max(*finite, 0)))
    x = Axis(edges, LEFT, WIDTH - RIGHT)
    y = Axis(counts, HEIGHT - BOTTOM, TOP, 1)
    bars = zip(edges, edges[1:], counts.tolist(), strict=False)
    return frame(
        x, y, labels, bars=[(x(a), y(n), round(x(b) - x(a), 1), round(y(0) - y(n), 1)) for a, b, n in bars if n]
    )
