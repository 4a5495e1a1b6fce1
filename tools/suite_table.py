"""Measures the scripted expert on the tabletop suite, and draws the pictures of docs/tabletop.md.

    uv run --all-extras tools/suite_table.py rates [--backends mujoco physx] [--robots panda] [--episodes 50]
    uv run tools/suite_table.py pictures docs/images/tabletop [--robot demo_arm]

`rates` prints a Markdown table of successes, and each result on standard error as it comes. A picture shows one
episode: the front camera at its start, two thirds through and at its end, and the wrist camera two thirds through.
"""

from __future__ import annotations

import argparse
import itertools
import sys
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from markdown_table import table
from strands_robots.benchmarks.plugin import strands_robots_suites
from strands_robots.core.datafile import read_data
from strands_robots.simulation import Robot, SimEngine, unwrap

SUITE = "tabletop"
SEED = 1
STEPS_BETWEEN_FRAMES = 5


def tasks() -> list[str]:
    return read_data(strands_robots_suites()[SUITE])["benchmarks"]


def evaluate(sim: SimEngine, task: str, **options: Any) -> dict[str, Any]:
    return unwrap(sim.evaluate_benchmark(task, policy_provider="scripted", seed=SEED, **options))


def rates(backends: list[str], robots: list[str], episodes: int) -> str:
    header = ["Task"]
    rows = {task: [f"`{task}`"] for task in tasks()}
    for backend, robot in itertools.product(backends, robots):
        header.append(f"{backend}, {robot}")
        with Robot(robot, backend) as sim:
            for task, row in rows.items():
                successes = evaluate(sim, task, n_episodes=episodes)["n_success"]
                print(f"{task} on {header[-1]}: {successes} of {episodes}", file=sys.stderr)
                row.append(str(successes))
    return table(header, rows.values())


def picture(sim: SimEngine, task: str) -> Image.Image:
    front = []
    wrist = []

    def look(step: int, *_: object) -> None:
        if step % STEPS_BETWEEN_FRAMES == 0:
            front.append(sim.get_frame("front")[0])
            wrist.append(sim.get_frame("wrist")[0])

    evaluate(sim, task, on_frame=look)
    late = len(front) * 2 // 3
    return Image.fromarray(np.hstack([front[0], front[late], front[-1], wrist[late]]))


def save_pictures(folder: Path, robot: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with Robot(robot) as sim:
        for task in tasks():
            picture(sim, task).save(folder / f"{task.removeprefix(SUITE + '_')}.jpg", quality=70, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    measuring = commands.add_parser("rates")
    measuring.add_argument("--backends", nargs="+", default=["mujoco", "newton", "physx"])
    measuring.add_argument("--robots", nargs="+", default=["demo_arm", "panda", "so101"])
    measuring.add_argument("--episodes", type=int, default=50)
    drawing = commands.add_parser("pictures")
    drawing.add_argument("folder", type=Path)
    drawing.add_argument("--robot", default="demo_arm")
    arguments = parser.parse_args()
    if arguments.command == "rates":
        print(rates(arguments.backends, arguments.robots, arguments.episodes))
    else:
        save_pictures(arguments.folder, arguments.robot)


if __name__ == "__main__":
    main()
