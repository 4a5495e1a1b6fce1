"""Measures how deep geoms are inside each other, with MuJoCo's collision functions and no physics."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import mujoco
import numpy as np

from strands_robots.core.rotations import Floats
from strands_robots.engine.loader._bounds import posed
from strands_robots.engine.loader.inspection import movable_bodies

_NOT_SOLID = [int(getattr(mujoco.mjtGeom, f"mjGEOM_{kind}")) for kind in ("PLANE", "HFIELD", "SDF")]


class PenetrationFinder:
    """For one compiled scene. `owners` has each geom's entity, or None for a geom to leave out."""

    def __init__(self, model: Any, owners: Sequence[str | None]) -> None:
        self.owners = owners
        self._model = model
        self._data = mujoco.MjData(model)
        self._candidates: dict[frozenset[str], tuple[Any, Any]] = {}

    def find(
        self, qpos: Floats, mocap: Floats, subjects: Collection[str], tolerance: float
    ) -> Iterator[tuple[tuple[int, int], float]]:
        """The pairs of geoms, one of them a subject's, that are deeper than `tolerance` metres; and how deep."""
        model = self._model
        data = self._data
        data.qpos = qpos
        data.mocap_pos = mocap[:, :3]
        data.mocap_quat = mocap[:, 3:]
        mujoco.mj_kinematics(model, data)
        first, second = self._pairs(frozenset(subjects))
        apart = np.linalg.norm(data.geom_xpos[first] - data.geom_xpos[second], axis=1)
        near = apart < model.geom_rbound[first] + model.geom_rbound[second]
        for pair in zip(first[near].tolist(), second[near].tolist(), strict=True):
            depth = -mujoco.mj_geomDistance(model, data, *pair, tolerance, None)
            if depth > tolerance:
                yield pair, depth

    def _pairs(self, subjects: frozenset[str]) -> tuple[Any, Any]:
        """Those that could collide, each once, as two arrays."""
        if subjects not in self._candidates:
            model = self._model
            owners = np.array(self.owners, dtype=object)
            is_solid = np.array([owner is not None for owner in self.owners]) & ~np.isin(model.geom_type, _NOT_SOLID)
            is_subject = np.array([owner in subjects for owner in self.owners]) & is_solid
            first = np.flatnonzero(is_subject)[:, None]
            second = np.flatnonzero(is_solid)[None]
            kinds = model.geom_contype
            affinities = model.geom_conaffinity
            collide = (kinds[first] & affinities[second] | kinds[second] & affinities[first]) != 0
            is_new = ~is_subject[second] | (first < second)
            rows, columns = np.nonzero(collide & is_new & (owners[first] != owners[second]))
            self._candidates[subjects] = first[rows, 0], second[0, columns]
        return self._candidates[subjects]


def surface_below(model: Any, geoms: Any, point: Sequence[float]) -> float | None:
    """The z at which a line down from a point first enters a fixed, colliding geom among those of a mask."""
    data = posed(model, model.qpos0)
    start = np.array(point, dtype=float)
    is_fixed = ~movable_bodies(model)[model.geom_bodyid]
    is_solid = (model.geom_contype | model.geom_conaffinity) != 0
    tops = []
    for geom in np.flatnonzero(geoms & is_fixed & is_solid).tolist():
        drop = ray_distance(model, data, geom, start, [0, 0, -1.0])
        if drop >= 0 and ray_distance(model, data, geom, start, [0, 0, 1.0]) < 0:
            tops.append(round(float(start[2]) - drop, 9))
    return max(tops, default=None)


def ray_distance(model: Any, data: Any, geom: int, start: Floats, direction: Sequence[float]) -> float:
    """The distance to one geom, or -1. Unlike `mj_ray`, it also meets one that is not seen."""
    kind = mujoco.mjtGeom(model.geom_type[geom])
    along = np.array(direction, dtype=float)
    if kind in (mujoco.mjtGeom.mjGEOM_MESH, mujoco.mjtGeom.mjGEOM_SDF):
        return float(mujoco.mj_rayMesh(model, data, geom, start, along))
    if kind == mujoco.mjtGeom.mjGEOM_HFIELD:
        return float(mujoco.mj_rayHfield(model, data, geom, start, along))
    return float(
        mujoco.mju_rayGeom(data.geom_xpos[geom], data.geom_xmat[geom], model.geom_size[geom], start, along, kind)
    )
