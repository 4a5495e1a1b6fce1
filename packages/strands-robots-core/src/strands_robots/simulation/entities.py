"""Checks the arguments that describe a world or an object, for the API and for spec files alike."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, unknown_name
from strands_robots.core.robots import IDENTITY
from strands_robots.simulation.models import SimObject, SimWorld
from strands_robots.simulation.terrain import MAX_DIFFICULTY, SUPPORTED_TERRAINS

RESERVED_NAMES = ("world", "ground")

# For each shape: the lengths that `size` may have, and which of its entries count.
SHAPES = {
    "box": ((3,), (0, 1, 2)),
    "sphere": ((1, 2, 3), (0,)),
    "cylinder": ((3,), (0, 2)),
    "capsule": ((3,), (0, 2)),
    "ellipsoid": ((3,), (0, 1, 2)),
    "plane": ((2, 3), (0, 1)),
    "mesh": ((3,), (0, 1, 2)),
}
MODEL = "model"
"""The `shape` in the record of an object from a model file."""
GLOSS_KEYS = ("reflectance", "shininess", "specular")
MAX_TEXTURE_SIDE = 4096
_PATTERN_KEYS = ("rgb1", "rgb2", "texdim")
_TIMESTEPS = (1e-7, 1.0)  # s
_STRONGEST_GRAVITY = 1e4  # m/s^2
_EXTENTS = (1e-4, 1e4)  # m
_MOST_FRICTION = 10.0  # above it, MuJoCo's contacts cannot be made stiff enough to carry an object
_LARGEST_LOOSE = 10.0  # m
MASSES = (1e-9, 1e9)  # kg
_LEAST_INERTIA = 1e-13  # kg m^2, as mass times the smallest extent squared


class _Unstated(float):
    """A default that can be told from the same number when the caller gives it."""


DEFAULT_MASS = _Unstated(0.1)
"""In kilograms. An object from a model file keeps the file's mass instead."""


def pick_robot(name: object, robots: Sequence[str]) -> str:
    """The named robot, or for None the only one. A name that was given is never replaced by another."""
    if name is None and len(robots) == 1:
        return robots[0]
    if name is None and robots:
        raise ArgumentError(f"The world has several robots, so name one: {', '.join(robots)}.")
    if name is None:
        raise ArgumentError("The world has no robot. Call add_robot first.")
    if not isinstance(name, str) or name not in robots:
        raise unknown_name("robot", name, robots)
    return name


def check_timestep(timestep: object) -> float:
    """A timestep that an engine can honour."""
    return checks.number("timestep", checks.positive("timestep", timestep), *_TIMESTEPS)


def check_gravity(gravity: object) -> list[float]:
    """A vector, or a number for the z component."""
    if isinstance(gravity, list | tuple) or getattr(gravity, "ndim", 0) > 0:
        return checks.vector("gravity", gravity, 3, low=-_STRONGEST_GRAVITY, high=_STRONGEST_GRAVITY)
    return [0.0, 0.0, checks.number("gravity", gravity, -_STRONGEST_GRAVITY, _STRONGEST_GRAVITY)]


def make_world(
    timestep: object, gravity: object, ground_plane: object, terrain: object, difficulty: object
) -> SimWorld:
    """The record of an empty world, from the arguments of `create_world`."""
    world = SimWorld(
        ground_plane=checks.flag("ground_plane", ground_plane),
        terrain=checks.optional(checks.choice, "terrain", terrain, SUPPORTED_TERRAINS),
        terrain_difficulty=checks.positive("difficulty", difficulty, MAX_DIFFICULTY),
    )
    if timestep is not None:
        world.timestep = check_timestep(timestep)
    if gravity is not None:
        world.gravity = check_gravity(gravity)
    if world.terrain is None and world.terrain_difficulty != 1:
        raise ArgumentError("difficulty scales a terrain, and no terrain was given.")
    if world.terrain and not world.ground_plane:
        raise ArgumentError("A terrain needs the world's own ground: ground_plane=True, and no scene with a floor.")
    return world


