"""Chooses the levels of a span, and reads the edge from them: where success first falls to half of nominal.

Both follow from the levels so far alone, so a sweep resumes from whatever it has stored.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

from strands_robots.sweep.levels import Level, Pairs, Side, first_look, side_of
from strands_robots.sweep.spans import Span

_HALF = 0.5
_FINEST_GAP = math.log(1.06)
"""Levels that are within 6% of each other are not split."""
_GAP_SHARE = 1 / 4
"""Nor is a gap that is no more than this share of the interval, whose width then comes from too few episodes."""
_MOST_LEVELS = 16


class Step(NamedTuple):
    """A level to run, until it has that many episodes."""

    value: float
    episodes: int


class Edge(NamedTuple):
    """What a span's levels show."""

    value: float | None
    """None if success stayed above half."""
    near: float
    """The near end of the 95% interval, which the edge is past."""
    far: float | None
    """Its far end; None if no level is shown to be below half."""


class _Point(NamedTuple):
    value: float
    side: Side
    pairs: Pairs
    level: Level


class Search:
    """One span's levels, against the outcomes of the `nominal` run. Levels outside the span are ignored."""

    def __init__(self, span: Span, nominal: str, levels: Iterable[Level]) -> None:
        self.span = span
        self._nominal = nominal
        own = [level for level in levels if span.holds(float(level.value))]
        self.levels = sorted(own, key=lambda level: span.share(float(level.value)))
        """From the nearest to the farthest."""
        self._points = [_Point(span.nominal, Side.ABOVE, Pairs.of(nominal, nominal), Level(span.nominal, nominal))]
        """From the nominal run to the first level that is below half, or that could not be run."""
        for level in self.levels:
            side = side_of(nominal, level.outcomes)
            self._points.append(_Point(float(level.value), side, Pairs.of(nominal, level.outcomes), level))
            if side is Side.BELOW or level.error:
                break

    @property
    def obstacle(self) -> Level | None:
        """The level that could not be run, if the search met one before the edge."""
        last = self._points[-1].level
        return last if last.error else None

    def next_step(self) -> Step | None:
        """Finish a level that is undecided; or else go further out; or else narrow the interval. None at the end."""
        for point in self._points:
            count = len(point.level.outcomes)
            if point.side is Side.UNDECIDED and count < len(self._nominal) and not point.level.error:
                begun = first_look(self._nominal)
                return Step(point.value, begun if count < begun else len(self._nominal))
        value = self._next_rung()
        if value is None and len(self.levels) < _MOST_LEVELS:
            value = self._next_split()
        return None if value is None else Step(value, first_look(self._nominal))

    def _next_rung(self) -> float | None:
        last = self._points[-1]
        if last.side is Side.BELOW or self.obstacle:
            return None
        return next((rung for rung in self.span.ladder() if self.span.share(rung) > self.span.share(last.value)), None)

    def _next_split(self) -> float | None:
        """Only the gaps at the interval's two ends can narrow it. The wider one is split."""
        values = [point.value for point in self._points[self._last_above() :]]
        gaps = list(itertools.pairwise(values))
        if not gaps:
            return None
        is_closed = self._points[-1].side is Side.BELOW or self.obstacle
        ends = [gaps[0], gaps[-1]] if is_closed else [gaps[0]]
        widths = [self.span.gap(*gap) for gap in gaps]
        finest = max(_FINEST_GAP, _GAP_SHARE * sum(filter(math.isfinite, widths)))
        for gap in sorted(ends, key=lambda gap: -self.span.gap(*gap)):
            if self.span.gap(*gap) > finest and (value := self.span.between(*gap)) is not None:
                return value
        return None

    def _last_above(self) -> int:
        """The last point that is shown to be above half, before any that is at or below it."""
        last = 0
        for index, point in enumerate(self._points):
            if point.level.error or (point.pairs.ratio or 0.0) <= _HALF:
                break
            if point.side is Side.ABOVE:
                last = index
        return last

    def edge(self) -> Edge:
        """The interval runs from the last level that is shown to be above half to the first that is shown below."""
        points = [point for point in self._points[self._last_above() :] if not point.level.error]
        near = points[0].value
        far = points[-1].value if points[-1].side is Side.BELOW else None
        value = self._crossing([point for point in points if point.pairs.ratio is not None])
        if value is not None:
            value = self.span.beyond(value) if self.span.step else self.span.rounded(value)
        return Edge(value, near, far)

    def _crossing(self, points: list[_Point]) -> float | None:
        """Where a falling fit to the points' ratios passes a half."""
        ratios = [point.pairs.ratio or 0.0 for point in points]
        fit = _falling(ratios, [point.pairs.nominal_successes for point in points])
        shares = [self.span.share(point.value) for point in points]
        for (near, above), (far, below) in itertools.pairwise(zip(shares, fit, strict=True)):
            if below <= _HALF < above:
                return self.span.value(near + (far - near) * (above - _HALF) / (above - below))
        return None


def _falling(values: list[float], weights: list[int]) -> list[float]:
    """The weighted least-squares fit that never rises, by the min-max formula of isotonic regression."""

    def mean(first: int, last: int) -> float:
        chosen = range(first, last + 1)
        return sum(values[i] * weights[i] for i in chosen) / sum(weights[i] for i in chosen)

    count = len(values)
    return [min(max(mean(i, j) for j in range(k, count)) for i in range(k + 1)) for k in range(count)]
