"""The world's lights."""

from __future__ import annotations

from strands_robots.engine._world import World
from strands_robots.simulation.results import Result


def set_lights(world: World, lights: object, ambient: object) -> Result:
    """See `set_lights`."""
    raise NotImplementedError
