"""Finds a checkpoint, and the dataset that it was trained on."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from strands_robots.core import checks
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError

PATH_OPTIONS = {"lerobot": "path", "lerobot_local": "pretrained_name_or_path"}
"""The providers that run a checkpoint, each with the option that names it."""

_CONFIG = "config.json"
_INSIDE = (".", "pretrained_model", "last/pretrained_model", "checkpoints/last/pretrained_model")


def checkpoint_in(folder: Path) -> Path | None:
    """The checkpoint that a folder is, or the last one of the training run that it is."""
    return next((folder / inner for inner in _INSIDE if os.path.isfile(folder / inner / _CONFIG)), None)  # noqa: PTH113


def is_hub_id(path: object) -> bool:
    """Only a string `owner/name` whose first part is no folder here, so that a mistyped path stays on this machine."""
    named = isinstance(path, str) and re.fullmatch(r"(\w[\w.-]*)/[\w.-]+", path)
    return bool(named and not os.path.exists(named[1]))  # noqa: PTH110


def locate(path: object, revision: str | None) -> tuple[Path, bool]:
    """A checkpoint's folder, and whether it came from the Hub."""
    from strands_robots.recording.files import download, read_json

    folder = checks.path("path", path)
    from_hub = is_hub_id(path)
    found = checkpoint_in(download(str(path), revision=revision) if from_hub else folder)
    if found is None:
        raise ArgumentError(f"{path}: there is no LeRobot checkpoint here, since there is no {_CONFIG}.")
    for file in (found / _CONFIG, *found.glob("policy_*processor.json")):  # LeRobot would not say which is broken
        read_json(file)
    return found.resolve(), from_hub


def training_dataset(folder: Path, dataset: object, *, from_hub: bool) -> Path | None:
    """The folder of `dataset`, or else of the one in the training config, if it can be found."""
    from strands_robots.recording import files

    if dataset is not None:
        return files.find_dataset(str(checks.path("dataset", dataset)), None, ["meta/*"])
    config = folder / "train_config.json"
    settings = files.read_json(config) if config.exists() else {}
    with located(config):
        stated = checks.mapping("dataset", settings.get("dataset") or {})
        root = checks.optional(checks.path, "dataset.root", stated.get("root") or None)
    if root and (found := _near(folder, root)):
        return found
    try:
        repo_id = checks.name("repo_id", stated.get("repo_id"))
        if from_hub:
            return files.find_dataset(repo_id, None, ["meta/*"])
        return None if root else _near(folder, files.local_root(repo_id, None))
    except ArgumentError:
        return None


def _near(checkpoint: Path, root: Path) -> Path | None:
    """A relative root counts from where the training was started, which is usually above its output.

    An absolute one may have been copied along with the checkpoint, as it is to a Ray worker.
    """
    from strands_robots.recording.files import INFO

    if root.is_absolute():
        candidates = [above / root.relative_to(root.anchor) for above in reversed(checkpoint.parents)]
    else:
        candidates = [above / root for above in (*checkpoint.parents, Path.cwd())]
    return next((candidate for candidate in candidates if os.path.isfile(candidate / INFO)), None)  # noqa: PTH113


def dataset_files(provider: str, options: Mapping[str, Any]) -> set[Path]:
    """Those that the policy with these options reads of a dataset that only its training config names."""
    from strands_robots.recording import files

    path = options.get(PATH_OPTIONS[provider])
    if is_hub_id(path) or options.get("dataset") is not None:
        return set()
    folder, _ = locate(path, None)
    root = training_dataset(folder, None, from_hub=False)
    return {root / files.INFO, *(root / files.OURS).glob("*.json")} if root else set()
