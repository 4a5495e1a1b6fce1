"""Puts an object in a spec, with its mesh and its material."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader._meshes import add_mesh, merged, read_meshes
from strands_robots.simulation.entities import GLOSS_KEYS, MAX_TEXTURE_SIDE
from strands_robots.simulation.models import SimObject


def load_object_files(item: SimObject, *, keep_size: bool) -> list[str]:
    """Read its mesh and its texture into the record, and try them, so that later builds need no file."""
    if item.mesh_path:
        mesh = merged(read_meshes(Path(item.mesh_path)))
        extents = np.ptp(mesh.vertices, axis=0)
        if not np.all(extents > 1e-6):
            raise ArgumentError(f"{item.mesh_path}: the mesh is flat, so it has no volume to collide with.")
        item.size = extents.tolist() if keep_size else item.size
        item._assets["mesh"] = mesh._replace(vertices=mesh.vertices * item.size / extents)
    if item.material and "texture" in item.material:
        item._assets["texture"] = _read_texture(Path(item.material["texture"]))
    spec = mujoco.MjSpec()
    add_object(spec, item)
    try:
        spec.compile()
    except ValueError as error:
        raise ArgumentError(f"The object {item.name!r} cannot be built. {' '.join(str(error).split())}") from None
    return []


def _read_texture(path: Path) -> Any:
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as image:
            if max(image.size) > MAX_TEXTURE_SIDE:
                raise ValueError(f"it is over {MAX_TEXTURE_SIDE} pixels a side")
            return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise ArgumentError(f"{path}: cannot read the texture ({error}).") from None


def add_object(spec: Any, item: SimObject) -> None:
    """A static object is a mocap body, so that moving it needs no rebuild."""
    body = spec.worldbody.add_body(name=item.name, pos=item.position, quat=item.orientation, mocap=item.is_static)
    if not item.is_static:
        body.add_freejoint(name=f"{item.name}_joint")
    x, y, z = (extent / 2 for extent in item.size)
    half_sizes = {"sphere": [x, 0, 0], "cylinder": [x, z, 0], "capsule": [x, z, 0], "plane": [x, y, 0.1]}
    geom = body.add_geom(
        name=f"{item.name}_geom",
        type=getattr(mujoco.mjtGeom, f"mjGEOM_{item.shape.upper()}"),
        size=half_sizes.get(item.shape, [x, y, z]),
        rgba=item.color,
        mass=item.mass,
        contype=int(item.collides),
        conaffinity=int(item.collides),
    )
    if item.mesh_path:
        geom.meshname = f"{item.name}_mesh"
        add_mesh(spec, geom.meshname, item._assets["mesh"])
    if item.material is not None:
        geom.material = f"{item.name}_material"
        _add_material(spec, geom.material, item, item.material)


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


def _add_material(spec: Any, name: str, item: SimObject, given: dict[str, Any]) -> None:
    material = spec.add_material(name=name, rgba=item.color, **{key: given[key] for key in GLOSS_KEYS if key in given})
    if "texture" in given:
        pixels = item._assets["texture"]
        height, width, _ = pixels.shape
        spec.add_texture(
            name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, width=width, height=height
        ).data = pixels.tobytes()
    elif "builtin" in given:
        colors = [given.get("rgb1", [0.9] * 3), given.get("rgb2", [0.2] * 3)]
        side = given.get("texdim", 256)
        add_pattern(spec, name, "2D", given["builtin"].upper(), colors, (side, side))
    else:
        return
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
    material.texrepeat = given.get("texrepeat", [1, 1])
