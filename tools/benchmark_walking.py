"""The benchmark's cases for walking networks with a history, a recurrent state or a height scan."""

from __future__ import annotations

import math
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmark_parts import Case, replay_of, timed
from strands_robots.policies import Policy, create_policy
from strands_robots.simulation import Robot, SimEngine, unwrap

POLICIES = Path(os.environ.get("PRETRAINED_POLICIES", Path(__file__).parents[2] / "shared/policies"))
RUN = {"n_episodes": 32, "max_steps": 200, "success_when": {"predicate": "base_beyond_x", "x": 100}}
SCAN = "  - {term: height_scan, size: [1.6, 1.0], resolution: 0.1, offset: 0.5, clip: 1}\n"
GO2_INPUTS = 45
SCAN_POINTS = 187
UNITS = 256


def walking(what: str, sim: SimEngine, policy: Policy, bar: float) -> Case:
    def ours() -> float:
        return timed(lambda: unwrap(sim.eval_policy(policy_object=policy, **RUN)))

    return Case(f"eval_policy, {what} / bare mujoco.batch, no network", replay_of(ours), ours, bar, rounds=5)


def changed_go2(graph_text: str, tensors: dict[str, Any], more_terms: str = "") -> Policy:
    """The published Go2 policy behind a graph whose output `walker` is its input, so that the robot still walks."""
    import onnx

    from strands_robots.providers import onnx as provider

    published = onnx.load(POLICIES / "go2/policy.onnx")
    front = onnx.parser.parse_graph(graph_text)
    front.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in tensors.items())
    graph = onnx.compose.merge_graphs(front, published.graph, [("walker", "obs")])
    model = onnx.helper.make_model(graph, ir_version=published.ir_version, opset_imports=published.opset_import)
    layout = Path(provider.__file__).with_name("layouts").joinpath("go2_robot_lab.yaml").read_text()
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, Path(folder, "policy.onnx"))
        Path(folder, "policy.yaml").write_text(re.sub("sha256:.*", "", layout) + more_terms)
        policy = create_policy("onnx", path=folder, target_velocity=[1, 0, 0])
        sim = Robot("go2", keyframe="home")
        unwrap(sim.eval_policy(policy_object=policy, **RUN | {"max_steps": 1}))  # a first batch reads the file again
    return policy


def walking_history() -> Case:
    policy = create_policy("onnx", path=POLICIES / "g1_unitree_rl_lab", target_velocity=[1, 0, 0])
    return walking("Unitree's G1 policy with five frames", Robot("g1", keyframe="stand"), policy, 1.25)


def walking_recurrent() -> Case:
    """The LSTM has rsl_rl's default size. It is worked out on every step, and its output counts for nothing."""
    state = f"float[1, 1, {UNITS}]"
    graph = f"""front (float[1, {GO2_INPUTS}] x, {state} h_in, {state} c_in)
        => (float[1, {GO2_INPUTS}] walker, {state} h_out, {state} c_out) {{
        sequence = Unsqueeze(x, first)
        y, h_out, c_out = LSTM<hidden_size = {UNITS}>(sequence, w, r, , , h_in, c_in)
        hidden = Squeeze(h_out, first)
        nothing = MatMul(hidden, zeros)
        walker = Add(x, nothing)
    }}"""
    random = np.random.default_rng(0)
    tensors = {
        "first": np.array([0]),
        "w": 0.1 * random.standard_normal((1, 4 * UNITS, GO2_INPUTS), np.float32),
        "r": 0.1 * random.standard_normal((1, 4 * UNITS, UNITS), np.float32),
        "zeros": np.zeros((UNITS, GO2_INPUTS), np.float32),
    }
    return walking("the Go2's policy and an LSTM", Robot("go2", keyframe="home"), changed_go2(graph, tensors), math.inf)


def walking_scan() -> Case:
    width = GO2_INPUTS + SCAN_POINTS
    graph = f"front (float[1, {width}] x) => (float[1, {GO2_INPUTS}] walker) {{ walker = MatMul(x, keep) }}"
    policy = changed_go2(graph, {"keep": np.eye(width, GO2_INPUTS, dtype=np.float32)}, SCAN)
    sim = Robot("go2", keyframe="home")
    unwrap(sim.set_terrain("rough"))
    return walking(f"the Go2's policy and a scan of {SCAN_POINTS} points, on rough terrain", sim, policy, math.inf)


CASES = (walking_history, walking_recurrent, walking_scan)
