"""Writes each episode with LeRobot's own writer, into files of its own.

That writer keeps its parquet files open from one episode to the next, so a crash would leave none of them readable.
"""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import av
import datasets
import numpy as np
from lerobot.configs.video import VALID_VIDEO_CODECS, VIDEO_CODECS_ALIASES, RGBEncoderConfig
from lerobot.datasets.io_utils import load_info, load_stats, load_tasks, write_stats
from lerobot.datasets.lerobot_dataset import LeRobotDataset

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StrandsRobotsError, describe_error
from strands_robots.core.files import Transaction, uninterrupted
from strands_robots.recording import files
from strands_robots.recording.reader import count_episodes, data_files, episode_row
from strands_robots.recording.statistics import PixelCounts, RowSample, set_exact_quantiles
from strands_robots.simulation.datasets import RecordingFrameError, Schema, damage

_LEROBOT_FOLDERS = ("meta", "data", "videos", "images")
_FRAME_AXES = 3
_THINNED_FROM = 300
"""Of a frame with a side of this many pixels, LeRobot takes statistics from a thinned copy of its own."""


def features(schema: Schema) -> dict[str, Any]:
    """A schema in LeRobot's terms."""
    vectors = {key: {"dtype": "float32", "shape": (len(n),), "names": list(n)} for key, n in schema.columns.items()}
    axes = ["height", "width", "channels"]
    return vectors | {
        key: {"dtype": "video", "shape": (*size, 3), "names": axes} for key, size in schema.images.items()
    }


class _PlanarWhenCopied(np.ndarray[Any, Any]):
    """A frame whose copy has each colour's values together in memory.

    LeRobot's streaming encoder copies a frame and takes each colour's statistics, which is five times as quick so.
    """

    def copy(self, order: Any = "C") -> Any:
        return np.ascontiguousarray(self.transpose(2, 0, 1)).transpose(1, 2, 0)


def _for_streaming(value: Any) -> Any:
    is_small_frame = value.ndim == _FRAME_AXES and max(value.shape) < _THINNED_FROM
    return value.view(_PlanarWhenCopied) if is_small_frame else value


@contextlib.contextmanager
def _no_progress_bars() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if datasets.is_progress_bar_enabled():
            datasets.disable_progress_bars()
            stack.callback(datasets.enable_progress_bars)
        yield


def _require_dataset_or_nothing(root: Path) -> None:
    is_dataset = (root / files.INFO).exists() or (root / files.WORK_FOLDER / "ready").exists()
    if (
        not is_dataset
        and root.is_dir()
        and any(not path.name.startswith(".") and _has_files(path) for path in root.iterdir())
    ):
        raise ArgumentError(f"{root} holds files and is no LeRobot dataset, so it is left alone.")


def _has_files(path: Path) -> bool:
    return not path.is_dir() or any(not inner.is_dir() for inner in path.rglob("*"))


def _order_of_appearance(path: Path) -> tuple[bool, bool, bool]:
    """What refers to a file comes after it: videos and data, then the episode's row, then the totals."""
    return path == files.INFO, path.parts[:2] == ("meta", "episodes"), path.parts[0] == "data"


