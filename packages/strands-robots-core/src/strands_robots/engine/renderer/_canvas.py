"""A model's frame buffer, textures and meshes in one OpenGL context, which must be current for every call."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import mujoco
import numpy as np
from OpenGL import GL

from strands_robots.engine.renderer._calls import draw_corners, enabled, host_arrays
from strands_robots.engine.renderer._floors import Patch
from strands_robots.engine.renderer._meshes import Level
from strands_robots.engine.renderer._shots import Shot, Window

_NOWHERE = mujoco.MjrRect(-1, -1, 1, 1)


class Canvas:
    """`mjr_render` draws a mesh geom by calling a display list. Here its `dataid` is that list's name, so it can be
    any level of a mesh, or a command that is to run in the middle of a frame."""

    def __init__(self, model: Any) -> None:
        self.context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        self.context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
        self._own_mesh_lists = self.context.baseMesh
        self.context.baseMesh = 0
        self._lists: dict[Level | Patch, int] = {}
        self.viewport = mujoco.MjrRect(0, 0, 0, 0)
        self.open_viewport = int(GL.glGenLists(1))
        """The list that a scene must begin with, to be drawn over what is there."""
        self.lose_ties = _list_of(GL.glDepthFunc, GL.GL_GREATER)
        """After it, geoms count as drawn before what is there."""
        self.start_marking = _list_of(GL.glStencilFunc, GL.GL_ALWAYS, 1, 1)
        self.stop_marking = _list_of(GL.glStencilFunc, GL.GL_ALWAYS, 0, 1)
        """What is drawn between the two is a mirror."""

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height of the present picture."""
        return self.viewport.width, self.viewport.height

    def list_for(self, shape: Level | Patch) -> int:
        """The list that draws it."""
        if shape not in self._lists:
            with host_arrays():
                self._lists[shape] = _list_of(draw_corners, shape.corners)
        return self._lists[shape]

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
        commands = [self.open_viewport, self.lose_ties, self.start_marking, self.stop_marking]
        for name in [*self._lists.values(), *commands]:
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


def _list_of(command: Callable[..., None], *arguments: Any) -> int:
    name = int(GL.glGenLists(1))
    with _recording(name):
        command(*arguments)
    return name


@contextlib.contextmanager
def clipped_by_mirror(shot: Shot) -> Iterator[None]:
    """In a reflection, leave out whatever is behind the mirror."""
    if shot.mirror is None:
        yield
        return
    plane = np.append(shot.mirror.normal, -shot.mirror.normal @ shot.mirror.point)
    GL.glLoadIdentity()
    GL.glClipPlane(GL.GL_CLIP_PLANE0, plane @ shot.eye.T_world_cam)
    with enabled(GL.GL_CLIP_PLANE0):
        yield


@contextlib.contextmanager
def tracking_mirror() -> Iterator[None]:
    """Keep in the stencil buffer where a mirror is seen: where it is drawn, until it is covered."""
    GL.glClear(GL.GL_STENCIL_BUFFER_BIT)
    GL.glStencilFunc(GL.GL_ALWAYS, 0, 1)
    GL.glStencilOp(GL.GL_KEEP, GL.GL_KEEP, GL.GL_REPLACE)
    with enabled(GL.GL_STENCIL_TEST):
        yield


def add_reflection(rgb: Any) -> None:
    """Add a reflection's picture, as `read_colours` gave it, where the mirror is seen."""
    height, width, _ = rgb.shape
    with enabled(GL.GL_STENCIL_TEST, GL.GL_BLEND):
        GL.glDisable(GL.GL_DEPTH_TEST)
        GL.glStencilFunc(GL.GL_EQUAL, 1, 1)
        GL.glStencilOp(GL.GL_KEEP, GL.GL_KEEP, GL.GL_KEEP)
        GL.glBlendFunc(GL.GL_ONE, GL.GL_ONE)
        GL.glPixelStorei(GL.GL_UNPACK_ALIGNMENT, 1)
        GL.glWindowPos2i(width, 0)
        GL.glPixelZoom(-1, 1)
        GL.glDrawPixels(width, height, GL.GL_RGB, GL.GL_UNSIGNED_BYTE, rgb)
        GL.glPixelZoom(1, 1)
