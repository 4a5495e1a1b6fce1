"""Casts rays into a compiled scene, with MuJoCo's geometry and no physics."""

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np

from strands_robots.core.rotations import Floats
from strands_robots.engine.loader._penetration import ray_distance
from strands_robots.engine.loader.inspection import movable_bodies


class RayCaster:
    """For one compiled scene. A ray meets every geom that collides or is not wholly transparent."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._data = mujoco.MjData(model)
        is_solid = (model.geom_contype | model.geom_conaffinity) != 0
        self._is_there = is_solid | (model.geom_rgba[:, 3] > 0)
        self.is_static = ~movable_bodies(model)[model.geom_bodyid]
        """A mask of the geoms that no joint moves."""

    def cast(self, qpos: Floats, mocap: Floats, origin: Floats, unit: Floats, geoms: Any) -> tuple[float, int] | None:
        """The distance along a unit vector to the first of a mask's geoms, and that geom."""
        data = self._data
        data.qpos = qpos
        data.mocap_pos = mocap[:, :3]
        data.mocap_quat = mocap[:, 3:]
        mujoco.mj_kinematics(self._model, data)
        candidates = np.flatnonzero(geoms & self._is_there & self._is_near(origin, unit)).tolist()
        hits = [(self._distance(geom, origin, unit), geom) for geom in candidates]
        return min((hit for hit in hits if hit[0] >= 0), default=None)

    def _is_near(self, origin: Floats, unit: Floats) -> Any:
        """A mask of the geoms whose bounding spheres the ray's line passes through. A plane has no such sphere."""
        radii = self._model.geom_rbound
        return (radii == 0) | (np.linalg.norm(np.cross(self._data.geom_xpos - origin, unit), axis=1) <= radii)

    def _distance(self, geom: int, origin: Floats, unit: Floats) -> float:
        """-1 for a miss. A plane has no end here, as in the physics, whatever size it is drawn at."""
        data = self._data
        plane = mujoco.mjtGeom.mjGEOM_PLANE
        if self._model.geom_type[geom] == int(plane):
            return float(
                mujoco.mju_rayGeom(data.geom_xpos[geom], data.geom_xmat[geom], np.zeros(3), origin, unit, plane)
            )
        return ray_distance(self._model, data, geom, origin, unit.tolist())
