"""What MuJoCo's renderer draws and Newton's ray tracer does not."""

from __future__ import annotations

from typing import Any

import numpy as np

from strands_robots.engine.loader.appearance import colors, ornaments, visible_geoms
from strands_robots.engine.loader.inspection import geom_kind


def undrawn_effects(model: Any) -> list[str]:
    """Those that a model has, as noun phrases."""
    geoms = visible_geoms(model)
    flat = [geom for geom in geoms if geom_kind(model, geom) in ("plane", "box") and model.geom_matid[geom] >= 0]
    found = {
        "transparency": np.any(colors(model, model.geom_rgba)[geoms, 3] < 1),
        "reflections": model.mat_reflectance[model.geom_matid[flat]].any(),
    }
    return [effect for effect, is_there in found.items() if is_there] + ornaments(model)
