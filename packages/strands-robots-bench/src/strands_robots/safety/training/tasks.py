"""Finds the task that a name, a file or a trained folder stands for."""

from __future__ import annotations

import hashlib
import json
import os

from strands_robots.core.errors import ArgumentError, UnknownNameError
from strands_robots.safety import registry
from strands_robots.safety.config import TaskCfg
from strands_robots.safety.registry import TaskSpec
from strands_robots.safety.tasks.declarative import from_benchmark
from strands_robots.safety.trained.folder import Facts

TaskLike = str | os.PathLike[str] | TaskSpec


def find_task(task: TaskLike, mode: str | None = None) -> TaskSpec:
    """A registered task, if it has that mode; or else the task of a benchmark or of its file."""
    if isinstance(task, TaskSpec):
        if mode not in (None, task.mode):
            raise ArgumentError(f"The task {task.task_id!r} has the mode {task.mode!r}, not {mode!r}.")
        return task
    if task in registry.list_tasks() and mode in (None, registry.spec(str(task)).mode):
        return registry.spec(str(task))
    try:
        return from_benchmark(task, mode)
    except UnknownNameError as error:
        tasks = ", ".join(registry.list_tasks())
        raise ArgumentError(f"{error} The tasks, each with its own mode, are: {tasks}.") from None


def task_of(facts: Facts) -> TaskSpec:
    """The one that a folder was trained on, by its name."""
    try:
        return registry.spec(facts["task"]) if facts["registered"] else from_benchmark(facts["task"], facts["mode"])
    except UnknownNameError:
        raise ArgumentError(
            f"The policy was trained on {facts['task']!r}, which is not registered. Pass it or its file as `task`."
        ) from None


def is_registered(task: TaskSpec) -> bool:
    """Whether its id finds it."""
    return task.task_id in registry.list_tasks() and registry.spec(task.task_id) is task


def scene_digest(cfg: TaskCfg) -> str:
    """It tells two benchmarks of one name apart."""
    return hashlib.sha256(json.dumps(cfg.scene.spec, sort_keys=True, default=str).encode()).hexdigest()