def make_object(
    name: str,
    shape: object = "box",
    position: object = None,
    orientation: object = None,
    size: object = None,
    color: object = None,
    mass: object = DEFAULT_MASS,
    is_static: object = None,
    mesh_path: object = None,
    material: object = None,
    collides: object = True,
    model_path: object = None,
    friction: object = None,
    scale: object = None,
    convex_hull: object = False,
) -> SimObject:
    """The record of an object, with every argument inside its domain."""
    if checks.new_name("name", name) in RESERVED_NAMES:
        raise ArgumentError(f"The name {name!r} belongs to the world itself.")
    kind = checks.choice("shape", shape, SHAPES)
    if model_path is not None:
        of_shapes = {"shape": None if kind == "box" else kind, "size": size, "mesh_path": mesh_path}
        _refuse_beside_model(of_shapes | {"material": material, "scale": scale})
    if (kind == "mesh") != (mesh_path is not None):
        raise ArgumentError("shape='mesh' and mesh_path go together.")
    if scale is not None and (size is not None or kind != "mesh"):
        raise ArgumentError("scale multiplies a mesh file's coordinates, so it needs a mesh_path, and no size.")
    look = None if material is None else _material(material)
    static = checks.optional(checks.flag, "is_static", is_static)
    if kind == "plane" and static is False:
        raise ArgumentError("A plane is infinite, so it cannot have is_static=False.")
    static = kind == "plane" or bool(static)
    extents = _extents(kind, size)
    weight = checks.number("mass", mass, 0) if static else checks.positive("mass", mass)
    if not static or weight:
        checks.number("mass", weight, *MASSES)
    if not static and weight * min(extents) ** 2 < _LEAST_INERTIA:
        raise ArgumentError(f"A mass of {weight:g} kg at a size of {min(extents):g} m is too little to simulate.")
    if not static:
        refuse_millimetres(extents, weight, "Give the size in metres, or the mass of a thing so large.")
    plain = [1.0] * 3 if look and {"builtin", "texture"} & set(look) else [0.5] * 3  # a colour tints a texture
    rgba = plain if color is None else checks.vector("color", color, 3, 4, low=0, high=1)
    item = SimObject(
        name=name,
        shape=kind if model_path is None else MODEL,
        position=place("position", position),
        orientation=turn("orientation", orientation),
        size=extents,
        color=[*rgba, 1.0][:4],
        mass=weight,
        mesh_path=None if mesh_path is None else str(checks.path("mesh_path", mesh_path)),
        material=look,
        is_static=static,
        collides=checks.flag("collides", collides),
        friction=checks.optional(checks.number, "friction", friction, 0, _MOST_FRICTION),
        scale=checks.optional(checks.positive, "scale", scale),
        convex_hull=checks.flag("convex_hull", convex_hull),
        model_path=None if model_path is None else str(checks.path("model_path", model_path)),
    )
    item._assets["color_given"] = color is not None
    return item


class ModelRequest(NamedTuple):
    """What the caller of `add_object` said, of the things that a model file also says. None leaves it to the file."""

    is_static: bool | None
    mass: float | None
    color: list[float] | None

    @classmethod
    def of(cls, item: SimObject, is_static: object, mass: object) -> ModelRequest:
        """From the record, and the two arguments that it was made from."""
        return cls(
            is_static=None if is_static is None else item.is_static,
            mass=None if mass is DEFAULT_MASS else item.mass,
            color=item.color if item._assets["color_given"] else None,
        )


def _refuse_beside_model(arguments: dict[str, object]) -> None:
    if given := [name for name, value in arguments.items() if value is not None]:
        raise ArgumentError(f"A model_path says what the object is, so it cannot have a {given[0]} too.")


def refuse_millimetres(extents: Sequence[float], mass: float | None, cure: str) -> None:
    """Raise for a loose thing that is as large as a house, unless it is given a mass to match."""
    is_lighter_than_air = mass is None or mass < math.prod(extents)
    if max(extents) >= _LARGEST_LOOSE and is_lighter_than_air:
        size = " by ".join(f"{extent:.4g}" for extent in extents)
        raise ArgumentError(f"A loose object of {size} m is probably in millimetres. {cure}")


def _material(material: object) -> dict[str, Any]:
    given = checks.mapping("material", material, ("builtin", "texture", "texrepeat", *_PATTERN_KEYS, *GLOSS_KEYS))
    if "builtin" in given and "texture" in given:
        raise ArgumentError("A material has a builtin pattern or a texture file, not both.")
    needs_pattern = [key for key in given if key in _PATTERN_KEYS or (key == "texrepeat" and "texture" not in given)]
    if needs_pattern and "builtin" not in given:
        raise ArgumentError(f"The material's {needs_pattern[0]} would do nothing without a builtin pattern.")
    domains: dict[str, Callable[[str, object], Any]] = {
        "builtin": lambda label, value: checks.choice(label, value, ("checker", "gradient", "flat")),
        "texture": lambda label, value: str(checks.path(label, value)),
        "texrepeat": lambda label, value: checks.vector(label, value, 2, low=1e-3, high=1e4),
        "texdim": lambda label, value: checks.whole(label, value, 2, MAX_TEXTURE_SIDE),
        **dict.fromkeys(("rgb1", "rgb2"), lambda label, value: checks.vector(label, value, 3, low=0, high=1)),
        **dict.fromkeys(GLOSS_KEYS, lambda label, value: checks.number(label, value, 0, 1)),
    }
    return {key: domains[key](f"material {key}", value) for key, value in given.items()}


def _extents(shape: str, size: object) -> list[float]:
    """The three extents; one that the shape does not use repeats the first."""
    if size is None:
        return [2.0] * 3 if shape == "plane" else [0.05] * 3
    lengths, used = SHAPES[shape]
    given = checks.vector(f"size of a {shape}", size, *lengths)
    return [checks.number(f"size[{i}]", given[i], *_EXTENTS) if i in used else given[0] for i in range(3)]


def place(label: str, position: object) -> list[float]:
    """A position; the origin for None."""
    return [0.0, 0.0, 0.0] if position is None else checks.vector(label, position, 3)


def turn(label: str, orientation: object) -> list[float]:
    """A wxyz orientation; none for None."""
    return list(IDENTITY) if orientation is None else checks.quaternion(label, orientation)
