"""Counts what became of a policy's actions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from strands_robots.simulation.observers import ActionResolution
from strands_robots.simulation.results import Result, result_json, result_text

Keys = tuple[str, ...]


class ActionHealth:
    """One episode's tally of applied, refused and saturated actions."""

    def __init__(self, keys: Sequence[str]) -> None:
        self.keys = tuple(keys)
        self.sent = 0
        self.errors = 0
        self.idle_streak = 0
        """How many actions in a row have commanded nothing."""
        self.refusal = ""
        """What the engine said of the last action that it refused."""
        self.unresolved: dict[str, None] = {}
        self._applied: dict[Keys, int] = {}
        self._saturated: dict[Keys, int] = {}

    def count(self, action: Any, result: Result) -> tuple[ActionResolution, Keys, Keys]:
        """Tally one `send_action`. Returns its resolution, and its applied and unresolved keys."""
        self.sent += 1
        facts = result_json(result)
        if result["status"] != "success":
            return self._count_refusal(result, facts)
        named = facts.get("applied")
        if not isinstance(named, list | tuple | dict):
            named = action if isinstance(action, Mapping) else self.keys
        applied = tuple(named)
        self._applied[applied] = self._applied.get(applied, 0) + 1
        self.idle_streak = 0 if applied else self.idle_streak + 1
        return "full" if applied else "none", applied, ()

    def _count_refusal(self, result: Result, facts: dict[str, Any]) -> tuple[ActionResolution, Keys, Keys]:
        self.errors += 1
        self.idle_streak += 1
        self.refusal = result_text(result)
        unresolved = tuple(facts.get("unresolved_keys") or ())
        if not unresolved or "applied" not in facts:
            return "unknown", (), ()
        self.unresolved.update(dict.fromkeys(unresolved))
        applied = tuple(facts["applied"])
        self._applied[applied] = self._applied.get(applied, 0) + 1
        return "partial" if applied else "none", applied, unresolved

    def count_saturation(self, pinned: list[str] | None) -> None:
        """Tally what `saturated_actuators` said after a step."""
        if pinned is not None:
            keys = tuple(pinned)
            self._saturated[keys] = self._saturated.get(keys, 0) + 1

    @property
    def commanded(self) -> int:
        """How many actions commanded at least one key."""
        return sum(self._applied.values()) - self._applied.get((), 0)

    def facts(self) -> dict[str, Any]:
        """The report's fields. A step whose keys the engine did not name as action keys is left out of rates."""
        known = {keys: n for keys, n in self._applied.items() if set(keys) <= set(self.keys)}
        driven, steps = self._rates(known), sum(self._saturated.values())
        return {
            "action_errors": self.errors,
            "actions_applied": self.commanded,
            "unresolved_keys": list(self.unresolved),
            "action_resolution_rate": driven,
            "partial_action_failure_rate": 1 - sum(driven.values()) / len(driven) if driven else 0.0,
            "saturated_step_rate": 1 - self._saturated.get((), 0) / steps if steps else None,
            "saturation_rate": self._rates(self._saturated) if steps else None,
        }

    def _rates(self, tally: dict[Keys, int]) -> dict[str, float]:
        by_key: Counter[str] = Counter()
        for keys, n in tally.items():
            by_key.update(dict.fromkeys(keys, n))
        return {key: by_key[key] / sum(tally.values()) for key in self.keys} if tally else {}
