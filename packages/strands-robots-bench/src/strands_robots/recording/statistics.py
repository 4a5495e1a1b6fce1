"""A dataset's quantiles. LeRobot's writer gives the least or the greatest of its episodes', which are not those.

Policies such as pi0.5 normalize by `q01` and `q99`. The writer's mean, deviation and range are right, and stay.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from strands_robots.recording.reader import data_files, read_columns

QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
SAMPLE_ROWS = 8192
_PIXELS_ACROSS = 64

Stats = dict[str, dict[str, Any]]
"""LeRobot's: by feature, and then by statistic."""


def _set_quantiles(stats: Stats, key: str, values: Any) -> None:
    shape = np.shape(stats[key]["mean"])
    stats[key] |= {name: np.reshape(value, shape) for name, value in zip(QUANTILES, values, strict=True)}


def _of_rows(rows: NDArray[Any]) -> Any:
    return np.quantile(rows.astype(float), list(QUANTILES.values()), axis=0)


def set_exact_quantiles(stats: Stats, root: Path, keys: Iterable[str]) -> None:
    """Of all the rows on disk. One feature at a time is in memory."""
    for key in keys:
        rows = np.concatenate([read_columns(path, [key])[key] for path in data_files(root)])
        _set_quantiles(stats, key, np.transpose([_of_rows(column) for column in rows.T]))


class RowSample:
    """An even sample of a growing dataset's rows, so that saving an episode takes no longer as it grows."""

    def __init__(self, keys: Iterable[str]) -> None:
        self.keys = list(keys)
        self.is_complete = True
        self._rows: dict[str, NDArray[Any]] = {}
        self._lots = np.empty(0)
        self._rng = np.random.default_rng(0)

    def add_file(self, path: Path) -> None:
        """Each row draws a lot, and those with the lowest are kept."""
        new = read_columns(path, self.keys)
        lots = np.concatenate([self._lots, self._rng.random(len(new[self.keys[0]]))])
        self.is_complete &= len(lots) <= SAMPLE_ROWS
        kept = np.argsort(lots)[:SAMPLE_ROWS]
        self._lots = lots[kept]
        self._rows = {key: np.concatenate([self._rows.get(key, rows[:0]), rows])[kept] for key, rows in new.items()}

    def set_quantiles(self, stats: Stats) -> None:
        """They are exact while the sample `is_complete`."""
        for key, rows in self._rows.items():
            _set_quantiles(stats, key, _of_rows(rows))


class PixelCounts:
    """For each camera and colour, how many frames' worth of pixels have each of the 256 levels."""

    def __init__(self, counts: Mapping[str, Any] | None = None) -> None:
        self.counts = {key: np.array(levels, dtype=float) for key, levels in (counts or {}).items()}

    def add_frame(self, key: str, frame: NDArray[np.uint8]) -> None:
        """From a grid of its pixels."""
        step = max(1, max(frame.shape[:2]) // _PIXELS_ACROSS)
        pixels = frame[::step, ::step].reshape(-1, 3)
        levels = np.array([np.bincount(channel, minlength=256) for channel in pixels.T])
        self.counts[key] = self.counts.get(key, 0) + levels / len(pixels)

    def add_videos(self, root: Path, key: str) -> None:
        """For a dataset that has no counts stored."""
        for path in sorted((root / "videos" / key).glob("*/*.mp4")):
            with path.open("rb") as file, av.open(file, mode="r") as video:
                for frame in video.decode(video=0):
                    self.add_frame(key, np.asarray(frame.to_ndarray(format="rgb24"), dtype=np.uint8))

    def __add__(self, other: PixelCounts) -> PixelCounts:
        keys = self.counts | other.counts
        return PixelCounts({key: self.counts.get(key, 0) + other.counts.get(key, 0) for key in keys})

    def set_quantiles(self, stats: Stats) -> None:
        """From 0 to 1, as LeRobot has them."""
        for key in self.counts.keys() & stats.keys():
            shares = np.cumsum(self.counts[key], axis=1) / self.counts[key].sum(axis=1, keepdims=True)
            _set_quantiles(stats, key, [(shares < quantile).sum(axis=1) / 255 for quantile in QUANTILES.values()])
