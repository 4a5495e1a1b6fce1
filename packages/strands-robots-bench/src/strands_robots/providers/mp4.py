"""Writes H.264 video."""

from __future__ import annotations

import contextlib
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

_MARK = "Written by strands-robots."


def is_ours(path: Path) -> bool:
    """Whether a file is a video that `Mp4Writer` wrote."""
    with contextlib.suppress(OSError, av.FFmpegError), path.open("rb") as file, av.open(file, "r", "mp4") as video:
        return video.metadata.get("comment") == _MARK
    return False


class Mp4Writer:
    """An MP4 file that browsers and players open."""

    def __init__(self, path: Path, fps: float, width: int, height: int) -> None:
        self._file = path.open("wb")  # opened here, so that FFmpeg never reads the name as a URL
        self._container = av.open(self._file, mode="w", format="mp4")
        self._container.metadata["comment"] = _MARK
        rate = Fraction(fps).limit_denominator(1000)
        self._stream = self._container.add_stream("libx264", rate=rate, options={"preset": "veryfast", "crf": "20"})
        self._stream.width = width
        self._stream.height = height
        self._stream.pix_fmt = "yuv444p" if width % 2 or height % 2 else "yuv420p"  # 4:2:0 needs even sides

    def write(self, frame: NDArray[np.uint8]) -> None:
        """Append an RGB frame."""
        self._container.mux(self._stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))

    def close(self) -> None:
        """Flush the encoder and finish the file."""
        with self._file, self._container:
            self._container.mux(self._stream.encode())
