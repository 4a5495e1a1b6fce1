"""What core asks of a dataset format. A plugin implements it; bench brings LeRobot's."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from strands_robots.core import plugins
from strands_robots.core.errors import ArgumentError, StateError, missing_package
from strands_robots.core.robots import PDGains

STATE = "observation.state"
ENVIRONMENT = "observation.environment_state"
ACTION = "action"
IMAGES = "observation.images."
SEPARATOR = "__"
"""Between a robot's name and its column's, and in place of `/` in a camera's name."""
BASE_COLUMNS = {"base_pos": "xyz", "base_quat": "wxyz", "base_lin_vel": "xyz", "base_ang_vel": "xyz"}
POSE_COLUMNS = {"pos": "xyz", "quat": "wxyz"}
"""An object's columns have `<object>.` in front."""


class RecordingFrameError(StateError):
    """Recorded data could not be kept. It ends a rollout at once."""


def columns_of(vectors: Mapping[str, str]) -> dict[str, tuple[str, int]]:
    """Each column `<key>.<axis>` of these vectors, with its key and its index in that vector."""
    return {f"{key}.{axis}": (key, i) for key, axes in vectors.items() for i, axis in enumerate(axes)}


def damage(counted: Mapping[str, Any]) -> list[str]:
    """What `count_episodes` found wrong, in words."""
    return [*counted["info_problems"], *(f"{name} cannot be read" for name in counted["unreadable_files"])]


def image_key(camera: str) -> str:
    """The feature that holds a camera's frames."""
    return IMAGES + camera.replace("/", SEPARATOR)


@dataclass(frozen=True)
class Schema:
    """What every episode of one dataset has in common."""

    fps: float
    columns: Mapping[str, list[str]]
    """The names in each vector feature."""
    images: Mapping[str, tuple[int, int]]
    """Each image feature's height and width."""
    drives: Mapping[str, PDGains]
    """The action columns that are position targets of joint drives."""
    interface: Mapping[str, Any] | None = None
    """As `load_interface` takes it, if the state, the action and the images are in its terms."""

    def require(self, other: Schema, root: Path) -> None:
        """Refuse to add data of another schema to the dataset in `root`, which has this one."""
        if not _interfaces_agree(self.interface, other.interface):
            had, has = (repr(s.interface.get("name")) if s.interface else "none" for s in (self, other))
            which = f"is {had}, not {has}" if had != has else f"{had} has changed since"
            raise ArgumentError(f"This does not fit the dataset in {root}, whose interface {which}.")
        own, theirs = ({"fps": s.fps, **s.columns, **s.images, "PD gains": _plain(s.drives)} for s in (self, other))
        if differing := [key for key in own | theirs if own.get(key) != theirs.get(key)]:
            parts = (f"{key} is {own.get(key, 'absent')}, not {theirs.get(key, 'absent')}" for key in differing)
            raise ArgumentError(f"This does not fit the dataset in {root}, whose {'; '.join(parts)}.")


def _interfaces_agree(first: Mapping[str, Any] | None, second: Mapping[str, Any] | None) -> bool:
    if first is None or second is None or first == second:
        return first == second
    from strands_robots.interfaces import load_interface

    return load_interface(first).agrees_with(load_interface(second))


def _plain(drives: Mapping[str, PDGains]) -> dict[str, Any]:
    return {key: dataclasses.astuple(gains) for key, gains in drives.items()}


class StoredEpisode(NamedTuple):
    """What a replay needs."""

    schema: Schema
    actions: NDArray[Any]
    notes: Mapping[str, Any]
    """What `save` was given; empty for a dataset that another program wrote or edited."""
    first_row: Mapping[str, float] = MappingProxyType({})
    """The first frame's state and environment state, by column."""


class DatasetWriter(Protocol):
    """An open dataset, which no other writer has. Its members raise `RecordingFrameError` if they lose data."""

    root: Path
    schema: Schema | None
    """None until it has an episode."""
    episodes: int
    frames: int

    def begin(self, schema: Schema) -> None:
        """Open an episode."""

    def add(self, row: dict[str, Any], task: str) -> None:
        """Append a frame to it."""

    def save(self, notes: Mapping[str, Any]) -> None:
        """Put it on disk for good, with these JSON values."""

    def discard(self) -> None:
        """Drop it."""

    def close(self) -> None:
        """Let go of the dataset."""


class DatasetFormat(Protocol):
    """Writes, reads and counts."""

    def open_writer(self, repo_id: str, root: Path | None, vcodec: str, overwrite: bool) -> DatasetWriter:
        """Open a new or an existing dataset."""

    def read_episode(self, repo_id: str, root: Path | None, episode: int) -> StoredEpisode:
        """Read one episode."""

    def count_episodes(self, root: Path) -> dict[str, Any]:
        """What is on disk, as the facts of `verify_dataset_episodes`."""


def dataset_format() -> DatasetFormat:
    """The plugin's."""
    found: DatasetFormat | None = plugins.plugin_manager().hook.strands_robots_dataset_format()
    if found is None:
        raise missing_package("A dataset", f"{plugins.BENCH}[lerobot]")
    return found
