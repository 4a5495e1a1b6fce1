"""Puts a world's lights in its spec, and reads them from a compiled model for the renderers."""

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np

from strands_robots.core import rotations
from strands_robots.core.rotations import Floats
from strands_robots.engine.loader.appearance import has_scenes_look
from strands_robots.simulation.models import SimLight, SimWorld

SUN = "sun"
"""The name of the default light."""

_SUN_LEVEL = 0.5
_SUN_DIRECTION = (-0.3, 0.2, -1.0)
_DEFAULT_AMBIENT = 0.3
_UNLIT_AMBIENT = 0.3
"""What MuJoCo draws a model in that has no light and no headlight."""
_SPECULAR = 0.2
"""Of the lights that are not a file's, as a share of their colour."""
_STANDOFF = 3.0
"""How far from the origin a directional light with no position is. Only what is past it casts shadows."""
_DIRECTIONAL = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL


def add_default_lights(spec: Any) -> None:
    """The sun, and a soft headlight."""
    _add_sun(spec, _SUN_LEVEL)
    spec.visual.headlight.ambient = [_DEFAULT_AMBIENT] * 3
    spec.visual.headlight.diffuse = [0.2, 0.2, 0.2]  # any more would saturate, and hide changes of the sun
    spec.visual.headlight.specular = [0, 0, 0]


def apply_lights(spec: Any, world: SimWorld) -> None:
    """Put what `set_lights` was given in place of the default or the scene's lights, which the spec has."""
    headlight = spec.visual.headlight
    shining = [light for light in spec.lights if light.active]
    if not headlight.active:  # it carries the ambient light, so it is made dark instead
        headlight.active = True
        headlight.diffuse = [0, 0, 0]
        headlight.specular = [0, 0, 0]
        headlight.ambient = [0 if shining else _UNLIT_AMBIENT] * 3
    if world.lights is not None:
        headlight.ambient = headlight.ambient + sum(light.ambient for light in shining)
        headlight.diffuse = [0, 0, 0]
        headlight.specular = [0, 0, 0]
        for light in spec.lights:
            spec.delete(light)
        for name, record in world.lights.items():
            _add_light(spec, f"light/{name}", record)
    if world.ambient is not None:
        headlight.ambient = world.ambient
        for light in spec.lights:
            light.ambient = [0, 0, 0]
    if not any(light.active and light.diffuse.any() for light in spec.lights):
        _add_sun(spec, 0.0)  # for `randomize` to turn up


def _add_sun(spec: Any, level: float) -> None:
    spec.worldbody.add_light(
        name=SUN,
        type=_DIRECTIONAL,
        pos=np.multiply(_SUN_DIRECTION, -_STANDOFF),
        dir=_SUN_DIRECTION,
        diffuse=[level] * 3,
        specular=[_SPECULAR * level] * 3,
        castshadow=level > 0,
    )


def _add_light(spec: Any, name: str, record: SimLight) -> None:
    direction = record.direction or [0, 0, -1]
    light = spec.worldbody.add_light(
        name=name,
        type=getattr(mujoco.mjtLightType, f"mjLIGHT_{record.kind.upper()}"),
        pos=record.position or np.multiply(direction, -_STANDOFF),
        dir=direction,
        diffuse=record.color,
        specular=np.multiply(record.color, _SPECULAR),
        castshadow=record.shadows,
        exponent=0,
    )
    if record.cutoff:
        light.cutoff = record.cutoff


def has_default_lights(model: Any) -> bool:
    """Whether neither a scene nor `set_lights` has changed a world's lighting."""
    is_only_the_sun = model.nlight == 1 and model.light(0).name == SUN and model.light_diffuse.any()
    is_as_dim = np.allclose(model.vis.headlight.ambient, _DEFAULT_AMBIENT)
    return bool(is_only_the_sun and is_as_dim and not has_scenes_look(model))


def varied_lights(model: Any, directions: Floats, colors: Floats) -> tuple[Floats, Floats]:
    """`light_dir` and `light_diffuse` for each of N draws of the sun's direction and colour, which are (N, 3).

    The sun takes a draw as it is. Any other light is dimmed and tinted as the sun would be, and a directional one
    leans as far as the draw leans from straight down.
    """
    is_sun = np.array([model.light(i).name == SUN for i in range(model.nlight)])[:, None]
    leans = (model.light_type == int(_DIRECTIONAL))[:, None] * (directions[:, None] - [0, 0, -1])
    leaning = model.light_dir + leans
    leaning /= np.linalg.norm(leaning, axis=-1, keepdims=True)
    dimmed = model.light_diffuse * colors[:, None] / _SUN_LEVEL
    return np.where(is_sun, directions[:, None], leaning), np.where(is_sun, colors[:, None], dimmed)


class LightPoses:
    """Works out where a compiled model's lights are, in any of MJCF's tracking modes, from its bodies' poses."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._data = mujoco.MjData(model)

    def at(self, positions: Floats, orientations: Floats, light_dir: Floats) -> tuple[Floats, Floats]:
        """Each light's position and direction in the world. `light_dir` stands in for that field of the model."""
        model = self._model
        data = self._data
        data.xpos = positions
        data.xquat = orientations
        data.xmat = np.stack([rotations.rotate(orientations, axis) for axis in np.eye(3)], axis=-1).reshape(-1, 9)
        data.xipos = positions + rotations.rotate(orientations, model.body_ipos)
        mujoco.mj_comPos(model, data)
        mujoco.mj_camlight(model, data)
        is_fixed = (model.light_mode == int(mujoco.mjtCamLight.mjCAMLIGHT_FIXED))[:, None]
        carried = rotations.rotate(orientations[model.light_bodyid], light_dir)
        return data.light_xpos.copy(), np.where(is_fixed, carried, data.light_xdir)
