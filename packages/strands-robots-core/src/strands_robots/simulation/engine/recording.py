"""Recording rollouts to a dataset, and replaying them."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.simulation.datasets import BASE_COLUMNS, POSE_COLUMNS, columns_of, damage, dataset_format
from strands_robots.simulation.engine.cameras import CameraMembers
from strands_robots.simulation.engine.placed import PlacedRobot
from strands_robots.simulation.engine.recorder import Recorder
from strands_robots.simulation.policy_runner import PolicyRunner
from strands_robots.simulation.policy_runner.settings import substep_ratio
from strands_robots.simulation.results import Result, enveloped, failure, success

_FASTEST_FPS = 10_000


class RecordingMembers(CameraMembers):
    """The members of the `recording` capability."""

    _dataset_root: Path | None = None

    def _require_recorder(self) -> Recorder:
        if self._recorder is None:
            raise StateError("Nothing is being recorded. Call start_recording first.")
        return self._recorder

    @enveloped
    def start_recording(
        self,
        repo_id: str = "local/sim_recording",
        task: str = "",
        fps: int = 30,
        root: str | None = None,
        vcodec: str = "h264",
        overwrite: bool = False,
        cameras: list[str] | None = None,
        *,
        environment_state: bool = False,
        successes_only: bool = False,
    ) -> Result:
        """Rollouts now run at `fps`, and append to the dataset. With no `task`, their instruction is stored.

        `environment_state` adds the objects' poses. `successes_only` drops an evaluation's other episodes.
        """
        options: dict[str, Any] = {
            "fps": checks.whole("fps", fps, 1, _FASTEST_FPS),
            "task": checks.text("task", task),
            "environment_state": checks.flag("environment_state", environment_state),
            "successes_only": checks.flag("successes_only", successes_only),
        }
        where = checks.name("repo_id", repo_id), checks.optional(checks.path, "root", root)
        how = checks.name("vcodec", vcodec), checks.flag("overwrite", overwrite)
        chosen = checks.optional(checks.names, "cameras", cameras)
        with self._lock:
            world = self._require_world()
            self._rollout_clock.require_idle("start_recording")
            if self._recorder:
                raise StateError(f"A recording to {self._recorder.writer.root} is open. Call stop_recording first.")
            if not any(robot.keys for robot in world.robots.values()):
                raise StateError("The world has no robot with an actuator, so there is nothing to record.")
            substep_ratio(options["fps"], None, world.record.timestep)
            options["cameras"] = None if chosen is None else [self._find_camera(name).name for name in chosen]
            writer = dataset_format().open_writer(*where, *how)
            recorder = Recorder(world, self._rollout_clock, writer, **options)
            try:
                _require_fit(recorder)
            except ArgumentError:
                writer.close()
                raise
            self._recorder, self._dataset_root = recorder, writer.root
            world.taps.append(recorder)
        facts = {"root": str(writer.root), "fps": recorder.fps, "episodes": writer.episodes}
        return success("Recording at {fps} fps to {root}, which has {episodes} episodes.".format(**facts), facts)

    @enveloped
    def save_episode(self) -> Result:
        with self._lock:
            recorder = self._require_recorder()
            self._rollout_clock.require_idle("save_episode")
            frames, index = recorder.rows, recorder.save()
        text = "There was no frame to save." if index is None else f"Saved episode {index}, of {frames} frames."
        return success(text, {"episode_index": index, "frames": frames})

    @enveloped
    def stop_recording(self) -> Result:
        """It saves the open episode, and is an error if any was lost."""
        with self._lock:
            recorder = self._require_recorder()
            self._rollout_clock.require_idle("stop_recording")
            self._close_recording()
        writer = recorder.writer
        facts = {"root": str(writer.root), "episodes": writer.episodes, "frames": writer.frames}
        text = "{root} has {episodes} episodes and {frames} frames.".format(**facts)
        return success(text, facts | {"dataset_episode_indices": recorder.saved})

    @enveloped
    def verify_dataset_episodes(self, expected: int) -> Result:
        """It reads the files of the open or the last recording, and trusts nothing in memory."""
        count = checks.integer("expected", expected, 0)
        if self._dataset_root is None:
            raise StateError("Nothing has been recorded. Call start_recording first.")
        facts = {"expected": count, **dataset_format().count_episodes(self._dataset_root)}
        problems = damage(facts)
        if facts["actual"] != count:
            problems.insert(0, f"{count} were expected")
        text = f"{facts['root']} has {facts['actual']} episodes"
        return failure(f"{text}, but {'; '.join(problems)}.", facts) if problems else success(f"{text}.", facts)

    def replay_episode(
        self,
        repo_id: str,
        robot_name: str | None = None,
        episode: int = 0,
        root: str | None = None,
        speed: float = 1.0,
        action_key_map: list[str] | None = None,
        *,
        restore_start: bool = True,
    ) -> Result:
        """It runs under the recorded PD gains, and first puts the robot and the objects where the episode began."""
        return PolicyRunner(self).replay(
            repo_id, robot_name, episode, root, speed, action_key_map, restore_start=restore_start
        )

    def _restore_entities(self, states: Mapping[str, Any]) -> list[str]:
        with self._lock:
            return self._require_world().live().restore_entities(states)

    def _states_in(self, row: Mapping[str, float], robot_name: str) -> dict[str, Any]:
        """A row has no joint velocities, so those are zero."""
        with self._lock:
            world = self._require_world()
            present, robot = world.live().entity_states(), world.robot(robot_name)
        states = {name: _object_in(row, name, present[name]) for name in world.record.objects if name in present}
        states[robot_name] = _robot_in(row, robot, present[robot_name])
        return {name: state for name, state in states.items() if state}


def _values(row: Mapping[str, float], columns: Iterable[str]) -> list[float] | None:
    names = list(columns)
    return [row[name] for name in names] if all(name in row for name in names) else None


def _object_in(row: Mapping[str, float], name: str, present: dict[str, Any]) -> dict[str, Any] | None:
    pose = _values(row, (f"{name}.{part}" for part in columns_of(POSE_COLUMNS)))
    field = "qpos" if present["qpos"] else "mocap"
    return present | {field: pose, "qvel": np.zeros(len(present["qvel"]))} if pose else None


def _robot_in(row: Mapping[str, float], robot: PlacedRobot, present: dict[str, Any]) -> dict[str, Any] | None:
    base = robot.model.base
    positions = _values(row, (joint.name for joint in robot.scalar_joints))
    motion = _values(row, columns_of(BASE_COLUMNS) if base else ())
    if not row or positions is None or motion is None:
        return None
    qpos, qvel = np.array(present["qpos"]), np.zeros(len(present["qvel"]))
    qpos[[joint.qpos for joint in robot.scalar_joints]] = positions
    if base:
        qpos[base.qpos : base.qpos + 7] = motion[:7]
        qvel[base.qvel : base.qvel + 6] = motion[7:]
    return present | {"qpos": qpos, "qvel": qvel}


def _require_fit(recorder: Recorder) -> None:
    """Refuse at once what can be known before a rollout."""
    if stored := recorder.writer.schema:
        present = dataclasses.replace(stored, fps=recorder.fps, columns={**stored.columns, **recorder.robot_columns()})
        stored.require(present, recorder.writer.root)
