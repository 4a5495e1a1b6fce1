"""Starting and stopping the recording of cameras to video files."""

from __future__ import annotations

import logging
import os
import re
import time
from pathlib import Path

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.engine._camera_videos import CameraVideos, Track, VideoOptions, require_no_videos, videos_of
from strands_robots.engine._members import cameras
from strands_robots.engine._world import World
from strands_robots.simulation.cameras import DEFAULT_CAMERA
from strands_robots.simulation.datasets import SEPARATOR, RecordingFrameError
from strands_robots.simulation.results import Result, result_text, success

logger = logging.getLogger(__name__)

_DEFAULT_FOLDER = "videos"
_FASTEST_FPS = 1000
_LONGEST_FILE_NAME = 255  # bytes
_NOT_IN_FILE_NAMES = re.compile(r'[\\/:*?"<>|\x00-\x1f\ud800-\udfff]')


def make_options(
    world: World,
    names: object,
    output_dir: object,
    fps: object,
    width: int | None,
    height: int | None,
    name: object,
    *,
    is_timed: bool,
) -> VideoOptions:
    """From the arguments of `start_cameras_recording`."""
    chosen = cameras.names(world) if names is None else checks.names("cameras", names)
    if not chosen:
        raise checks.refuse("cameras", "a list that is not empty, or None for all", names)
    folder = checks.path("output_dir", _DEFAULT_FOLDER if output_dir is None else output_dir).absolute()
    prefix = _prefix(name)
    tracks: dict[str, Track] = {}
    for given in chosen:
        camera, columns, rows = cameras.view(world, given, width, height)
        full_name = camera.name if camera else DEFAULT_CAMERA
        path = _video_path(folder, prefix, full_name)
        if clash := [other for other, track in tracks.items() if track.path.name.lower() == path.name.lower()]:
            raise ArgumentError(f"The cameras {clash[0]!r} and {full_name!r} would both be recorded as {path.name}.")
        tracks[full_name] = Track(path, columns, rows)
    return VideoOptions(name=prefix, fps=checks.whole("fps", fps, 1, _FASTEST_FPS), tracks=tracks, is_timed=is_timed)


def _prefix(name: object) -> str:
    if name is None:
        return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    text = checks.name("name", name)
    if _NOT_IN_FILE_NAMES.search(text):
        raise checks.refuse(
            "name", 'part of a file name, with none of \\ / : * ? " < > | and no control character', name
        )
    return text


def _video_path(folder: Path, prefix: str, camera: str) -> Path:
    file_name = f"{prefix}{SEPARATOR}{_NOT_IN_FILE_NAMES.sub(SEPARATOR, camera)}.mp4"
    if len(file_name.encode()) > _LONGEST_FILE_NAME:
        raise checks.refuse("name", f"short enough for a file name, together with the camera {camera!r}", prefix)
    return folder / file_name


def start(world: World, options: VideoOptions) -> Result:
    """See `start_cameras_recording` and its synchronous form."""
    require_no_videos(world, "Another recording of cameras")
    videos = CameraVideos(world, options)
    paths = {camera: str(track.path) for camera, track in options.tracks.items()}
    facts = {"name": options.name, "fps": options.fps, "paths": paths}
    if options.is_timed:
        return success(f"Recording {', '.join(paths)} until stop_cameras_recording.", facts)

    def on_frame(*_: object) -> None:
        with world.clock.lock:
            if videos.result:
                raise RecordingFrameError(f"The recording {options.name!r} is over, and takes no more frames.")
            videos.add_frames()
            if videos.fault:
                raise RecordingFrameError(f"The recording of the cameras failed. {videos.fault}")

    def finalize() -> Result:
        with world.clock.lock:
            return videos.close()

    text = f"Each call of on_frame records {', '.join(paths)}, until finalize."
    return success(text, facts | {"on_frame": on_frame, "finalize": finalize})


def stop(world: World | None) -> Result:
    """See `stop_cameras_recording`."""
    videos = videos_of(world)
    if videos is None:
        raise StateError("No camera is being recorded. Call start_cameras_recording first.")
    return videos.close()


def close(world: World) -> None:
    """The world is going. Finish any videos, and log what nobody will be told in a result."""
    if (videos := videos_of(world)) and (result := videos.close())["status"] != "success":
        logger.warning("%s", result_text(result))
