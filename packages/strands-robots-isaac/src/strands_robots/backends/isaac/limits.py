"""What PhysX cannot do, though the model's features are ones that it has."""

from __future__ import annotations

from strands_robots.backends.isaac.friction import scene_surfaces
from strands_robots.core.errors import UnsupportedModelError
from strands_robots.engine.loader.inspection import geom_kind
from strands_robots.engine.translation import Mechanism


def _planes(mechanism: Mechanism) -> list[int]:
    return [geom for geom in mechanism.colliders.tolist() if geom_kind(mechanism.model, geom) == "plane"]


def refuse_jointed_planes(mechanism: Mechanism) -> None:
    """PhysX drops a plane from a link of an articulation, even from a fixed base."""
    model = mechanism.model
    articulated = {link for tree in mechanism.articulations for link in tree.links}
    for geom in _planes(mechanism):
        body = model.body(model.geom_bodyid[geom])
        if mechanism.link_of[body.id] in articulated:
            raise UnsupportedModelError(
                f"USD physics cannot simulate a plane on the body {body.name!r}, which has joints below it. "
                "Put the plane in the worldbody, or use a box."
            )


def check_robot(mechanism: Mechanism) -> None:
    """Raise for a robot that could not be built alone on the ground: its own, or else the default one."""
    refuse_jointed_planes(mechanism)
    scene_surfaces(mechanism, add_ground=not _planes(mechanism))
