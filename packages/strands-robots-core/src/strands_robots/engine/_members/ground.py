"""The terrain."""

from __future__ import annotations

from strands_robots.engine._world import World
from strands_robots.simulation.entities import make_world
from strands_robots.simulation.results import Result, success


def height(world: World, x: float, y: float) -> float:
    """The ground's z at a point."""
    return float(world.elevation.height(x, y))


def set_terrain(world: World, terrain: str | None, difficulty: object) -> Result:
    """See `set_terrain`."""
    record = world.record
    has_own_floor = record.ground_plane and not world.elevation.floors
    wanted = make_world(None, None, has_own_floor, terrain, difficulty)
    world.edit("set_terrain", terrain)
    record.terrain = wanted.terrain
    record.terrain_difficulty = wanted.terrain_difficulty
    facts = {"terrain": terrain, "difficulty": wanted.terrain_difficulty}
    return success(f"The terrain is {terrain or 'flat'}.", facts)
