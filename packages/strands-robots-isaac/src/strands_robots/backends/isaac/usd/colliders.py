"""Collision shapes, their friction, and which of them must not touch."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from pxr import UsdGeom, UsdPhysics, UsdShade

from strands_robots.backends.isaac.friction import Surface
from strands_robots.backends.isaac.usd.bodies import Bodies
from strands_robots.backends.isaac.usd.prims import define_mesh, define_primitive, extend, place
from strands_robots.backends.isaac.worker.driver import COMBINE_MODES
from strands_robots.engine.loader.inspection import geom_kind, hull
from strands_robots.engine.translation import CONTACT_OFFSET, filtered_geoms

_MOST_HULL_VERTICES = 255  # PhysX's own limit
_NUDGE = 1e-6


def write_colliders(bodies: Bodies, surfaces: Mapping[int, Surface]) -> list[Surface]:
    """Put each colliding geom under its link, hidden from cameras. Returns the materials, as they were written."""
    model = bodies.mechanism.model
    stage = bodies.stage
    written = _distinct(surfaces.values())
    materials = {key: _material(stage, f"{bodies.root}/{bodies.names('friction')}", written[key]) for key in written}
    prims = {}
    for geom, surface in surfaces.items():
        link, pose = bodies.on_link(model.geom_bodyid[geom], (model.geom_pos[geom], model.geom_quat[geom]))
        shape = _shape(stage, f"{link}/{bodies.names(model.geom(geom).name)}", model, geom, pose)
        shape.CreatePurposeAttr(UsdGeom.Tokens.guide)
        prim = shape.GetPrim()
        UsdPhysics.CollisionAPI.Apply(prim)
        margin = float(model.geom_margin[geom])
        reach = max(margin, 0.0) + CONTACT_OFFSET  # the loader drops a rest offset that is not under this
        extend(prim, "PhysxCollisionAPI", "physxCollision", restOffset=margin, contactOffset=reach)
        UsdShade.MaterialBindingAPI.Apply(prim).Bind(materials[surface], materialPurpose="physics")
        prims[geom] = prim
    for geom, others in filtered_geoms(bodies.mechanism):
        pairs = UsdPhysics.FilteredPairsAPI.Apply(prims[geom]).CreateFilteredPairsRel()
        pairs.SetTargets([prims[other].GetPath() for other in others])
    return list(written.values())


def _distinct(surfaces: Iterable[Surface]) -> dict[Surface, Surface]:
    """Each with a coefficient of its own in single precision, by which a driver can tell a shape's mode."""
    written = {}
    taken = set()
    for surface in dict.fromkeys(surfaces):
        friction = surface.friction
        while np.float32(friction) in taken:
            friction += _NUDGE * max(friction, 1)
        taken.add(np.float32(friction))
        written[surface] = Surface(friction, surface.mode)
    return written


def _shape(stage: Any, path: str, model: Any, geom: int, pose: Any) -> Any:
    kind = geom_kind(model, geom)
    if kind not in ("mesh", "ellipsoid"):
        return define_primitive(stage, path, model, geom, pose)
    if kind == "mesh":
        mesh = define_mesh(stage, path, *hull(model, model.geom_dataid[geom]))
    else:
        from trimesh.creation import icosphere

        ball = icosphere(subdivisions=2)
        mesh = define_mesh(stage, path, ball.vertices * model.geom_size[geom], ball.faces)
        limit = {"hullVertexLimit": _MOST_HULL_VERTICES}
        extend(mesh.GetPrim(), "PhysxConvexHullCollisionAPI", "physxConvexHullCollision", **limit)
    place(mesh, pose)
    UsdPhysics.MeshCollisionAPI.Apply(mesh.GetPrim()).CreateApproximationAttr(UsdPhysics.Tokens.convexHull)
    return mesh


def _material(stage: Any, path: str, surface: Surface) -> Any:
    material = UsdShade.Material.Define(stage, path)
    physics = UsdPhysics.MaterialAPI.Apply(material.GetPrim())
    physics.CreateStaticFrictionAttr(surface.friction)
    physics.CreateDynamicFrictionAttr(surface.friction)
    physics.CreateRestitutionAttr(0.0)
    extend(material.GetPrim(), "PhysxMaterialAPI", "physxMaterial", frictionCombineMode=COMBINE_MODES[surface.mode])
    return material
