"""A dataset's episode as a policy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, unknown_name
from strands_robots.policies import Observation, PDGains
from strands_robots.policies.base import StatePolicy
from strands_robots.simulation.datasets import ACTION, SEPARATOR, StoredEpisode


def check_key_map(action_key_map: object) -> list[str] | None:
    """None, or names that differ."""
    keys = checks.optional(checks.names, "action_key_map", action_key_map)
    if keys is not None and (not keys or len(set(keys)) < len(keys)):
        raise checks.refuse("action_key_map", "a non-empty list of different action keys", action_key_map)
    return keys


class ReplayPolicy(StatePolicy):
    """Gives the recorded actions of one robot. Columns are bound by name, unless there is a `key_map`."""

    def __init__(self, stored: StoredEpisode, robot: str, keys: Sequence[str], key_map: list[str] | None) -> None:
        names = stored.schema.columns.get(ACTION, [])
        width = stored.actions.shape[1]
        own = {i: n.removeprefix(robot + SEPARATOR) for i, n in enumerate(names) if n.startswith(robot + SEPARATOR)}
        shares_dataset = bool(own) and key_map is None  # with other robots' columns
        bound = own if shares_dataset else dict(enumerate(key_map or names or keys))
        if not shares_dataset and len(bound) != width:
            raise ArgumentError(f"The episode's actions have {width} values, and there are {len(bound)} action keys.")
        if key_map is None and (wrong := [name for name in bound.values() if name not in keys]):
            hint = f"The dataset's actions are {', '.join(names)}. To bind them by position, give action_key_map."
            raise unknown_name("action key", wrong[0], keys, hint)
        start = stored.notes.get("start", {})
        recorded = stored.notes.get("robots", [])
        self.start = {name: state for name, state in start.items() if name not in recorded}
        """How the objects and this robot began, whatever its name was then."""
        if (then := robot if shares_dataset else next(iter(recorded), None)) in start:
            self.start[robot] = start[then]
        prefix = robot + SEPARATOR if shares_dataset else ""
        self.first_row = {} if start else {name.removeprefix(prefix): v for name, v in stored.first_row.items()}
        """What is known of the start if that is not: LeRobot's tools keep only the rows."""
        drives = stored.schema.drives
        self._gains = {key: drives[names[i]] for i, key in bound.items() if names and names[i] in drives}
        self._actions = iter(
            [dict(zip(bound.values(), row, strict=True)) for row in stored.actions[:, list(bound)].tolist()]
        )

    @property
    def provider_name(self) -> str:
        return "replay"

    @property
    def pd_gains(self) -> Mapping[str, PDGains]:
        return self._gains

    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> list[dict[str, float]]:
        return [next(self._actions)]
