"""The members that evaluate policies."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from features.rollouts import PHYSICS, against_physics
from features.rows import row
from features.stage import NEVER, Stage
from features.timing import Pair, Side
from strands_robots.policies import create_policy
from strands_robots.simulation import Robot, register_benchmark_from_file, unwrap


@row(detail="`mock`", floor=PHYSICS)
def eval_policy(stage: Stage) -> Pair:
    stage.restart()
    size = {"n_episodes": stage.input.episodes, "max_steps": stage.input.steps}
    return against_physics(Side(stage.call("eval_policy", success_when=NEVER, **size)))


def _evaluation(call: Any, spec: Path, episodes: int, **arguments: Any) -> Side:
    register_benchmark_from_file(spec.stem, spec)
    return Side(call("evaluate_benchmark", benchmark_name=spec.stem, n_episodes=episodes, seed=0, **arguments))


@row(detail="`mock`", floor=PHYSICS)
def evaluate_benchmark(stage: Stage) -> Pair:
    sim = stage.new_engine()
    unwrap(sim.create_world())
    spec = stage.write_benchmark(stage.input.steps)
    return against_physics(_evaluation(stage.caller(sim), spec, stage.input.episodes))


def _endless(stage: Stage, benchmark: str) -> Path:
    """A shipped benchmark with no early end, which the floor could not follow."""
    path = stage.new_path(".json")
    no_ends = dict.fromkeys(["success", "hold_seconds", "failure"])
    path.write_text(json.dumps({"extends": benchmark, "max_steps": stage.input.steps, **no_ends}))
    return path


@row("evaluate_benchmark", detail="`scripted` pushing a cube with the SO-100", floor=PHYSICS)
def expert(stage: Stage) -> Pair:
    """The expert needs an arm with roles, so only its counts come from the input."""
    call = stage.caller(stage.cleanups.enter_context(Robot("so100")))
    spec = _endless(stage, "push_cube")
    return against_physics(_evaluation(call, spec, stage.input.episodes, policy_provider="scripted"))


@row(
    "evaluate_benchmark",
    detail="the G1's ONNX policy",
    floor="Its physics, and one row through ONNX Runtime on each step",
)
def network(stage: Stage) -> Pair:
    import onnxruntime

    folder = Path(os.environ["PRETRAINED_POLICIES"], "g1")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "policy.onnx", options)
    [given] = session.get_inputs()
    feed = {given.name: np.zeros((1, given.shape[-1]), np.float32)}

    def infer() -> None:
        for _ in range(stage.input.steps):
            session.run(None, feed)

    call = stage.caller(stage.cleanups.enter_context(Robot("unitree_g1")))
    policy = call.policy(create_policy("onnx", path=folder))
    return against_physics(_evaluation(call, _endless(stage, "g1_walk_forward"), stage.input.episodes, **policy), infer)
