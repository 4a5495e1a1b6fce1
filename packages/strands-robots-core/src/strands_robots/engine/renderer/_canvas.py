"""A model's frame buffer, textures and meshes in one OpenGL context, which must be current for every call."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np
from OpenGL import GL

from strands_robots.engine.renderer._meshes import Level
from strands_robots.engine.renderer._shots import Shot, Window
from strands_robots.engine.renderer._sieve import draw_corners

_NOWHERE = mujoco.MjrRect(-1, -1, 1, 1)


class Canvas:
    """`mjr_render` draws a mesh geom by calling a display list. Here its `dataid` is that list's name, so it can be
    any level of a mesh, or a command that is to run in the middle of a frame."""

    def __init__(self, model: Any) -> None:
        self.context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        self.context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
        self._own_mesh_lists = self.context.baseMesh
        self.context.baseMesh = 0
        self._mesh_lists: dict[Level, int] = {}
        self.viewport = mujoco.MjrRect(0, 0, 0, 0)
        self.open_viewport = int(GL.glGenLists(1))
        """The list that a scene must begin with, to be drawn over what is there."""
        self.stop_marking = int(GL.glGenLists(1))
        """The list after which what is drawn is not a mirror."""
        with _recording(self.stop_marking):
            GL.glStencilFunc(GL.GL_ALWAYS, 0, 1)

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height of the present picture."""
        return self.viewport.width, self.viewport.height

    def mesh_list(self, level: Level) -> int:
        """The list that draws it."""
        if level not in self._mesh_lists:
            self._mesh_lists[level] = int(GL.glGenLists(1))
            GL.glPushClientAttrib(GL.GL_CLIENT_VERTEX_ARRAY_BIT)
            with _recording(self._mesh_lists[level]):
                draw_corners(level.corners, level.has_uvs)
            GL.glPopClientAttrib()
        return self._mesh_lists[level]

    def begin(self, width: int, height: int) -> None:
        """Make ready for pictures of this size."""
        context = self.context
        if width > context.offWidth or height > context.offHeight:
            mujoco.mjr_resizeOffscreen(max(width, context.offWidth), max(height, context.offHeight), context)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
        if (width, height) != self.size:
            self.viewport = mujoco.MjrRect(0, 0, width, height)
            with _recording(self.open_viewport):
                GL.glViewport(0, 0, width, height)

    def draw(self, scene: Any, *, clears: bool) -> None:
        """`mjr_render` always clears its viewport. To keep the picture, it is given one that is outside it."""
        mujoco.mjr_render(self.viewport if clears else _NOWHERE, scene, self.context)

    def read_colours(self) -> Any:
        """RGB, with the bottom row first."""
        rgb = np.empty((self.viewport.height, self.viewport.width, 3), dtype=np.uint8)
        mujoco.mjr_readPixels(rgb, None, self.viewport, self.context)
        return rgb

    def read_nearness(self) -> Any:
        """Linear in 1 / depth: 1 at the near plane, and 0 at the far one. The bottom row is first."""
        nearness = np.empty((self.viewport.height, self.viewport.width), dtype=np.float32)
        mujoco.mjr_readPixels(None, nearness, self.viewport, self.context)
        return nearness

    def mirror_window(self) -> Window | None:
        """The part of a reflection's picture in which the mirror is seen, if it is."""
        width, height = self.size
        stencil = np.empty((height, width), dtype=np.uint8)
        GL.glPixelStorei(GL.GL_PACK_ALIGNMENT, 1)
        GL.glReadPixels(0, 0, width, height, GL.GL_STENCIL_INDEX, GL.GL_UNSIGNED_BYTE, stencil)
        rows = np.flatnonzero(stencil.any(axis=1)[::-1])
        columns = np.flatnonzero(stencil.any(axis=0)[::-1])
        return Window(columns[0], columns[-1] + 1, rows[0], rows[-1] + 1) if len(rows) else None

    def free(self) -> None:
        """Release it all."""
        for name in [*self._mesh_lists.values(), self.open_viewport, self.stop_marking]:
            GL.glDeleteLists(name, 1)
        self.context.baseMesh = self._own_mesh_lists
        self.context.free()


@contextlib.contextmanager
def _recording(name: int) -> Iterator[None]:
    GL.glNewList(name, GL.GL_COMPILE)
    try:
        yield
    finally:
        GL.glEndList()


@contextlib.contextmanager
def _enabled(*capabilities: int) -> Iterator[None]:
    GL.glPushAttrib(GL.GL_ENABLE_BIT)
    for capability in capabilities:
        GL.glEnable(capability)
    try:
        yield
    finally:
        GL.glPopAttrib()


@contextlib.contextmanager
def clipped_by_mirror(shot: Shot) -> Iterator[None]:
    """In a reflection, leave out whatever is behind the mirror."""
    if shot.mirror is None:
        yield
        return
    plane = np.append(shot.mirror.normal, -shot.mirror.normal @ shot.mirror.point)
    GL.glLoadIdentity()
    GL.glClipPlane(GL.GL_CLIP_PLANE0, plane @ shot.eye.T_world_cam)
    with _enabled(GL.GL_CLIP_PLANE0):
        yield


@contextlib.contextmanager
def tracking_mirror() -> Iterator[None]:
    """Keep in the stencil buffer where a mirror is seen: what is drawn after `start_marking`, until it is covered."""
    GL.glStencilFunc(GL.GL_ALWAYS, 0, 1)
    GL.glStencilOp(GL.GL_KEEP, GL.GL_KEEP, GL.GL_REPLACE)
    with _enabled(GL.GL_STENCIL_TEST):
        yield


def start_marking() -> None:
    """What is drawn next is a mirror."""
    GL.glClear(GL.GL_STENCIL_BUFFER_BIT)
    GL.glStencilFunc(GL.GL_ALWAYS, 1, 1)


def add_reflection(rgb: Any) -> None:
    """Add a reflection's picture, as `read_colours` gave it, where the mirror is seen."""
    height, width, _ = rgb.shape
    with _enabled(GL.GL_STENCIL_TEST, GL.GL_BLEND):
        GL.glDisable(GL.GL_DEPTH_TEST)
        GL.glStencilFunc(GL.GL_EQUAL, 1, 1)
        GL.glStencilOp(GL.GL_KEEP, GL.GL_KEEP, GL.GL_KEEP)
        GL.glBlendFunc(GL.GL_ONE, GL.GL_ONE)
        GL.glPixelStorei(GL.GL_UNPACK_ALIGNMENT, 1)
        GL.glWindowPos2i(width, 0)
        GL.glPixelZoom(-1, 1)
        GL.glDrawPixels(width, height, GL.GL_RGB, GL.GL_UNSIGNED_BYTE, rgb)
        GL.glPixelZoom(1, 1)
