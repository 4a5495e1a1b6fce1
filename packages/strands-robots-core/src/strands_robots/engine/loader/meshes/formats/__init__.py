"""Reads a mesh file of any format. Each format's module has `find_companions` and `read`."""

from __future__ import annotations

import contextlib
from pathlib import Path

import numpy as np

from strands_robots.core.errors import ArgumentError, describe_error
from strands_robots.engine.loader.meshes.formats import dae, gltf, obj, ply, stl
from strands_robots.engine.loader.meshes.formats.companions import Companions, read_bytes
from strands_robots.engine.loader.meshes.mesh import Mesh
from strands_robots.engine.loader.meshes.recent import recall

_FORMATS = {".stl": stl, ".obj": obj, ".dae": dae, ".ply": ply, ".gltf": gltf, ".glb": gltf}


def mesh_files(path: Path) -> list[Path]:
    """The mesh, and each file of materials, textures and buffers that reading it may open.

    It never fails: a file that cannot be read has no companions, and a companion that is missing is not listed.
    """
    companions = Companions(path)
    reader = _FORMATS.get(path.suffix.lower(), stl)
    if reader is not stl:
        with contextlib.suppress(Exception):  # `read_mesh` fails at the same place, and says why
            reader.find_companions(read_bytes(path), companions)
    return [path, *companions.paths()]


def read_mesh(path: Path) -> Mesh:
    """The file's triangles, of which there is at least one."""
    reader = _FORMATS.get(path.suffix.lower())
    if reader is None:
        raise ArgumentError(f"{path}: a mesh must be one of {', '.join(_FORMATS)}. Convert it.")
    companions = Companions(path)
    try:
        data = read_bytes(path)
        if not data:
            raise ValueError("it is empty")
        if data.startswith(b"version https://git-lfs"):
            raise ValueError("it is only a Git LFS pointer. Run `git lfs pull`")
        reader.find_companions(data, companions)
        with np.errstate(all="ignore"):  # what is not finite is refused below
            mesh: Mesh = recall((reader.__name__, data, companions.contents()), lambda: reader.read(data, companions))
    except Exception as error:  # each format's parser has errors of its own
        raise ArgumentError(f"{path}: cannot read the mesh ({_cause(error)}).") from None
    if not mesh.parts:
        raise ArgumentError(f"{path}: the file holds no triangles. If it is a point cloud, make a surface of it first.")
    if not all(np.isfinite(part.positions.values).all() for part in mesh.parts):
        raise ArgumentError(f"{path}: a vertex is not a finite number.")
    return mesh


def _cause(error: Exception) -> str | None:
    if isinstance(error, OSError):
        return error.strerror
    return str(error)[:300] if type(error) is ValueError else describe_error(error)
