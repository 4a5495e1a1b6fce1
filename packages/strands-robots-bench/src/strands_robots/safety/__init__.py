"""Reach-avoid tasks on any engine. The registry imports without torch; the rest needs bench's `rl` extra."""

from __future__ import annotations

import importlib
from typing import Any

from strands_robots.safety import tasks
from strands_robots.safety.config import END_CRITERIA, TaskCfg, build_task_cfg
from strands_robots.safety.extra import require_rl
from strands_robots.safety.margins import CLAMP, avoid_only, clause_margin, compose, has_target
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
    "TaskCfg",
    "TaskSpec",
    "algo_name",
    "avoid_only",
    "build_task_cfg",
    "clause_margin",
    "compose",
    "from_benchmark",
    "has_target",
    "list_tasks",
    "make_numpy",
    "make_tensor",
    "register",
    "spec",
]

_LAZY = {
    "NumpySafetyEnv": "vec_envs",
    "ReachAvoidPPO1P": "learners",
    "SafetyPPO1P": "learners",
    "ShieldPolicy": "shield",
    "TensorSafetyEnv": "vec_envs",
    "TrainedPolicy": "trained",
}

for _task in tasks.shipped():
    register(_task)


def __getattr__(name: str) -> Any:
    if name == "BenchmarkEnv":
        from strands_robots.gym import BenchmarkEnv

        return BenchmarkEnv
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_rl(name)
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
