"""How a rollout's actions reach an engine."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from strands_robots.simulation.results import unwrap

if TYPE_CHECKING:
    from strands_robots.simulation.base import SimEngine

Keys = tuple[str, ...]


class Excess(NamedTuple):
    """What was out of range in one action."""

    clamped: dict[str, Any]
    """By action key: what was `commanded`, and the `bounds`."""
    astray: list[str]
    """The keys of hinge targets that were more than a turn outside their range."""


Driver = Callable[[Any, int], tuple[Keys, Keys | None, Excess | None]]
"""Applies an action for some physics steps. Returns the keys that it commanded; those that are saturated afterwards,
if the engine can tell; and what was out of range. Raises a `StrandsRobotsError` for an action that is refused."""


def public_driver(sim: SimEngine, robot: str) -> Driver:
    """Drives any engine, through `send_action`."""
    keys = sim.robot_action_keys(robot)

    def act(action: Any, substeps: int) -> tuple[Keys, Keys | None, Excess | None]:
        facts = unwrap(sim.send_action(action, robot_name=robot, n_substeps=substeps))
        applied = facts.get("applied")
        if not isinstance(applied, list | tuple | dict):
            applied = action if isinstance(action, Mapping) else keys
        saturated = sim.saturated_actuators(robot)
        excess = Excess(facts.get("clamped") or {}, facts.get("turns_out_of_range") or [])
        return tuple(applied), None if saturated is None else tuple(saturated), excess if any(excess) else None

    return act
