"""What a world looks like: its lights and its sky, and which of a file's geoms are seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from strands_robots.core.rotations import Floats
from strands_robots.engine.loader import _bounds
from strands_robots.engine.loader._cameras import report_cameras
from strands_robots.engine.loader._collision_shapes import doubled_shapes
from strands_robots.engine.loader._files import counted
from strands_robots.engine.loader._objects import add_pattern
from strands_robots.engine.loader._undrawn import (
    mujocos_visual,
    undrawn_of_lights,
    undrawn_of_materials,
    undrawn_of_visual,
)
from strands_robots.engine.loader.appearance import DEFAULT_SKY, UNSEEN_GROUP, skybox, visible_sites
from strands_robots.engine.loader.lights import add_default_lights, apply_lights
from strands_robots.simulation.lights import MAX_LIGHTS
from strands_robots.simulation.models import SimWorld

_SKYBOX = mujoco.mjtTexture.mjTEXTURE_SKYBOX
_STATISTICS = ("extent", "center", "meansize")
"""Those that scale the picture. The others are about masses."""
_DEFAULT_SHADOW_PIXELS = 2048


@dataclass(frozen=True)
class Look:
    """What a scene's file says of the whole picture."""

    settings: Any
    """An empty `mujoco.MjSpec` with the file's `visual` and `statistic`."""
    is_stated: bool
    """Whether the file has a light, a sky or a headlight of its own."""
    moving_parts: list[tuple[Floats, float]]
    """The centre and the radius of a sphere around them, if it has any. The rest may be a whole room."""


def take_look(spec: Any, model: Any, notes: list[str], unused: list[str], *, is_scene: bool) -> Look | None:
    """Make a file's spec ready to share a world with others, and return what a scene says of the whole picture.

    `model` is the spec as it was compiled, and what is hidden is hidden in it too. `notes` gets what was assumed,
    and `unused` what was left out.
    """
    _hide_collision_shapes(spec, model, unused)
    report_cameras(model, notes, unused)
    unused += undrawn_of_materials(model)
    look = None
    if is_scene:
        look = _keep_scenery(spec, model, notes, unused)
    else:
        _drop_scenery(spec, model, unused)
    blank = mujoco.MjSpec()
    spec.visual = blank.visual
    spec.stat = blank.stat
    return look


def add_look(spec: Any, world: SimWorld, looks: Sequence[tuple[str, Look]]) -> None:
    """Light a world whose models are attached. `looks` has each scene's, with the prefix of its names.

    The last scene that states a look gives it. One that states none looks as it does in MuJoCo where it is the whole
    world, and leaves a world that has its own ground as it was.
    """
    stated = [(prefix, look) for prefix, look in looks if look.is_stated]
    if candidates := stated or ([] if world.ground_plane else looks):
        _add_scenes_look(spec, *candidates[-1])
    else:
        _add_default_look(spec)
    apply_lights(spec, world)


def _add_scenes_look(spec: Any, prefix: str, look: Look) -> None:
    spec.visual = look.settings.visual
    spec.stat = look.settings.stat
    for light in spec.lights:
        if not light.name.startswith(prefix):
            spec.delete(light)
    for texture in spec.textures:
        if texture.type == _SKYBOX and not texture.name.startswith(prefix):
            texture.type = mujoco.mjtTexture.mjTEXTURE_CUBE


def _add_default_look(spec: Any) -> None:
    add_pattern(spec, DEFAULT_SKY, "SKYBOX", "GRADIENT", [[0.55, 0.68, 0.82], [0.88, 0.9, 0.93]], (16, 96))
    add_default_lights(spec)
    spec.visual.map.haze = 0
    spec.visual.quality.offsamples = 0
    spec.visual.quality.shadowsize = _DEFAULT_SHADOW_PIXELS


def _hide_collision_shapes(spec: Any, model: Any, unused: list[str]) -> None:
    doubled = doubled_shapes(model)
    model.geom_group[doubled] = UNSEEN_GROUP
    for geom in doubled:
        spec.geom(model.geom(geom).name).group = UNSEEN_GROUP
    unused += [f"the look of {shapes} with separate visuals" for shapes in counted(len(doubled), "collision shape")]


def _keep_scenery(spec: Any, model: Any, notes: list[str], unused: list[str]) -> Look:
    _drop_lights_that_cannot_shine(spec, notes, unused)
    if (sky := skybox(model)) is not None and not model.texture(sky).name:
        spec.textures[sky].name = "the skybox"  # so that it gets the scene's prefix
    for index, light in enumerate(spec.lights):
        light.name = light.name or f"light {index}"
    unused += [*undrawn_of_lights(spec), *undrawn_of_visual(model.vis)]
    has_own_headlight = model.vis.headlight != mujocos_visual().headlight
    settings = mujoco.MjSpec()
    settings.visual = spec.visual
    for name in _STATISTICS:
        setattr(settings.stat, name, getattr(spec.stat, name))
    is_stated = bool(spec.lights) or sky is not None or has_own_headlight
    return Look(settings, is_stated, _around_moving_parts(model))


def _around_moving_parts(model: Any) -> list[tuple[Floats, float]]:
    geoms = np.flatnonzero(model.body_weldid[model.geom_bodyid] > 0)
    if not len(geoms):
        return []
    centres = _bounds.posed(model, model.qpos0).geom_xpos[geoms]
    middle = (centres.min(axis=0) + centres.max(axis=0)) / 2
    return [(middle, float(np.max(np.linalg.norm(centres - middle, axis=1) + model.geom_rbound[geoms])))]


def _drop_lights_that_cannot_shine(spec: Any, notes: list[str], unused: list[str]) -> None:
    image_lights = [light for light in spec.lights if light.type == mujoco.mjtLightType.mjLIGHT_IMAGE]
    surplus = [light for light in spec.lights if light.active and light not in image_lights][MAX_LIGHTS:]
    unused += counted(len(image_lights), "image-based light")
    if surplus:
        notes.append(f"A world takes {MAX_LIGHTS} lights, so the file's last {len(surplus)} were left out.")
    for light in [*image_lights, *surplus]:
        spec.delete(light)


def _drop_scenery(spec: Any, model: Any, unused: list[str]) -> None:
    """A robot or an object is seen in the world's light, and without the sites that mark its frames.

    A sky that a material wears stays, as the cube that it is.
    """
    unused += counted(len(spec.lights), "light")
    if model.vis != mujocos_visual():
        unused.append("its visual settings")
    if skybox(model) is not None:
        unused.append("its sky")
    unused += [f"the look of {sites}" for sites in counted(len(visible_sites(model)), "site")]
    model.site_group = UNSEEN_GROUP
    for site in spec.sites:
        site.group = UNSEEN_GROUP
    for light in spec.lights:
        spec.delete(light)
    for index, texture in enumerate(spec.textures):
        if texture.type != _SKYBOX:
            continue
        if index in model.mat_texid:
            texture.type = mujoco.mjtTexture.mjTEXTURE_CUBE
        else:
            spec.delete(texture)
