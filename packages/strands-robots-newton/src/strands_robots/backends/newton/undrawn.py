"""What MuJoCo's renderer draws and Newton's ray tracer does not."""

from __future__ import annotations

from typing import Any

import numpy as np

from strands_robots.engine.loader.inspection import (
    UNSEEN_GROUP,
    colors,
    geom_kind,
    skybox,
    tendon_shares,
    visible_geoms,
    visible_sites,
)


def undrawn_effects(model: Any) -> list[str]:
    """Those that a model has, as noun phrases."""
    geoms = visible_geoms(model)
    planes = [geom for geom in geoms if geom_kind(model, geom) == "plane"]
    flat = [geom for geom in geoms if geom_kind(model, geom) in ("plane", "box") and model.geom_matid[geom] >= 0]
    has_horizon = skybox(model) is not None and any(not model.geom_size[plane, :2].any() for plane in planes)
    tendons = np.flatnonzero((model.tendon_group < UNSEEN_GROUP) & (model.tendon_rgba[:, 3] > 0)).tolist()
    found = {
        "transparency": np.any(colors(model, model.geom_rgba)[geoms, 3] < 1),
        "reflections": model.mat_reflectance[model.geom_matid[flat]].any(),
        "haze": has_horizon and model.vis.map.haze > 0,
        "geoms without shadows": not model.geom_castshadow[geoms].all(),
        "the look of sites": visible_sites(model),
        "the look of skins": np.any(model.skin_group < UNSEEN_GROUP),
        "the look of tendons": any(not tendon_shares(model, tendon) for tendon in tendons),
    }
    return [effect for effect, is_there in found.items() if is_there]
