"""Collision shapes, their friction, and which of them must not touch."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from pxr import UsdGeom, UsdPhysics, UsdShade

from strands_robots.backends.isaac.usd.bodies import Bodies
from strands_robots.backends.isaac.usd.prims import define_mesh, define_primitive, extend, place
from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.inspection import geom_kind, hull
from strands_robots.engine.translation import Material, filtered_geoms

_MODES = {"average": np.mean, "min": min, "max": max}  # of two materials' modes, PhysX takes the later
_MOST_HULL_VERTICES = 255  # PhysX's own limit


def write_colliders(bodies: Bodies) -> None:
    """Put each colliding geom under its link, hidden from cameras."""
    model = bodies.mechanism.model
    stage = bodies.stage
    geoms = bodies.mechanism.colliders.tolist()
    grips = {geom: Material.of(model, geom) for geom in geoms}
    materials = {
        grip: _material(stage, f"{bodies.root}/{bodies.names('friction')}", grip.coefficient, mode)
        for grip, mode in _combine_modes({grip: model.geom(g).name for g, grip in grips.items()}).items()
    }
    prims = {}
    for geom in geoms:
        link, pose = bodies.on_link(model.geom_bodyid[geom], (model.geom_pos[geom], model.geom_quat[geom]))
        shape = _shape(stage, f"{link}/{bodies.names(model.geom(geom).name)}", model, geom, pose)
        shape.CreatePurposeAttr(UsdGeom.Tokens.guide)
        prim = shape.GetPrim()
        UsdPhysics.CollisionAPI.Apply(prim)
        UsdShade.MaterialBindingAPI.Apply(prim).Bind(materials[grips[geom]], materialPurpose="physics")
        prims[geom] = prim
    for geom, others in filtered_geoms(bodies.mechanism):
        pairs = UsdPhysics.FilteredPairsAPI.Apply(prims[geom]).CreateFilteredPairsRel()
        pairs.SetTargets([prims[other].GetPath() for other in others])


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


def _combine_modes(grips: dict[Material, str]) -> dict[Material, str]:
    """Modes under which PhysX gives every pair MJCF's friction. `grips` has the name of a geom of each kind.

    MJCF takes the larger coefficient, unless one geom has priority. So `max` is right for all but a slippery geom
    with priority, such as a foot. That takes `min`, and what is rougher has to give way to it with `average`.
    """
    lowest = min((grip.priority for grip in grips), default=0)
    roughest = max((grip.coefficient for grip in grips if grip.priority == lowest), default=0)
    overruling = [g for g in grips if g.priority > lowest and g.coefficient < roughest]
    modes = {
        g: "average" if overruling and g.coefficient >= roughest and g.priority == lowest else "max" for g in grips
    }
    modes |= dict.fromkeys(overruling, "min")
    for first, second in itertools.combinations(grips, 2):
        combine: Any = _MODES[max(modes[first], modes[second], key=list(_MODES).index)]
        if not np.isclose(combine([first.coefficient, second.coefficient]), first.against(second)):
            raise ArgumentError(
                f"USD physics cannot express the friction between {grips[first]!r} and {grips[second]!r}, "
                "which their priority or condim decides."
            )
    return modes


def _material(stage: Any, path: str, friction: float, mode: str) -> Any:
    material = UsdShade.Material.Define(stage, path)
    physics = UsdPhysics.MaterialAPI.Apply(material.GetPrim())
    physics.CreateStaticFrictionAttr(friction)
    physics.CreateDynamicFrictionAttr(friction)
    physics.CreateRestitutionAttr(0.0)
    extend(material.GetPrim(), "PhysxMaterialAPI", "physxMaterial", frictionCombineMode=mode)
    return material
