"""The episodes at one value of a factor, and whether they show success to be above or below half of nominal."""

from __future__ import annotations

import dataclasses
import enum
import math
from collections import Counter
from statistics import NormalDist

from strands_robots.simulation.scores import Record

SUCCESS = "S"
MISS = "."
WON_AT_RESET = "R"
DIVERGED = "D"

FIRST_LOOK = 12
"""A level is first judged on as many episodes as hold this many nominal successes. Most need no more."""
FEWEST_SUCCESSES = 7
"""With fewer nominal successes, not even the loss of them all would show that success has halved."""

_FIRST_Z = NormalDist().inv_cdf(1 - 0.005)
_LAST_Z = NormalDist().inv_cdf(1 - 0.02)
"""The two looks share the 2.5% chance of error that each end of a 95% interval has."""

Value = float | str
"""A number, or an engine's name."""


class Side(enum.StrEnum):
    """Where a level's success is shown to be, against half of nominal."""

    ABOVE = "above"
    BELOW = "below"
    UNDECIDED = "undecided"


@dataclasses.dataclass(frozen=True)
class Level:
    """One value of a factor."""

    value: Value
    outcomes: str = ""
    """A letter for each episode, from episode 0 on."""
    changed: bool = False
    """Whether any of them went differently from the nominal run's."""
    error: str | None = None
    """Why it could not be given all the episodes that it needed."""

    @property
    def successes(self) -> int:
        return self.outcomes.count(SUCCESS)

    @property
    def scored(self) -> int:
        """How many episodes say something of the policy."""
        return self.successes + self.outcomes.count(MISS)


@dataclasses.dataclass(frozen=True)
class Pairs:
    """Who succeeded in the episodes that a level shares with the nominal run."""

    both: int
    only_nominal: int
    only_level: int
    neither: int

    @classmethod
    def of(cls, nominal: str, outcomes: str) -> Pairs:
        """An episode that either run did not score is left out."""
        tally = Counter(zip(nominal, outcomes, strict=False))
        return cls(tally[SUCCESS, SUCCESS], tally[SUCCESS, MISS], tally[MISS, SUCCESS], tally[MISS, MISS])

    @property
    def nominal_successes(self) -> int:
        return self.both + self.only_nominal

    @property
    def ratio(self) -> float | None:
        """The level's successes over the nominal run's."""
        return (self.both + self.only_level) / self.nominal_successes if self.nominal_successes else None

    def z_score(self) -> float:
        """Fieller's test that the ratio is a half, with a continuity correction.

        An episode scores twice its success at the level, less its nominal success. At a ratio of a half the mean score
        is zero. If every nominal episode succeeds, this is the sign test.
        """
        total = self.both - self.only_nominal + 2 * self.only_level
        squares = self.both + self.only_nominal + 4 * self.only_level
        return math.copysign(abs(total) - 1, total) / math.sqrt(squares) if total else 0.0


def outcome_of(record: Record) -> str:
    """The letter of an episode that ran to its end."""
    if record["success_at_reset"]:
        return WON_AT_RESET
    return SUCCESS if record["success"] else MISS


def first_look(nominal: str) -> int:
    """How many episodes a level begins with."""
    wins = [episode for episode, outcome in enumerate(nominal) if outcome == SUCCESS]
    return wins[FIRST_LOOK - 1] + 1 if len(wins) > FIRST_LOOK else len(nominal)


def side_of(nominal: str, outcomes: str) -> Side:
    """The verdict of the last look that there are enough episodes for."""
    if len(outcomes) >= len(nominal):
        return _look(nominal, outcomes, _LAST_Z)
    count = first_look(nominal)
    if len(outcomes) < count:
        return Side.UNDECIDED
    return _look(nominal, outcomes[:count], _FIRST_Z)


def _look(nominal: str, outcomes: str, least_z: float) -> Side:
    """A verdict must hold however the episodes that diverged would have ended."""
    if Pairs.of(nominal, outcomes.replace(DIVERGED, MISS)).z_score() >= least_z:
        return Side.ABOVE
    if Pairs.of(nominal, outcomes.replace(DIVERGED, SUCCESS)).z_score() <= -least_z:
        return Side.BELOW
    return Side.UNDECIDED
