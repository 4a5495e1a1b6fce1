"""What the PhysX backend simulates. The rest is refused by name, and never dropped."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from strands_robots.backends.physx.filters import find_surfaces
from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.inspection import geom_kind
from strands_robots.engine.translation import TRANSLATED_FEATURES, Mechanism, excluded_bodies

FEATURES = TRANSLATED_FEATURES | {
    *("contact_pairs", "free_joint_damping", "height_fields"),
    *("torsional_friction", "rolling_friction"),
}


def check_support(model: Any) -> None:
    """Raise for a model that has only those features, and is still past a limit of SAPIEN's."""
    mechanism = Mechanism(model)
    find_surfaces(mechanism, model.geom_friction)
    if found := [*_geoms(mechanism), *_loops(mechanism)]:
        raise ArgumentError(f"PhysX cannot simulate {'; '.join(found)}.")


def _geoms(mechanism: Mechanism) -> Iterator[str]:
    model = mechanism.model
    for geom in mechanism.colliders.tolist():
        body = model.geom_bodyid[geom]
        is_on_a_link = mechanism.can_move[body] or mechanism.link_of[body] in mechanism.articulated
        kind = geom_kind(model, geom)
        if kind in ("plane", "hfield") and is_on_a_link and not mechanism.is_grounded[body]:
            yield f"the {kind} {model.geom(geom).name!r}, which is on a body that has joints and can move"


def _loops(mechanism: Mechanism) -> Iterator[str]:
    """Two actors that share a joint never touch, and only an articulation can have a spare link to take the joint."""
    solid = set(mechanism.link_of[mechanism.model.geom_bodyid[mechanism.colliders]].tolist())
    loose = solid & {*mechanism.loose("free"), *mechanism.loose("carried")}
    for loop in mechanism.loops():
        links = sorted(link for link, _ in loop.ends)
        bodies = tuple(mechanism.links[link].body for link in links)
        if loop.kind == "connect" and loose >= set(links) and bodies not in excluded_bodies(mechanism):
            yield f"the connect {loop.name!r} between two loose bodies that can also touch each other"
