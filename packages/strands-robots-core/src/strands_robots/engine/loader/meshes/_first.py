"""Reads mesh files, for URDF links and for objects."""

from __future__ import annotations

import codecs
import io
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np

from strands_robots.core.errors import ArgumentError, describe_error

MAX_BYTES = 256 * 2**20
_SUFFIXES = (".stl", ".obj", ".dae", ".ply", ".glb")


class Mesh(NamedTuple):
    """Triangles in metres, and the colour that the file gives them."""

    vertices: Any
    faces: Any
    color: list[float] | None = None


def read_meshes(path: Path) -> list[Mesh]:
    """The file's parts, each where the file's own transforms and units put it."""
    import trimesh

    if path.suffix.lower() not in _SUFFIXES:
        raise ArgumentError(f"{path}: a mesh must be one of {', '.join(_SUFFIXES)}. Convert it.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES // 2**20} MiB")
        kind = path.suffix[1:].lower()
        data = path.read_bytes()  # so that the path is never taken for a URL
        if kind == "obj":  # the parser would take a byte-order mark for part of the first vertex, and drop that
            data = data.removeprefix(codecs.BOM_UTF8)
        scene = trimesh.load_scene(io.BytesIO(data), kind, trimesh.resolvers.FilePathResolver(str(path)))
        parts = [part for part in scene.dump() if isinstance(part, trimesh.Trimesh) and len(part.faces)]
        metres = [trimesh.units.unit_conversion(part.units, "meters") if part.units else 1.0 for part in parts]
    except Exception as error:  # each format's parser has errors of its own
        cause = error.strerror if isinstance(error, OSError) else describe_error(error)
        raise ArgumentError(f"{path}: cannot read the mesh ({cause}).") from None
    if not parts:
        raise ArgumentError(f"{path}: the file holds no triangles.")
    return [
        Mesh(np.array(p.vertices) * unit, np.array(p.faces), _color(p)) for p, unit in zip(parts, metres, strict=True)
    ]


def _color(part: Any) -> list[float] | None:
    material = getattr(part.visual, "material", None)
    if material is None or getattr(material, "baseColorTexture", getattr(material, "image", None)) is not None:
        return None
    return [float(channel) / 255 for channel in material.main_color]


def merged(parts: list[Mesh]) -> Mesh:
    """Several parts as one."""
    starts = np.cumsum([0, *(len(part.vertices) for part in parts)])
    faces = np.concatenate([part.faces + start for part, start in zip(parts, starts, strict=False)])
    return Mesh(np.concatenate([part.vertices for part in parts]), faces)


def add_mesh(spec: Any, name: str, mesh: Mesh, scale: Any = (1, 1, 1), inertia: str = "convex") -> None:
    """Add it to a spec as an asset. A `shell` inertia suits a part that is only seen, which may be flat."""
    vertices = mesh.vertices * scale
    faces = mesh.faces if np.prod(scale) > 0 else mesh.faces[:, ::-1]
    vertices = np.pad(vertices, ((0, max(4 - len(vertices), 0)), (0, 0)), mode="edge")  # the compiler wants four
    kind = getattr(mujoco.mjtMeshInertia, f"mjMESH_INERTIA_{inertia.upper()}")
    spec.add_mesh(name=name, uservert=vertices.ravel().tolist(), userface=faces.ravel().tolist(), inertia=kind)
