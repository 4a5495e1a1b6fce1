"""The model features that USD physics has, and what PhysX cannot do within them."""

from __future__ import annotations

from strands_robots.core.errors import UnsupportedModelError
from strands_robots.engine.loader.inspection import geom_kind
from strands_robots.engine.translation import TRANSLATED_FEATURES, Mechanism

FEATURES = TRANSLATED_FEATURES | {"contact_pairs", "height_fields"}
FILE_FEATURES = FEATURES - {"thrusters"}
"""Those that a stage holds by itself, with no program to apply forces."""
NEAR_FEATURES = {
    "torsional_friction": "PhysX applies it only with the solver tgs, and to a contact of one point",
    "free_joint_damping": "PhysX damps a body at its centre of mass, and at one rate about every axis",
}
"""Those that a world's file holds in a form that is near to MJCF's, each with how it differs."""


def refuse_jointed_floors(mechanism: Mechanism) -> None:
    """PhysX drops a plane or a triangle mesh from a link of an articulation, even from a fixed base."""
    model = mechanism.model
    for geom in mechanism.colliders.tolist():
        body = model.body(model.geom_bodyid[geom])
        kind = geom_kind(model, geom)
        if kind in ("plane", "hfield") and mechanism.link_of[body.id] in mechanism.articulated:
            raise UnsupportedModelError(
                f"USD physics cannot simulate the {kind} on the body {body.name!r}, which has joints below it. "
                "Put it in the worldbody, or use a box."
            )
