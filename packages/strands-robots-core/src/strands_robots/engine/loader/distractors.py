"""Extra loose objects in a scene: their shapes, where they wait until an episode uses them, and where there is room."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np

from strands_robots.core.rotations import Floats
from strands_robots.engine.loader._penetration import ray_distance
from strands_robots.engine.loader.inspection import movable_bodies, set_coordinates

LOOKALIKES = {
    "pyramid": (),
    "ellipsoid": ("ellipsoid", "sphere"),
    "cylinder": ("cylinder", "capsule"),
    "wedge": (),
    "box": ("box",),
    "cone": (),
    "capsule": ("capsule", "cylinder"),
}
"""Each shape of distractor, with the kinds of geom that it could be taken for."""

_PARKING = np.array([5e3, 5e3, 1e4])
_PARKING_GAP = np.array([10.0, 0.0, 0.0])
"""In metres. No camera sees so far, and what waits there falls for 45 s before it meets the ground."""
_DENSITY = 500.0  # kg/m^3
_STATISTICS = ("extent", "center", "meansize")
_CONE_SIDES = 16
_FLUSH = 0.002
"""In metres: how near to a surface's height a table's top must be to count as that surface."""
_ON_ITS_SIDE = (math.sqrt(0.5), 0.0, math.sqrt(0.5), 0.0)
_DOWN = (0.0, 0.0, -1.0)
_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


class Spare(NamedTuple):
    """One that an episode may use. Its body's origin is in the middle of its underside."""

    name: str
    shape: str
    half_size: tuple[float, float, float]
    """As it lies, in metres."""
    color: Sequence[float]
    """RGB."""

    @property
    def radius(self) -> float:
        """Of a circle around it, seen from above."""
        return math.hypot(*self.half_size[:2])


def add_spares(spec: Any, spares: Sequence[Spare]) -> None:
    """Add them after all else. The scene keeps its statistics, from which its clip planes and shadows follow."""
    without = spec.compile()
    for name in _STATISTICS:
        setattr(spec.stat, name, getattr(without.stat, name))
    for index, spare in enumerate(spares):
        body = spec.worldbody.add_body(name=spare.name, pos=_PARKING + index * _PARKING_GAP)
        body.add_freejoint(name=f"{spare.name}_joint")
        body.add_geom(name=f"{spare.name}_geom", rgba=[*spare.color, 1], density=_DENSITY, **_geometry(spec, spare))


def _geometry(spec: Any, spare: Spare) -> dict[str, Any]:
    x, y, z = spare.half_size
    kinds = mujoco.mjtGeom
    if spare.shape in ("box", "ellipsoid"):
        return {"type": getattr(kinds, f"mjGEOM_{spare.shape.upper()}"), "size": [x, y, z], "pos": [0, 0, z]}
    if spare.shape == "cylinder":
        return {"type": kinds.mjGEOM_CYLINDER, "size": [y, z, 0], "pos": [0, 0, z]}
    if spare.shape == "capsule":
        return {"type": kinds.mjGEOM_CAPSULE, "size": [z, x - z, 0], "pos": [0, 0, z], "quat": _ON_ITS_SIDE}
    spec.add_mesh(name=spare.name, uservert=_vertices(spare).ravel())
    return {"type": kinds.mjGEOM_MESH, "meshname": spare.name}


def _vertices(spare: Spare) -> Floats:
    """Of a cone, a pyramid or a wedge."""
    x, y, z = spare.half_size
    turns = np.linspace(0, math.tau, _CONE_SIDES, endpoint=False)
    outline = y * np.column_stack([np.cos(turns), np.sin(turns)]) if spare.shape == "cone" else _CORNERS * [x, y]
    top = [[-x, 0, 2 * z], [x, 0, 2 * z]] if spare.shape == "wedge" else [[0, 0, 2 * z]]
    return np.vstack([np.pad(outline, [(0, 0), (0, 1)]), top])


class Surface:
    """A level surface in a compiled scene, with what stands on it in one pose.

    `is_obstacle` is a mask of the geoms that count, unless they are a part of the surface or are under it.
    """

    def __init__(self, model: Any, height: float, is_obstacle: Any, is_furniture: Any) -> None:
        self._model = model
        self._data = mujoco.MjData(model)
        self._height = height
        self._is_obstacle = is_obstacle & (model.geom_rbound > 0)
        self._is_fixed = ~movable_bodies(model)[model.geom_bodyid]
        self._slack = np.where(is_furniture, _FLUSH, 1e-6)
        """A thin mat that is an object is in the way. The look of a table may stand a little above its solid top."""
        self._obstacles = self._supports = np.zeros(0, dtype=int)

    def pose(self, qpos: Floats, mocap: Floats) -> None:
        """Take one environment's coordinates."""
        model = self._model
        data = self._data
        set_coordinates(data, qpos, mocap)
        mujoco.mj_kinematics(model, data)
        upwards = data.geom_xmat[:, 6:]
        middles = data.geom_xpos[:, 2] + (upwards * model.geom_aabb[:, :3]).sum(axis=1)
        tops = middles + (np.abs(upwards) * model.geom_aabb[:, 3:]).sum(axis=1)
        is_underfoot = self._is_fixed & (tops <= self._height + self._slack)
        self._obstacles = np.flatnonzero(self._is_obstacle & ~is_underfoot)
        is_solid = (model.geom_contype | model.geom_conaffinity) != 0
        self._supports = np.flatnonzero(self._is_fixed & is_solid & (tops >= self._height - _FLUSH))

    def has_room(self, spare: Spare, pose: Sequence[float], clearance: float) -> bool:
        """Whether it would rest wholly on the surface in this pose, and be this many metres from every obstacle."""
        corners = np.add(pose[:2], spare.radius * _CORNERS)
        return self._is_clear(spare, pose, clearance) and all(self._holds(x, y) for x, y in corners.tolist())

    def _is_clear(self, spare: Spare, pose: Sequence[float], clearance: float) -> bool:
        model = self._model
        data = self._data
        joint = data.joint(f"{spare.name}_joint")
        joint.qpos = pose
        mujoco.mj_kinematics(model, data)
        own = model.geom(f"{spare.name}_geom").id
        others = self._obstacles
        apart = np.linalg.norm(data.geom_xpos[others] - data.geom_xpos[own], axis=1)
        near = others[apart < model.geom_rbound[others] + model.geom_rbound[own] + clearance].tolist()
        return all(mujoco.mj_geomDistance(model, data, own, geom, 2 * clearance, None) >= clearance for geom in near)

    def _holds(self, x: float, y: float) -> bool:
        start = np.array([x, y, self._height + _FLUSH])
        drops = (ray_distance(self._model, self._data, geom, start, _DOWN) for geom in self._supports.tolist())
        return any(0 <= drop <= 2 * _FLUSH for drop in drops)
