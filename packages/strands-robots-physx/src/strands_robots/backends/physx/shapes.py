"""Collision shapes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from strands_robots.backends.physx.filters import Surface
from strands_robots.backends.physx.runtime import physx, pose
from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.inspection import geom_kind, hull, surface
from strands_robots.engine.translation import CONTACT_OFFSET, Pose, compose

_X_TO_Z = ((0, 0, 0), (math.sqrt(0.5), 0, -math.sqrt(0.5), 0))
"""PhysX's capsules and plane normals lie along x, and MJCF's along z."""

_CYLINDER_SIDES = 120  # a hull has at most 255 vertices


def make_shape(model: Any, part: Surface, place: Pose, material: Any) -> Any:
    """A geom's shape, at a pose in its actor's frame."""
    kind = geom_kind(model, part.geom)
    size = model.geom_size[part.geom]
    if kind == "plane":
        shape = physx.PhysxCollisionShapePlane(material)
    elif kind == "capsule":
        shape = physx.PhysxCollisionShapeCapsule(size[0], size[1], material)
    elif kind == "sphere":
        shape = physx.PhysxCollisionShapeSphere(size[0], material)
    elif kind == "box":
        shape = physx.PhysxCollisionShapeBox(size, material)
    else:
        shape = _convex(model, part.geom, material)
    shape.local_pose = pose(compose(place, _X_TO_Z) if kind in ("plane", "capsule") else place)
    shape.rest_offset = min(part.margin, 0.0)  # it must stay below the contact offset at all times
    shape.contact_offset = max(part.margin, 0.0) + CONTACT_OFFSET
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
        rim = radius * np.column_stack([np.cos(angles), np.sin(angles)])
        vertices = np.vstack([np.insert(rim, 2, height, axis=1) for height in (-half_height, half_height)])
    else:
        vertices = surface(model, geom).vertices
    try:
        return physx.PhysxCollisionShapeConvexMesh(vertices, [1, 1, 1], material)
    except RuntimeError:
        raise ArgumentError(f"PhysX cannot make a convex hull of the geom {model.geom(geom).name!r}.") from None
