"""Mesh files as the visual and collision shapes of a spec."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from strands_robots.engine.loader.meshes._first import Mesh, add_mesh, merged, read_meshes

__all__ = ["MeshShapes", "extents", "mesh_files"]


def mesh_files(path: Path) -> list[Path]:
    """The mesh and every file that reading it opens."""
    return [path]


def extents(file: Path, scale: Any = (1, 1, 1)) -> list[float]:
    """The size of the mesh's bounding box, in metres."""
    return list(np.ptp(merged(read_meshes(file)).vertices * scale, axis=0).tolist())


class MeshShapes:
    """Adds mesh files to the bodies of one spec, and reads each file once."""

    def __init__(self, spec: Any, notes: list[str]) -> None:
        self._spec = spec
        self._files: dict[Path, list[Mesh]] = {}

    def extents(self, file: Path, scale: Any = (1, 1, 1)) -> list[float]:
        """The size of the mesh's bounding box, in metres."""
        return list(np.ptp(merged(self._read(file)).vertices * scale, axis=0).tolist())

    def add_visual(
        self,
        body: Any,
        file: Path,
        *,
        scale: Any,
        pos: Any,
        quat: Any,
        group: int,
        color: Any = None,
        texture: Any = None,
    ) -> list[Any]:
        """Add geoms that are only seen."""
        place = {"pos": pos, "quat": quat, "group": group, "contype": 0, "conaffinity": 0}
        return [self._add(body, part, scale, "shell", part.color or color, place) for part in self._read(file)]

    def add_collision(
        self,
        body: Any,
        file: Path,
        *,
        scale: Any,
        pos: Any,
        quat: Any,
        group: int,
        color: Any = None,
        decompose: bool = False,
    ) -> list[Any]:
        """Add geoms that collide."""
        place = {"pos": pos, "quat": quat, "group": group, "contype": 1, "conaffinity": 1}
        return [self._add(body, merged(self._read(file)), scale, "convex", color, place)]

    def _read(self, file: Path) -> list[Mesh]:
        self._files[file] = self._files.get(file) or read_meshes(file)
        return self._files[file]

    def _add(self, body: Any, part: Mesh, scale: Any, inertia: str, color: Any, place: dict[str, Any]) -> Any:
        name = f"mesh{len(self._spec.meshes)}"
        add_mesh(self._spec, name, part, scale, inertia)
        return body.add_geom(
            type=mujoco.mjtGeom.mjGEOM_MESH, meshname=name, rgba=color or [0.7, 0.7, 0.7, 1], density=0, **place
        )
