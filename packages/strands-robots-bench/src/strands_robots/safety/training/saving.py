"""Writes a training's folder. All its files change together, so it is a whole policy at any moment."""

from __future__ import annotations

import dataclasses
import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from strands_robots.core.errors import StateError
from strands_robots.core.files import Transaction, uninterrupted
from strands_robots.evaluation.references import TRAINED_FILE
from strands_robots.safety.config import observation_of
from strands_robots.safety.core import TaskEnv
from strands_robots.safety.learners import Architecture
from strands_robots.safety.readings import Readings
from strands_robots.safety.registry import TaskSpec
from strands_robots.safety.tasks.declarative import observe_everything
from strands_robots.safety.trained.folder import CHECKPOINT, FORMAT_VERSION, LAYOUT, MODEL, NETWORK, WEIGHTS, Facts
from strands_robots.safety.trained.weights import TorchNetwork
from strands_robots.safety.training.checkpoint import write_checkpoint
from strands_robots.safety.training.export import ExportError, export
from strands_robots.safety.training.settings import Settings
from strands_robots.safety.training.tasks import is_registered, scene_digest

logger = logging.getLogger(__name__)

_CHECKED_STATES = 256


def describe_training(task: TaskSpec, learner: str, settings: Settings, env: TaskEnv) -> Facts:
    """The facts that stay the same from one checkpoint to the next."""
    robot = env.stage.robot
    cfg = env.cfg
    return {
        "format_version": FORMAT_VERSION,
        "task": task.task_id,
        "mode": task.mode,
        "learner": learner,
        "registered": is_registered(task),
        "from_benchmark": observation_of(cfg, env.obs_key) is observe_everything,
        "scene_sha256": None if is_registered(task) else scene_digest(cfg),
        **dataclasses.asdict(settings),
        "control_frequency": cfg.control_frequency,
        "obs_key": env.obs_key,
        "observation_size": env.observation_size,
        "joints": list(robot.joints or ()),
        "bodies": list(cfg.bodies),
        "action_keys": [actuator.key for actuator in robot.actuators],
        "action_map": [part.tolist() for part in env.action_map],
        "pd_gains": {key: dataclasses.asdict(gains) for key, gains in robot.drives.items()},
    }


class Saver:
    """`facts` are those of the latest checkpoint. The first one also removes the files `replaced`."""

    def __init__(
        self, folder: Transaction, facts: Facts, env: TaskEnv, *, onnx: bool, replaced: Sequence[Path]
    ) -> None:
        self.facts = facts
        self.has_saved = False
        self._folder = folder
        self._env = env
        self._onnx = onnx
        self._replaced = replaced

    def save(self, model: Any) -> None:
        """A checkpoint. Ctrl-C waits for it."""
        weights = model.policy.state_dict()
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise StateError("The training diverged: its weights are not finite. The folder keeps what it had.")
        facts = self.facts | {"network": dataclasses.asdict(Architecture.of(model))}
        if model.num_timesteps != facts.get("steps"):
            facts |= {"steps": model.num_timesteps, "metrics": self._env.metrics()}
        with uninterrupted():
            with self._new_file(MODEL).open("wb") as file:
                model.save(file)
            with self._new_file(WEIGHTS).open("wb") as file:
                torch.save(weights, file)
            write_checkpoint(self._new_file(CHECKPOINT), model, self._env)
            facts |= self._export(facts)
            stale = [] if facts["exported"] else [self._folder.root / NETWORK, self._folder.root / LAYOUT]
            self._commit(facts, [*stale, *self._replaced])
            self._replaced = []
            self.has_saved = True

    def add_evaluation(self, evaluation: dict[str, Any]) -> None:
        """That of the latest checkpoint."""
        self._commit(self.facts | {"evaluation": evaluation}, [])

    def _export(self, facts: Facts) -> Facts:
        """From the weights in the draft, so that the export is of what was saved."""
        if not self._onnx:
            return {"exported": False}
        env = self._env
        draft = self._folder.draft
        network = TorchNetwork(draft, facts, observation_of(env.cfg, env.obs_key))
        try:
            export(draft, network, facts, Readings(*(field[:_CHECKED_STATES] for field in env.readings)))
        except ExportError as error:
            if not self.facts.get("export_error"):
                logger.warning("The policy has no ONNX export, so it will need torch and its task to run. %s", error)
            return {"exported": False, "export_error": str(error)}
        return {"exported": True, "export_error": None}

    def _commit(self, facts: Facts, removing: Sequence[Path]) -> None:
        self._new_file(TRAINED_FILE).write_text(json.dumps(facts, indent=2) + "\n", encoding="utf-8")
        self._folder.commit(removing=removing, order=lambda path: path.name == TRAINED_FILE)
        self.facts = facts

    def _new_file(self, name: str) -> Path:
        return self._folder.new_file(self._folder.root / name)
