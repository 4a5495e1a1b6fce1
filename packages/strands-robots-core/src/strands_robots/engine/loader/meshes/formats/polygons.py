"""Cuts polygons into triangles."""

from __future__ import annotations

from typing import Any

import numpy as np


def triangulate(points: Any, counts: Any) -> tuple[Any, Any]:
    """Each triangle's three corners, as rows of `points`, and the polygon that it is from.

    Args:
        points: The corners of all polygons, one polygon after another.
        counts: How many corners each has. One with fewer than three gives no triangle.
    """
    starts = np.cumsum(counts) - counts
    shares = np.maximum(counts - 2, 0)
    firsts = np.cumsum(shares) - shares
    polygons = np.repeat(np.arange(len(counts)), shares)
    hubs = starts[polygons]
    seconds = hubs + 1 + np.arange(len(polygons)) - firsts[polygons]
    triangles = np.column_stack([hubs, seconds, seconds + 1])
    if np.all(counts <= 3):
        return triangles, polygons
    areas = np.cross(points[seconds] - points[hubs], points[seconds + 1] - points[hubs])
    normals = np.zeros((len(counts), 3))
    np.add.at(normals, polygons, areas)
    is_folded_back = np.einsum("ij,ij->i", areas, normals[polygons]) < 0
    for polygon in np.unique(polygons[is_folded_back]):
        ears = _ears(points[starts[polygon] :][: counts[polygon]], normals[polygon])
        own = triangles[firsts[polygon] :][: shares[polygon]]
        own[:] = starts[polygon]  # corners in a line give fewer triangles; the rest have no area
        own[: len(ears)] += ears
    return triangles, polygons


def _ears(outline: Any, normal: Any) -> Any:
    """The triangles of a concave polygon, which a fan would overfill."""
    import mapbox_earcut

    flat = np.ascontiguousarray(np.delete(outline, np.abs(normal).argmax(), axis=1), dtype=float)
    ears = mapbox_earcut.triangulate_float64(flat, np.array([len(flat)], np.uint32)).reshape(-1, 3).astype(int)
    a, b, c = outline[ears.T]
    return np.where((np.cross(b - a, c - a) @ normal < 0)[:, None], ears[:, ::-1], ears)
