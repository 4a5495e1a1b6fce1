"""Collision shapes, their friction, and which of them must not touch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from pxr import UsdGeom, UsdPhysics, UsdShade

from strands_robots.backends.isaac.usd.bodies import Bodies
from strands_robots.backends.isaac.usd.friction import Frictions, Surface
from strands_robots.backends.isaac.usd.prims import define_mesh, define_primitive, extend, place
from strands_robots.backends.isaac.worker.driver import COMBINE_MODES
from strands_robots.engine.loader.inspection import geom_kind, height_field_mesh, hull
from strands_robots.engine.translation import Mechanism, contact_offset, filtered_geoms

_MOST_HULL_VERTICES = 255  # PhysX's own limit
_NUDGE = 1e-6


_Key = tuple[int, bool]
"""A shape: its geom, and whether it is that geom's twin."""


def write_colliders(bodies: Bodies, frictions: Frictions) -> list[Surface]:
    """Put each colliding geom under its link, hidden from cameras. Returns the materials, as they were written."""
    surfaces = {(geom, False): surface for geom, surface in frictions.surfaces.items()}
    surfaces |= {(geom, True): twin.surface for geom, twin in frictions.twins.items()}
    written = _distinct(surfaces.values())
    materials = {key: _material(bodies, surface) for key, surface in written.items()}
    prims = {key: _collider(bodies, key[0], materials[surface]) for key, surface in surfaces.items()}
    for key, others in _filters(bodies.mechanism, frictions).items():
        pairs = UsdPhysics.FilteredPairsAPI.Apply(prims[key]).CreateFilteredPairsRel()
        pairs.SetTargets([prims[other].GetPath() for other in sorted(others)])
    return list(written.values())


def _filters(mechanism: Mechanism, frictions: Frictions) -> dict[_Key, set[_Key]]:
    """The shapes that each must not touch. Of two geoms that can touch, one pair of shapes is left."""
    link_of = mechanism.link_of[mechanism.model.geom_bodyid]
    apart: defaultdict[_Key, set[_Key]] = defaultdict(set)
    for geom, others in filtered_geoms(mechanism):
        apart[geom, False].update((other, False) for other in others)
    ruled_out = {(geom, other) for (geom, _), others in apart.items() for other, _ in others}
    shapes = [(geom, False) for geom in frictions.surfaces] + [(geom, True) for geom in frictions.twins]
    for geom, twin in frictions.twins.items():
        partners = {(other, False) for other in twin.partners if ruled_out.isdisjoint([(geom, other), (other, geom)])}
        on_other_links = {shape for shape in shapes if link_of[shape[0]] != link_of[geom]}
        apart[geom, False] |= on_other_links & partners
        apart[geom, True] |= on_other_links - partners
    return {key: others for key, others in apart.items() if others}


def _collider(bodies: Bodies, geom: int, material: Any) -> Any:
    model = bodies.mechanism.model
    link, pose = bodies.on_link(model.geom_bodyid[geom], (model.geom_pos[geom], model.geom_quat[geom]))
    shape = _shape(bodies.stage, f"{link}/{bodies.names(model.geom(geom).name)}", model, geom, pose)
    shape.CreatePurposeAttr(UsdGeom.Tokens.guide)
    prim = shape.GetPrim()
    UsdPhysics.CollisionAPI.Apply(prim)
    margin = float(model.geom_margin[geom])
    extend(prim, "PhysxCollisionAPI", "physxCollision", restOffset=margin, contactOffset=contact_offset(margin))
    UsdShade.MaterialBindingAPI.Apply(prim).Bind(material, materialPurpose="physics")
    return prim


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
    if kind == "hfield":
        mesh = define_mesh(stage, path, *height_field_mesh(model, geom))
        place(mesh, pose)
        UsdPhysics.MeshCollisionAPI.Apply(mesh.GetPrim()).CreateApproximationAttr(UsdPhysics.Tokens.none)
        return mesh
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


def _material(bodies: Bodies, surface: Surface) -> Any:
    material = UsdShade.Material.Define(bodies.stage, f"{bodies.root}/{bodies.names('friction')}")
    physics = UsdPhysics.MaterialAPI.Apply(material.GetPrim())
    physics.CreateStaticFrictionAttr(surface.friction)
    physics.CreateDynamicFrictionAttr(surface.friction)
    physics.CreateRestitutionAttr(0.0)
    extend(material.GetPrim(), "PhysxMaterialAPI", "physxMaterial", frictionCombineMode=COMBINE_MODES[surface.mode])
    return material
