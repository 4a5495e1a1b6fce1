"""Runs the episodes of one level. What goes wrong there is the level's result, and does not end the sweep."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from strands_robots.core.errors import StateError
from strands_robots.evaluation.setup import Evaluator
from strands_robots.simulation.scores import Record
from strands_robots.simulation.variations import NotApplicableError
from strands_robots.sweep.levels import DIVERGED, Level, outcome_of

_MOST_DIVERGED = 3
"""Each one stops the episodes after it, which must then begin again. So a level is given up after this many."""


def extend(
    evaluator: Evaluator, level: Level, episodes: int, fingerprints: Sequence[str], vary: Mapping[str, Any] | None
) -> Level:
    """The level with up to that many episodes. It has fewer if it meets an `error`, or if the engine is stopped.

    `fingerprints` are the nominal episodes'. It raises if the factor does not apply at all.
    """
    while len(level.outcomes) < episodes:
        if level.outcomes.count(DIVERGED) >= _MOST_DIVERGED:
            diverged = f"{level.outcomes.count(DIVERGED)} of the first {len(level.outcomes)} episodes"
            return dataclasses.replace(level, error=f"The physics diverged in {diverged}.")
        try:
            report = evaluator.run(range(len(level.outcomes), episodes), vary=vary)
        except StateError as error:
            if vary and error.details.get("code") == NotApplicableError.CODE:
                raise
            return dataclasses.replace(level, error=str(error))
        level = _with_records(level, report["episodes"], fingerprints)
        if not report["physics_error"]:
            is_idle = report["error"] == report["uncommanded_error"]  # under a variation that is a plain miss
            return dataclasses.replace(level, error=None if is_idle else report["error"])
        level = dataclasses.replace(level, outcomes=level.outcomes + DIVERGED, changed=True)
    return level


def _with_records(level: Level, records: Sequence[Record], fingerprints: Sequence[str]) -> Level:
    changed = any(record["fingerprint"] != fingerprints[record["episode"]] for record in records)
    outcomes = "".join(map(outcome_of, records))
    return dataclasses.replace(level, outcomes=level.outcomes + outcomes, changed=level.changed or changed)


def for_another_try(level: Level) -> Level:
    """A stored level without its error, unless that is divergence, which would only come again."""
    return level if level.outcomes.count(DIVERGED) >= _MOST_DIVERGED else dataclasses.replace(level, error=None)


def require_sound(evaluator: Evaluator) -> None:
    """Raise unless a nominal episode still runs. If it does not, as when a server has gone, no level is to blame."""
    if error := evaluator.run([0])["error"]:
        raise StateError(error)
