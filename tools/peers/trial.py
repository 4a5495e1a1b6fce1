"""What both sides of a comparison share: the motion, the clock, and the record of a run."""

from __future__ import annotations

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

ROUNDS = 3
_SWING_RAD = 0.2
_SWING_STEPS = 40


class Settings(NamedTuple):
    """How a side is to run."""

    folder: str
    """Where it keeps its files."""
    steps: int
    cameras: bool
    quality: str
    """`high` keeps the scene's shadows and multisampling, and `fast` has neither."""
    trimmed: bool
    """Whether a peer has switched off the work that we do not do."""


class Run(NamedTuple):
    """What a side did. A peer's run also tells ours what to do."""

    steps_a_second: float
    joints: dict[str, float]
    """Where the robot's joints ended."""
    frames: dict[str, Any]
    """The last picture of each camera that is used."""
    task: dict[str, Any]


def swing(step: int) -> float:
    """How far, in radians, each arm joint's target is from its start."""
    return _SWING_RAD * np.sin(2 * np.pi * step / _SWING_STEPS)


def steps_a_second(steps: int, reset: Callable[[], object], run: Callable[[int], object]) -> float:
    """The median of some episodes, after a short one that warms the caches. Resets are not timed."""
    reset()
    run(2)
    seconds = []
    for _ in range(ROUNDS):
        reset()
        started = time.perf_counter()
        run(steps)
        seconds.append(time.perf_counter() - started)
    return steps / statistics.median(seconds)


def serve(side: Callable[[Settings], Run]) -> None:
    """Run a peer with the settings on the command line, and store the run for `read`."""
    settings = Settings(*json.loads(sys.argv[1]))
    run = side(settings)
    np.savez(Path(settings.folder, "frames.npz"), **run.frames)
    Path(settings.folder, "run.json").write_text(json.dumps(run._replace(frames={})))


def read(folder: Path) -> Run:
    with np.load(folder / "frames.npz") as frames:
        return Run(*json.loads((folder / "run.json").read_text()))._replace(frames=dict(frames))


def switch_off_shadows(model: Any) -> None:
    """And multisampling, in an `MjModel` that has no rendering context yet."""
    model.vis.quality.shadowsize = 0
    model.vis.quality.offsamples = 0


def joint_positions(model: Any, data: Any) -> dict[str, float]:
    """Those of the driven joints, by name."""
    return {model.joint(joint).name: data.joint(joint).qpos.item() for joint in model.actuator_trnid[:, 0]}
