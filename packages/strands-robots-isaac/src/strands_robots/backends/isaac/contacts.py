"""PhysX says which two links touch, and where. This finds the geoms."""

from __future__ import annotations

from typing import Any

import numpy as np

from strands_robots.core import rotations
from strands_robots.engine.loader.inspection import geom_kind, hull
from strands_robots.engine.translation import Mechanism


def find_geoms(mechanism: Mechanism, poses: tuple[Any, Any], envs: Any, links: Any, points: Any) -> Any:
    """For (K, 2) links, the collider of each that is nearest to the contact's point, or deepest around it."""
    model = mechanism.model
    geoms = np.empty(links.shape, dtype=int)
    carriers = mechanism.link_of[model.geom_bodyid[mechanism.colliders]]
    for link in np.unique(links):
        rows, sides = np.nonzero(links == link)
        candidates = mechanism.colliders[carriers == link]
        distances = []
        for geom in candidates if len(candidates) > 1 else ():
            position, orientation = (array[envs[rows], model.geom_bodyid[geom]] for array in poses)
            on_body = rotations.unrotate(orientation, points[rows] - position)
            local = rotations.unrotate(model.geom_quat[geom], on_body - model.geom_pos[geom])
            distances.append(_distance(model, geom, local))
        geoms[rows, sides] = candidates[np.argmin(distances, axis=0) if distances else 0]
    return geoms


def _heights(field: Any, places: Any) -> Any:
    """Of a height field's triangles at (K, 2) places, or beyond its edge, of that."""
    cells = np.array(field.data.shape[::-1]) - 1
    in_cells = np.clip((places / field.size[:2] + 1) / 2, 0, 1) * cells
    corners = np.minimum(in_cells.astype(int), cells - 1)
    column, row = corners.T
    right, up = (in_cells - corners).T
    first = field.data[row, column]
    middle = np.where(right > up, field.data[row, column + 1], field.data[row + 1, column])
    last = field.data[row + 1, column + 1]
    return field.size[2] * (first + np.maximum(right, up) * (middle - first) + np.minimum(right, up) * (last - middle))


def _distance(model: Any, geom: int, points: Any) -> Any:
    """From a geom's surface, and negative inside. It is right near the surface, which is where contacts are."""
    kind = geom_kind(model, geom)
    size = model.geom_size[geom]
    across = np.hypot(points[:, 0], points[:, 1])
    along = np.abs(points[:, 2])
    if kind == "plane":
        return points[:, 2]
    if kind == "hfield":
        return np.abs(points[:, 2] - _heights(model.hfield(model.geom_dataid[geom]), points[:, :2]))
    if kind == "box":
        return np.max(np.abs(points) - size, axis=1)
    if kind == "cylinder":
        return np.maximum(across - size[0], along - size[1])
    if kind == "ellipsoid":
        return (np.linalg.norm(points / size, axis=1) - 1) * size.min()
    if kind in ("sphere", "capsule"):
        return np.hypot(across, np.maximum(along - (size[1] if kind == "capsule" else 0), 0)) - size[0]
    vertices, faces = hull(model, model.geom_dataid[geom])
    a, b, c = vertices[faces.T]
    normals = np.cross(b - a, c - a)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
    return np.max(points @ normals.T - np.sum(a * normals, axis=1), axis=1)
