"""Prints patterns over what is on a canvas, with a texture unit that MuJoCo's renderer does not use."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from OpenGL import GL

from strands_robots.engine.patterns import Pattern

_UNIT = GL.GL_TEXTURE2
_MOST_TILES = 1024
"""That are kept, at 87 kB each."""


class Printer:
    """For one OpenGL context, which must be current for every call."""

    def __init__(self) -> None:
        self._tiles: dict[int, tuple[Pattern, int]] = {}
        """By a pattern's id: the pattern, so that the id stays its own, and the name of its texture."""
        self._command = int(GL.glGenLists(1))

    @contextlib.contextmanager
    def printing(self, pattern: Pattern, origin: Any = (0.0, 0.0, 0.0), unit: float = 1.0) -> Iterator[int]:
        """Yields a display list. Whatever a scene draws after it multiplies the picture by the pattern.

        The pattern counts points from `origin`, in lengths of `unit` metres.
        """
        texture = self._texture(pattern)
        planes = np.column_stack([pattern.mapping, -pattern.mapping @ origin]) / unit
        GL.glNewList(self._command, GL.GL_COMPILE)
        _start_printing(texture, planes)
        GL.glEndList()
        GL.glPushAttrib(GL.GL_ENABLE_BIT | GL.GL_COLOR_BUFFER_BIT)
        try:
            yield self._command
        finally:
            GL.glPopAttrib()

    def _texture(self, pattern: Pattern) -> int:
        if id(pattern) not in self._tiles:
            if len(self._tiles) == _MOST_TILES:
                _, oldest = self._tiles.pop(next(iter(self._tiles)))
                GL.glDeleteTextures([oldest])
            self._tiles[id(pattern)] = pattern, _upload(pattern.tile)
        return self._tiles[id(pattern)][1]

    def free(self) -> None:
        """Release it all."""
        GL.glDeleteLists(self._command, 1)
        for _, texture in self._tiles.values():
            GL.glDeleteTextures([texture])


def _upload(tile: Any) -> int:
    texture = int(GL.glGenTextures(1))
    height, width, _ = tile.shape
    GL.glActiveTexture(_UNIT)
    GL.glBindTexture(GL.GL_TEXTURE_2D, texture)
    GL.glTexImage2D(GL.GL_TEXTURE_2D, 0, GL.GL_RGB8, width, height, 0, GL.GL_RGB, GL.GL_UNSIGNED_BYTE, tile)
    GL.glGenerateMipmap(GL.GL_TEXTURE_2D)
    GL.glTexParameteri(GL.GL_TEXTURE_2D, GL.GL_TEXTURE_MIN_FILTER, GL.GL_LINEAR_MIPMAP_NEAREST)
    GL.glActiveTexture(GL.GL_TEXTURE0)
    return texture


def _start_printing(texture: int, planes: Any) -> None:
    """It runs as a geom at the world's origin, so the planes are taken in the world's frame."""
    GL.glActiveTexture(_UNIT)
    GL.glBindTexture(GL.GL_TEXTURE_2D, texture)
    GL.glEnable(GL.GL_TEXTURE_2D)
    GL.glTexEnvi(GL.GL_TEXTURE_ENV, GL.GL_TEXTURE_ENV_MODE, GL.GL_REPLACE)
    axes = ((GL.GL_S, GL.GL_TEXTURE_GEN_S), (GL.GL_T, GL.GL_TEXTURE_GEN_T))
    for (axis, generator), plane in zip(axes, planes, strict=True):
        GL.glTexGeni(axis, GL.GL_TEXTURE_GEN_MODE, GL.GL_EYE_LINEAR)
        GL.glTexGendv(axis, GL.GL_EYE_PLANE, plane)
        GL.glEnable(generator)
    GL.glActiveTexture(GL.GL_TEXTURE0)
    GL.glDisable(GL.GL_STENCIL_TEST)  # it marks where a mirror is seen
    GL.glDisable(GL.GL_LIGHTING)
    multiply_picture()


def multiply_picture() -> None:
    """What is drawn from now on multiplies what is there."""
    GL.glEnable(GL.GL_BLEND)
    GL.glBlendFunc(GL.GL_DST_COLOR, GL.GL_SRC_COLOR)  # twice their product
