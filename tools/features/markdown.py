"""Writes the timings as Markdown."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from features.rows import Row
from features.timing import Timing
from markdown_table import table

Column = tuple[str, str]
"""An interface and an input's name."""
Timings = Mapping[Row, Mapping[Column, Timing]]

_BAR = 2
_NOTICEABLE_S = 1e-3


def _duration(seconds: float) -> str:
    if seconds < 0.9995e-3:
        return f"{seconds * 1e6:.3g} µs"
    if seconds < 0.9995:
        return f"{seconds * 1e3:.3g} ms"
    return f"{seconds:.3g} s"


def _ratio(ratio: float) -> str:
    return f"{ratio:.1f}" if ratio < 10 else f"{ratio:,.0f}"


def _cell(timing: Timing | None) -> str:
    if timing is None:
        return ""
    if timing.ratio is None:
        return _duration(timing.ours)
    return f"{_ratio(timing.ratio)} ({_duration(timing.ours)})"


def sections(timings: Timings) -> Iterator[str]:
    """A heading and a table for each. A cell has the ratio and our time."""
    for section in dict.fromkeys(row.section for row in timings):
        rows = {row: cells for row, cells in timings.items() if row.section == section}
        columns = sorted({column for cells in rows.values() for column in cells}, reverse=True)
        lines = [[row.title, row.floor, *(_cell(cells.get(c)) for c in columns)] for row, cells in rows.items()]
        yield f"### {section}"
        yield table(["Feature", "Floor", *map(", ".join, columns)], lines)


def above_bar(timings: Timings) -> Iterator[str]:
    """Each row that has a ratio above the bar, by the cell of those that loses the most time."""
    worst = []
    for row, cells in timings.items():
        over = [(t.ours - t.floor, column, t) for column, t in cells.items() if t.ratio and t.ratio > _BAR]
        if over:
            worst.append((*max(over), row))
    worst.sort(key=lambda entry: -entry[0])
    lines = [
        [row.title, ", ".join(column), _ratio(timing.ratio), _duration(timing.ours), _duration(timing.floor)]
        for lost, column, timing, row in worst
        if lost >= _NOTICEABLE_S
    ]
    slight = [row.title for lost, _, _, row in worst if lost < _NOTICEABLE_S]
    yield f"### Above {_BAR}"
    yield table(["Feature", "Where it loses most", "Ratio", "Ours", "Floor"], lines)
    if slight:
        yield f"These are above {_BAR} too, and lose under {_duration(_NOTICEABLE_S)} a call: {'; '.join(slight)}."


def without_rows(reasons: Mapping[str, Sequence[str]]) -> Iterator[str]:
    yield "### Not timed"
    yield table(["Reason", "Features"], ([why, ", ".join(f"`{n}`" for n in names)] for why, names in reasons.items()))
