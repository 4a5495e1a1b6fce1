"""Keeps pictures of what does not move, with their depths, in one OpenGL context."""

from __future__ import annotations

from collections import OrderedDict
from typing import NamedTuple

from OpenGL import GL

from strands_robots.engine.renderer._canvas import Canvas

MOST_PIXELS = 2**23
"""In all that are kept, at 12 bytes each: 167 pictures of 224 by 224, or 4 of 1920 by 1080."""
_MOST_NOTED = 4096
_EVERYTHING = GL.GL_COLOR_BUFFER_BIT | GL.GL_DEPTH_BUFFER_BIT | GL.GL_STENCIL_BUFFER_BIT


class _Backdrop(NamedTuple):
    framebuffer: int
    renderbuffers: list[int]
    pixels: int


class Backdrops:
    """A key stands for all that a picture depends on. The least recently used make room."""

    def __init__(self, canvas: Canvas) -> None:
        self._canvas = canvas
        self._kept: OrderedDict[bytes, _Backdrop] = OrderedDict()
        self._noted: OrderedDict[bytes, None] = OrderedDict()
        self._pixels = 0

    def restore(self, key: bytes) -> bool:
        """Put a picture on the canvas, if it was kept."""
        if key not in self._kept:
            return False
        self._kept.move_to_end(key)
        self._copy(self._kept[key].framebuffer, self._canvas.context.offFBO)
        return True

    def offer(self, key: bytes) -> None:
        """Keep the canvas's picture if it has been offered before. One from a camera that moves is never used again."""
        pixels = self._canvas.viewport.width * self._canvas.viewport.height
        if key not in self._noted:
            self._noted[key] = None
            if len(self._noted) > _MOST_NOTED:
                self._noted.popitem(last=False)
        elif pixels <= MOST_PIXELS:
            self._shrink_to(MOST_PIXELS - pixels)
            self._kept[key] = self._allocate(pixels)
            self._pixels += pixels
            self._copy(self._canvas.context.offFBO, self._kept[key].framebuffer)

    def _allocate(self, pixels: int) -> _Backdrop:
        """With the canvas's own formats, which a copy of depths needs."""
        context = self._canvas.context
        viewport = self._canvas.viewport
        backdrop = _Backdrop(int(GL.glGenFramebuffers(1)), GL.glGenRenderbuffers(2).tolist(), pixels)
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, backdrop.framebuffer)
        originals = {GL.GL_COLOR_ATTACHMENT0: context.offColor, GL.GL_DEPTH_STENCIL_ATTACHMENT: context.offDepthStencil}
        for (attachment, original), renderbuffer in zip(originals.items(), backdrop.renderbuffers, strict=True):
            GL.glBindRenderbuffer(GL.GL_RENDERBUFFER, original)
            kind = GL.glGetRenderbufferParameteriv(GL.GL_RENDERBUFFER, GL.GL_RENDERBUFFER_INTERNAL_FORMAT)
            GL.glBindRenderbuffer(GL.GL_RENDERBUFFER, renderbuffer)
            GL.glRenderbufferStorage(GL.GL_RENDERBUFFER, int(kind), viewport.width, viewport.height)
            GL.glFramebufferRenderbuffer(GL.GL_FRAMEBUFFER, attachment, GL.GL_RENDERBUFFER, renderbuffer)
        return backdrop

    def _copy(self, source: int, target: int) -> None:
        corners = (0, 0, self._canvas.viewport.width, self._canvas.viewport.height)
        GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, source)
        GL.glBindFramebuffer(GL.GL_DRAW_FRAMEBUFFER, target)
        GL.glBlitFramebuffer(*corners, *corners, _EVERYTHING, GL.GL_NEAREST)
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, self._canvas.context.offFBO)

    def _shrink_to(self, pixels: int) -> None:
        while self._pixels > pixels:
            _, backdrop = self._kept.popitem(last=False)
            GL.glDeleteFramebuffers(1, [backdrop.framebuffer])
            GL.glDeleteRenderbuffers(2, backdrop.renderbuffers)
            self._pixels -= backdrop.pixels

    def free(self) -> None:
        """Release them all."""
        self._shrink_to(0)
