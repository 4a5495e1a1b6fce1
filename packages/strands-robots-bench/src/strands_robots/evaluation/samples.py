"""The independent samples that a run's episodes, or two runs' pairs of episodes, amount to."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from strands_robots.simulation.scores import Record, kind_of


class Sample(NamedTuple):
    """An episode's outcome, and how many identical copies of that episode there are, itself included."""

    value: float
    copies: int


Samples = dict[int, Sample]
"""By the index of the first copy."""
Derived = Mapping[int, str]
"""The fingerprints of episodes that were stored without one."""


def successes(records: Iterable[Record], derived: Derived, *, net: bool = True) -> Samples:
    """1 for a success and 0 for a miss. `net` leaves out the episodes that were won at reset."""
    counted = (record for record in records if not (net and record["success_at_reset"]))
    return _merge_copies((record["episode"], kind_of(record, derived), record["success"]) for record in counted)


def changes(pairs: Iterable[tuple[Record, Record]], first: Derived, second: Derived) -> Samples:
    """The second run's success minus the first's, in the episodes that neither won at reset."""
    return _merge_copies(
        (a["episode"], (kind_of(a, first), kind_of(b, second)), b["success"] - a["success"])
        for a, b in pairs
        if not (a["success_at_reset"] or b["success_at_reset"])
    )


def count_of(samples: Samples) -> int:
    """How many episodes they stand for."""
    return sum(sample.copies for sample in samples.values())


def mean_of(samples: Samples) -> float:
    """Over all the episodes that they stand for, as a report's rate is."""
    return math.fsum(sample.value * sample.copies for sample in samples.values()) / count_of(samples)


def _merge_copies(episodes: Iterable[tuple[int, Hashable, float]]) -> Samples:
    first_of: dict[Hashable, int] = {}
    samples = Samples()
    for index, kind, value in episodes:
        first = first_of.setdefault(kind, index)
        seen = samples.get(first, Sample(float(value), 0))
        samples[first] = seen._replace(copies=seen.copies + 1)
    return samples
