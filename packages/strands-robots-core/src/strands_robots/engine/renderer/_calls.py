"""The calls of OpenGL that the canvas and the sieve share."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator
from typing import Any

import numpy as np
from OpenGL import GL
from OpenGL.raw.GL.VERSION import GL_1_1


@contextlib.contextmanager
def enabled(*capabilities: int) -> Iterator[None]:
    """Afterwards, whatever is enabled or disabled inside is as it was."""
    GL.glPushAttrib(GL.GL_ENABLE_BIT)
    for capability in capabilities:
        GL.glEnable(capability)
    try:
        yield
    finally:
        GL.glPopAttrib()


@contextlib.contextmanager
def host_arrays() -> Iterator[None]:
    """OpenGL reads vertices from our memory. With a skin's buffer still bound, it would take addresses for offsets."""
    GL.glPushClientAttrib(GL.GL_CLIENT_VERTEX_ARRAY_BIT)
    GL.glBindBuffer(GL.GL_ARRAY_BUFFER, 0)
    try:
        yield
    finally:
        GL.glPopClientAttrib()


def draw_corners(corners: Any) -> None:
    """Draw triangles or squares, as `Level.corners` has them, inside `host_arrays`."""
    corners = np.ascontiguousarray(corners, dtype=np.float32)
    count, sides, numbers = corners.shape
    layout = GL.GL_N3F_V3F if numbers == 6 else GL.GL_T2F_N3F_V3F
    GL_1_1.glInterleavedArrays(layout, 0, ctypes.c_void_p(corners.ctypes.data))
    GL.glDrawArrays(GL.GL_TRIANGLES if sides == 3 else GL.GL_QUADS, 0, sides * count)
