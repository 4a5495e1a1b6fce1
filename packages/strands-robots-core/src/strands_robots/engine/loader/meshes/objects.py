"""A mesh file as an object: how it looks, what collides, and where its mass is."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.meshes import convex, solids
from strands_robots.engine.loader.meshes.formats import read_mesh
from strands_robots.engine.loader.meshes.inertia import Inertia, inertia_of
from strands_robots.engine.loader.meshes.mesh import Indexed, Material, Part
from strands_robots.engine.loader.meshes.remarks import Remarks
from strands_robots.engine.loader.meshes.textures import box_projection
from strands_robots.engine.loader.meshes.visuals import Painter, Visual
from strands_robots.simulation.models import SimObject

# The longest side, in metres, that is believed without a `scale`. Furniture is under the first, and a hall the second.
_LARGEST_LOOSE = 3.0
_LARGEST_STATIC = 20.0
_SIZES = (1e-4, 1e4)  # m
_FLAT = 1e-6  # of the longest side


class MeshObject(NamedTuple):
    """All in the object's frame, in metres."""

    visuals: list[Visual]
    hulls: list[Indexed]
    inertia: Inertia
    size: list[float]
    is_one_geom: bool
    """Whether the hull of its only visual is what collides."""

    @property
    def color(self) -> list[float] | None:
        """The file's colour, if all of it has the same."""
        first, *others = (visual.color for visual in self.visuals)
        return list(first) if first and set(others) <= {first} else None


def read_mesh_object(item: SimObject, notes: list[str], unused: list[str], *, keep_size: bool) -> MeshObject:
    """Read the item's file. Unless `keep_size`, it is stretched to the item's size."""
    file = Path(item.mesh_path or "")
    mesh = read_mesh(file)
    remarks = Remarks(notes, unused)
    with located(file):
        parts = [part.transformed(mesh.upright) for part in mesh.parts]
        scale = _scale(item, solids.extents(parts), notes, keep_size=keep_size)
        parts = [part.transformed(np.diag(scale)) for part in parts]
        surface = solids.surface_of(parts)
        is_closed = solids.is_closed(surface)
        if is_closed and solids.volume(surface) < 0:
            parts = [part.flipped() for part in parts]
            surface = solids.surface_of(parts)
        flaws: list[str] = []
        bounds = np.array([surface.values.min(axis=0), surface.values.max(axis=0)])
        visuals = Painter().visuals([_dressed(part, item, bounds) for part in parts], flaws)
        if not visuals:
            raise ArgumentError("its triangles have no area.")
        needs_parts = item.collides and not item.convex_hull
        solid = convex.convex_parts(parts, decompose=True) if needs_parts else convex.one_hull(surface)
    remarks.on_looks(file, mesh, flaws)
    if item.collides:
        remarks.on_collision(file, solid)
    inertia = (inertia_of([surface]) if is_closed else None) or inertia_of(solid.hulls)
    assert inertia is not None
    is_one_geom = len(visuals) == 1 and solid.is_own_hull
    return MeshObject(
        visuals, solid.hulls if item.collides else [], inertia, solids.extents(parts).tolist(), is_one_geom
    )


def _scale(item: SimObject, extents: Any, notes: list[str], *, keep_size: bool) -> Any:
    """For each axis. One in which the mesh is flat cannot be stretched."""
    longest = float(extents.max())
    if not keep_size:
        return np.divide(item.size, extents, out=np.ones(3), where=extents > _FLAT * longest)
    if item.scale is None:
        _check_unit(longest, item.is_static, notes)
    scale = item.scale or 1.0
    if not _SIZES[0] <= longest * scale <= _SIZES[1]:
        raise ArgumentError(
            f"at scale={scale:g} the mesh is {longest * scale:.3g} m long, and an object must be from "
            f"{_SIZES[0]:g} to {_SIZES[1]:g} m. Change the scale."
        )
    return np.full(3, scale)


def _check_unit(longest: float, is_static: bool, notes: list[str]) -> None:
    cure = (
        f"Pass scale=0.001 if the file is in millimetres ({longest / 1000:.3g} m), scale=0.01 if in centimetres "
        f"({longest / 100:.3g} m), or scale=1 if it is really so large."
    )
    if longest > (_LARGEST_STATIC if is_static else _LARGEST_LOOSE):
        raise ArgumentError(f"the mesh would be {longest:.4g} m long. {cure}")
    if longest > _LARGEST_LOOSE:
        notes.append(f"The mesh is {longest:.4g} m long. {cure}")


def _dressed(part: Part, item: SimObject, bounds: Any) -> Part:
    """The caller's colour or texture replaces the file's. A sheet is seen from behind, unless its file says not."""
    material = part.material
    is_textured = bool({"texture", "builtin"} & set(item.material or ()))
    if is_textured or item._assets.get("color_given"):
        material = Material()
        part = part.replace(colors=None)
    if is_textured and not part.uvs:
        part = part.replace(uvs=box_projection(part.positions, bounds))
    return part.replace(material=material._replace(two_sided=part.material.two_sided is not False))
