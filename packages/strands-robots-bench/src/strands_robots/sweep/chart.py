"""Lays a factor's curve out for the page's SVG."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from strands_robots.evaluation.charts import BOTTOM, HEIGHT, LEFT, RIGHT, TOP, WIDTH, Axis, frame, round_step
from strands_robots.sweep.results import Fields

_MOST_TICKS = 7
_LEAST_BAND = 2.0
"""In pixels, so that a narrow interval still shows."""


class _RangeAxis:
    """A scale from the least value to the most, with round ticks between them."""

    def __init__(self, least: float, most: float, *, log: bool, step: float) -> None:
        self._scale = math.log if log else float
        self._from = (self._scale(least), self._scale(most))
        marks = _log_marks(least, most) if log else []
        if len(marks) < 2:
            marks = _linear_marks(least, most, step)
        self.ticks = [(self(mark), f"{mark:g}") for mark in marks]

    def __call__(self, value: float) -> float:
        return round(float(np.interp(self._scale(value), self._from, (LEFT + 6, WIDTH - RIGHT - 6))), 1)


def _log_marks(least: float, most: float) -> list[float]:
    powers = range(math.floor(math.log10(least)), math.ceil(math.log10(most)) + 1)
    for digits in ((1, 2, 5), (1, 3), (1,)):
        marks = [mark for power in powers for digit in digits if least <= (mark := digit * 10.0**power) <= most]
        if len(marks) <= _MOST_TICKS:
            break
    return marks[:: math.ceil(len(marks) / _MOST_TICKS) or 1]


def _linear_marks(least: float, most: float, least_step: float) -> list[float]:
    step = round_step(max((most - least) / (_MOST_TICKS - 1), least_step))
    return [k * step for k in range(math.ceil(least / step - 1e-9), math.floor(most / step + 1e-9) + 1)]


def curve_chart(curve: Fields, nominal: Fields, edges: Sequence[Fields]) -> dict[str, Any]:
    """Success against a factor's value: each level with its interval, half of nominal, and each edge's interval.

    It spans the levels that were run, which end at the first that is past the edge.
    """
    inside = [level for level in curve["levels"] if curve["least"] <= level["value"] <= curve["most"]]
    levels = sorted([nominal | {"value": curve["nominal"]}, *inside], key=lambda level: level["value"])
    least = levels[0]["value"] if inside else curve["least"]
    most = levels[-1]["value"] if inside else curve["most"]
    x = _RangeAxis(least, most, log=curve["log"], step=curve["step"] or 0.0)
    y = Axis([100], HEIGHT - BOTTOM, TOP, 20)
    points = [
        {
            "level": level,
            "x": x(level["value"]),
            "y": y(100 * level["success_rate"]),
            "ends": [y(100 * end) for end in level["success_ci95"]],
            "is_nominal": level["value"] == curve["nominal"],
        }
        for level in levels
        if level["scored"]
    ]
    found = [edge for edge in edges if edge["edge"] is not None and edge["finished"]]
    unit = {"": "", "x": ", multiplier"}.get(curve["unit"], f", {curve['unit']}")
    return frame(
        x,
        y,
        (curve["key"] + unit, "success, %"),
        lines=[("hit", " ".join(f"{point['x']},{point['y']}" for point in points))],
        points=points,
        top=TOP,
        half=y(50 * nominal["success_rate"]),
        edges=[_band(edge, x) for edge in found],
        crosses=[x(level["value"]) for level in inside if level["error"] or level["diverged"]],
    )


def _band(edge: Fields, x: _RangeAxis) -> dict[str, float]:
    far = edge["limit"] if edge["halved_at"] is None else edge["halved_at"]
    left, right = sorted([x(edge["holds_at"]), x(far)])
    return {"x": x(edge["edge"]), "left": left, "width": round(max(right - left, _LEAST_BAND), 1)}
