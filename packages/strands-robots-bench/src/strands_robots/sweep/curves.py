"""What a sweep holds: the nominal run, and each factor's levels."""

from __future__ import annotations

import dataclasses
from typing import Any

from strands_robots.sweep.levels import Level, Value
from strands_robots.sweep.search import Search
from strands_robots.sweep.spans import Span

ENGINE = "engine"
"""It is swept as a factor is, though it is no variation."""


@dataclasses.dataclass(kw_only=True)
class Curve:
    """A factor whose values have an order. It is searched from `nominal` down to `least`, and up to `most`."""

    key: str
    description: str
    unit: str
    nominal: float
    least: float
    most: float
    log: bool
    step: float | None
    camera: str | None = None
    """The one that films a failure, if not the free camera. A change to what is seen shows best in the policy's."""
    levels: dict[Value, Level] = dataclasses.field(default_factory=dict)

    @property
    def spans(self) -> list[Span]:
        limits = [limit for limit in (self.least, self.most) if limit != self.nominal]
        return [Span(self.nominal, limit, self.log, self.step) for limit in limits]

    def search(self, span: Span, nominal: str) -> Search:
        """That of one of its spans, with the levels so far."""
        return Search(span, nominal, self.levels.values())


@dataclasses.dataclass(kw_only=True)
class Choices:
    """A factor whose values have no order, so each is tried."""

    key: str
    description: str
    labels: dict[Value, str]
    """What each value is called."""
    levels: dict[Value, Level] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(kw_only=True)
class Sweep:
    """All that has been measured."""

    header: dict[str, Any]
    """What ran: the set-up, versions, and the nominal report's fields that name the benchmark and the policy."""
    nominal: str
    """The outcomes of the nominal episodes."""
    fingerprints: list[str]
    """Of the same episodes."""
    factors: dict[str, Curve | Choices]
    left_out: dict[str, str]
    """Why each of the other factors is not swept."""
    warnings: list[str]


def number(value: float) -> str:
    """With every digit that it has, so that `--vary` reads the same value back."""
    return repr(float(value)).removesuffix(".0")


def option_for(key: str, value: Value) -> list[str]:
    """The words that make `eval` run a level."""
    return ["--backend", value] if isinstance(value, str) else ["--vary", f"{key}={number(value)}"]
