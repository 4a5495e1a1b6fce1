"""Collision shapes, their friction, and which of them must not touch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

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


class _Shape(NamedTuple):
    """One of a geom's shapes."""

    geom: int
    is_twin: bool = False
    pair: int = -1
    """The explicit pair that it is for, if any."""


def write_colliders(bodies: Bodies, frictions: Frictions) -> list[Surface]:
    """Put each colliding geom under its link, hidden from cameras. Returns the materials, as they were written."""
    model = bodies.mechanism.model
    surfaces = {_Shape(geom): surface for geom, surface in frictions.surfaces.items()}
    surfaces |= {_Shape(geom, is_twin=True): twin.surface for geom, twin in frictions.twins.items()}
    for pair, surface in frictions.pairs.items():
        surfaces |= {_Shape(int(geoms[pair]), pair=pair): surface for geoms in (model.pair_geom1, model.pair_geom2)}
    written = _distinct(surfaces.values())
    materials = {surface: _material(bodies, distinct) for surface, distinct in written.items()}
    prims = {shape: _collider(bodies, shape, materials[surface]) for shape, surface in surfaces.items()}
    for shape, others in _filters(bodies.mechanism, frictions, list(prims)).items():
        pairs = UsdPhysics.FilteredPairsAPI.Apply(prims[shape]).CreateFilteredPairsRel()
        pairs.SetTargets([prims[other].GetPath() for other in sorted(others)])
    return list(written.values())


def _filters(mechanism: Mechanism, frictions: Frictions, shapes: list[_Shape]) -> dict[_Shape, set[_Shape]]:
    """The shapes that each must not touch. Of two geoms that can touch, one pair of shapes is left."""
    link_of = mechanism.link_of[mechanism.model.geom_bodyid]

    def on_other_links(geom: int) -> set[_Shape]:
        return {shape for shape in shapes if link_of[shape.geom] != link_of[geom]}

    apart: defaultdict[_Shape, set[_Shape]] = defaultdict(set)
    for geom, others in filtered_geoms(mechanism):
        apart[_Shape(geom)].update(map(_Shape, others))
    ruled_out = {(shape.geom, other.geom) for shape, others in apart.items() for other in others}
    for geom, twin in frictions.twins.items():
        partners = {_Shape(other) for other in twin.partners if ruled_out.isdisjoint([(geom, other), (other, geom)])}
        apart[_Shape(geom)] |= on_other_links(geom) & partners
        apart[_Shape(geom, is_twin=True)] = on_other_links(geom) - partners
    for shape in shapes:
        if shape.pair >= 0:
            apart[shape] = {other for other in on_other_links(shape.geom) if other.pair != shape.pair}
    return {shape: others for shape, others in apart.items() if others}


def _collider(bodies: Bodies, shape: _Shape, material: Any) -> Any:
    model = bodies.mechanism.model
    geom = shape.geom
    link, pose = bodies.on_link(model.geom_bodyid[geom], (model.geom_pos[geom], model.geom_quat[geom]))
    solid = _solid(bodies.stage, f"{link}/{bodies.names(model.geom(geom).name)}", model, geom, pose)
    solid.CreatePurposeAttr(UsdGeom.Tokens.guide)
    prim = solid.GetPrim()
    UsdPhysics.CollisionAPI.Apply(prim)
    margin = float(model.geom_margin[geom] if shape.pair < 0 else model.pair_margin[shape.pair] / 2)
    extend(prim, "PhysxCollisionAPI", "physxCollision", restOffset=margin, contactOffset=contact_offset(margin))
    if radius := _patch_radius(model, shape):
        extend(prim, "PhysxCollisionAPI", "physxCollision", minTorsionalPatchRadius=radius)
    UsdShade.MaterialBindingAPI.Apply(prim).Bind(material, materialPurpose="physics")
    return prim


def _patch_radius(model: Any, shape: _Shape) -> float:
    """PhysX's torsional friction is this many metres times its sliding friction."""
    if shape.pair < 0:
        sliding, torsional, _ = model.geom_friction[shape.geom]
        dimensions = model.geom_condim[shape.geom]
    else:
        sliding, _, torsional, _, _ = model.pair_friction[shape.pair]
        dimensions = model.pair_dim[shape.pair]
    return float(torsional / sliding) if dimensions >= 4 and sliding else 0.0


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


def _solid(stage: Any, path: str, model: Any, geom: int, pose: Any) -> Any:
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