class Writer:
    """Core's `DatasetWriter`."""

    def __init__(self, repo_id: str, root: Path, vcodec: str, overwrite: bool) -> None:
        self.root = root
        self._repo_id = repo_id
        self.schema: Schema | None = None
        self.episodes = self.frames = 0
        self._so_far: dict[str, Any] = {}
        """The fields of LeRobot's metadata that the next episode goes on from."""
        self._open: Schema | None = None
        self._first: dict[str, Any] | None = None
        self._dataset: Any = None
        self._obsolete = [root / name for name in _LEROBOT_FOLDERS] if overwrite else []
        """They go when the first new episode is saved."""
        self._sample: RowSample | None = None
        self._pixels = PixelCounts()
        self._open_pixels = PixelCounts()
        codec = checks.choice("vcodec", vcodec, sorted({*VALID_VIDEO_CODECS, *VIDEO_CODECS_ALIASES}))
        av.logging.set_libav_level(av.logging.ERROR)  # LeRobot turns on FFmpeg's own printing, 20 lines a video
        try:
            self._encoder = RGBEncoderConfig(vcodec=codec)
        except ValueError as error:
            raise ArgumentError(f"vcodec: {error}") from None
        with self._failing(ArgumentError), contextlib.ExitStack() as undo:
            _require_dataset_or_nothing(root)
            self._transaction = undo.enter_context(Transaction(root, files.WORK_FOLDER))
            if not overwrite and (root / files.INFO).exists():
                self._resume()
            undo.pop_all()

    @contextlib.contextmanager
    def _failing(self, kind: type[StrandsRobotsError] = RecordingFrameError) -> Iterator[None]:
        try:
            yield
        except StrandsRobotsError:
            raise
        except Exception as error:  # the disk's, Arrow's, FFmpeg's or LeRobot's own
            raise kind(f"The dataset in {self.root} cannot be written. {describe_error(error)}") from error

    def _resume(self) -> None:
        self.schema = files.read_schema(self.root)
        counted = count_episodes(self.root)
        if faults := damage(counted):
            raise ArgumentError(f"The dataset in {self.root} is damaged, so it is left alone: {'; '.join(faults)}.")
        self.episodes = counted["actual"]
        self.frames = counted["total_frames"]
        if self.episodes:
            last = episode_row(self.root, self.episodes - 1)
            info = load_info(self.root)
            self._so_far = {
                "info": info,
                "tasks": load_tasks(self.root),
                "stats": load_stats(self.root),
                "episodes": [last],
            }
            for key in self.schema.images:  # one dataset has one codec
                self._encoder = RGBEncoderConfig.from_video_info(info.features[key].get("info"))

    def begin(self, schema: Schema) -> None:
        for key, (height, width) in schema.images.items():
            if height % 2 or width % 2:
                raise ArgumentError(f"{key} is {width} by {height}, and a video needs even sides.")
        self._open = schema

    def _start_dataset(self, *, streaming: bool) -> None:
        """A new one in the draft folder, which is told what the real one holds so that its numbering goes on."""
        assert self._open
        assert self._first
        self._dataset = LeRobotDataset.create(
            self._repo_id,
            int(self._open.fps),
            features(self._open),
            root=self._transaction.draft,
            use_videos=bool(self._open.images),
            video_backend="pyav",
            rgb_encoder=self._encoder,
            streaming_encoding=streaming,
            encoder_drop_on_full=False,
        )
        for name, value in copy.deepcopy(self._so_far).items():
            setattr(self._dataset.meta, name, value)
        files.state_conventions(self._dataset.meta.features, self._open)
        self._dataset.clear_episode_buffer()
        self._dataset.add_frame(self._first)

    def add(self, row: dict[str, Any], task: str) -> None:
        """The first frame waits for the second: the streaming encoder gives no statistics of a single one."""
        assert self._open
        with self._failing():
            for key in self._open.images:
                self._open_pixels.add_frame(key, row[key])
            if self._first is None:
                self._first = {**row, "task": task}
                return
            if self._dataset is None:
                self._start_dataset(streaming=True)
            self._dataset.add_frame({key: _for_streaming(value) for key, value in row.items()} | {"task": task})

    def save(self, notes: Mapping[str, Any]) -> None:
        assert self._open
        with self._failing():
            if self._dataset is None:
                self._start_dataset(streaming=False)
            meta = self._dataset.meta
            draft = self._transaction.draft
            with _no_progress_bars():
                self._dataset.save_episode(parallel_encoding=False)
            self._dataset.finalize()
            for video in draft.glob("videos/*/*/*.mp4"):
                with video.open("rb") as file, av.open(file, mode="r") as container:
                    if (count := container.streams.video[0].frames) != meta.total_frames - self.frames:
                        raise RecordingFrameError(f"The encoder gave {video.parts[-3]} only {count} frames.")
            sample, pixels = self._state_quantiles(meta)
            files.write_notes(draft, self.episodes, notes)
            with uninterrupted():
                self._transaction.commit(removing=self._obsolete, order=_order_of_appearance)
                self._go_on_from(meta, sample, pixels)

    def _state_quantiles(self, meta: Any) -> tuple[RowSample, PixelCounts]:
        """Write the draft's statistics, for the stored rows and its own."""
        draft = self._transaction.draft
        if self._sample is None:
            self._read_stored_rows(meta)
        assert self._sample
        sample = copy.copy(self._sample)
        for path in data_files(draft):
            sample.add_file(path)
        pixels = self._pixels + self._open_pixels
        sample.set_quantiles(meta.stats)
        pixels.set_quantiles(meta.stats)
        write_stats(meta.stats, draft)
        files.write_pixel_counts(draft, meta.total_frames, pixels.counts)
        return sample, pixels

    def _read_stored_rows(self, meta: Any) -> None:
        sample = RowSample(key for key in meta.stats if key in meta.features and key not in meta.camera_keys)
        if self.episodes:
            for path in data_files(self.root):
                sample.add_file(path)
            counts = files.read_pixel_counts(self.root, self.frames)
            self._pixels = PixelCounts(counts)
            for key in meta.video_keys if counts is None else ():
                self._pixels.add_videos(self.root, key)
        self._sample = sample

    def _go_on_from(self, meta: Any, sample: RowSample, pixels: PixelCounts) -> None:
        last = {key: value[0] for key, value in meta.latest_episode.items()}
        self._so_far = {"info": meta.info, "tasks": meta.tasks, "stats": meta.stats, "episodes": [last]}
        self.schema = self._open
        self.episodes = meta.total_episodes
        self.frames = meta.total_frames
        self._sample = sample
        self._pixels = pixels
        self._open_pixels = PixelCounts()
        self._obsolete = []
        self._dataset = self._first = None

    def discard(self) -> None:
        dataset = self._dataset
        self._dataset = None
        self._first = None
        self._open_pixels = PixelCounts()
        if dataset is not None:
            with contextlib.suppress(Exception):  # whatever broke it may break this too
                dataset.finalize()
        self._transaction.drop_draft()

    def close(self) -> None:
        with self._transaction:
            self.discard()
            if self._sample and not self._sample.is_complete:
                with self._failing():
                    set_exact_quantiles(self._so_far["stats"], self.root, self._sample.keys)
                    write_stats(self._so_far["stats"], self._transaction.draft)
                    self._transaction.commit()
