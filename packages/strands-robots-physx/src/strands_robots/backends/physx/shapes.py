"""Collision shapes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from strands_robots.backends.physx.filters import Surface
from strands_robots.backends.physx.runtime import physx, pose
from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.appearance import surface
from strands_robots.engine.loader.inspection import geom_kind, height_field_mesh, hull
from strands_robots.engine.translation import Pose, compose, contact_offset

_X_TO_Z = ((0, 0, 0), (math.sqrt(0.5), 0, -math.sqrt(0.5), 0))
"""PhysX's capsules and plane normals lie along x, and MJCF's along z."""

_CYLINDER_SIDES = 64  # PhysX merges the faces of a hull with more
_SUNK = 0.995
"""The share of its radius that a prism has around a capsule, so that its edges stay off the ground."""


def make_shapes(model: Any, part: Surface, place: Pose, material: Any) -> list[Any]:
    """A geom's shapes, at a pose in their actor's frame."""
    kind = geom_kind(model, part.geom)
    size = model.geom_size[part.geom]
    along_x = compose(place, _X_TO_Z)
    if kind == "plane":
        shapes = [(physx.PhysxCollisionShapePlane(material), along_x)]
    elif kind == "hfield":
        mesh = physx.PhysxCollisionShapeTriangleMesh(*height_field_mesh(model, part.geom), [1, 1, 1], material)
        shapes = [(mesh, place)]
    elif kind == "capsule":
        shapes = [(physx.PhysxCollisionShapeCapsule(size[0], size[1], material), along_x)]
    elif kind == "sphere":
        shapes = [(physx.PhysxCollisionShapeSphere(size[0], material), place)]
    elif kind == "box":
        shapes = [(physx.PhysxCollisionShapeBox(size, material), place)]
    elif kind == "cylinder" and _is_roller(model, part.geom):
        core = physx.PhysxCollisionShapeCapsule(size[0], size[1] - size[0], material)
        shapes = [(core, along_x), (_convex(model, part.geom, material), place)]
    else:
        shapes = [(_convex(model, part.geom, material), place)]
    return [_fitted(shape, part, own_place) for shape, own_place in shapes]


def _is_roller(model: Any, geom: int) -> bool:
    """SAPIEN's cylinders are prisms, which lose speed as they roll. A long loose one can roll on a capsule inside."""
    body = model.body_weldid[model.geom_bodyid[geom]]
    radius, half_height, _ = model.geom_size[geom]
    return bool(model.body_dofnum[body] == 6 and half_height > radius)


def _fitted(shape: Any, part: Surface, place: Pose) -> Any:
    shape.local_pose = pose(place)
    shape.contact_offset = contact_offset(part.margin)
    shape.rest_offset = part.margin
    shape.set_collision_groups(list(part.words))
    return shape


def _convex(model: Any, geom: int, material: Any) -> Any:
    kind = geom_kind(model, geom)
    if kind == "mesh":
        vertices = hull(model, model.geom_dataid[geom])[0]
    elif kind == "cylinder":
        radius, half_height, _ = model.geom_size[geom]
        angles = np.linspace(0, math.tau, _CYLINDER_SIDES, endpoint=False)
        rim = radius * (_SUNK if _is_roller(model, geom) else 1) * np.column_stack([np.cos(angles), np.sin(angles)])
        vertices = np.vstack([np.insert(rim, 2, height, axis=1) for height in (-half_height, half_height)])
    else:
        vertices = surface(model, geom).vertices
    scale = np.abs(vertices).max()  # PhysX drops the detail of a hull below a fixed length
    try:
        return physx.PhysxCollisionShapeConvexMesh(vertices / scale, [scale] * 3, material)
    except RuntimeError:
        raise ArgumentError(f"PhysX cannot make a convex hull of the geom {model.geom(geom).name!r}.") from None
