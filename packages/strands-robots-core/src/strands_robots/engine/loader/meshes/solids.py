"""The geometry of a surface of triangles, and of the solid inside it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from strands_robots.engine.loader.meshes.mesh import Indexed, Part, joined

_SAME_POINT = 1e-7  # of the mesh's size
_SAMPLES = 50_000
_NEARBY = 8


def size_of(points: Any) -> float:
    """The longest side of their bounding box."""
    return float(np.ptp(points, axis=0).max())


def extents(parts: Sequence[Part]) -> Any:
    """The sides of their bounding box."""
    return np.ptp(np.concatenate([part.positions.values for part in parts]), axis=0)


def welded(surface: Indexed) -> Indexed:
    """With one vertex for each place, since files repeat them along seams and sharp edges."""
    grid = np.round((surface.values - surface.values.min(axis=0)) / (_SAME_POINT * size_of(surface.values) or 1))
    order = np.lexsort(grid.T)
    is_new = np.concatenate([[True], np.any(np.diff(grid[order], axis=0), axis=1)])
    renumbered = np.empty(len(order), int)
    renumbered[order] = np.cumsum(is_new) - 1
    return Indexed(surface.values[order[is_new]], renumbered[surface.faces])


def surface_of(parts: Sequence[Part]) -> Indexed:
    """All their triangles, welded."""
    return welded(joined([part.positions for part in parts]))


def areas(surface: Indexed) -> Any:
    """Of each triangle."""
    a, b, c = surface.values[surface.faces.T]
    return np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2


def volume(surface: Indexed) -> float:
    """It is negative if the triangles face inwards, and too small if the surface is open."""
    a, b, c = (surface.values - surface.values.mean(axis=0))[surface.faces.T]
    return float(np.sum(a * np.cross(b, c)) / 6)


def closes(surface: Indexed) -> Any:
    """For each triangle of a welded surface, whether it and those before it leave no open edge.

    Each edge gets a random number whose sign is its direction, so an edge cancels against its neighbour's.
    """
    tails, heads = np.random.default_rng(0).integers(2**63, size=(2, len(surface.values)), dtype=np.uint64)
    starts = surface.faces
    ends = np.roll(surface.faces, 1, axis=1)
    return np.cumsum((tails[starts] * heads[ends] - tails[ends] * heads[starts]).sum(axis=1)) == 0


def is_closed(surface: Indexed) -> bool:
    """Whether a welded surface has no open edge."""
    return bool(closes(surface)[-1])


def hull(points: Any) -> Indexed:
    """The convex hull of points that are not in one plane, facing outwards."""
    from scipy.spatial import ConvexHull

    found = ConvexHull(points)
    a, b, c = points[found.simplices.T]
    faces_inwards = np.einsum("ij,ij->i", np.cross(b - a, c - a), found.equations[:, :3]) < 0
    faces = np.where(faces_inwards[:, None], found.simplices[:, ::-1], found.simplices)
    return Indexed(points, faces).select(slice(None))


def sample(surface: Indexed, count: int) -> tuple[Any, Any]:
    """Points spread over it, the same each time, and the triangle that each is on."""
    import trimesh

    mesh = trimesh.Trimesh(surface.values, surface.faces, process=False)
    points, owners = trimesh.sample.sample_surface(mesh, count, seed=0)
    return points, owners


def nearest(surface: Indexed, points: Any) -> Any:
    """For each point, the nearest one on the surface. Only the triangles of a few samples near it are tried."""
    from scipy.spatial import KDTree
    from trimesh.triangles import closest_point

    samples, owners = sample(surface, _SAMPLES)
    tree = KDTree(samples, balanced_tree=False, compact_nodes=False)  # much quicker to build, and it is asked once
    _, neighbours = tree.query(points, k=_NEARBY)
    nearby = surface.values[surface.faces[owners[neighbours.ravel()]]]
    candidates = closest_point(nearby, np.repeat(points, _NEARBY, axis=0)).reshape(len(points), _NEARBY, 3)
    distances = np.nan_to_num(np.linalg.norm(candidates - points[:, None], axis=2), nan=np.inf)
    return candidates[np.arange(len(points)), distances.argmin(axis=1)]
