"""Datasets in LeRobot's format, version 3.0. Reading one needs no torch; writing uses LeRobot's own writer."""

from __future__ import annotations

import importlib.util
from pathlib import Path
from typing import Any

from strands_robots.core.errors import missing_package
from strands_robots.simulation.datasets import DatasetWriter, StoredEpisode

__all__ = ["LeRobotFormat", "require_lerobot"]


def require_lerobot(feature: str) -> None:
    """Raise with the install command unless the `lerobot` extra is there."""
    if not all(map(importlib.util.find_spec, ("lerobot", "datasets"))):
        raise missing_package(f"{feature}, on Python 3.12 or later,", "strands-robots-bench[lerobot]")


class LeRobotFormat:
    """Core's `DatasetFormat`."""

    def __init__(self) -> None:
        require_lerobot("A LeRobot dataset")

    def open_writer(self, repo_id: str, root: Path | None, vcodec: str, overwrite: bool) -> DatasetWriter:
        from strands_robots.recording.files import local_root
        from strands_robots.recording.writer import Writer

        return Writer(repo_id, local_root(repo_id, root), vcodec, overwrite)

    def read_episode(self, repo_id: str, root: Path | None, episode: int) -> StoredEpisode:
        from strands_robots.recording.files import find_dataset
        from strands_robots.recording.reader import read_episode

        return read_episode(find_dataset(repo_id, root, ["meta/*", "data/*"]), episode)

    def count_episodes(self, root: Path) -> dict[str, Any]:
        from strands_robots.recording.reader import count_episodes

        return count_episodes(root)
