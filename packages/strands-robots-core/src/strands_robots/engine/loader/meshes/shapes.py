"""Mesh files as the visual and collision shapes of a URDF's links."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from strands_robots.core.datafile import located
from strands_robots.engine.loader.meshes import solids
from strands_robots.engine.loader.meshes.assets import VISUAL_ONLY, Assets
from strands_robots.engine.loader.meshes.convex import convex_parts
from strands_robots.engine.loader.meshes.formats import read_mesh
from strands_robots.engine.loader.meshes.formats.companions import read_image
from strands_robots.engine.loader.meshes.mesh import WHITE, Color, Part
from strands_robots.engine.loader.meshes.remarks import Remarks
from strands_robots.engine.loader.meshes.visuals import Painter, Visual

Vector = Sequence[float]
_MESH = mujoco.mjtGeom.mjGEOM_MESH
_GREY = (0.7, 0.7, 0.7, 1.0)


class MeshShapes:
    """Adds mesh files to the bodies of one spec. Each file is read once, and shapes that are alike share a mesh.

    As in RViz, a COLLADA file's `up_axis` is ignored, and a glTF file is turned from Y up to Z up. A shape's
    `place` holds its geoms' `pos`, `quat` and `group`.

    Args:
        spec: The `MjSpec`.
        notes: Gets a sentence for each kind of thing that was repaired or lost.
        unused: Gets a phrase for what the files have and the world does not use.
    """

    def __init__(self, spec: Any, notes: list[str], unused: list[str]) -> None:
        self._assets = Assets(spec)
        self._remarks = Remarks(notes, unused)
        self._painter = Painter()
        self._read = functools.cache(read_mesh)
        self._material = functools.cache(self._assets.material)
        self._visuals: dict[Any, list[dict[str, Any]]] = {}
        self._hulls: dict[Any, list[str]] = {}

    def extents(self, file: Path, scale: Vector = (1, 1, 1)) -> list[float]:
        """The sides of the mesh's bounding box, in metres."""
        return list(np.abs(solids.extents(self._read(file).parts) * scale).tolist())

    def add_visual(
        self,
        body: Any,
        file: Path,
        *,
        scale: Vector,
        place: Mapping[str, Any],
        color: Vector | None = None,
        texture: Path | None = None,
    ) -> list[Any]:
        """Add geoms that are only seen. As in RViz, `color` and `texture` go on parts with no material of their own."""
        key = (file, tuple(scale), None if color is None else tuple(color), texture)
        if key not in self._visuals:
            self._visuals[key] = self._add_looks(*key)
        return [body.add_geom(type=_MESH, **place, **look, **VISUAL_ONLY) for look in self._visuals[key]]

    def add_collision(
        self,
        body: Any,
        file: Path,
        *,
        scale: Vector,
        place: Mapping[str, Any],
        color: Vector | None = None,
        decompose: bool = False,
    ) -> list[Any]:
        """Add massless geoms that collide: the file's convex parts, or else its hull or a decomposition of it."""
        key = (file, tuple(scale), decompose)
        if key not in self._hulls:
            scaled = self._scaled(file, scale)
            with located(file):
                parts = convex_parts(scaled, decompose=decompose)
            self._remarks.on_collision(file, parts)
            self._hulls[key] = [self._assets.hull(hull) for hull in parts.hulls]
        solid = {"rgba": _GREY if color is None else color, "density": 0, "contype": 1, "conaffinity": 1}
        return [body.add_geom(type=_MESH, meshname=name, **place, **solid) for name in self._hulls[key]]

    def _scaled(self, file: Path, scale: Vector) -> list[Part]:
        return [part.transformed(np.diag(scale)) for part in self._read(file).parts]

    def _add_looks(self, file: Path, scale: Vector, color: Color | None, texture: Path | None) -> list[dict[str, Any]]:
        """Add the assets, and return each geom's attributes."""
        flaws: list[str] = []
        looks = []
        for visual in self._painter.visuals(self._scaled(file, scale), flaws):
            if visual.color is None:
                visual = self._in_link_material(visual, color, texture, flaws)
            is_textured = visual.pixels is not None
            look = {"meshname": self._assets.surface(visual.part, with_uvs=is_textured), "rgba": visual.color}
            if is_textured:
                look["material"] = self._material(visual.color, self._assets.texture(visual.pixels))
            looks.append(look)
        self._remarks.on_looks(file, self._read(file), flaws)
        return looks

    def _in_link_material(self, visual: Visual, color: Color | None, texture: Path | None, flaws: list[str]) -> Visual:
        pixels = None if texture is None else self._painter.pixels(read_image(texture), flaws)
        return Visual(visual.part, color or (_GREY if pixels is None else WHITE), pixels)
