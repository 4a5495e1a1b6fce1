"""Times every public feature through every interface against its floor, and prints Markdown.

    uv run --all-extras tools/feature_table.py SMALL_ROBOT LARGE_ROBOT FURNITURE [FURNITURE ...] [--only PATTERN]

The files are MJCF that MuJoCo loads as they are. A floor is bare MuJoCo, or the bare library, doing the same job in
the same run. For the agent tool it also writes its answer as JSON and PNG. "Its physics" is mujoco.batch on all
cores, through the controls that ours sent. A cell has the ratio, and our time. The G1's policy comes from
PRETRAINED_POLICIES/g1. The status is 1 if a public feature has neither a row nor a reason for having none.
"""

from __future__ import annotations

import argparse
import compileall
import contextlib
import logging
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import strands_robots
from features import markdown, surface
from features.bare import Input
from features.interfaces import AGENT, answering_a_model
from features.rows import Row
from features.stage import Stage
from features.timing import Timing, measure
from markdown_table import table
from strands_robots.engine.renderer import gl


def make_inputs(small_robot: str, large_robot: str, furniture: list[str]) -> list[Input]:
    return [
        Input("small", small_robot, furniture[:1], boxes=2, width=96, height=96, episodes=2, steps=50, filmed_steps=10),
        Input("large", large_robot, furniture, boxes=10, width=640, height=480, episodes=8, steps=100, filmed_steps=10),
    ]


def describe_inputs(inputs: list[Input]) -> str:
    header = ["Input", "Robot", "Furniture", "Loose boxes", "Camera", "Episodes", "Steps", "Steps with pictures"]
    lines = []
    for given in inputs:
        files = [", ".join(f"`{Path(path).name}`" for path in paths) for paths in ([given.robot], given.furniture)]
        sizes = given.boxes, f"{given.width} by {given.height}", given.episodes, given.steps, given.filmed_steps
        lines.append([given.name, *files, *map(str, sizes)])
    return table(header, lines)


def time_row(row: Row, stage: Stage, interface: str) -> Timing:
    with stage.cleanups:
        pair = row.job(stage)
        if interface == AGENT and pair.floor:
            pair = pair._replace(floor=answering_a_model(pair.floor))
        return measure(pair)


def time_rows(rows: list[Row], inputs: list[Input], scratch: Path) -> markdown.Timings:
    """It tells its progress on standard error."""
    timings: dict[Row, dict[markdown.Column, Timing]] = {row: {} for row in rows}
    for given in inputs:
        for interface in dict.fromkeys(interface for row in rows for interface in surface.interfaces_of(row)):
            folder = Path(tempfile.mkdtemp(dir=scratch))
            with contextlib.closing(Stage(given, interface, folder)) as stage:
                for row in rows:
                    if interface in surface.interfaces_of(row) and (row.has_input or given is inputs[0]):
                        started = time.perf_counter()
                        print(f"{interface}, {given.name}: {row.title}", end="", file=sys.stderr, flush=True)
                        timings[row][interface, given.name] = time_row(row, stage, interface)
                        print(f" ({time.perf_counter() - started:.1f} s)", file=sys.stderr)
    return timings


def _existing_file(text: str) -> str:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is no file")
    return str(Path(text).resolve())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("small_robot", type=_existing_file, metavar="SMALL_ROBOT")
    add("large_robot", type=_existing_file, metavar="LARGE_ROBOT")
    add("furniture", type=_existing_file, nargs="+", metavar="FURNITURE", help="the small input has only the first")
    add("--only", type=re.compile, default="", metavar="PATTERN", help="a regular expression for 'section: feature'")
    add("--input", choices=("small", "large"), help="only that one")
    arguments = parser.parse_args()
    if faults := surface.faults(surface.rows()):
        print("\n".join(faults), file=sys.stderr)
        return 1
    rows = [row for row in surface.rows() if arguments.only.search(f"{row.section}: {row.title}")]
    if not rows:
        parser.error(f"no row matches {arguments.only.pattern!r}")
    if "PRETRAINED_POLICIES" not in os.environ and any("ONNX" in row.title for row in rows):
        parser.error("set PRETRAINED_POLICIES to a folder that has g1/policy.onnx")
    inputs = make_inputs(arguments.small_robot, arguments.large_robot, arguments.furniture)
    inputs = [given for given in inputs if arguments.input in (None, given.name)]
    logging.disable(logging.WARNING)  # the files' notes, and that the episodes are copies of one
    for folder in (*strands_robots.__path__, Path(__file__).with_name("features")):
        compileall.compile_dir(folder, quiet=1)  # as an installer does
    with gl.current():  # before the floors' own context, since it loads Mesa in a way that torch can follow
        pass
    with tempfile.TemporaryDirectory() as scratch:
        timings = time_rows(rows, inputs, Path(scratch))
    parts = [*markdown.sections(timings), *markdown.above_bar(timings), *markdown.without_rows(surface.NO_ROW)]
    print(describe_inputs(inputs), *parts, sep="\n\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
