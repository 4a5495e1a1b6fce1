"""MJCF's lights as UsdLux lights. Their brightness follows UsdLux's own formulas."""

from __future__ import annotations

import math
from typing import Any

import mujoco
import numpy as np
from pxr import Gf, UsdLux

from strands_robots.engine.loader.inspection import keyword, quaternion_of
from strands_robots.engine.translation import Pose
from strands_robots.rendering import look_at

FULL_LUX = 3000.0
"""What a colour of 1 stands for, on a surface that faces the light."""

_NEAREST = 0.1  # m
_SMALLEST_BULB = 0.001  # m


def light_kind(model: Any, light: int) -> str:
    """`directional`, `spot`, `point` or `image`."""
    return keyword(mujoco.mjtLightType, model.light_type[light])


def shining_lights(model: Any) -> list[int]:
    """Those that are switched on. MuJoCo's own renderer draws nothing by an `image` light."""
    return [light for light in np.flatnonzero(model.light_active).tolist() if light_kind(model, light) != "image"]


def light_pose(position: Any, direction: Any) -> Pose:
    """A USD light shines along its -z, as a camera looks."""
    return position, quaternion_of(look_at([0, 0, 0], direction))


def define_light(stage: Any, path: str, model: Any, light: int, *, shadows: bool) -> Any:
    """One of `shining_lights`, not yet placed."""
    kind = light_kind(model, light)
    if kind == "directional":
        lamp = UsdLux.DistantLight.Define(stage, path)
        lamp.CreateIntensityAttr(FULL_LUX)
    else:
        lamp = UsdLux.SphereLight.Define(stage, path)
        lamp.CreateRadiusAttr(max(float(model.light_bulbradius[light]), _SMALLEST_BULB))
        lamp.CreateIntensityAttr(_bulb_intensity(model, light))
    if kind == "spot":
        shaping = UsdLux.ShapingAPI.Apply(lamp.GetPrim())
        shaping.CreateShapingConeAngleAttr(float(model.light_cutoff[light]))
        shaping.CreateShapingFocusAttr(float(model.light_exponent[light]))
    lamp.CreateNormalizeAttr(True)
    lamp.CreateColorAttr(Gf.Vec3f(*model.light_diffuse[light].tolist()))
    UsdLux.ShadowAPI.Apply(lamp.GetPrim()).CreateShadowEnableAttr(shadows and bool(model.light_castshadow[light]))
    return lamp


def _bulb_intensity(model: Any, light: int) -> float:
    """A sphere gives its intensity over 4 d^2 in lux, and MJCF's light fades by a law of its own, or not at all.

    So the two agree at one distance: that of the model's centre.
    """
    distance = max(math.dist(model.light_pos0[light], model.stat.center), _NEAREST)
    fading = float(model.light_attenuation[light] @ [1, distance, distance**2]) or 1.0
    return FULL_LUX * 4 * distance**2 / fading


def define_ambient(stage: Any, path: str, model: Any) -> None:
    """A dome. It has the headlight's share too, which lights all that a camera sees."""
    color = model.light_ambient[shining_lights(model)].sum(axis=0)
    headlight = model.vis.headlight
    if headlight.active:
        color = color + headlight.ambient + headlight.diffuse
    dome = UsdLux.DomeLight.Define(stage, path)
    dome.CreateIntensityAttr(FULL_LUX / math.pi)  # a dome of luminance L gives pi L in lux
    dome.CreateColorAttr(Gf.Vec3f(*color.tolist()))
