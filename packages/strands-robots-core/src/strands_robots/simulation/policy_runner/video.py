"""Films episodes in simulated time. A plugin does the encoding."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from strands_robots.core import checks, plugins
from strands_robots.core.errors import ArgumentError, StateError, missing_package
from strands_robots.core.files import PendingFile
from strands_robots.simulation.entities import DEFAULT_CAMERA
from strands_robots.simulation.models import DEFAULT_IMAGE_SIZE

if TYPE_CHECKING:
    from strands_robots.rendering import VideoWriter
    from strands_robots.simulation.base import SimEngine


@dataclass(frozen=True)
class VideoConfig:
    """Where and how to film. `fps` is capped to the control frequency."""

    path: str
    fps: int = 30
    camera: str | None = None
    width: int = DEFAULT_IMAGE_SIZE[0]
    height: int = DEFAULT_IMAGE_SIZE[1]

    def __post_init__(self) -> None:
        if checks.path("video path", self.path).suffix.lower() != ".mp4":
            raise checks.refuse("video path", "a file name that ends in .mp4", self.path)
        checks.whole("video fps", self.fps)
        checks.optional(checks.text, "video camera", self.camera)
        checks.image_side("video width", self.width)
        checks.image_side("video height", self.height)

    @classmethod
    def from_dict(cls, video: object) -> VideoConfig | None:
        """The `video=` argument. An empty mapping films nothing; options without a path are refused."""
        keys = [field.name for field in dataclasses.fields(cls)]
        return cls(**checks.mapping("video", video, keys, ["path"])) if checks.mapping("video", video) else None


class Film:
    """One episode's video. Making one tries the camera and the file, so a fault shows before the first step."""

    def __init__(
        self, sim: SimEngine, config: VideoConfig, hz: float, episode: int | None, working_directory: Path | None
    ) -> None:
        path = checks.path("video path", config.path)
        self.path: Path = path if episode is None else path.with_stem(f"{path.stem}_ep{episode}")
        self._file = (working_directory or Path()) / self.path
        self.fps = min(config.fps, hz)
        self.frames = 0
        self._sim, self._hz = sim, hz
        self._view = (config.camera or DEFAULT_CAMERA, int(config.width), int(config.height))
        self._writer = self._open()

    def _open(self) -> VideoWriter:
        hook = plugins.plugin_manager().hook.strands_robots_video_writer
        if not hook.get_hookimpls():
            raise missing_package("Writing a video", plugins.BENCH)
        height, width, _ = self._sim.get_frame(*self._view)[0].shape
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.ExitStack() as undo:
                self._pending = PendingFile(self._file)
                undo.callback(self._pending.discard)
                writer: VideoWriter | None = hook(path=self._pending.path, fps=self.fps, width=width, height=height)
                if writer is None:
                    raise StateError(f"No plugin can write the video {self.path}.")
                undo.pop_all()
        except OSError as error:
            raise ArgumentError(f"Cannot write the video {self.path}: {error.strerror or error}.") from None
        return writer

    def capture(self, steps: int) -> None:
        """Add a frame if one is due after this many control steps."""
        if math.ceil(steps * self.fps / self._hz - 1e-9) > self.frames:
            frame = self._sim.get_frame(*self._view)[0]
            try:
                self._writer.write(frame)
            except Exception:
                self.frames = 0  # the file has a hole, so it is not kept
                raise
            self.frames += 1

    def close(self) -> None:
        """Finish the file, and put it in place of any older one. With no frame it would not play, so it is dropped."""
        frames, self.frames = self.frames, 0
        try:
            self._writer.close()
            if frames:
                self._pending.publish()
                self.frames = frames
        finally:
            self._pending.discard()
