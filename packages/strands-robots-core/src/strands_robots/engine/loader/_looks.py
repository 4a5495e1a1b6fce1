"""What a world looks like: its lights and its sky, and which of a file's geoms are seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import mujoco

from strands_robots.engine.loader._objects import add_pattern
from strands_robots.simulation.models import SimWorld


@dataclass(frozen=True)
class Look:
    """What a scene's file says of the whole picture."""


def take_look(spec: Any, model: Any, notes: list[str], unused: list[str], *, is_scene: bool) -> Look | None:
    """Make a file's spec ready to share a world with others, and return what a scene says of the whole picture.

    `model` is the spec as it was compiled. `notes` gets what was assumed, and `unused` what was left out.
    """
    skies = [texture for texture in spec.textures if texture.type == mujoco.mjtTexture.mjTEXTURE_SKYBOX]
    for element in [*spec.lights, *skies]:
        spec.delete(element)
    blank = mujoco.MjSpec()
    spec.visual = blank.visual
    spec.stat = blank.stat
    return None


def add_look(spec: Any, world: SimWorld, looks: Sequence[tuple[str, Look]]) -> None:
    """Light a world whose models are attached. `looks` has each scene's, with the prefix of its names."""
    add_pattern(spec, "sky", "SKYBOX", "GRADIENT", [[0.55, 0.68, 0.82], [0.88, 0.9, 0.93]], (16, 96))
    spec.worldbody.add_light(
        name="sun",
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
        pos=[0.9, -0.6, 3],
        dir=[-0.3, 0.2, -1],
        diffuse=[0.5, 0.5, 0.5],
        specular=[0.1, 0.1, 0.1],
    )
    spec.visual.headlight.ambient = [0.3, 0.3, 0.3]
    spec.visual.headlight.diffuse = [0.2, 0.2, 0.2]  # any more would saturate, and hide changes of the sun
    spec.visual.headlight.specular = [0, 0, 0]
