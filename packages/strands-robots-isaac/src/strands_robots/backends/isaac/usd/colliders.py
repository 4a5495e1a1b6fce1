"""Collision shapes, their friction, and which of them must not touch."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import mujoco
import numpy as np
from pxr import UsdGeom, UsdPhysics, UsdShade

from strands_robots.backends.isaac.usd.bodies import Bodies
from strands_robots.backends.isaac.usd.prims import define_mesh, define_primitive, extend, place
from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.inspection import geom_kind, hull

_MODES = {"average": np.mean, "min": min, "max": max}  # of two materials' modes, PhysX takes the later
_MOST_HULL_VERTICES = 255  # PhysX's own limit


class _Grip(NamedTuple):
    """What decides the friction of a geom's contacts in MJCF."""

    priority: int
    friction: float
    slides: bool
    """It has `condim` 1."""

    @property
    def coefficient(self) -> float:
        return 0.0 if self.slides else self.friction

    def against(self, other: _Grip) -> float:
        if self.priority != other.priority:
            return max(self, other).coefficient
        return 0.0 if self.slides and other.slides else max(self.friction, other.friction)


def write_colliders(bodies: Bodies) -> None:
    """Put each colliding geom under its link, hidden from cameras."""
    model = bodies.mechanism.model
    stage = bodies.stage
    geoms = bodies.mechanism.colliders.tolist()
    grips = {
        g: _Grip(int(model.geom_priority[g]), float(model.geom_friction[g, 0]), bool(model.geom_condim[g] == 1))
        for g in geoms
    }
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
    for geom, others in _filtered(bodies):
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


def _combine_modes(grips: dict[_Grip, str]) -> dict[_Grip, str]:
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


def _filtered(bodies: Bodies) -> Iterator[tuple[int, list[int]]]:
    """Each geom with those on other links that MJCF's rules keep it from touching.

    A plain loose object needs no rule of its own, so the work does not grow with the square of their number.
    """
    mechanism = bodies.mechanism
    model = mechanism.model
    geoms = mechanism.colliders
    owner = model.geom_bodyid[geoms]
    kinds = model.geom_contype[geoms]
    affinities = model.geom_conaffinity[geoms]
    weld = np.where(model.body_dofnum[model.body_weldid] > 0, model.body_weldid, 0)
    link = mechanism.link_of[owner]
    group = weld[owner]
    above = weld[model.body_parentid[weld[owner]]]
    excluded = np.array([model.exclude_signature >> 16, model.exclude_signature & 0xFFFF])
    jointed = np.isin(link, [link for tree in mechanism.articulations for link in tree.links])
    ruled = jointed | (kinds != 1) | (affinities != 1) | np.isin(owner, excluded)
    parents_touch = model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_FILTERPARENT)
    for i in np.flatnonzero(ruled):
        apart = ((kinds[i] & affinities) | (affinities[i] & kinds) == 0) | (group == group[i])
        apart |= np.isin(owner, excluded[::-1][excluded == owner[i]])
        if group[i] and not parents_touch:
            apart |= (group > 0) & ((group == above[i]) | (above == group[i]))
        apart &= (link != link[i]) & (~ruled | (geoms > geoms[i]))
        if apart.any():
            yield int(geoms[i]), geoms[apart].tolist()
