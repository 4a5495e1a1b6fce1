"""Where a dataset is, and its JSON files: LeRobot's `info.json`, and ours, which LeRobot's tools leave behind."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from strands_robots.core import checks
from strands_robots.core.datafile import located, require_version
from strands_robots.core.errors import ArgumentError, describe_error
from strands_robots.core.files import finish_writing
from strands_robots.core.robots import PDGains
from strands_robots.simulation.datasets import ACTION, Schema

FORMAT_VERSION = 1
INFO = Path("meta/info.json")
OURS = Path("meta/strands_robots")
WORK_FOLDER = ".recording"
_ABOUT = OURS / "dataset.json"
_GAINS = "pd_gains"
_INTERFACE = "strands_robots_interface"
"""Both are in the `info` of the action feature, which LeRobot's tools carry along and compare when they merge."""
_BOOKKEEPING = ("timestamp", "frame_index", "episode_index", "index", "task_index")
_LEROBOT_VERSION = "v3."


def local_root(repo_id: str, root: Path | None) -> Path:
    """`root`, or else the folder in which LeRobot keeps that id."""
    if root:
        return root.absolute()
    from huggingface_hub.utils import HFValidationError, validate_repo_id
    from lerobot.utils.constants import HF_LEROBOT_HOME

    try:
        validate_repo_id(repo_id)
    except HFValidationError:
        raise checks.refuse("repo_id", "a name such as 'local/demos' (a folder goes in root)", repo_id) from None
    return Path(HF_LEROBOT_HOME, repo_id)


def find_dataset(repo_id: str, root: Path | None, patterns: list[str]) -> Path:
    """The Hub is asked only for an id that is no folder here, has no `root`, and is not `local/`."""
    if root is None and (checks.path("repo_id", repo_id) / INFO).is_file():
        return checks.path("repo_id", repo_id)
    folder = local_root(repo_id, root)
    finish_writing(folder, WORK_FOLDER)
    if (folder / INFO).is_file():
        return folder
    if root or repo_id.startswith("local/"):
        raise ArgumentError(f"{folder}: there is no LeRobot dataset here.")
    return download(repo_id, repo_type="dataset", allow_patterns=patterns)


def download(repo_id: str, **options: Any) -> Path:
    """A snapshot from the Hugging Face Hub."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(repo_id, **options))
    except Exception as error:  # its errors share no base class
        raise ArgumentError(f"{repo_id!r} is not here, and the Hub did not give it. {describe_error(error)}") from None


def read_json(path: Path) -> dict[str, Any]:
    """A file that holds one object."""
    with located(path):
        try:
            return checks.mapping("The file", json.loads(path.read_bytes()))
        except OSError as error:
            raise ArgumentError(f"cannot read the file ({error.strerror}).") from None
        except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
            raise ArgumentError(f"it is not JSON ({error}).") from None


def _read_ours(path: Path) -> dict[str, Any]:
    fields = read_json(path) if path.exists() else {"format_version": FORMAT_VERSION}
    require_version(path, fields.pop("format_version", None), FORMAT_VERSION)
    return fields


def _write_ours(path: Path, fields: Mapping[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"format_version": FORMAT_VERSION, **fields}) + "\n", encoding="utf-8")


def read_schema(root: Path, *, any_version: bool = False) -> Schema:
    """A vector with no names has an empty list. With `any_version`, LeRobot's older formats are read too."""
    info = read_json(root / INFO)
    with located(root / INFO):
        version = info.get("codebase_version")
        if not (any_version or str(version).startswith(_LEROBOT_VERSION)):
            raise ArgumentError(f"the format is {version}. Convert it to v3.0 with LeRobot's tool.")
        columns = {}
        images = {}
        for key, feature in checks.mapping("features", info.get("features")).items():
            feature = checks.mapping(key, feature, required=("dtype", "shape"))
            names = feature.get("names") or []
            if feature["dtype"] in ("video", "image"):
                height, width = (
                    feature["shape"][1:] if names[:1] in (["channel"], ["channels"]) else feature["shape"][:2]
                )
                images[key] = height, width
            elif key not in _BOOKKEEPING:
                columns[key] = (
                    [name for group in names.values() for name in group] if isinstance(names, dict) else names
                )
        fps = checks.positive("fps", info.get("fps"))
        stated = info["features"].get(ACTION, {}).get("info") or {}
        interface = checks.optional(checks.mapping, _INTERFACE, stated.get(_INTERFACE))
    drives = stated.get(_GAINS) or _read_ours(root / _ABOUT).get("drives", {})  # where release 0.1 kept them
    return Schema(fps, columns, images, {key: PDGains(**gains) for key, gains in drives.items()}, interface)


def state_conventions(features: dict[str, Any], schema: Schema) -> None:
    """Put the gains and the interface among LeRobot's features. With neither, it merges with other programs' data."""
    gains = {key: _stated_gains(gains) for key, gains in schema.drives.items()}
    for key, value in ((_GAINS, gains), (_INTERFACE, schema.interface)):
        if value:
            features[ACTION]["info"] = {**(features[ACTION].get("info") or {}), key: value}


def _stated_gains(gains: PDGains) -> dict[str, Any]:
    """The usual `clamps_target` is left out, since LeRobot merges only datasets that state the very same."""
    return {key: value for key, value in dataclasses.asdict(gains).items() if key != "clamps_target" or not value}


def read_pixel_counts(root: Path, frames: int) -> dict[str, Any] | None:
    """What `write_pixel_counts` was given, if that covers the dataset's frames."""
    about = _read_ours(root / _ABOUT)
    return dict(about["pixel_counts"]) if about.get("frames") == frames else None


def write_pixel_counts(root: Path, frames: int, counts: Mapping[str, Any]) -> None:
    """So that adding to a dataset need not decode its videos."""
    levels = {key: values.round(6).tolist() for key, values in counts.items()}
    _write_ours(root / _ABOUT, {"frames": frames, "pixel_counts": levels})


def read_notes(root: Path, episode: int) -> dict[str, Any]:
    """An episode's start state, seed and outcome; nothing if another program recorded it."""
    return _read_ours(root / OURS / f"episode-{episode:06d}.json")


def write_notes(root: Path, episode: int, notes: Mapping[str, Any]) -> None:
    """What `read_notes` gives."""
    _write_ours(root / OURS / f"episode-{episode:06d}.json", notes)
