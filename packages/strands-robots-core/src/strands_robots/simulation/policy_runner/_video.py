"""Films episodes in simulated time."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from strands_robots.core import checks
from strands_robots.simulation.cameras import DEFAULT_CAMERA
from strands_robots.simulation.env import Host, ImageQueue, LazyImage
from strands_robots.simulation.models import DEFAULT_IMAGE_SIZE
from strands_robots.simulation.policy_runner._episode import Episode, Video
from strands_robots.simulation.policy_runner._playback import Spectator
from strands_robots.simulation.policy_runner._video_file import VideoFile


@dataclass(frozen=True)
class VideoConfig:
    """Where and how to film.

    Args:
        path: An `.mp4` file. With several episodes, `_ep<i>` is added to its name.
        fps: Frames in a simulated second. It is capped to the control frequency.
        camera: Its name. None is the free view.
        width: In pixels.
        height: In pixels.
    """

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
        """The `video` argument of a rollout.

        Args:
            video: This class's arguments. An empty mapping or a `path` of None films nothing.
        """
        if not checks.mapping("video", video):
            return None
        keys = [field.name for field in dataclasses.fields(cls)]
        arguments = checks.mapping("video", video, keys, ["path"])
        return None if arguments["path"] is None else cls(**arguments)


class Filming(Spectator):
    """One video for each episode. A relative path starts at `folder`, since a policy may move the process."""

    def __init__(
        self, host: Host, config: VideoConfig, control_frequency: float, folder: Path, *, numbered: bool
    ) -> None:
        self._host = host
        self._config = config
        self._control_frequency = control_frequency
        self._fps = min(config.fps, control_frequency)
        self._folder = folder
        self._numbered = numbered
        self._checked = False
        self._film: VideoFile | None = None
        self._steps = 0
        """Those of the present episode that have moved the world."""
        self._shots = 0
        self._unwritten = ImageQueue()

    def _path(self, episode: Episode) -> Path:
        path = checks.path("video path", self._config.path)
        return path.with_stem(f"{path.stem}_ep{episode.index}") if self._numbered else path

    def _shoot(self) -> LazyImage:
        config = self._config
        return self._host.take_picture(config.camera or DEFAULT_CAMERA, int(config.width), int(config.height))

    def _open(self, episode: Episode, frame: NDArray[np.uint8]) -> VideoFile:
        path = self._path(episode)
        height, width, _ = frame.shape
        return VideoFile(path, self._folder / path, self._fps, width, height)

    def _is_due(self, steps: int) -> bool:
        return math.ceil(steps * self._fps / self._control_frequency - 1e-9) > self._shots

    def _add_frame(self, episode: Episode) -> None:
        image = self._shoot()
        self._shots += 1
        pixels = self._config.width * self._config.height
        self._unwritten.add(lambda: self._write(episode, image.read()), [image], pixels)

    def _write(self, episode: Episode, frame: NDArray[np.uint8]) -> None:
        self._film = self._film or self._open(episode, frame)
        self._film.add_frame(frame)

    def check(self, episode: Episode) -> None:
        if not self._checked:
            self._checked = True
            self._open(episode, self._shoot().read()).close()  # so that a fault shows before the first step

    def on_start(self, episode: Episode) -> None:
        self.check(episode)
        self._steps = 0

    def after_score(self, episodes: Collection[Episode]) -> None:
        [episode] = episodes
        self._steps += 1
        if self._is_due(self._steps):
            self._add_frame(episode)

    def watch(self, episode: Episode, show: Callable[[int], None]) -> None:
        try:
            for step in range(1, episode.score.steps + 1):
                if self._is_due(step):
                    show(step)
                    self._add_frame(episode)
        finally:
            self.on_end(episode)

    def on_end(self, episode: Episode) -> None:
        self._shots = 0
        try:
            self._unwritten.flush()
        finally:
            self._close(episode)

    def _close(self, episode: Episode) -> None:
        film = self._film
        self._film = None
        episode.video = Video(None, 0, self._fps)
        if film:
            film.close()
            if film.frames:
                episode.video = Video(str(self._path(episode)), film.frames, self._fps)
