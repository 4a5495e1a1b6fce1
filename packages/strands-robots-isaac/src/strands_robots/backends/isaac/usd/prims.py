"""Small steps in writing a stage."""

from __future__ import annotations

import itertools
import re
from typing import Any

import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom, UsdPhysics, Vt

from strands_robots.engine.loader.inspection import geom_kind
from strands_robots.engine.translation import Pose

_TYPES = {bool: "Bool", int: "Int", np.uint32: "UInt", float: "Float", str: "Token"}


class Names:
    """Makes prim names of users' names: valid, and never the same twice."""

    def __init__(self, *reserved: str) -> None:
        self._taken = set(reserved)

    def __call__(self, name: str) -> str:
        stem = re.sub(r"^(?=\d|$)|\W", "_", name, flags=re.ASCII)
        numbered = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(len(self._taken))))
        self._taken.add(unique := next(candidate for candidate in numbered if candidate not in self._taken))
        return unique


def new_stage(root: str) -> Any:
    """In metres and kilograms with z up, and with this default prim."""
    stage = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.z)
    UsdGeom.SetStageMetersPerUnit(stage, 1.0)
    UsdPhysics.SetStageKilogramsPerUnit(stage, 1.0)
    stage.SetDefaultPrim(UsdGeom.Xform.Define(stage, root).GetPrim())
    return stage


def place(schema: Any, pose: Pose, scale: Any = (1, 1, 1)) -> None:
    """Give a prim the three transform operations that Isaac Sim expects."""
    double = UsdGeom.XformOp.PrecisionDouble
    schema.AddTranslateOp(double).Set(Gf.Vec3d(*map(float, pose[0])))
    schema.AddOrientOp(double).Set(Gf.Quatd(*map(float, pose[1])))
    schema.AddScaleOp(double).Set(Gf.Vec3d(*map(float, scale)))


def assign(prim: Any, attributes: dict[str, Any]) -> None:
    """Set attributes that the prim's schemas define."""
    for name, value in attributes.items():
        prim.GetAttribute(name).Set(value)


def extend(prim: Any, schema: str, prefix: str, **values: Any) -> None:
    """Apply a schema that plain OpenUSD does not know, such as PhysX's, and set its attributes.

    Each value's type must be the schema's: PhysX's loader reads nothing from an `int` where it expects a `uint`.
    """
    prim.AddAppliedSchema(schema)
    for name, value in values.items():
        attribute = prim.CreateAttribute(f"{prefix}:{name}", getattr(Sdf.ValueTypeNames, _TYPES[type(value)]), False)
        attribute.Set(value.item() if isinstance(value, np.generic) else value)


def define_mesh(stage: Any, path: str, vertices: Any, faces: Any) -> Any:
    """A mesh of flat triangles."""
    mesh = UsdGeom.Mesh.Define(stage, path)
    mesh.CreatePointsAttr(Vt.Vec3fArray.FromNumpy(np.asarray(vertices, np.float32)))
    mesh.CreateFaceVertexIndicesAttr(Vt.IntArray.FromNumpy(np.ravel(faces).astype(np.int32)))
    mesh.CreateFaceVertexCountsAttr(Vt.IntArray.FromNumpy(np.full(len(faces), 3, np.int32)))
    mesh.CreateExtentAttr(UsdGeom.PointBased.ComputeExtent(mesh.GetPointsAttr().Get()))
    mesh.CreateSubdivisionSchemeAttr(UsdGeom.Tokens.none)
    return mesh


def define_primitive(stage: Any, path: str, model: Any, geom: int, pose: Pose) -> Any:
    """A plane, sphere, box, capsule or cylinder. Both formats put its axis along z."""
    kind = geom_kind(model, geom)
    size = model.geom_size[geom].tolist()
    shape = getattr(UsdGeom, "Cube" if kind == "box" else kind.title()).Define(stage, path)
    if kind in ("sphere", "capsule", "cylinder"):
        shape.CreateRadiusAttr(size[0])
    if kind in ("capsule", "cylinder"):
        shape.CreateHeightAttr(2 * size[1])
    shape.CreateExtentAttr(UsdGeom.Boundable.ComputeExtentFromPlugins(shape, 0))
    place(shape, pose, size if kind == "box" else (1, 1, 1))  # a cube's side is 2
    return shape
