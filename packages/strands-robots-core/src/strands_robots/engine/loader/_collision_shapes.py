"""Finds the collision shapes that a file leaves in a drawn group, though it has separate visuals for them."""

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np

from strands_robots.engine.loader._bounds import posed
from strands_robots.engine.loader.appearance import colors, visible_geoms
from strands_robots.simulation.physics import colliding_geoms

_WELL_FILLED = 0.3
_BARELY_FILLED = 0.1
"""Shares of a shape's box that the boxes of its visuals fill. A decal or a label fills next to none."""
_BACKDROP = 2.5
"""A visual in the world body that is this many times the size of all the shapes there is a room or a sky."""


def doubled_shapes(model: Any) -> list[int]:
    """The drawn geoms that collide where visuals of another group, on the same rigid body, show the same thing.

    In a group that is mostly such shapes, a little overlap is enough. Elsewhere a geom with a material is meant to be
    seen, whatever is around it.
    """
    drawn = np.zeros(model.ngeom, dtype=bool)
    drawn[visible_geoms(model)] = True
    drawn &= model.geom_type != int(mujoco.mjtGeom.mjGEOM_PLANE)
    collides = np.zeros(model.ngeom, dtype=bool)
    collides[colliding_geoms(model)] = True
    shapes = np.flatnonzero(drawn & collides)
    filled = _filled_by_visuals(model, shapes, np.flatnonzero(drawn & ~collides))[shapes]
    is_doubled = (filled >= _WELL_FILLED) & (model.geom_matid[shapes] < 0)
    for group in np.unique(model.geom_group[shapes]):
        in_group = model.geom_group[shapes] == group
        if np.mean(filled[in_group] >= _WELL_FILLED) > 0.5:
            is_doubled |= in_group & (filled >= _BARELY_FILLED)
    return list(shapes[is_doubled].tolist())


def _filled_by_visuals(model: Any, shapes: Any, visuals: Any) -> Any:
    """By geom, the share of each shape that visuals of its own fill."""
    filled = np.zeros(model.ngeom)
    owners = _owners(model)
    with_both = np.intersect1d(owners[shapes], owners[visuals])
    if not len(with_both):
        return filled
    boxes = _Boxes(model)
    alphas = colors(model, model.geom_rgba)[:, 3]
    for owner in with_both:
        own_shapes = shapes[owners[shapes] == owner]
        own = visuals[owners[visuals] == owner]
        if owner == 0:
            own = own[boxes.radii[own] < _BACKDROP * boxes.radius_around(own_shapes)]
        for shape in own_shapes.tolist():
            is_separate = model.geom_group[own] != model.geom_group[shape]
            is_as_solid = alphas[own] >= alphas[shape]  # a halo is no look of what is inside it
            filled[shape] = boxes.filled(shape, own[is_separate & is_as_solid])
    return filled


def _owners(model: Any) -> Any:
    """For each geom, the topmost body that it is rigid with. What stands in the world is not one with the world."""
    tops = np.where(model.body_weldid > 0, model.body_weldid, model.body_rootid)
    return tops[model.geom_bodyid]


class _Boxes:
    """The box around each geom, along the geom's own axes, with the model at its zero pose."""

    def __init__(self, model: Any) -> None:
        data = posed(model, model.qpos0)
        self._axes = data.geom_xmat.reshape(-1, 3, 3)
        self._centres = data.geom_xpos + np.einsum("gij,gj->gi", self._axes, model.geom_aabb[:, :3])
        self._halves = np.maximum(model.geom_aabb[:, 3:], 1e-9)
        self.radii = np.linalg.norm(self._halves, axis=1)

    def radius_around(self, geoms: Any) -> float:
        """Of a sphere that holds them all."""
        centres = self._centres[geoms]
        return float(np.max(np.linalg.norm(centres - centres.mean(axis=0), axis=1) + self.radii[geoms]))

    def filled(self, geom: int, others: Any) -> float:
        """The sum of the shares of a geom's box that the boxes of these others take up."""
        offsets = self._centres[others] - self._centres[geom]
        is_near = np.linalg.norm(offsets, axis=1) < self.radii[others] + self.radii[geom]
        near = others[is_near]
        centres = offsets[is_near] @ self._axes[geom]
        halves = np.einsum("gij,gj->gi", np.abs(self._axes[geom].T @ self._axes[near]), self._halves[near])
        own = self._halves[geom]
        overlaps = np.minimum(centres + halves, own) - np.maximum(centres - halves, -own)
        shares = np.prod(np.maximum(overlaps, 0) / (2 * own), axis=1)
        sizes = np.prod(self._halves[near], axis=1) / np.prod(own)  # a slanted sheet fills no more than its own volume
        return float(np.minimum(shares, sizes).sum())
