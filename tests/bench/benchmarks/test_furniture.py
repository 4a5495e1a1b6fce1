"""Published furniture is placed by a spec, started open, pushed shut by an arm, and judged."""

import json
import math

import numpy as np
import pytest

from strands_robots.simulation import create_simulation, unwrap

OUTSTRETCHED = {"shoulder": math.pi / 2, "elbow": 0, "wrist_pitch": 0, "gripper": 0}
FACING_THE_ARM = [math.sqrt(0.5), 0, 0, -math.sqrt(0.5)]

PIECES = {
    "microwave": {
        "object": {"position": [0.6, 0.33, 0.75]},
        "joint": "micro0joint",
        "open": -0.7,
        "shut": {"predicate": "joint_above", "value": -0.03},
        "sweep": (-1.2, 0.3),
    },
    "hingecabinet": {
        "object": {"position": [0.5, 0.5, 0.75]},
        "joint": "leftdoorhinge",
        "open": -0.5,
        "shut": {"predicate": "joint_above", "value": -0.03},
        "sweep": (-1.2, 0.3),
    },
    "slidecabinet": {
        "object": {"position": [0.98, -0.26, 0.75], "orientation": FACING_THE_ARM},
        "joint": "slidedoor_joint",
        "open": 0.25,
        "shut": {"predicate": "joint_below", "value": 0.01},
        "sweep": (-0.5, 0.35),
    },
}


def spec_of(wild, piece):
    facts = PIECES[piece]
    joint = f"piece/{facts['joint']}"
    return {
        "default_robot": "demo_arm",
        "max_seconds": 3,
        "table": {"size": [2, 1.8]},
        "objects": {"piece": {"model_path": str(wild / "furniture_sim" / f"{piece}.xml"), **facts["object"]}},
        "start": {"joints": {**OUTSTRETCHED, "base_yaw": facts["sweep"][0], joint: facts["open"]}},
        "success": {**facts["shut"], "joint": joint},
        "hold_seconds": 0.2,
    }


def sweeping(piece):
    """A policy that swings the outstretched arm about its base."""
    _, end = PIECES[piece]["sweep"]
    return lambda observation: {"base_yaw": float(np.minimum(observation["base_yaw"] + 0.06, end))}


@pytest.mark.parametrize("backend", ["mujoco", "newton", "physx"])
@pytest.mark.parametrize("piece", PIECES)
def test_an_arm_shuts_it_and_an_idle_arm_does_not(wild, tmp_path, piece, backend):
    path = tmp_path / "shut.json"
    path.write_text(json.dumps(spec_of(wild, piece)))
    with create_simulation(backend) as sim:
        unwrap(sim.create_world())
        unwrap(sim.register_benchmark_from_file("shut", path))
        pushed = unwrap(sim.evaluate_benchmark("shut", policy_object=sweeping(piece), seed=0))
        idle = unwrap(sim.evaluate_benchmark("shut", policy_provider="hold", seed=0))
        left_at = unwrap(sim.get_robot_state("piece"))["state"][PIECES[piece]["joint"]]["position"]
    assert (pushed["n_success"], idle["n_success"]) == (1, 0)
    assert left_at == pytest.approx(PIECES[piece]["open"], abs=0.01)
