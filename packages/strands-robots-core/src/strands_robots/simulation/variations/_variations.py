"""Fits variations to a subject, and draws each episode's values."""

from __future__ import annotations

import contextlib
import dataclasses
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

from strands_robots.core.errors import ArgumentError
from strands_robots.simulation.env import EpisodeStart, Variations
from strands_robots.simulation.variations._dynamics import mass_keys
from strands_robots.simulation.variations._factor import Factor, NotApplicableError, StartChange, Subject
from strands_robots.simulation.variations._parsing import ANY, check_values, check_variations
from strands_robots.simulation.variations._table import RULES, rule_for


class Staged(Protocol):
    """What `stage` gives."""

    @property
    def subject(self) -> Subject: ...


def factors_of(staged: Staged) -> list[Factor]:
    """The factors that apply to a benchmark on its engine and robot, each with its nominal value and range there.

    A robot whose joints have motors is taken to get joint drives, and so has `servo_gain`. An evaluation in which it
    has none is refused, with the code `variation_does_not_apply`.

    Args:
        staged: What `stage` gives.
    """
    return [found for found in _survey(staged.subject).values() if isinstance(found, Factor)]


def why_not(staged: Staged) -> dict[str, str]:
    """By key, why each factor that `factors_of` leaves out does not apply.

    Args:
        staged: What `stage` gives.
    """
    return {key: found for key, found in _survey(staged.subject).items() if isinstance(found, str)}


def _survey(subject: Subject) -> dict[str, Factor | str]:
    found: dict[str, Factor | str] = {}
    for key in (*mass_keys(subject), *RULES):
        try:
            found[key] = _fitted(key, subject)
        except NotApplicableError as error:
            found[key] = str(error)
    return found


def _fitted(key: str, subject: Subject) -> Factor:
    rule = rule_for(key)
    return rule.fit(rule.factor, subject)


@contextlib.contextmanager
def applied(vary: Mapping[str, Any], subject: Subject) -> Iterator[Variations]:
    """Check variations against a subject, and give its world what they need meanwhile. It yields a `Task.variations`.

    Args:
        vary: By key, a value or a range.
        subject: What is to be varied.
    """
    given = check_variations(vary)
    factors = {key: _fitted(key, subject) for key in given}
    given |= {key: list(factors[key].limits) for key, values in given.items() if values == ANY}
    ranges = [_Range(factors[key], values) for key, values in given.items()]
    with contextlib.ExitStack() as cleanup:
        changes = []
        for each in ranges:
            prepare = rule_for(each.factor.key).prepare
            if prepare and (change := prepare(subject, each.high, cleanup)):
                changes.append(change)
        yield _Variations(given, ranges, changes)


class _Range:
    """One factor's values."""

    def __init__(self, factor: Factor, values: Any) -> None:
        self.factor = factor
        checked = check_values(factor, values)
        self.low, self.high = checked if isinstance(checked, list) else (checked, checked)
        if self.high and not self._rounded(self.high):
            raise ArgumentError(
                f"{factor.key} counts in physics steps of {factor.step:g} {factor.unit}, so {self.high:g} would be "
                "none. Raise it, or create the world with a smaller timestep."
            )

    def _rounded(self, value: float) -> float:
        step = self.factor.step
        return round(round(value / step) * step, 12) if step else value

    def draw(self, start: EpisodeStart) -> float:
        """The same episode lies at the same place in any range."""
        share = start.generator(f"{self.factor.key} value").random()
        if self.factor.whole:
            return int(self.low + share * (self.high + 1 - self.low))
        return self._rounded(self.low + share * (self.high - self.low))


class _Variations(Variations):
    def __init__(self, given: Mapping[str, Any], ranges: Sequence[_Range], changes: Sequence[StartChange]) -> None:
        self.given = given
        self._ranges = ranges
        self._changes = changes

    def draw(self, start: EpisodeStart) -> EpisodeStart:
        if start.seed is None:
            start = dataclasses.replace(start, entropy=random.SystemRandom().getrandbits(64))
        start = dataclasses.replace(start, variations={each.factor.key: each.draw(start) for each in self._ranges})
        for change in self._changes:
            start = change(start)
        return start
