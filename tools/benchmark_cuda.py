"""Runs the conformance kit, the transfer counts and Newton's benchmarks on a GPU, and prints the table for the docs.

    uv run --all-extras tools/benchmark_cuda.py
    uv run --all-extras tools/benchmark_cuda.py --device cpu --only 'batch.*' --num-envs 8

The table goes to standard output, and progress to standard error. The status is 1 if a check fails or a figure is over
its bar. On the CPU it only tries the command out: the kit and the counts then run under a GPU's rules.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import importlib.metadata
import logging
import math
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
import warp as wp

import benchmark
import benchmark_device
import benchmark_workloads
import transfers_per_step
from benchmark_parts import Case, timed
from strands_robots.backends.newton.runtime import pick_device
from strands_robots.conformance import check
from strands_robots.core.errors import StrandsRobotsError
from strands_robots.safety import make_tensor
from strands_robots.simulation import Robot, register_builtin_benchmarks, unwrap

_LIBRARIES = ("newton", "warp-lang", "mujoco", "torch")
_STEPS = 20


class Row(NamedTuple):
    """One line of the table."""

    what: str
    result: str
    bar: str = "None"
    is_met: bool = True


def kit(device: str, only: list[str]) -> Row:
    report = check(transfers_per_step.engine_for(device), only=only, options={"device": device})
    print(report, file=sys.stderr)
    what = (
        f"The conformance kit, only {', '.join(f'`{pattern}`' for pattern in only)}" if only else "The conformance kit"
    )
    counts = ", ".join(f"{count} {outcome}" for outcome, count in report.counts.items() if count)
    return Row(what, counts, "None fails", report.ok)


def measured(make_case: Callable[[], Case]) -> Row:
    case = make_case()
    _, ours, ratio = benchmark.measure(case)
    result = f"{ratio:.2f} ({ours:,.1f} ms)" if case.unit == "ms" else f"{ratio:g}"
    return Row(case.job, result, "None" if math.isinf(case.bar) else f"{case.bar:g}", ratio <= case.bar)


def safety_speed(name: str, num_envs: int, device: str) -> Row:
    """The task as it ships, under random actions, with its pushes and its restarts."""
    with contextlib.closing(make_tensor(benchmark_device.task_named(name), num_envs, device, backend="newton")) as env:
        env.seed(0)
        actions = torch.randn((_STEPS, num_envs, *env.action_space.shape), device=env.device)

        def steps() -> None:
            for rows in actions:
                env.step_tensor(rows)
            env.last.observation.cpu()  # which waits for the device

        seconds = [timed(steps) for _ in range(4)][1:]  # the first captures the graphs
    return Row(f"make_tensor, {name} x {num_envs}", f"{3 * _STEPS * num_envs / sum(seconds):,.0f} steps/s")


def evaluation_speed(num_envs: int, device: str) -> Row:
    """With the building of its environments, as a user waits for that too."""
    register_builtin_benchmarks()
    with Robot("demo_arm", "newton", device=device) as sim:
        options = {"policy_provider": "scripted", "n_episodes": 2 * num_envs, "num_envs": num_envs, "seed": 0}
        reports = []
        seconds = timed(lambda: reports.append(unwrap(sim.evaluate_benchmark("pick_cube", **options))))
    episodes = reports[0]["episodes"]
    won = sum(episode["success"] for episode in episodes)
    rate = sum(episode["steps"] for episode in episodes) / seconds
    return Row(f"eval pick_cube x {num_envs}, scripted", f"{won} of {len(episodes)} succeed, at {rate:,.0f} steps/s")


def benchmarks(device: str, num_envs: int) -> Iterator[tuple[str, Callable[[], Row]]]:
    """Each row's name, and what measures it."""
    landing = benchmark_device.landing()
    safety = argparse.Namespace(backend="newton", device=device, num_envs=num_envs)
    cases = {
        "go2_locomote's transfers": lambda: benchmark_device.safety_transfers("go2_locomote", num_envs, _STEPS, device),
        "pick_cube's transfers": lambda: benchmark_device.safety_transfers("pick_cube", num_envs, _STEPS, device),
        "an evaluation's transfers": lambda: benchmark_device.evaluation_transfers(
            landing, "mock", num_envs, 3 * num_envs, device
        ),
        "one world": lambda: benchmark.newton(1, device),
        "many worlds": lambda: benchmark.newton(min(num_envs, 64), device),
        "go2_stabilize against its physics": lambda: benchmark_workloads.safety(safety),
    }
    for name, make_case in cases.items():
        yield name, functools.partial(measured, make_case)
    for task in ("go2_stabilize", "pick_cube"):
        yield f"{task}'s speed", functools.partial(safety_speed, task, num_envs, device)
    yield "an evaluation's speed", functools.partial(evaluation_speed, num_envs, device)


def run(name: str, job: Callable[[], Row]) -> Row:
    """A row that fails does not cost the others, on a machine that may be hired by the hour."""
    print(f"Measuring {name}", file=sys.stderr)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            return job()
    except Exception as error:
        traceback.print_exc()
        return Row(name, f"`{type(error).__name__}`", is_met=False)


def usable(name: str) -> str:
    """The device's full name. Exits unless both Warp and torch can use it."""
    try:
        device = pick_device(name)
    except StrandsRobotsError as error:
        sys.exit(f"Warp cannot use {name!r}: {error} This needs an NVIDIA GPU. To try it out, pass --device cpu.")
    if device != "cpu" and not torch.cuda.is_available():
        sys.exit(f"Warp has {device}, but torch {torch.__version__} cannot use CUDA. Install a build of it that can.")
    return device


def heading(device: str) -> str:
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in _LIBRARIES)
    if device == "cpu":
        return f"On the CPU, with {versions}. **These are not a GPU's figures.**"
    gpu = wp.get_device(device)
    return f"On an {gpu.name} with {gpu.total_memory / 2**30:.0f} GiB, and {versions}."


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda", help="cuda, cuda:N or cpu (default: cuda)")
    parser.add_argument("--only", nargs="+", default=[], metavar="PATTERN", help="of the kit's checks (default: all)")
    parser.add_argument("--num-envs", type=int, default=1024, help="in the batches (default: 1,024)")
    arguments = parser.parse_args()
    if arguments.num_envs < 2:
        parser.error("--num-envs must be 2 or more")
    device = usable(arguments.device)
    rows = [run("the kit", functools.partial(kit, device, arguments.only))]  # it listens for warnings
    logging.disable(logging.WARNING)  # that some actions are not numbers, and that CUDA may not repeat
    rows += [run(name, job) for name, job in benchmarks(device, arguments.num_envs)]
    print(f"{heading(device)}\n\n| What | Result | Bar |\n|---|---|---|")
    for row in rows:
        print(f"| {row.what} | {row.result}{'' if row.is_met else ' **MISSED**'} | {row.bar} |")
    return int(not all(row.is_met for row in rows))


if __name__ == "__main__":
    sys.exit(main())
