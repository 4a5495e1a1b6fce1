"""An MP4 file for each of some cameras, from `start_cameras_recording` to its stop."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from strands_robots.core.errors import StateError, describe_error
from strands_robots.engine._camera_poses import SizedCamera
from strands_robots.engine._camera_rig import take_pictures
from strands_robots.engine._world import World
from strands_robots.simulation.cameras import DEFAULT_CAMERA
from strands_robots.simulation.env import ImageQueue, LazyImage
from strands_robots.simulation.policy_runner import VideoFile
from strands_robots.simulation.results import Result, failure, success

_ROUNDING = 1e-6  # of a timestep


class Track(NamedTuple):
    """One camera's video."""

    path: Path
    width: int
    height: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class VideoOptions:
    """See `start_cameras_recording`."""

    name: str
    fps: int
    tracks: Mapping[str, Track]
    """By the camera's full name."""
    is_timed: bool
    """Whether frames are taken at `fps` in simulated time, and not when the caller says."""


class CameraVideos:
    """A world's `pacer` until it is closed, which is when the files appear.

    A fault does not stop the world. No more frames are taken, and closing it says why.
    """

    def __init__(self, world: World, options: VideoOptions) -> None:
        self.options = options
        self._world = world
        self._unwritten = ImageQueue()
        self._files: dict[str, VideoFile] = {}
        self._until_frame = 0.0
        """In simulated seconds."""
        self.fault: str | None = None
        self.result: Result | None = None
        """It is None until it is closed."""
        for image in take_pictures(world, list(self._views().values())):
            image.read()  # so that a camera that cannot be drawn is refused now
        with contextlib.ExitStack() as undo:
            for camera, (path, width, height) in options.tracks.items():
                self._files[camera] = VideoFile(path, path, options.fps, width, height)
                undo.callback(self._files[camera].close)
            undo.pop_all()
        world.pacer = self

    def _views(self) -> dict[str, SizedCamera]:
        """Of the cameras that are in the world now. A benchmark removes its own, and adds them again."""
        present = {DEFAULT_CAMERA: None, **self._world.record.cameras}
        tracks = self.options.tracks.items()
        return {name: (present[name], track.width, track.height) for name, track in tracks if name in present}

    def pace(self, n_steps: int) -> int:
        """Take the frames that are due. Returns how many of these steps the world is to take before it asks again."""
        if not self.options.is_timed:
            return n_steps
        timestep = self._world.record.timestep
        while self._until_frame < _ROUNDING * timestep:
            self.add_frames()
            self._until_frame += 1 / self.options.fps
        part = min(n_steps, max(1, math.ceil(self._until_frame / timestep - _ROUNDING)))
        self._until_frame -= part * timestep
        return part

    def add_frames(self) -> None:
        """One for each camera, of the world as it is now."""
        if self.fault:
            return
        views = self._views()
        try:
            images = dict(zip(views, take_pictures(self._world, list(views.values())), strict=True))
            pixels = sum(width * height for _, width, height in views.values())
            self._unwritten.add(functools.partial(self._write, images), images.values(), pixels)
        except Exception as error:
            self.fault = describe_error(error)

    def _write(self, images: Mapping[str, LazyImage]) -> None:
        for camera, image in images.items():
            self._files[camera].add_frame(image.read())

    def close(self) -> Result:
        """Finish every file that can be, and say what was written. A second call only says so again."""
        if self.result:
            return copy.deepcopy(self.result)
        self._world.pacer = None
        try:
            self._unwritten.flush()
        except Exception as error:
            self.fault = self.fault or describe_error(error)
        artifacts = [self._finish(camera) for camera in self._files]
        written = [f"{video['path']} has {video['frames']} frames." for video in artifacts if video["frames"]]
        facts = {"name": self.options.name, "fps": self.options.fps, "artifacts": artifacts}
        if self.fault:
            self.result = failure(" ".join([f"The recording of the cameras failed. {self.fault}", *written]), facts)
        elif not written:
            self.result = failure("No video was written, since no frame was taken. Step the world meanwhile.", facts)
        else:
            self.result = success(" ".join(written), facts)
        return copy.deepcopy(self.result)

    def _finish(self, camera: str) -> dict[str, Any]:
        file = self._files[camera]
        try:
            file.close()
        except Exception as error:
            self.fault = self.fault or describe_error(error)
            file.frames = 0
        path = str(self.options.tracks[camera].path) if file.frames else None
        return {"camera": camera, "path": path, "frames": file.frames}


def videos_of(world: World | None) -> CameraVideos | None:
    """The world's open recording of cameras."""
    return world.pacer if world and isinstance(world.pacer, CameraVideos) else None


def require_no_videos(world: World | None, call: str) -> None:
    """Refuse a call while cameras are being recorded."""
    if videos_of(world):
        raise StateError(f"{call} is refused while cameras are being recorded. Call stop_cameras_recording first.")
