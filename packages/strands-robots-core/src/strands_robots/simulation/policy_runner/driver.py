"""How a rollout's actions reach an engine."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from strands_robots.simulation.results import unwrap

if TYPE_CHECKING:
    from strands_robots.simulation.base import SimEngine

Keys = tuple[str, ...]

Driver = Callable[[Any, int], tuple[Keys, Keys | None]]
"""Applies an action for some physics steps. Returns the keys that it commanded, and those that are saturated
afterwards if the engine can tell. Raises a `StrandsRobotsError` for an action that is refused."""


def public_driver(sim: SimEngine, robot: str) -> Driver:
    """Drives any engine, through `send_action`."""
    keys = sim.robot_action_keys(robot)

    def act(action: Any, substeps: int) -> tuple[Keys, Keys | None]:
        applied = unwrap(sim.send_action(action, robot_name=robot, n_substeps=substeps)).get("applied")
        if not isinstance(applied, list | tuple | dict):
            applied = action if isinstance(action, Mapping) else keys
        saturated = sim.saturated_actuators(robot)
        return tuple(applied), None if saturated is None else tuple(saturated)

    return act
