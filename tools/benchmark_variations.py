"""Prints what each variation of dynamics, noise and latency costs: CPU time for a step, over that of a nominal run.

uv run tools/benchmark_variations.py pick_cube scripted [--backend physx]
"""

from __future__ import annotations

import argparse
import math
import time
from typing import Any

from strands_robots.simulation import SimEngine, create_simulation, unwrap

RANGES = {
    "friction": (0.8, 1.2),
    "servo_gain": (0.9, 1.1),
    "payload": (0, 0.3),
    "push": (0, 1),
    "sensor_noise": (0, 0.3),
    "action_latency": (0, 0.01),
    "observation_latency": (0, 0.01),
}
"""They are mild, so that the episodes go much as the nominal ones do."""


def seconds_for_a_step(sim: SimEngine, options: dict[str, Any], vary: dict[str, Any]) -> float:
    """Of all threads, with the setting up."""
    started = time.process_time()
    report = unwrap(sim.evaluate_benchmark(vary=vary, **options))
    steps: int = sum(record["steps"] for record in report["episodes"])
    return (time.process_time() - started) / steps


def main() -> None:
    """The runs take turns, and each figure is from the quickest of its rounds."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark")
    parser.add_argument("provider")
    parser.add_argument("--path", help="the provider's argument of that name")
    parser.add_argument("--backend", default="mujoco")
    parser.add_argument("--episodes", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    options = {
        "benchmark_name": arguments.benchmark,
        "policy_provider": arguments.provider,
        "policy_config": {"path": arguments.path} if arguments.path else None,
        "n_episodes": arguments.episodes,
        "seed": 0,
    }
    runs: dict[str, dict[str, Any]] = {"nominal": {}} | {key: {key: values} for key, values in RANGES.items()}
    if arguments.benchmark == "pick_cube":
        runs["cube.mass"] = {"cube.mass": (0.02, 0.06)}
    best = dict.fromkeys(runs, math.inf)
    with create_simulation(arguments.backend) as sim:
        unwrap(sim.create_world())
        for _ in range(arguments.rounds):
            for name, vary in runs.items():
                best[name] = min(best[name], seconds_for_a_step(sim, options, vary))
    for name, seconds in best.items():
        print(f"{name:20} {1e6 * seconds:6.0f} us  {seconds / best['nominal']:.2f}")


if __name__ == "__main__":
    main()
