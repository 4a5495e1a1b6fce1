"""Checks the arguments that describe lighting, for the API and for spec files alike."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.simulation.cameras import direction, direction_to
from strands_robots.simulation.models import SimLight

MAX_LIGHTS = 7
"""OpenGL has eight, and one is the headlight, which carries the ambient light."""

_KEYS_BY_KIND = {
    "directional": ("kind", "position", "direction", "target", "color", "shadows"),
    "spot": ("kind", "position", "direction", "target", "color", "shadows", "cutoff"),
    "point": ("kind", "position", "color", "shadows"),
}
_DEFAULT_LEVEL = 0.7
_DEFAULT_CUTOFF = 45.0  # degrees
_CUTOFFS = (1.0, 90.0)


def make_lights(lights: object) -> dict[str, SimLight]:
    """The records of the lights that `set_lights` takes."""
    given = checks.mapping("lights", lights)
    if len(given) > MAX_LIGHTS:
        raise ArgumentError(f"A world takes up to {MAX_LIGHTS} lights, not {len(given)}.")
    return {name: make_light(name, **checks.mapping(f"lights[{name!r}]", fields)) for name, fields in given.items()}


def make_light(name: str, /, **fields: object) -> SimLight:
    """The record of a light, with every field inside its domain. A field that is None was not given."""
    checks.new_name("A light's name", name)
    try:
        return _light({key: value for key, value in fields.items() if value is not None})
    except ArgumentError as error:
        raise ArgumentError(f"The light {name!r}: {error}") from None


def make_ambient(value: object) -> list[float]:
    """The ambient light as RGB, from that or from one level."""
    return _color("ambient", value)


def _light(given: Mapping[str, Any]) -> SimLight:
    kind = checks.choice("kind", given.get("kind", "directional"), _KEYS_BY_KIND)
    checks.mapping(f"{kind} light", given, _KEYS_BY_KIND[kind], () if kind == "directional" else ("position",))
    position = checks.optional(checks.vector, "position", given.get("position"), 3)
    shadows = checks.flag("shadows", given.get("shadows", kind != "point"))
    if shadows and kind == "point":
        raise ArgumentError("A point light casts no shadows. Use a spot light.")
    return SimLight(
        kind=kind,
        position=position,
        direction=None if kind == "point" else _direction(given, position),
        color=_color("color", given.get("color", _DEFAULT_LEVEL)),
        shadows=shadows,
        cutoff=checks.number("cutoff", given.get("cutoff", _DEFAULT_CUTOFF), *_CUTOFFS) if kind == "spot" else None,
    )


def _direction(given: Mapping[str, Any], position: list[float] | None) -> list[float]:
    if "target" not in given:
        return direction("direction", given.get("direction", [0, 0, -1]))
    if "direction" in given:
        raise ArgumentError("It has a direction and a target. Give one or the other.")
    if position is None:
        raise ArgumentError("A target needs a position to shine from. Give that, or a direction.")
    return direction_to("light", position, checks.vector("target", given["target"], 3))


def _color(label: str, value: object) -> list[float]:
    if isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0:
        return checks.vector(label, value, 3, low=0, high=1)
    return [checks.number(label, value, 0, 1)] * 3
