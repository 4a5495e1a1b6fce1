"""The commands. Both sides start a new Python."""

from __future__ import annotations

import base64
import functools
import io
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import av

from features import rows
from features.stage import CAMERA, Stage
from features.timing import Pair, Side
from strands_robots.evaluation.films import films_on

row = functools.partial(rows.row, section=rows.COMMANDS)

_EVALUATE = "Python, MuJoCo, loading the scene, and `mujoco.batch`"
_FILM = "That of `eval`, `mjr_render` and PyAV"
_EPISODES_FOR_EACH = 2
"""A command runs this many times the episodes of a member."""
_ROLLOUT_STEPS = 64


def _run(stage: Stage, *line: Any, **environment: str) -> str:
    options = {"cwd": stage.scratch, "env": os.environ | environment, "capture_output": True, "text": True}
    done = subprocess.run(list(map(str, line)), check=False, **options)
    if done.returncode:
        raise RuntimeError(f"{' '.join(done.args)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def _ours(stage: Stage, *arguments: Any, **environment: str) -> Side:
    command = Path(sys.executable).with_name("strands-robots")
    return Side(functools.partial(_run, stage, command, *arguments, **environment))


def _script(stage: Stage, code: str) -> Side:
    return Side(functools.partial(_run, stage, sys.executable, "-c", code))


def _floor(stage: Stage, job: str, **arguments: Any) -> Side:
    line = sys.executable, "-m", "features.bare_commands", job, json.dumps(stage.input), json.dumps(arguments)
    return Side(functools.partial(_run, stage, *line, PYTHONPATH=str(Path(__file__).parents[1]), MUJOCO_GL="disable"))


def _task(stage: Stage, steps: int, episodes: int, **more: Any) -> list[Any]:
    """The arguments that choose the benchmark, the robot, the policy and the count."""
    spec = stage.write_benchmark(steps, **more)
    return [spec, "--robot", stage.input.robot, "--policy", "hold", "--episodes", episodes]


def _against_script(code: str, line: list[str], stage: Stage) -> Pair:
    return Pair(_ours(stage, *line), _script(stage, code))


for _command, _floor_text, _code in (
    ("--help", "Python and `argparse`", "import argparse"),
    ("robots", "Python, `argparse` and Menagerie's package", "import argparse, mujoco_menagerie"),
    ("benchmarks", "Python, `argparse` and the YAML parser", "import argparse, ruamel.yaml"),
    ("tasks", "Python, `argparse` and NumPy", "import argparse, numpy"),
    ("schema", "Python, `argparse` and pydantic", "import argparse; from pydantic import BaseModel"),
    ("backends", "Python, `argparse` and MuJoCo", "import argparse, mujoco"),
    (
        "doctor",
        "Importing the three engines. Ours also builds, steps and draws in each",
        "import mujoco, newton, sapien",
    ),
):
    row(_command, floor=_floor_text, has_input=False)(functools.partial(_against_script, _code, [_command]))


@row(detail="the `physics.*` checks on MuJoCo", floor="None", has_input=False)
def conformance(stage: Stage) -> Pair:
    return Pair(_ours(stage, "conformance", "mujoco", "--only", "physics.*"))


@row("eval", floor=_EVALUATE)
def evaluate(stage: Stage) -> Pair:
    size = {"episodes": _EPISODES_FOR_EACH * stage.input.episodes, "steps": stage.input.steps}
    return Pair(_ours(stage, "eval", *_task(stage, **size)), _floor(stage, "evaluate", videos=[], **size))


def _size_of(video: Any) -> list[int]:
    with av.open(video) as container:
        stream = container.streams.video[0]
        return [stream.width, stream.height, stream.frames]


def _filmed(stage: Stage, episodes: int, *options: str) -> Pair:
    """The floor writes as many frames, of the same size, as ours did."""
    size = {"episodes": episodes, "steps": stage.input.filmed_steps}
    out = stage.new_path()
    ours = _ours(stage, "eval", *_task(stage, **size), "--out", out, "--overwrite", *options)

    videos: list[list[int]] = []

    def find_videos() -> None:
        embedded = [io.BytesIO(base64.b64decode(film.video)) for run in films_on(out / "report.html") for film in run]
        videos[:] = [_size_of(video) for video in (*embedded, *out.rglob("*.mp4"))]
        assert videos, "nothing was filmed"

    return Pair(ours, Side(lambda: _floor(stage, "evaluate", videos=videos, **size).work(), find_videos))


@row("eval", detail="`--out`, with three misses filmed", floor=_FILM)
def evaluate_and_keep(stage: Stage) -> Pair:
    return _filmed(stage, _EPISODES_FOR_EACH * stage.input.episodes)


@row("eval", detail="`--video`, two episodes", floor=_FILM)
def evaluate_and_film(stage: Stage) -> Pair:
    return _filmed(stage, 2, "--video", "--failure-videos", "0")


@row(detail="two policies", floor=f"{_EVALUATE}, for both")
def compare(stage: Stage) -> Pair:
    given = stage.input
    more = ["--policy", "mock", "--failure-videos", 0]
    ours = _ours(stage, "compare", *_task(stage, given.steps, given.episodes), *more)
    return Pair(ours, _floor(stage, "evaluate", episodes=2 * given.episodes, steps=given.steps, videos=[]))


@row("eval", detail="a suite of two tasks", floor=f"{_EVALUATE}, for both")
def evaluate_suite(stage: Stage) -> Pair:
    given = stage.input
    tasks = [stage.write_benchmark(given.steps), *_task(stage, given.steps, given.episodes)]
    ours = _ours(stage, "eval", *tasks, "--failure-videos", 0)
    return Pair(ours, _floor(stage, "evaluate", episodes=2 * given.episodes, steps=given.steps, videos=[]))


_READ_AND_WRITE = """
import argparse, json, pathlib, jinja2
records = [json.loads(line) for line in pathlib.Path({log!r}).open()]
page = jinja2.Template("{{% for record in records %}}<p>{{{{ record }}}}{{% endfor %}}")
pathlib.Path("bare.html").write_text(page.render(records=records))
"""


@row(detail="of 50 times the episodes", floor="Python, reading the records, and a Jinja page of them")
def report(stage: Stage) -> Pair:
    out = stage.new_path()
    _ours(stage, "eval", *_task(stage, 2, 50 * stage.input.episodes), "--out", out, "--failure-videos", 0).work()
    [log] = out.glob("*.jsonl")
    return Pair(_ours(stage, "report", out), _script(stage, _READ_AND_WRITE.format(log=str(log))))


@row(detail="one episode with a camera", floor="That of `eval`, `mjr_render` and LeRobot's writer")
def record(stage: Stage) -> Pair:
    task = _task(stage, stage.input.filmed_steps, 1, cameras={CAMERA: stage.camera_arguments()})
    ours = _ours(stage, "record", *task, "--cameras", CAMERA, "--out", stage.new_path(), "--overwrite")
    return Pair(ours, Side(lambda: _floor(stage, "record", root=str(stage.new_path())).work()))


@row(
    detail="one rollout and update, with no export or evaluation",
    floor="Python, loading the scene, and Stable-Baselines3's PPO on `mujoco.batch`",
)
def train(stage: Stage) -> Pair:
    count = stage.input.episodes
    spec = stage.write_benchmark(_ROLLOUT_STEPS)
    size = ["--num-envs", count, "--steps", count * _ROLLOUT_STEPS]
    robot = Path(stage.input.robot)
    task = [spec, "--mode", "cumulative", "--override", f"robot={robot.stem}"]
    out = ["--out", stage.new_path(), "--overwrite", "--no-onnx", "--episodes", 0]
    ours = _ours(stage, "train", *task, *size, *out, STRANDS_ASSETS_DIR=str(robot.parent))
    return Pair(ours, _floor(stage, "train", environments=count, rollout_steps=_ROLLOUT_STEPS))
