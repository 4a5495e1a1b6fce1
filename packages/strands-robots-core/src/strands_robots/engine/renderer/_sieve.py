"""Draws plain meshes without their triangles that cannot be seen.

A software renderer spends 100 ns on a triangle, and NumPy takes 10 to find that most of them face away, are out of
view, or fall between the pixels' centres. The picture is the same without those.
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from OpenGL import GL
from OpenGL.raw.GL.VERSION import GL_1_1

from strands_robots.engine.renderer._meshes import Level
from strands_robots.engine.renderer._shots import Shot

FEWEST_TRIANGLES = 1000
"""Of a mesh that is worth sieving."""

_MARGIN = 1 / 64
"""In pixels. OpenGL rounds a vertex's place, so one that is this near to a pixel's centre counts as on it."""
_BEHIND = -3
"""The cell of a vertex that is nearer than the near plane."""
_HALF = 0xFFFF
_BOTH_ODD = 0x10001


class PlainMesh(NamedTuple):
    """An opaque mesh geom with no texture."""

    geom: Any
    """Its `mujoco.MjvGeom`."""
    level: Level
    pose: Any
    """(4, 4), in the world."""


def triangles_in_sight(level: Level, projection: Any, eye: Any, shot: Shot) -> Any:
    """The indices of those that may cover a pixel's centre. `projection` and `eye` are in the mesh's frame."""
    a, b, c = _cells(level, projection, shot).take(level.faces)
    crossings = (a ^ b) | (a ^ c) | (~a & _BOTH_ODD)
    crosses_both_ways = (crossings > _HALF) & (crossings & _HALF > 0)
    return np.flatnonzero(crosses_both_ways & (np.einsum("i,it->t", eye, level.planes) > 0))


def _cells(level: Level, projection: Any, shot: Shot) -> Any:
    """Each vertex's column and row, in the two halves of a number.

    Each is even on a line of pixels' centres, and odd between two lines. So a triangle whose three columns are the
    same odd number covers no pixel. All that is beyond an edge of the picture is one cell.
    """
    camera = shot.eye
    projected = np.einsum("ij,jv->iv", projection, level.points)
    depths = projected[2]
    places = projected[:2] / np.maximum(depths, camera.znear / 2)
    cells = np.floor(places - (0.5 - _MARGIN)) + np.ceil(places - (0.5 + _MARGIN))
    last = np.array([[2 * camera.width - 1], [2 * camera.height - 1]], dtype=np.float32)
    cells = np.minimum(np.maximum(cells, -1), last).astype(np.int32)
    np.copyto(cells, _BEHIND, where=depths < camera.znear / 2)
    columns, rows = cells + 4  # so that none is negative
    return columns << 16 | rows


def draw_sieved(meshes: Sequence[PlainMesh], shot: Shot, light_count: int) -> None:
    """Add them to the picture that `mjr_render` has just drawn, whose projection and lights are still set."""
    poses = shot.eye_from_world @ np.array([mesh.pose for mesh in meshes])
    model_views = np.ascontiguousarray(poses.transpose(0, 2, 1), dtype=np.float32)
    projections = (shot.projection @ poses).astype(np.float32)
    eyes = np.linalg.inv(poses)[:, :, 3].astype(np.float32)
    GL.glPushAttrib(GL.GL_ENABLE_BIT)
    GL.glPushClientAttrib(GL.GL_CLIENT_VERTEX_ARRAY_BIT)
    for light in range(light_count):
        GL.glEnable(GL.GL_LIGHT0 + light)
    worn = None
    for (geom, level, _), model_view, projection, eye in zip(meshes, model_views, projections, eyes, strict=True):
        material = (geom.rgba.tolist(), geom.emission, geom.specular, geom.shininess)
        if material != worn:
            _wear(*material)
            worn = material
        GL.glLoadMatrixf(model_view)
        draw_corners(level.corners.take(triangles_in_sight(level, projection, eye, shot), axis=0), level.has_uvs)
    GL.glPopClientAttrib()
    GL.glPopAttrib()


def _wear(rgba: list[float], emission: float, specular: float, shininess: float) -> None:
    """OpenGL's material for one of MuJoCo's."""
    colour = ctypes.c_float * 4
    GL.glColor4f(*rgba)
    GL.glMaterialfv(GL.GL_FRONT_AND_BACK, GL.GL_EMISSION, colour(*(emission * channel for channel in rgba[:3]), 1))
    GL.glMaterialfv(GL.GL_FRONT_AND_BACK, GL.GL_SPECULAR, colour(specular, specular, specular, 1))
    GL.glMaterialf(GL.GL_FRONT_AND_BACK, GL.GL_SHININESS, 128 * shininess)


def draw_corners(corners: Any, has_uvs: bool) -> None:
    """Draw triangles of a `Level`. It leaves OpenGL's vertex arrays enabled."""
    layout = GL.GL_T2F_N3F_V3F if has_uvs else GL.GL_N3F_V3F
    GL_1_1.glInterleavedArrays(layout, 0, ctypes.c_void_p(corners.ctypes.data))
    GL.glDrawArrays(GL.GL_TRIANGLES, 0, 3 * len(corners))
