"""A dataset's episode as a policy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, unknown_name
from strands_robots.policies import Observation, PDGains
from strands_robots.policies.base import StatePolicy
from strands_robots.simulation.datasets import ACTION, SEPARATOR, STATE, StoredEpisode

if TYPE_CHECKING:
    from strands_robots.interfaces import Interface


def check_key_map(action_key_map: object) -> list[str] | None:
    """None, or names that differ."""
    keys = checks.optional(checks.names, "action_key_map", action_key_map)
    if keys is not None and (not keys or len(set(keys)) < len(keys)):
        raise checks.refuse("action_key_map", "a non-empty list of different action keys", action_key_map)
    return keys


class ReplayPolicy(StatePolicy):
    """Gives the recorded actions of one robot. Columns are bound by name, unless there is a `key_map`.

    The dataset's own interface counts unless another is given.
    """

    def __init__(
        self, stored: StoredEpisode, robot: str, key_map: list[str] | None, interface: Interface | None
    ) -> None:
        from strands_robots.interfaces import load_interface

        schema = stored.schema
        self._stored = stored
        self._key_map = key_map
        self._interface = interface or (load_interface(schema.interface) if schema.interface else None)
        self._names = schema.columns.get(ACTION, [])
        prefix = robot + SEPARATOR
        self._own = {
            i: n.removeprefix(prefix) for i, n in enumerate(self._names) if n.startswith(prefix) and not key_map
        }
        """Its columns, if the dataset has other robots' too."""
        start = stored.notes.get("start", {})
        recorded = stored.notes.get("robots", [])
        self.start = {name: state for name, state in start.items() if name not in recorded}
        """How the objects and this robot began, whatever its name was then."""
        if (then := robot if self._own else next(iter(recorded), None)) in start:
            self.start[robot] = start[then]
        self.first_row = {} if start else self._first_row(prefix if self._own else "")
        """What is known of the start if that is not: LeRobot's tools keep only the rows."""

    def _first_row(self, prefix: str) -> dict[str, float]:
        """An interface's state is not in the joints' own units, whatever its columns are called."""
        foreign = self._stored.schema.columns.get(STATE, []) if self._interface and self._interface.state else []
        return {name.removeprefix(prefix): v for name, v in self._stored.first_row.items() if name not in foreign}

    @property
    def provider_name(self) -> str:
        return "replay"

    @property
    def declared_interface(self) -> Interface | None:
        return self._interface

    @property
    def acts_natively(self) -> bool:
        return self._interface is None

    def set_robot_state_keys(self, robot_state_keys: list[str]) -> None:
        names = self._names
        actions = self._stored.actions
        bound = self._own or dict(enumerate(self._key_map or names or robot_state_keys))
        if not self._own and len(bound) != actions.shape[1]:
            raise ArgumentError(
                f"The episode's actions have {actions.shape[1]} values, and there are {len(bound)} action keys."
            )
        if self._key_map is None:
            _require_known(list(bound.values()), robot_state_keys, names)
        drives = self._stored.schema.drives
        self._gains = {key: drives[names[i]] for i, key in bound.items() if names and names[i] in drives}
        self._actions = iter([dict(zip(bound.values(), row, strict=True)) for row in actions[:, list(bound)].tolist()])

    @property
    def pd_gains(self) -> Mapping[str, PDGains]:
        return self._gains

    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> list[dict[str, float]]:
        return [next(self._actions)]


def _require_known(columns: Sequence[str], keys: Sequence[str], all_columns: Sequence[str]) -> None:
    if wrong := [name for name in columns if name not in keys]:
        cure = "To bind them by position, give action_key_map."
        if wrong[0].endswith(".pos"):
            cure = "They are real motors' positions: give interface='so_follower', or 'so_follower_m100'."
        raise unknown_name("action key", wrong[0], keys, f"The dataset's actions are {', '.join(all_columns)}. {cure}")
