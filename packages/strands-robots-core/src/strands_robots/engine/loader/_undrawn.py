"""Names what a file says of its look that no renderer here draws. Each phrase goes into the list of what is unused."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from strands_robots.engine.loader._files import counted
from strands_robots.engine.loader.inspection import keyword

_PHYSICAL_LIGHT_FIELDS = ("intensity", "range", "bulbradius", "softness")
"""Only physically based renderers read them."""
_DRAWN_LAYER = int(mujoco.mjtTextureRole.mjTEXROLE_RGB)


@functools.cache
def mujocos_visual() -> Any:
    """The `visual` of a file that has none, only to compare with."""
    return mujoco.MjSpec().compile().vis


def undrawn_of_materials(model: Any) -> Iterator[str]:
    """What the materials that something wears have for physically based renderers."""
    worn = np.concatenate([model.geom_matid, model.site_matid, model.skin_matid, model.flex_matid, model.tendon_matid])
    materials = np.unique(worn[worn >= 0])
    for field in ("metallic", "roughness"):
        stated = getattr(model, f"mat_{field}")[materials] >= 0
        yield from (f"the {field} value of {some}" for some in counted(int(stated.sum()), "material"))
    for role, textures in enumerate(model.mat_texid[materials].T):
        if role != _DRAWN_LAYER:
            layer = keyword(mujoco.mjtTextureRole, role)
            yield from (f"the {layer} layer of {some}" for some in counted(int((textures >= 0).sum()), "material"))


def undrawn_of_lights(spec: Any) -> Iterator[str]:
    """What lights have for physically based renderers."""
    blank = mujoco.MjSpec()
    plain = blank.worldbody.add_light()
    for field in _PHYSICAL_LIGHT_FIELDS:
        stated = sum(getattr(light, field) != getattr(plain, field) for light in spec.lights)
        yield from (f"the {field} of {some}" for some in counted(stated, "light"))


def undrawn_of_visual(visual: Any) -> Iterator[str]:
    """What only MuJoCo's viewer would show. Its settings for arrows, frames and the like are no part of a look."""
    fog, default_fog = ([v.map.fogstart, v.map.fogend, *v.rgba.fog] for v in (visual, mujocos_visual()))
    if fog != default_fog:
        yield "its fog"
    if visual.global_.orthographic:
        yield "the orthographic projection of its default view"
    if visual.global_.cameraid >= 0:
        yield "the camera that its viewer opens with"
