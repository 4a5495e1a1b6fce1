"""How far a compiled model's geoms reach."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from mujoco import mjtGeom

from strands_robots.core.rotations import Floats


def posed(model: Any, qpos: Floats) -> Any:
    """An `MjData` with the bodies and the geoms placed."""
    data = mujoco.MjData(model)
    data.qpos = qpos
    mujoco.mj_kinematics(model, data)
    return data


def farthest(model: Any, data: Any, geoms: Sequence[int], direction: Floats) -> Floats:
    """For each geom, the most that any of its points has of a unit vector in the world's frame."""
    own_directions = direction @ data.geom_xmat[geoms].reshape(-1, 3, 3)
    reaches = [_reach(model, geom, own) for geom, own in zip(geoms, own_directions, strict=True)]
    return np.asarray(data.geom_xpos[geoms] @ direction + reaches)


def _reach(model: Any, geom: int, direction: Floats) -> float:
    """From the geom's centre, along a unit vector in its own frame."""
    kind = mjtGeom(model.geom_type[geom])
    size = model.geom_size[geom]
    x, y, z = np.abs(direction)
    if kind == mjtGeom.mjGEOM_MESH:
        mesh = model.geom_dataid[geom]
        vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        return float((vertices @ direction).max())
    if kind in (mjtGeom.mjGEOM_SPHERE, mjtGeom.mjGEOM_CAPSULE):
        return float(size[0] + (z * size[1] if kind == mjtGeom.mjGEOM_CAPSULE else 0))
    if kind == mjtGeom.mjGEOM_CYLINDER:
        return float(size[0] * np.hypot(x, y) + z * size[1])
    if kind == mjtGeom.mjGEOM_ELLIPSOID:
        return float(np.linalg.norm(size * direction))
    centre, half_size = model.geom_aabb[geom].reshape(2, 3)
    return float(centre @ direction + half_size @ (x, y, z))


def corners(model: Any, data: Any) -> tuple[Floats, Floats]:
    """The lowest and the highest corner of the box around all its geoms but planes, or else around its bodies."""
    geoms = np.flatnonzero(model.geom_type != int(mjtGeom.mjGEOM_PLANE)).tolist()
    if not geoms:
        return data.xpos.min(axis=0), data.xpos.max(axis=0)
    lowest = [-farthest(model, data, geoms, -axis).max() for axis in np.eye(3)]
    highest = [farthest(model, data, geoms, axis).max() for axis in np.eye(3)]
    return np.array(lowest), np.array(highest)


def reach(model: Any) -> float:
    """A distance from the origin that no geom passes, however the hinges turn and the slides move."""
    is_slide = model.jnt_type == int(mujoco.mjtJoint.mjJNT_SLIDE)
    travel = np.where(model.jnt_limited, np.ptp(model.jnt_range, axis=1) + np.abs(model.jnt_range[:, 0]), np.inf)
    swing = 2 * np.linalg.norm(model.jnt_pos, axis=1)
    distances = np.linalg.norm(model.body_pos, axis=1)
    np.add.at(distances, model.jnt_bodyid, np.where(is_slide, travel, swing))
    for body in range(1, model.nbody):
        distances[body] += distances[model.body_parentid[body]]
    geoms = distances[model.geom_bodyid] + np.linalg.norm(model.geom_pos, axis=1) + model.geom_rbound
    return float(geoms.max(initial=distances.max()))
