"""A scene's visible geoms, as Newton's shapes."""

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np
import warp as wp

import newton
from strands_robots.backends.newton.mjcf import keyword

XYZW = [1, 2, 3, 0]

_VISIBLE_GROUPS = 3  # MJCF files keep collision shapes in the groups above
_FLOOR_HALF_SIZE = 100.0  # m


def colors(model: Any, rgba: Any) -> Any:
    """Each geom's colour: its material's, unless it has one of its own."""
    inherits = (model.geom_matid >= 0) & np.all(rgba == [0.5, 0.5, 0.5, 1], axis=1)
    return np.where(inherits[:, None], model.mat_rgba[model.geom_matid], rgba) if model.nmat else rgba


def visible_geoms(model: Any) -> list[int]:
    """The geoms that are drawn."""
    drawn = (model.geom_group < _VISIBLE_GROUPS) & (colors(model, model.geom_rgba)[:, 3] > 0)
    return list(np.flatnonzero(drawn).tolist())


def add_shape(builder: Any, model: Any, i: int) -> None:
    """Only a mesh can have a texture in Newton, so a primitive with one becomes a mesh."""
    kind, material = keyword(mujoco.mjtGeom, model.geom_type[i]), model.geom_matid[i]
    texture = model.mat_texid[material, int(mujoco.mjtTextureRole.mjTEXROLE_RGB)] if material >= 0 else -1
    config = newton.ModelBuilder.ShapeConfig(density=0, has_shape_collision=False, has_particle_collision=False)
    pose = wp.transform(model.geom_pos[i], model.geom_quat[i, XYZW])
    shape = {"body": int(model.geom_bodyid[i]), "xform": pose, "cfg": config}
    if texture < 0 and kind not in ("mesh", "plane"):
        builder.add_shape(type=getattr(newton.GeoType, kind.upper()), scale=model.geom_size[i].tolist(), **shape)
        return
    vertices, faces, uvs = _surface(model, i, kind, textured=texture >= 0)
    look = {}
    if texture >= 0:
        per_metre = np.abs(vertices[:, :2]).max(axis=0) if model.mat_texuniform[material] else 1
        look = {"texture": model.texture(texture).data.copy(), "uvs": uvs * model.mat_texrepeat[material] * per_metre}
    builder.add_shape_mesh(mesh=newton.Mesh(vertices, np.ravel(faces), compute_inertia=False, **look), **shape)


def _surface(model: Any, i: int, kind: str, *, textured: bool) -> tuple[Any, Any, Any]:
    """Vertices, triangles and texture coordinates."""
    x, y, z = model.geom_size[i].tolist()
    if kind == "mesh":
        return _mesh(model, model.geom_dataid[i], textured)
    if kind == "plane":
        corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
        vertices = corners * [x or _FLOOR_HALF_SIZE, y or _FLOOR_HALF_SIZE, 0]
        return vertices, [0, 1, 2, 0, 2, 3], _from_above(vertices)
    sizes = {"box": (x, y, z), "ellipsoid": (x, y, z), "sphere": (x,)}.get(kind, (x, y))
    upright = {"up_axis": newton.Axis.Z} if kind in ("capsule", "cylinder") else {}
    mesh = getattr(newton.Mesh, f"create_{kind}")(*sizes, compute_inertia=False, **upright)
    return mesh.vertices, mesh.indices, mesh.uvs


def _mesh(model: Any, mesh: int, textured: bool) -> tuple[Any, Any, Any]:
    own = slice(model.mesh_faceadr[mesh], model.mesh_faceadr[mesh] + model.mesh_facenum[mesh])
    vertices, faces = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]], model.mesh_face[own]
    if not textured or model.mesh_texcoordadr[mesh] < 0:
        return vertices, faces, _from_above(vertices)
    uvs = model.mesh_texcoord[model.mesh_texcoordadr[mesh] + model.mesh_facetexcoord[own].ravel()]
    return vertices[faces.ravel()], np.arange(faces.size), [0, 1] + uvs * [1, -1]


def _from_above(vertices: Any) -> Any:
    return 0.5 + vertices[:, :2] / (2 * np.abs(vertices[:, :2]).max(axis=0) + 1e-12)
