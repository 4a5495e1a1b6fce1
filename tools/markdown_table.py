"""Writes a table as Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


def table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rule = "|---" * len(header) + "|"
    heading, *rows = (f"| {' | '.join(cells)} |" for cells in (header, *lines))
    return "\n".join([heading, rule, *rows])
