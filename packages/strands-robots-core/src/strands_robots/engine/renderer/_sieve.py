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
from OpenGL.raw.GL.VERSION import GL_1_0  # without PyOpenGL's conversions, which cost more than the calls

from strands_robots.engine.renderer._calls import draw_corners, enabled, host_arrays
from strands_robots.engine.renderer._meshes import Level
from strands_robots.engine.renderer._shots import Shot

FEWEST_TRIANGLES = 1000
"""Of a mesh that is worth sieving."""

_FLUSH_AFTER = 2000
"""Triangles. Mesa's threads then fill their pixels while this one goes on to the next mesh."""
_MARGIN = 1 / 64
"""In pixels. OpenGL rounds a vertex's place, so one that is this near to a pixel's centre counts as on it."""
_HALF = 0xFFFF
_BOTH_ODD = 0x10001
_Matrix = ctypes.c_float * 16
_Colour = ctypes.c_float * 4


class PlainMesh(NamedTuple):
    """An opaque mesh geom with no texture."""

    geom: Any
    """Its `mujoco.MjvGeom`."""
    level: Level
    pose: Any
    """(4, 4), in the world."""


class Grid(NamedTuple):
    """A picture's pixels."""

    size: Any
    """(2, 1): its width and its height."""
    nearest: float
    """The depth, in metres, short of which a vertex counts as behind the camera."""


class _Finish(NamedTuple):
    glow: list[float]
    specular: float
    shininess: float


def triangles_in_sight(level: Level, projection: Any, eye: Any, grid: Grid) -> Any:
    """The indices of those that may cover a pixel's centre. `projection` and `eye` are in the mesh's frame."""
    a, b, c = _cells(level, projection, grid).take(level.faces, mode="wrap")  # the mode that checks least
    crossings = (a ^ b) | (a ^ c) | (~a & _BOTH_ODD)
    crosses_both_ways = (crossings > _HALF) & (crossings & _HALF > 0)
    return np.flatnonzero(crosses_both_ways & (np.einsum("i,it->t", eye, level.planes) > 0))


def _cells(level: Level, projection: Any, grid: Grid) -> Any:
    """Each vertex's column and row, in the two halves of a number.

    Each is even on a line of pixels' centres, and odd between two lines. So a triangle whose three columns are the
    same odd number covers no pixel. All that is beyond an edge of the picture is one cell, as is all that is behind.
    """
    projected = np.einsum("ij,jv->iv", projection, level.points)
    places = projected[:2]
    depths = projected[2]
    is_behind = depths < grid.nearest
    places /= np.maximum(depths, grid.nearest)
    np.maximum(places, 0, out=places)
    np.minimum(places, grid.size, out=places)
    last_centres = (places + (1.5 + _MARGIN)).astype(np.int32)
    next_centres = (places + (2.5 - _MARGIN)).astype(np.int32)
    columns, rows = last_centres + next_centres
    cells = columns << 16 | rows
    cells[is_behind] = _BOTH_ODD
    return cells


def draw_sieved(meshes: Sequence[PlainMesh], shot: Shot, light_count: int) -> None:
    """Add them to the picture that `mjr_render` has just drawn, whose projection and lights are still set."""
    camera = shot.eye
    grid = Grid(np.array([[camera.width], [camera.height]], dtype=np.float32), camera.znear / 2)
    poses = shot.eye_from_world @ np.array([mesh.pose for mesh in meshes])
    model_views = (_Matrix * len(meshes)).from_buffer(np.ascontiguousarray(poses.mT, dtype=np.float32))
    projections = (shot.projection @ poses).astype(np.float32)
    eyes = np.linalg.inv(poses)[:, :, 3].astype(np.float32)
    in_sight = [triangles_in_sight(mesh.level, projections[i], eyes[i], grid) for i, mesh in enumerate(meshes)]
    finish = None
    unflushed = 0
    with enabled(*range(GL.GL_LIGHT0, GL.GL_LIGHT0 + light_count)), host_arrays():
        for (geom, level, _), model_view, seen in zip(meshes, model_views, in_sight, strict=True):
            finish = _wear(geom, finish)
            GL_1_0.glLoadMatrixf(model_view)
            draw_corners(level.corners.take(seen, axis=0))
            unflushed += len(seen)
            if unflushed > _FLUSH_AFTER:
                GL.glFlush()
                unflushed = 0


def _wear(geom: Any, worn: _Finish | None) -> _Finish:
    """Give OpenGL a geom's colour, and its finish unless that is the one worn."""
    rgba = geom.rgba.tolist()
    finish = _Finish([geom.emission * channel for channel in rgba[:3]], geom.specular, geom.shininess)
    GL.glColor4f(*rgba)
    if finish != worn:
        GL_1_0.glMaterialfv(GL.GL_FRONT_AND_BACK, GL.GL_EMISSION, _Colour(*finish.glow, 1))
        GL_1_0.glMaterialfv(GL.GL_FRONT_AND_BACK, GL.GL_SPECULAR, _Colour(*3 * [finish.specular], 1))
        GL.glMaterialf(GL.GL_FRONT_AND_BACK, GL.GL_SHININESS, 128 * finish.shininess)
    return finish
