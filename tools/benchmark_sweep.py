"""The benchmark's cases for `sweep`: its CPU time against that of the same episodes in plain evaluations.

Each takes some minutes. To run only these: `tools/benchmark.py sweep_pick sweep_go2`.
"""

from __future__ import annotations

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmark_parts import Case
from benchmark_walking import POLICIES

PLAIN = """
import json, sys
from strands_robots.evaluation.setup import Evaluator, Setup

results = json.load(open(sys.argv[1]))
runs = {results["engine"]: [(None, results["nominal"])]}
for key, factor in results["factors"].items():
    for level in factor["levels"]:
        if key == "engine":
            runs[level["value"]] = [(None, level)]
        else:
            runs[results["engine"]].append(({key: level["value"]}, level))
for engine, levels in runs.items():
    evaluator = Evaluator(Setup(**results["setup"] | {"backend": engine}))
    with evaluator.opened():
        for vary, level in levels:
            if level["scored"] and not (level.get("error") or level["diverged"]):
                assert evaluator.run(range(level["episodes"]), vary=vary)["n_success"] == level["successes"], level
"""
"""One call for each level of a finished sweep, which stores and films nothing, and must get the same counts."""


def cpu_kiloseconds(*arguments: str) -> float:
    """Of a Python process, with all its threads."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / 1e3


def default_sweep(benchmark: str, policy: str) -> Case:
    """The whole command counts, with its folder, its films and the other engines."""
    folder = tempfile.TemporaryDirectory()

    def ours() -> float:
        line = ["sweep", benchmark, "--policy", policy, "--out", folder.name, "--overwrite"]
        return cpu_kiloseconds("-m", "strands_robots.cli", *line)

    def bare() -> float:
        return cpu_kiloseconds("-c", PLAIN, str(Path(folder.name, "sweep.json")))

    ours()  # it finds the levels, and has Newton compile its kernels
    return Case(
        f"sweep {benchmark} / its episodes in plain evaluations, CPU time", bare, ours, 1.4, rounds=1, unit=" s"
    )


def sweep_pick() -> Case:
    return default_sweep("pick_cube", "scripted")


def sweep_go2() -> Case:
    return default_sweep("go2_walk_forward", str(POLICIES / "go2"))


CASES = (sweep_pick, sweep_go2)
