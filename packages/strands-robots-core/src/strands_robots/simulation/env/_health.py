"""Counts what became of a policy's actions."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from strands_robots.core.errors import StateError, StrandsRobotsError

if TYPE_CHECKING:
    from strands_robots.simulation.observers import ActionResolution

Keys = tuple[str, ...]

FAIL_FAST_STEPS = 3
"""This many refused actions in a row end an episode, and so do this many empty ones at its start."""


class ActionError(StateError):
    """The policy's actions did not reach the robot."""


class Excess(NamedTuple):
    """What was out of range in one action."""

    clamped: dict[str, Any]
    """By action key: what was `commanded`, and the `bounds`."""
    turns_out_of_range: list[str]
    """The keys of hinge targets that were more than a turn outside their range."""


class Resolution(NamedTuple):
    """Which of an action's keys reached an actuator."""

    kind: ActionResolution
    applied: Keys
    unresolved: Keys


class ActionHealth:
    """One episode's tally of applied, refused and saturated actions, for a robot with these action keys."""

    def __init__(self, keys: Sequence[str]) -> None:
        self.keys = tuple(keys)
        self.sent = 0
        """The actions, refused ones included."""
        self.idle_steps = 0
        """The steps on which the policy gave no action."""
        self.errors = 0
        self.clamped = 0
        """The actions with a value outside its control range."""
        self.turns_out_of_range: Counter[Keys] = Counter()
        """How often each set of hinge targets was more than a turn out of range."""
        self._applied: defaultdict[Keys, int] = defaultdict(int)
        self._last_keys: Keys = ()
        self._refused: list[int] = []
        """The values of `sent` at the latest refusals."""
        self._refusal = ""
        self._refusal_resolution = Resolution("unknown", (), ())
        self._unresolved: dict[str, None] = {}
        self._measured_steps = 0
        self._saturated_steps = 0
        self._saturated: Counter[str] = Counter()

    def count_applied(self, keys: Keys, excess: Excess | None = None, times: int = 1) -> None:
        """Tally an action that commanded these keys."""
        self.sent += times
        self._applied[keys] += times
        self._last_keys = keys
        if excess:
            if excess.clamped:
                self.clamped += 1
            if excess.turns_out_of_range:
                self.turns_out_of_range[tuple(excess.turns_out_of_range)] += 1

    def count_refusal(self, error: StrandsRobotsError) -> None:
        """Tally an action that the engine refused."""
        self.sent += 1
        self.errors += 1
        self._refused = [*self._refused, self.sent][-FAIL_FAST_STEPS:]
        self._refusal = str(error)
        self._refusal_resolution = Resolution("unknown", (), ())
        unresolved = tuple(error.details.get("unresolved_keys") or ())
        if unresolved and "applied" in error.details:
            applied = tuple(error.details["applied"])
            self._unresolved.update(dict.fromkeys(unresolved))
            self._applied[applied] += 1
            self._refusal_resolution = Resolution("partial" if applied else "none", applied, unresolved)

    def count_saturation(self, measured_steps: int, saturated_steps: int, by_key: dict[str, int]) -> None:
        """Tally steps after which the forces were measured: those with any actuator at its limit, and each one's."""
        self._measured_steps += measured_steps
        self._saturated_steps += saturated_steps
        self._saturated.update(by_key)

    @property
    def last_was_refused(self) -> bool:
        """Whether the engine refused the latest action."""
        return self._refused[-1:] == [self.sent]

    @property
    def last_resolution(self) -> Resolution:
        """What became of the latest action's keys."""
        if self.last_was_refused:
            return self._refusal_resolution
        return Resolution("full" if self._last_keys else "none", self._last_keys, ())

    @property
    def commanded(self) -> int:
        """How many actions commanded at least one key."""
        return sum(count for keys, count in self._applied.items() if keys)

    @property
    def is_hopeless(self) -> bool:
        """Whether the latest actions were all refused, or the opening ones all empty."""
        if self._refused == list(range(self.sent - FAIL_FAST_STEPS + 1, self.sent + 1)):
            return True
        return self.sent == FAIL_FAST_STEPS and not (self.idle_steps or self.commanded or self.last_was_refused)

    def error(self) -> ActionError:
        """Why an episode with refused or empty actions does not count."""
        keys = ", ".join(self.keys)
        if not self.errors:
            return ActionError(f"The policy's first {self.sent} actions were empty. The action keys are: {keys}.")
        hint = f" The action keys are: {keys}." if self._unresolved and keys not in self._refusal else ""
        if self._unresolved:
            hint += " Rename or remove that key."
        return ActionError(f"The engine refused {self.errors} of {self.sent} actions. {self._refusal}{hint}")

    def unit_error(self) -> ActionError | None:
        """Why an episode does not count if most of its actions cannot have been meant as radians."""
        count = self.turns_out_of_range.total()
        if 2 * count <= self.commanded:
            return None
        keys = ", ".join(dict.fromkeys(key for keys in self.turns_out_of_range for key in keys))
        return ActionError(
            f"In {count} of {self.commanded} actions, a target was more than a full turn outside its joint's range "
            f"({keys}). Does the policy give degrees? Hinge targets are in radians."
        )

    def facts(self) -> dict[str, Any]:
        """The report's fields."""
        commanded = self.commanded
        driven = self._resolution_rates()
        measured = self._measured_steps
        return {
            "action_errors": self.errors,
            "actions_applied": commanded,
            "clamped_action_rate": self.clamped / commanded if commanded else 0.0,
            "unresolved_keys": list(self._unresolved),
            "action_resolution_rate": driven,
            "partial_action_failure_rate": 1 - sum(driven.values()) / len(driven) if driven else 0.0,
            "saturated_step_rate": self._saturated_steps / measured if measured else None,
            "saturation_rate": {key: self._saturated[key] / measured for key in self.keys} if measured else None,
        }

    def _resolution_rates(self) -> dict[str, float]:
        """A step whose keys the engine did not name as action keys is left out."""
        known = {keys: count for keys, count in self._applied.items() if set(keys) <= set(self.keys)}
        total = sum(known.values())
        if not total:
            return {}
        return {key: sum(count for keys, count in known.items() if key in keys) / total for key in self.keys}
