"""The members that write and read datasets, and that film cameras."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

from features import bare
from features.bare_files import write_dataset, write_video
from features.rollouts import against_physics
from features.rows import row
from features.stage import CAMERA, Stage
from features.timing import Pair, Side, checked, each

_FILMING = "`mj_step`, `mjr_render` and PyAV"


def _record(stage: Stage, root: Path, steps: int) -> Any:
    start = stage.call("start_recording", root=str(root), fps=bare.CONTROL_FREQUENCY, task="hold")
    run = stage.call("run_policy", n_steps=steps, fast_mode=True)
    return each(start, run, stage.call("save_episode"), stage.call("stop_recording"))()


def _row_reader(stage: Stage) -> tuple[Path, Any]:
    """A new dataset of one episode, and what reads its rows."""
    from pyarrow import parquet

    root = stage.new_path()
    stage.restart()
    checked(_record(stage, root, stage.input.steps))
    [file] = root.glob("data/*/*.parquet")
    return root, lambda: parquet.read_table(file).num_rows


@row(
    "start_recording",
    "save_episode",
    "stop_recording",
    detail="around a rollout with a camera",
    floor="Its physics, `mjr_render` and LeRobot's writer",
)
def record(stage: Stage) -> Pair:
    given = stage.input
    draw = functools.partial(stage.add_cameras().draw, stage.twin.data)
    shape = (given.height, given.width, 3)
    ours = Side(lambda: _record(stage, stage.new_path(), given.filmed_steps), stage.sim.reset)
    joints = stage.twin.model.nu
    return against_physics(ours, lambda: write_dataset(stage.new_path(), draw, shape, joints, given.filmed_steps))


def _video_floor(stage: Stage) -> Side:
    """A frame and a control step in turn."""
    camera = stage.add_cameras()
    twin = stage.twin

    def draw() -> Any:
        twin.control_step()
        return camera.draw(twin.data)

    return Side(lambda: write_video(stage.new_path(".mp4"), draw, stage.input.filmed_steps), twin.reset)


@row("start_cameras_recording", "stop_cameras_recording", detail="around steps", floor=_FILMING)
def film(stage: Stage) -> Pair:
    floor = _video_floor(stage)
    options = {"cameras": [CAMERA], "output_dir": str(stage.scratch), "fps": bare.CONTROL_FREQUENCY}
    step = stage.call("step", n_steps=stage.twin.substeps * stage.input.filmed_steps)
    ours = each(stage.call("start_cameras_recording", **options), step, stage.call("stop_cameras_recording"))
    return Pair(Side(ours, stage.sim.reset), floor)


@row(detail="around steps", floor=_FILMING)
def start_cameras_recording_synchronous(stage: Stage) -> Pair:
    floor = _video_floor(stage)

    def ours() -> Any:
        recording = checked(stage.sim.start_cameras_recording_synchronous([CAMERA], str(stage.scratch)))
        for _ in range(stage.input.filmed_steps):
            stage.sim.step(stage.twin.substeps)
            recording["on_frame"]()
        return recording["finalize"]()

    return Pair(Side(ours, stage.sim.reset), floor)


@row(floor="PyArrow reading the rows")
def verify_dataset_episodes(stage: Stage) -> Pair:
    _, read = _row_reader(stage)
    return Pair(Side(stage.call("verify_dataset_episodes", expected=1)), Side(read))


@row(floor="PyArrow reading the rows, and their physics")
def replay_episode(stage: Stage) -> Pair:
    root, read = _row_reader(stage)
    return against_physics(Side(stage.call("replay_episode", repo_id="local/held", root=str(root), speed=1e6)), read)
