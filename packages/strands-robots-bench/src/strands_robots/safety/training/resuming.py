"""Decides whether a training may use a folder."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.evaluation.references import TRAINED_FILE
from strands_robots.safety.trained.folder import CHECKPOINT, FILES, Facts, read_facts
from strands_robots.safety.training.settings import Settings

IDENTITY = ("task", "learner", "cfg_overrides", "end_criterion", "num_envs", "seed")
ENVIRONMENT = ("scene_sha256", "control_frequency", "obs_key", "observation_size", "joints", "bodies", "action_keys")
"""The facts that a resumed training must share: before its environment is built, and after."""


def require_no_policy(folder: Path) -> None:
    """Nor any file of the user's that a checkpoint would replace."""
    if (folder / TRAINED_FILE).exists():
        raise ArgumentError(f"{folder} holds a policy. Choose another --out, or pass --resume or --overwrite.")
    if found := [name for name in FILES if (folder / name).exists()]:
        raise ArgumentError(f"{folder} holds {found[0]}. Choose another --out, or pass --overwrite.")


def earlier_training(folder: Path) -> tuple[Facts, Settings]:
    """Of a folder that can be resumed."""
    if not ((folder / TRAINED_FILE).exists() and (folder / CHECKPOINT).exists()):
        raise ArgumentError(f"{folder} has no checkpoint to resume from. Without --resume, the training starts anew.")
    facts = read_facts(folder)
    names = [field.name for field in dataclasses.fields(Settings)]
    checks.mapping(str(folder / TRAINED_FILE), facts, required=names)
    return facts, Settings(**{name: facts[name] for name in names})


def require_same(folder: Path, earlier: Facts, present: Facts, keys: tuple[str, ...]) -> None:
    """Raise with the first of `keys` that differs."""
    for key in keys:
        if earlier.get(key) != present[key]:
            difference = f"its {key} is {earlier.get(key)!r}, and this training's is {present[key]!r}"
            cause = "the benchmark's spec has changed" if key == "scene_sha256" else difference
            raise ArgumentError(f"{folder} cannot be resumed: {cause}.")
