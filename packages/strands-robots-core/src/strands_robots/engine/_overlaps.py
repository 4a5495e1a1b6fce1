"""Which entities are inside each other in a pose. It is judged on the compiled model, so all engines agree."""

from __future__ import annotations

from collections.abc import Collection

from strands_robots.engine._built_scene import BuiltScene
from strands_robots.engine._env_state import EnvState
from strands_robots.simulation.env import Overlap

_TOUCHING = 5e-4
"""In metres. What is no deeper than this only rests on the other, or has a rounded position."""


def find_overlaps(built: BuiltScene, env: EnvState, objects: Collection[str]) -> list[Overlap]:
    """Where one of these objects is inside another entity. The ground does not count."""
    from strands_robots.engine.loader import PenetrationFinder

    layout = built.layout
    if PenetrationFinder not in built.cache:
        built.cache[PenetrationFinder] = PenetrationFinder(layout.model, layout.geom_owners)
    finder: PenetrationFinder = built.cache[PenetrationFinder]
    overlaps = []
    for geoms, depth in finder.find(env.state.qpos, env.state.mocap, objects, _TOUCHING):
        first, second = sorted(str(finder.owners[geom]) for geom in geoms)
        can_move = any(layout.can_move(layout.geom_bodies[geom]) for geom in geoms)
        overlaps.append(Overlap((first, second), depth, can_move))
    return overlaps
