"""Reach-avoid tasks on any engine. The registry imports without torch; the rest needs bench's `rl` extra."""

from __future__ import annotations

import importlib
from typing import Any

from strands_robots.safety import tasks
from strands_robots.safety.config import END_CRITERIA, TaskCfg, build_task_cfg
from strands_robots.safety.extra import require_rl
from strands_robots.safety.legged_margins import above_terrain, at_rest, only_feet_touch, upright
from strands_robots.safety.margins import CLAMP, all_of, avoid_only, clause_margin, compose, has_target
from strands_robots.safety.recipes import Recipe
from strands_robots.safety.registry import (
    AVOID,
    CUMULATIVE,
    FAMILIES,
    MODES,
    REACH_AVOID,
    TaskSpec,
    algo_name,
    list_tasks,
    make_numpy,
    make_tensor,
    register,
    spec,
)
from strands_robots.safety.tasks.declarative import from_benchmark

__all__ = [
    "AVOID",
    "CLAMP",
    "CUMULATIVE",
    "END_CRITERIA",
    "FAMILIES",
    "MODES",
    "REACH_AVOID",
    "Recipe",
    "TaskCfg",
    "TaskSpec",
    "above_terrain",
    "algo_name",
    "all_of",
    "at_rest",
    "avoid_only",
    "build_task_cfg",
    "clause_margin",
    "compose",
    "from_benchmark",
    "has_target",
    "list_tasks",
    "make_numpy",
    "make_tensor",
    "only_feet_touch",
    "register",
    "spec",
    "upright",
]

_LEARNERS = [
    f"{mode}{algorithm}{players}"
    for mode in ("Safety", "ReachAvoid")
    for algorithm in ("PPO", "SAC")
    for players in ("1P", "2P")
]
_LAZY = dict.fromkeys(_LEARNERS, "learners") | {
    "ForceCurriculum": "learners",
    "LogMetrics": "learners",
    "NumpySafetyEnv": "vec_envs",
    "ObservationNormalizer": "learners",
    "ShieldPolicy": "shield",
    "TensorSafetyEnv": "vec_envs",
    "TrainOptions": "training.settings",
    "TrainedPolicy": "trained",
    "UpdateNormalizer": "learners",
    "evaluate_trained": "training.evaluation",
    "train": "training.run",
}
_WITHOUT_TORCH = ("ShieldPolicy", "TrainOptions", "TrainedPolicy")

for _task in tasks.shipped():
    register(_task)


def __getattr__(name: str) -> Any:
    if name == "BenchmarkEnv":
        from strands_robots.gym import BenchmarkEnv

        return BenchmarkEnv
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name not in _WITHOUT_TORCH:
        require_rl(name)
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
