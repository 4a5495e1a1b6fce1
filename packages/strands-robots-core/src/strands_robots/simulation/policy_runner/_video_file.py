"""A video file that appears whole or not at all. A plugin does the encoding."""

from __future__ import annotations

import contextlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from strands_robots.core import plugins
from strands_robots.core.errors import ArgumentError, StateError, missing_package
from strands_robots.core.files import PendingFile
from strands_robots.rendering import VideoWriter


class VideoFile:
    """One video file, which messages call `shown_path`."""

    def __init__(self, shown_path: Path, file: Path, fps: float, width: int, height: int) -> None:
        self.frames = 0
        hook = plugins.plugin_manager().hook.strands_robots_video_writer
        if not hook.get_hookimpls():
            raise missing_package("Writing a video", plugins.BENCH)
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.ExitStack() as undo:
                self._pending = PendingFile(file)
                undo.callback(self._pending.discard)
                writer: VideoWriter | None = hook(path=self._pending.path, fps=fps, width=width, height=height)
                if writer is None:
                    raise StateError(f"No plugin can write the video {shown_path}.")
                undo.pop_all()
        except OSError as error:
            raise ArgumentError(f"Cannot write the video {shown_path}: {error.strerror or error}.") from None
        self._writer = writer

    def add_frame(self, frame: NDArray[np.uint8]) -> None:
        """Append (H, W, 3) RGB."""
        try:
            self._writer.write(frame)
        except Exception:
            self.frames = 0  # the file has a hole, so it is not kept
            raise
        self.frames += 1

    def close(self) -> None:
        """Finish the file, and put it in place of any older one. With no frame it would not play, so it is dropped."""
        try:
            self._writer.close()
            if self.frames:
                self._pending.publish()
        finally:
            self._pending.discard()
