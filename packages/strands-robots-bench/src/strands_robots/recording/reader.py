"""Reads a dataset's tables."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from strands_robots.core.errors import ArgumentError
from strands_robots.recording.files import INFO, read_json, read_notes, read_schema
from strands_robots.simulation.datasets import ACTION, ENVIRONMENT, STATE, StoredEpisode


def _table(path: Path, **options: Any) -> Any:
    try:
        return pq.read_table(path, **options)
    except (OSError, pa.ArrowException) as error:
        raise ArgumentError(f"{path} cannot be read: {str(error).splitlines()[0]}") from None


def episode_files(root: Path) -> list[Path]:
    """The tables that list the episodes, in order."""
    return sorted(root.glob("meta/episodes/*/file-*.parquet"))


def data_files(root: Path) -> list[Path]:
    """The tables of the frames, in order."""
    return sorted(root.glob("data/*/file-*.parquet"))


def read_columns(path: Path, keys: list[str]) -> dict[str, Any]:
    """Numeric features, each as an array with a row for each frame."""
    table = _table(path, columns=keys)
    columns = {key: table[key].combine_chunks() for key in keys}
    flat = {key: column.flatten() if pa.types.is_nested(column.type) else column for key, column in columns.items()}
    return {key: column.to_numpy(zero_copy_only=False).reshape(len(table), -1) for key, column in flat.items()}


def episode_row(root: Path, episode: int) -> dict[str, Any]:
    """Where an episode's frames and videos are. Later ones are found sooner."""
    for path in reversed(episode_files(root)):
        for row in _table(path, filters=[("episode_index", "=", episode)]).to_pylist():
            return dict(row)
    raise ArgumentError(f"{root} has no episode {episode}. It has {read_json(root / INFO).get('total_episodes')}.")


def read_episode(root: Path, episode: int) -> StoredEpisode:
    """Its actions, in the order of its frames."""
    schema = read_schema(root)
    row = episode_row(root, episode)
    if ACTION not in schema.columns:
        raise ArgumentError(f"{root} has no action to replay. It has: {', '.join([*schema.columns, *schema.images])}.")
    path = root / read_json(root / INFO)["data_path"].format(
        chunk_index=row["data/chunk_index"], file_index=row["data/file_index"]
    )
    states = [key for key in (STATE, ENVIRONMENT) if key in schema.columns]
    table = _table(path, columns=[ACTION, *states, "frame_index"], filters=[("episode_index", "=", episode)])
    if not 0 < len(table) == row["length"]:
        raise ArgumentError(f"{path} has {len(table)} of episode {episode}'s {row['length']} frames.")
    table = table.sort_by("frame_index")
    actions = np.array(table[ACTION].to_pylist(), dtype=float).reshape(len(table), -1)
    first_row: dict[str, float] = {}
    for key in states:
        first_row.update(zip(schema.columns[key], np.ravel(table[key][0].as_py()).tolist(), strict=False))
    return StoredEpisode(schema, actions, read_notes(root, episode), first_row)


def count_episodes(root: Path) -> dict[str, Any]:
    """By the episode tables, checked against `info.json` and the rows of the data."""
    lengths = dict[int, int]()
    unreadable = list[str]()
    rows = 0
    for path in [*episode_files(root), *data_files(root)]:
        try:
            if path.is_relative_to(root / "data"):
                rows += len(_table(path, columns=["index"]))
            else:
                lengths.update(
                    zip(*_table(path, columns=["episode_index", "length"]).to_pydict().values(), strict=True)
                )
        except ArgumentError:
            unreadable.append(str(path.relative_to(root)))
    frames = sum(lengths.values())
    problems = list[str]()
    stated = None
    try:
        stated = read_json(root / INFO).get("total_episodes") if lengths or (root / INFO).exists() else 0
    except ArgumentError as error:
        problems.append(str(error))
    if not problems and stated != len(lengths):
        problems.append(f"info.json says {stated}")
    if rows != frames:
        problems.append(f"the data has {rows} rows for {frames} frames")
    return {
        "actual": len(lengths),
        "info_total_episodes": stated,
        "info_problems": problems,
        "sources_agree": not problems,
        "episode_indices": sorted(lengths),
        "total_frames": frames,
        "total_frames_per_ep": [lengths[index] for index in sorted(lengths)],
        "unreadable_files": unreadable,
        "root": str(root),
    }
