"""Opening, closing and checking a recording."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.engine._members import cameras
from strands_robots.engine._recorder import RecordingOptions, WorldRecorder, recorder_of
from strands_robots.engine._world import World
from strands_robots.simulation.datasets import damage, dataset_format
from strands_robots.simulation.env import SubstepSchedule
from strands_robots.simulation.results import Result, failure, success

if TYPE_CHECKING:
    from strands_robots.interfaces import Interface

FASTEST_FPS = 10_000
_DEFAULT_FPS = 30


def default_fps(interface: Interface | None) -> int:
    """A dataset's rate is a whole number."""
    rate = interface.control_frequency if interface else None
    return checks.whole("The interface's control_frequency", rate or _DEFAULT_FPS, 1, FASTEST_FPS)


def start(
    world: World, options: RecordingOptions, repo_id: object, root: object, vcodec: object, overwrite: object
) -> Result:
    """See `start_recording`."""
    name = checks.name("repo_id", repo_id)
    folder = checks.optional(checks.path, "root", root)
    codec = checks.name("vcodec", vcodec)
    replaces = checks.flag("overwrite", overwrite)
    world.clock.require_idle("start_recording")
    if recorder := recorder_of(world):
        raise StateError(f"A recording to {recorder.writer.root} is open. Call stop_recording first.")
    if not any(robot.actions.keys for robot in world.robots.values()):
        raise StateError("The world has no robot with an actuator, so there is nothing to record.")
    SubstepSchedule(options.fps, world.record.timestep)  # it refuses a rate that the physics cannot keep
    if options.cameras is not None and options.interface is None:
        options = dataclasses.replace(options, cameras=[cameras.find(world, name).name for name in options.cameras])
    writer = dataset_format().open_writer(name, folder, codec, replaces)
    try:
        WorldRecorder(world, writer, options)
    except ArgumentError:
        writer.close()
        raise
    facts = {"root": str(writer.root), "fps": options.fps, "episodes": writer.episodes}
    return success(f"Recording at {options.fps} fps to {writer.root}, which has {writer.episodes} episodes.", facts)


def _idle_recorder(world: World | None, call: str) -> WorldRecorder:
    recorder = recorder_of(world)
    if world is None or recorder is None:
        raise StateError("Nothing is being recorded. Call start_recording first.")
    world.clock.require_idle(call)
    return recorder


def save_episode(world: World | None) -> Result:
    """See `save_episode`."""
    recorder = _idle_recorder(world, "save_episode")
    frames = recorder.rows
    index = recorder.save()
    text = "There was no frame to save." if index is None else f"Saved episode {index}, of {frames} frames."
    return success(text, {"episode_index": index, "frames": frames})


def stop(world: World | None) -> Result:
    """It saves the open episode, and raises if any was lost."""
    recorder = _idle_recorder(world, "stop_recording")
    recorder.close()
    writer = recorder.writer
    facts = {
        "root": str(writer.root),
        "episodes": writer.episodes,
        "frames": writer.frames,
        "dataset_episode_indices": recorder.saved,
    }
    return success(f"{writer.root} has {writer.episodes} episodes and {writer.frames} frames.", facts)


def verify(root: Path | None, expected: object) -> Result:
    """See `verify_dataset_episodes`. `root` is the folder of the last recording."""
    count = checks.integer("expected", expected, 0)
    if root is None:
        raise StateError("Nothing has been recorded. Call start_recording first.")
    facts = {"expected": count, **dataset_format().count_episodes(root)}
    problems = damage(facts)
    if facts["actual"] != count:
        problems.insert(0, f"{count} were expected")
    text = f"{facts['root']} has {facts['actual']} episodes"
    return failure(f"{text}, but {'; '.join(problems)}.", facts) if problems else success(f"{text}.", facts)
