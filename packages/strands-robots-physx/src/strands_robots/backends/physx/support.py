"""What the PhysX backend simulates. The rest is refused by name, and never dropped."""

from __future__ import annotations

from typing import Any

from strands_robots.backends.physx.filters import find_surfaces
from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.inspection import geom_kind
from strands_robots.engine.translation import TRANSLATED_FEATURES, Mechanism, filtered_geoms

FEATURES = TRANSLATED_FEATURES | {"contact_pairs"}


def check_support(model: Any) -> None:
    """Raise for a model that has only those features, and is still past a limit of SAPIEN's."""
    mechanism = Mechanism(model)
    find_surfaces(mechanism, model.geom_friction)
    links = mechanism.link_of[model.geom_bodyid]
    for first, second in zip(model.pair_geom1, model.pair_geom2, strict=True):
        if mechanism.can_move[model.geom_bodyid[[first, second]]].all() and mechanism.adjoin(*links[[first, second]]):
            names = f"{model.geom(first).name!r} and {model.geom(second).name!r}"
            raise ArgumentError(f"PhysX cannot simulate the contact pair of {names}, whose links share a joint.")
    for geom in mechanism.colliders.tolist():
        if geom_kind(model, geom) == "plane" and mechanism.can_move[model.geom_bodyid[geom]]:
            raise ArgumentError(f"PhysX cannot simulate the plane {model.geom(geom).name!r}, which can move.")
