"""Counts what became of a policy's actions."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from strands_robots.core.errors import StateError, StrandsRobotsError
from strands_robots.simulation.observers import ActionResolution
from strands_robots.simulation.policy_runner.driver import Excess, Keys

Verdict = tuple[ActionResolution, Keys, Keys]
"""An action's resolution, with its applied and its unresolved keys."""


FAIL_FAST_STEPS = 3


class ActionError(StateError):
    """The policy's actions did not reach the robot."""


class ActionHealth:
    """One episode's tally of applied, refused and saturated actions."""

    def __init__(self, keys: Sequence[str]) -> None:
        self.keys = tuple(keys)
        self.outcomes: defaultdict[tuple[Keys, Keys | None], int] = defaultdict(int)
        """How often each answer of the driver came."""
        self.errors = 0
        self.refusal = ""
        """What the engine said of the last action that it refused."""
        self.unresolved: dict[str, None] = {}
        self.clamped = 0
        """How many actions had a value outside its control range."""
        self.astray: Counter[Keys] = Counter()
        """How often each set of hinge targets was turns out of range."""

    def count_excess(self, excess: Excess) -> None:
        """Tally an action that was out of range."""
        self.clamped += bool(excess.clamped)
        if excess.astray:
            self.astray[tuple(excess.astray)] += 1

    def unit_error(self) -> ActionError | None:
        """Why an episode does not count if most of its actions cannot have been meant as radians."""
        count = self.astray.total()
        if 2 * count <= self.commanded:
            return None
        keys = ", ".join(dict.fromkeys(key for keys in self.astray for key in keys))
        return ActionError(
            f"In {count} of {self.commanded} actions, a target was more than a full turn outside its joint's range "
            f"({keys}). Does the policy give degrees? Hinge targets are in radians."
        )

    def count_refusal(self, error: StrandsRobotsError) -> Verdict:
        """Tally an action that the engine refused."""
        self.errors += 1
        self.refusal = str(error)
        unresolved = tuple(error.details.get("unresolved_keys") or ())
        if not unresolved or "applied" not in error.details:
            return "unknown", (), ()
        self.unresolved.update(dict.fromkeys(unresolved))
        applied = tuple(error.details["applied"])
        self.outcomes[applied, None] += 1
        return "partial" if applied else "none", applied, unresolved

    def error(self, sent: int) -> ActionError:
        """Why an episode with refused or empty actions does not count."""
        keys = ", ".join(self.keys)
        if not self.errors:
            return ActionError(f"The policy's first {sent} actions were empty. The action keys are: {keys}.")
        hint = f" The action keys are: {keys}." if self.unresolved and keys not in self.refusal else ""
        return ActionError(f"The engine refused {self.errors} of {sent} actions. {self.refusal}{hint}")

    @property
    def commanded(self) -> int:
        """How many actions commanded at least one key."""
        return sum(n for (applied, _), n in self.outcomes.items() if applied)

    def facts(self) -> dict[str, Any]:
        """The report's fields. A step whose keys the engine did not name as action keys is left out of rates."""
        outcomes = self.outcomes.items()
        driven = self._rates([(applied, n) for (applied, _), n in outcomes if set(applied) <= set(self.keys)])
        pinned = [(saturated, n) for (_, saturated), n in outcomes if saturated is not None]
        steps = sum(n for _, n in pinned)
        return {
            "action_errors": self.errors,
            "actions_applied": self.commanded,
            "clamped_action_rate": self.clamped / self.commanded if self.commanded else 0.0,
            "unresolved_keys": list(self.unresolved),
            "action_resolution_rate": driven,
            "partial_action_failure_rate": 1 - sum(driven.values()) / len(driven) if driven else 0.0,
            "saturated_step_rate": sum(n for keys, n in pinned if keys) / steps if steps else None,
            "saturation_rate": self._rates(pinned) if steps else None,
        }

    def _rates(self, tally: list[tuple[Keys, int]]) -> dict[str, float]:
        by_key: Counter[str] = Counter()
        for keys, n in tally:
            by_key.update(dict.fromkeys(keys, n))
        total = sum(n for _, n in tally)
        return {key: by_key[key] / total for key in self.keys} if total else {}
