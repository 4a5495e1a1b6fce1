"""Keeps pictures, with their depths, in one OpenGL context."""

from __future__ import annotations

from collections import OrderedDict

from OpenGL import GL

from strands_robots.engine.renderer._canvas import Canvas

MOST_PIXELS = 2**23
"""In all the backdrops that are kept, at 12 bytes each: 167 of 224 by 224, or 4 of 1920 by 1080."""
_MOST_NOTED = 4096
_EVERYTHING = GL.GL_COLOR_BUFFER_BIT | GL.GL_DEPTH_BUFFER_BIT | GL.GL_STENCIL_BUFFER_BIT


class Picture:
    """Room for a copy of a canvas, at its present size. It has the canvas's own formats, as a copy of depths needs."""

    def __init__(self, canvas: Canvas) -> None:
        self._canvas = canvas
        self.size = canvas.size
        self.pixels = self.size[0] * self.size[1]
        self._framebuffer = int(GL.glGenFramebuffers(1))
        self._renderbuffers = GL.glGenRenderbuffers(2).tolist()
        context = canvas.context
        originals = {GL.GL_COLOR_ATTACHMENT0: context.offColor, GL.GL_DEPTH_STENCIL_ATTACHMENT: context.offDepthStencil}
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, self._framebuffer)
        for (attachment, original), renderbuffer in zip(originals.items(), self._renderbuffers, strict=True):
            GL.glBindRenderbuffer(GL.GL_RENDERBUFFER, original)
            kind = GL.glGetRenderbufferParameteriv(GL.GL_RENDERBUFFER, GL.GL_RENDERBUFFER_INTERNAL_FORMAT)
            GL.glBindRenderbuffer(GL.GL_RENDERBUFFER, renderbuffer)
            GL.glRenderbufferStorage(GL.GL_RENDERBUFFER, int(kind), *self.size)
            GL.glFramebufferRenderbuffer(GL.GL_FRAMEBUFFER, attachment, GL.GL_RENDERBUFFER, renderbuffer)
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, context.offFBO)

    def save(self) -> None:
        """Copy from the canvas."""
        self._copy(self._canvas.context.offFBO, self._framebuffer)

    def restore(self) -> None:
        """Copy to the canvas."""
        self._copy(self._framebuffer, self._canvas.context.offFBO)

    def _copy(self, source: int, target: int) -> None:
        corners = (0, 0, *self.size)
        GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, source)
        GL.glBindFramebuffer(GL.GL_DRAW_FRAMEBUFFER, target)
        GL.glBlitFramebuffer(*corners, *corners, _EVERYTHING, GL.GL_NEAREST)
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, self._canvas.context.offFBO)

    def close(self) -> None:
        """Release it."""
        GL.glDeleteFramebuffers(1, [self._framebuffer])
        GL.glDeleteRenderbuffers(2, self._renderbuffers)


class Backdrops:
    """Pictures of what does not move. A key stands for all that one depends on. The least recently used make room."""

    def __init__(self, canvas: Canvas) -> None:
        self._canvas = canvas
        self._kept: OrderedDict[bytes, Picture] = OrderedDict()
        self._noted: OrderedDict[bytes, None] = OrderedDict()
        self._pixels = 0

    def restore(self, key: bytes) -> bool:
        """Put a picture on the canvas, if it was kept."""
        if key not in self._kept:
            return False
        self._kept.move_to_end(key)
        self._kept[key].restore()
        return True

    def offer(self, key: bytes) -> None:
        """Keep the canvas's picture if it has been offered before. One from a camera that moves is never used again."""
        if key not in self._noted:
            self._noted[key] = None
            if len(self._noted) > _MOST_NOTED:
                self._noted.popitem(last=False)
            return
        picture = Picture(self._canvas)
        picture.save()
        self._kept[key] = picture
        self._pixels += picture.pixels
        self._shrink_to(MOST_PIXELS)

    def _shrink_to(self, pixels: int) -> None:
        while self._pixels > pixels:
            _, picture = self._kept.popitem(last=False)
            picture.close()
            self._pixels -= picture.pixels

    def free(self) -> None:
        """Release them all."""
        self._shrink_to(0)
