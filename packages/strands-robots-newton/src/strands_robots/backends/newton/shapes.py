"""A scene's visible geoms, as Newton's shapes."""

from __future__ import annotations

from typing import Any

import numpy as np
import warp as wp

import newton
from strands_robots.engine.loader.appearance import surface, texture_of, texture_pixels
from strands_robots.engine.loader.inspection import geom_kind

XYZW = [1, 2, 3, 0]


def add_shape(builder: Any, model: Any, i: int) -> None:
    """Only a mesh can have a texture in Newton, so a primitive with one becomes a mesh."""
    kind = geom_kind(model, i)
    texture = texture_of(model, i)
    config = newton.ModelBuilder.ShapeConfig(density=0, has_shape_collision=False, has_particle_collision=False)
    pose = wp.transform(model.geom_pos[i], model.geom_quat[i, XYZW])
    shape = {"body": int(model.geom_bodyid[i]), "xform": pose, "cfg": config}
    if texture is None and kind not in ("mesh", "plane", "hfield"):
        builder.add_shape(type=getattr(newton.GeoType, kind.upper()), scale=model.geom_size[i].tolist(), **shape)
        return
    vertices, faces, uvs = surface(model, i)
    look = {} if texture is None else {"texture": texture_pixels(model, texture), "uvs": uvs}
    builder.add_shape_mesh(mesh=newton.Mesh(vertices, np.ravel(faces), compute_inertia=False, **look), **shape)
