"""`raycast`. It is worked out on the compiled model, so all engines agree."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.engine._layout import Layout
from strands_robots.engine._world import World
from strands_robots.simulation.results import Result, success

_NO_BODY = -1
_MISS = {"hit": False, **dict.fromkeys(("distance", "hit_point", "geom_id", "geom_name", "body_name"))}


def raycast(world: World, origin: object, direction: object, exclude_body: object, include_static: object) -> Result:
    """See `raycast`."""
    from strands_robots.engine.loader import RayCaster

    start = np.array(checks.vector("origin", origin, 3))
    way = checks.vector("direction", direction, 3)
    if not any(way):
        raise checks.refuse("direction", "a vector that is not zero", direction)
    unit = np.divide(way, math.hypot(*way))
    meets_static = checks.flag("include_static", include_static)
    built = world.built()
    layout = built.layout
    geoms = ~_excluded_geoms(layout, exclude_body)
    if RayCaster not in built.cache:
        built.cache[RayCaster] = RayCaster(layout.model)
    caster: RayCaster = built.cache[RayCaster]
    state = built.state()
    hit = caster.cast(state.qpos[0], state.mocap[0], start, unit, geoms if meets_static else geoms & ~caster.is_static)
    if hit is None:
        return success("The ray hits nothing.", dict(_MISS))
    distance, geom = hit
    geom_name, [body_name, *_] = layout.contact_names[geom]
    facts = {
        "hit": True,
        "distance": distance,
        "hit_point": (start + distance * unit).tolist(),
        "geom_id": geom,
        "geom_name": geom_name,
        "body_name": body_name,
    }
    return success(f"The ray hits {geom_name!r} after {distance:.4f} m.", facts)


def _excluded_geoms(layout: Layout, body: object) -> Any:
    """A mask. The name of a robot or an object stands for all its bodies."""
    if not isinstance(body, str):
        return layout.geoms_of([checks.integer("exclude_body", body, _NO_BODY, len(layout.bodies) - 1)])
    if body in layout.entities:
        return layout.geoms_owned([body])
    return layout.geoms_of([layout.frame(body, None).body])
