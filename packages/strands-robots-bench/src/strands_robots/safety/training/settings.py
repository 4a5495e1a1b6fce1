"""The options of one training."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Mapping
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.simulation.factory import DEFAULT_BACKEND
from strands_robots.simulation.physics import MAX_ENVS

DEFAULT_EPISODES = 200
DEFAULT_CHECKPOINT_S = 120.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainOptions:
    """How `train` trains. When it resumes, those that are None come from the folder.

    Args:
        family: `on_policy` for PPO, or `off_policy` for SAC.
        adversary: Whether there are two players.
        mode: Makes a task of this mode from a benchmark.
        steps: Over all environments, with those before a resumption. By default the task's recipe's.
        num_envs: How many environments. By default the recipe's.
        seed: By default 0.
        backend: The engine, as `NAME[:KEY=VALUE]`. By default MuJoCo.
        device: Torch's. By default the engine's.
        end_criterion: `failure`, `reach-avoid` or `timeout`. By default the task's.
        cfg_overrides: The task's own parameters, as JSON values.
        learner_options: Keywords of the learner in place of the recipe's, as JSON values.
        checkpoint_every: The seconds between two checkpoints.
        episodes: Of the final evaluation. With 0 there is none.
        onnx: Whether each checkpoint is exported.
        resume: Whether to go on from the folder's checkpoint.
        overwrite: Whether to replace the folder's policy.
    """

    family: str = "on_policy"
    adversary: bool = False
    mode: str | None = None
    steps: int | None = None
    num_envs: int | None = None
    seed: int | None = None
    backend: str | None = None
    device: str | None = None
    end_criterion: str | None = None
    cfg_overrides: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    learner_options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    checkpoint_every: float = DEFAULT_CHECKPOINT_S
    episodes: int = DEFAULT_EPISODES
    onnx: bool = True
    resume: bool = False
    overwrite: bool = False

    def __post_init__(self) -> None:
        checks.optional(checks.integer, "steps", self.steps, 1, 10**15)
        checks.optional(checks.integer, "num_envs", self.num_envs, 1, MAX_ENVS)
        checks.optional(checks.integer, "seed", self.seed, 0, 2**32 - 1)
        checks.number("checkpoint_every", self.checkpoint_every, 0)
        checks.integer("episodes", self.episodes, 0, MAX_ENVS)
        for name in ("onnx", "resume", "overwrite"):
            checks.flag(name, getattr(self, name))
        if self.resume and self.overwrite:
            raise ArgumentError("A training can resume a folder or overwrite it, but not both.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """What the options, the recipe and a resumed folder come to. `trained.json` keeps each under its name."""

    planned_steps: int
    num_envs: int
    end_criterion: str
    cfg_overrides: dict[str, Any]
    learner_options: dict[str, Any]
    seed: int = 0
    backend: str = DEFAULT_BACKEND

    def with_options(self, options: TrainOptions) -> Settings:
        """Those that are given take the place of these."""
        given: dict[str, Any] = {
            "planned_steps": options.steps,
            "num_envs": options.num_envs,
            "end_criterion": options.end_criterion,
            "cfg_overrides": _as_json("cfg_overrides", options.cfg_overrides),
            "learner_options": self.learner_options | _as_json("learner_options", options.learner_options),
            "seed": options.seed,
            "backend": options.backend,
        }
        return dataclasses.replace(self, **{name: value for name, value in given.items() if value is not None})


def _as_json(label: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """As they will be read back from the folder."""
    given = checks.mapping(label, values)
    try:
        return dict(json.loads(json.dumps(given, default=os.fspath)))
    except TypeError:
        raise checks.refuse(label, "JSON values, which the folder can keep", given) from None
