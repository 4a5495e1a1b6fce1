"""The model features that USD physics has, what PhysX cannot do within them, and the looks that a stage lacks."""

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np

from strands_robots.core.errors import UnsupportedModelError
from strands_robots.engine.loader.appearance import ornaments, skybox, visible_geoms
from strands_robots.engine.loader.inspection import geom_kind
from strands_robots.engine.translation import TRANSLATED_FEATURES, Mechanism

FEATURES = TRANSLATED_FEATURES | {"contact_pairs", "height_fields"}
FILE_FEATURES = FEATURES - {"thrusters"}
"""Those that a stage holds by itself, with no program to apply forces."""
NEAR_FEATURES = {
    "torsional_friction": "PhysX applies it only with the solver tgs, and to a contact of one point",
    "rolling_friction": "PhysX has none",
    "free_joint_damping": "PhysX damps a body at its centre of mass, and at one rate about every axis",
}
"""Those that only slow a body. A world is exported all the same, and the result says how its file differs."""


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


def undrawn_effects(model: Any) -> list[str]:
    """What a model's look has and its stage does not, as noun phrases."""
    materials = np.setdiff1d(model.geom_matid[visible_geoms(model)], [-1])
    other_maps = np.delete(model.mat_texid[materials], int(mujoco.mjtTextureRole.mjTEXROLE_RGB), axis=1)
    found = {
        "the sky's picture": skybox(model) is not None,
        "image lights": np.any(model.light_type[model.light_active != 0] == int(mujoco.mjtLightType.mjLIGHT_IMAGE)),
        "the textures that are not a material's colour": np.any(other_maps >= 0),
    }
    return [effect for effect, is_there in found.items() if is_there] + ornaments(model)
