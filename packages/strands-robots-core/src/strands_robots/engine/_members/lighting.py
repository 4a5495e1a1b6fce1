"""The world's lights."""

from __future__ import annotations

import dataclasses
from typing import Any

from strands_robots.engine._world import World
from strands_robots.simulation.lights import make_ambient, make_lights
from strands_robots.simulation.models import SimWorld
from strands_robots.simulation.results import Result, success


def set_lights(world: World, lights: object, ambient: object) -> Result:
    """See `set_lights`."""
    new_lights = None if lights is None else make_lights(lights)
    new_ambient = None if ambient is None else make_ambient(ambient)
    record = world.record
    previous = _arguments(record)
    if (new_lights, new_ambient) != (record.lights, record.ambient):
        world.edit("set_lights")
        record.lights = new_lights
        record.ambient = new_ambient
    named = "its own" if new_lights is None else ", ".join(new_lights) or "none"
    return success(f"The world's lights: {named}.", _arguments(record) | {"previous": previous})


def _arguments(record: SimWorld) -> dict[str, Any]:
    """Those of `set_lights` that give a world its present lighting."""
    lights = record.lights
    return {
        "lights": None if lights is None else {name: dataclasses.asdict(light) for name, light in lights.items()},
        "ambient": None if record.ambient is None else list(record.ambient),
    }
