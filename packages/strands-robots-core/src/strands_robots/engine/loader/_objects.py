"""Puts an object in a spec, with its mesh and its material."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.appearance import UNSEEN_GROUP
from strands_robots.engine.loader.inspection import quaternion_of
from strands_robots.engine.loader.meshes.assets import VISUAL_ONLY, Assets
from strands_robots.engine.loader.meshes.inertia import Inertia
from strands_robots.engine.loader.meshes.mesh import Indexed
from strands_robots.engine.loader.meshes.objects import MeshObject, read_mesh_object
from strands_robots.engine.loader.meshes.textures import read_texture
from strands_robots.engine.loader.meshes.visuals import Visual
from strands_robots.simulation.entities import GLOSS_KEYS
from strands_robots.simulation.models import SimObject

_OVERRULING = 100  # grippers' pads and feet have a priority of their own, mostly 1


def load_object_files(item: SimObject, *, keep_size: bool) -> tuple[list[str], list[str]]:
    """Read its mesh and its texture into the record, and try them, so that later builds need no file.

    It returns the notes, and what the file has that the world does not use.
    """
    notes: list[str] = []
    unused: list[str] = []
    if item.material and "texture" in item.material:
        item._assets["texture"] = read_texture(Path(item.material["texture"]))
    if item.mesh_path:
        mesh = read_mesh_object(item, notes, unused, keep_size=keep_size)
        item._assets["mesh"] = mesh
        item.size = mesh.size if keep_size else item.size
        item.color = mesh.color or item.color
    spec = mujoco.MjSpec()
    add_object(spec, item)
    try:
        spec.compile()
    except ValueError as error:
        raise ArgumentError(f"The object {item.name!r} cannot be built. {' '.join(str(error).split())}") from None
    return notes, unused


def add_object(spec: Any, item: SimObject) -> None:
    """A static object is a mocap body, so that moving it needs no rebuild."""
    body = spec.worldbody.add_body(name=item.name, pos=item.position, quat=item.orientation, mocap=item.is_static)
    if not item.is_static:
        body.add_freejoint(name=f"{item.name}_joint")
    assets = Assets(spec, f"{item.name}/")
    texture = _add_given_texture(spec, assets, item)
    if item.mesh_path:
        _add_mesh(body, assets, item, texture)
    else:
        _add_primitive(body, assets, item, texture)
    for geom in body.geoms:
        if item.friction is not None and geom.contype:
            set_friction(geom, item.friction)


def set_friction(geom: Any, friction: float) -> None:
    """Make it the sliding friction of all the geom's contacts, which would otherwise have the larger of two."""
    geom.friction[0] = friction
    geom.priority = _OVERRULING
    if friction > 1:  # MuJoCo's pyramidal contacts soften so fast that at 5 a ball would sink through the ground
        softening = friction**2 * (1 + friction**2) / 2
        geom.solimp[:2] = np.minimum(1 - (1 - geom.solimp[:2]) / softening, mujoco.mjMAXIMP)


def add_pattern(
    spec: Any, name: str, kind: str, pattern: str, colors: list[list[float]], size: tuple[int, int]
) -> None:
    """Add one of MuJoCo's built-in textures."""
    spec.add_texture(
        name=name,
        type=getattr(mujoco.mjtTexture, f"mjTEXTURE_{kind}"),
        builtin=getattr(mujoco.mjtBuiltin, f"mjBUILTIN_{pattern}"),
        rgb1=colors[0],
        rgb2=colors[1],
        width=size[0],
        height=size[1],
    )


def _add_given_texture(spec: Any, assets: Assets, item: SimObject) -> str | None:
    given = item.material or {}
    if "texture" in given:
        return assets.texture(item._assets["texture"])
    if "builtin" not in given:
        return None
    name = f"{item.name}/pattern"
    colors = [given.get("rgb1", [0.9] * 3), given.get("rgb2", [0.2] * 3)]
    side = given.get("texdim", 256)
    add_pattern(spec, name, "2D", given["builtin"].upper(), colors, (side, side))
    return name


def _look(assets: Assets, item: SimObject, color: Any, texture: str | None, repeats: Any) -> dict[str, Any]:
    """A geom's colour, and its material if it needs one."""
    if item.material is None and texture is None:
        return {"rgba": color}
    gloss = {key: value for key, value in (item.material or {}).items() if key in GLOSS_KEYS}
    return {"rgba": color, "material": assets.material(color, texture, texrepeat=repeats, **gloss)}


def _repeats(item: SimObject) -> Any:
    return (item.material or {}).get("texrepeat", [1, 1])


def _masks(item: SimObject) -> dict[str, Any]:
    return {"contype": int(item.collides), "conaffinity": int(item.collides)}


def _add_primitive(body: Any, assets: Assets, item: SimObject, texture: str | None) -> None:
    x, y, z = (extent / 2 for extent in item.size)
    half_sizes = {"sphere": [x, 0, 0], "cylinder": [x, z, 0], "capsule": [x, z, 0], "plane": [x, y, 0.1]}
    body.add_geom(
        name=f"{item.name}_geom",
        type=getattr(mujoco.mjtGeom, f"mjGEOM_{item.shape.upper()}"),
        size=half_sizes.get(item.shape, [x, y, z]),
        mass=item.mass,
        **_look(assets, item, item.color, texture, _repeats(item)),
        **_masks(item),
    )


def _add_mesh(body: Any, assets: Assets, item: SimObject, texture: str | None) -> None:
    """The first geom is `<name>_geom`, and collides if any does."""
    mesh: MeshObject = item._assets["mesh"]
    looks = [_mesh_look(assets, item, visual, texture, is_solid=mesh.is_one_geom) for visual in mesh.visuals]
    if mesh.is_one_geom:
        geoms = [looks[0] | _masks(item)]
    else:
        hidden = _masks(item) | {"group": UNSEEN_GROUP, "rgba": item.color}
        geoms = [hidden | {"meshname": assets.hull(hull)} for hull in mesh.hulls]
        geoms += [look | VISUAL_ONLY for look in looks]
    for number, attributes in enumerate(geoms):
        kind = "collision" if attributes["contype"] else "visual"
        name = f"{item.name}/{kind}{number}" if number else f"{item.name}_geom"
        body.add_geom(name=name, type=mujoco.mjtGeom.mjGEOM_MESH, **attributes | {"density": 0})
    _set_inertia(body, item.mass, mesh.inertia)


def _mesh_look(
    assets: Assets, item: SimObject, visual: Visual, texture: str | None, *, is_solid: bool
) -> dict[str, Any]:
    part, color, pixels = visual
    if part.uvs:  # a material's `texrepeat` does nothing to a mesh with coordinates
        part = part.replace(uvs=Indexed(part.uvs.values * _repeats(item), part.uvs.faces))
    if pixels is not None:
        texture = assets.texture(pixels)
    name = assets.surface(part, with_uvs=texture is not None, is_solid=is_solid)
    return {"meshname": name, **_look(assets, item, color or item.color, texture, [1, 1])}


def _set_inertia(body: Any, mass: float, inertia: Inertia) -> None:
    body.explicitinertial = True
    body.mass = mass
    body.ipos = inertia.centre
    body.iquat = quaternion_of(inertia.axes)
    body.inertia = mass * inertia.moments
