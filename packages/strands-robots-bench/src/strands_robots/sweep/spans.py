"""The values of a factor from the nominal one to a limit, and how to pick levels among them."""

from __future__ import annotations

import dataclasses
import math

_DIGITS = 3
_STEP_DECIMALS = 12
_EVEN_RUNGS = (1 / 4, 1 / 2, 3 / 4)
_RUNGS_FROM_ZERO = (1 / 81, 1 / 27, 1 / 9, 1 / 3)
"""An amount that is nominally zero, such as a latency, may break a policy at any scale."""


@dataclasses.dataclass(frozen=True)
class Span:
    """One direction of a factor. A value's `share` is 0 at `nominal` and 1 at `limit`, on a log or a linear scale."""

    nominal: float
    limit: float
    log: bool = False
    step: float | None = None
    """If there is one, every value is a multiple of it."""

    @property
    def direction(self) -> str:
        return "up" if self.limit > self.nominal else "down"

    def share(self, value: float) -> float:
        """How far along a value is."""
        if self.log:
            return math.log(value / self.nominal) / math.log(self.limit / self.nominal)
        return (value - self.nominal) / (self.limit - self.nominal)

    def value(self, share: float) -> float:
        """The inverse of `share`."""
        if self.log:
            return float(self.nominal * (self.limit / self.nominal) ** share)
        return self.nominal + share * (self.limit - self.nominal)

    def holds(self, value: float) -> bool:
        """Whether a value is past the nominal one, and not past the limit."""
        return value != self.nominal and min(self.nominal, self.limit) <= value <= max(self.nominal, self.limit)

    def rounded(self, value: float) -> float:
        """To what a person would type. A span that is narrow for its size gets more digits."""
        if self.step:
            return round(round(value / self.step) * self.step, _STEP_DECIMALS)
        extra = math.floor(math.log10(max(abs(self.nominal / (self.limit - self.nominal)), 1)))
        return float(f"{value:.{_DIGITS + extra}g}")

    def ladder(self) -> list[float]:
        """The levels that bracket an edge, from the nearest to the limit."""
        rungs = [self.rounded(self.value(share)) for share in (_EVEN_RUNGS if self.nominal else _RUNGS_FROM_ZERO)]
        return list(dict.fromkeys([*filter(self.holds, rungs), self.limit]))

    def beyond(self, value: float) -> float:
        """Of a span with a `step`: the first multiple that is at a value or past it."""
        assert self.step
        steps = round(value / self.step, 6)
        return self.rounded((math.ceil(steps) if self.direction == "up" else math.floor(steps)) * self.step)

    def gap(self, near: float, far: float) -> float:
        """The log of two values' ratio. On a linear scale, that of their distances from nominal if it is more."""
        if self.log:
            return _log_ratio(near, far)
        return max(_log_ratio(near, far), _log_ratio(self.share(near), self.share(far)))

    def between(self, near: float, far: float) -> float | None:
        """The level that halves their gap; None if there is none between them."""
        share = (self.share(near) + self.share(far)) / 2
        if near == self.nominal and not (self.log or self.step):
            share /= 2  # the edge may be at any scale
        middle = self.rounded(self.value(share))
        return middle if min(near, far) < middle < max(near, far) else None


def _log_ratio(first: float, second: float) -> float:
    return abs(math.log(second / first)) if first * second > 0 else math.inf
