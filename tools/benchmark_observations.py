"""The benchmark's cases for policies that users write, and for filming and recording them."""

from __future__ import annotations

import contextlib
import functools
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import mujoco
import numpy as np
from mujoco.batch import Batch

from benchmark_parts import Case, timed
from strands_robots.backends.mujoco import MuJoCoPhysics
from strands_robots.core.machine import usable_cores
from strands_robots.engine.renderer import Renderer
from strands_robots.evaluation.films import films_on
from strands_robots.policies import Policy
from strands_robots.simulation import Robot, SimEngine, unwrap
from strands_robots.simulation.physics import State, View

CAMERAS = {"left": [0.5, -0.6, 0.6], "right": [0.5, 0.6, 0.6]}


def _unread(robot: str) -> Case:
    """The function commands what `hold` does, and its observations have the robot's own cameras."""
    sim = Robot(robot)
    events: list[Any] = []
    unwrap(sim.run_policy(policy_provider="hold", n_steps=1, fast_mode=True, observer=events.append))
    _, step, _ = events
    cameras = sim.describe_robot(robot).cameras
    ends = []

    def function(observation: dict[str, Any]) -> Any:
        return step.action

    def run(**policy: Any) -> float:
        unwrap(sim.reset())
        seconds = timed(lambda: unwrap(sim.run_policy(n_steps=500, fast_mode=True, **policy)))
        ends.append(sim.get_observation(skip_images=True))
        np.testing.assert_equal(ends[-1], ends[0], "the two did different physics")
        return seconds

    np.testing.assert_array_less(0, len(cameras.keys() & sim.get_observation().keys()), "it has no camera to skip")
    job = f"a function that reads no image, on {robot} / hold"
    return Case(job, lambda: run(policy_provider="hold"), lambda: run(policy_object=function), 1.5)


def unread_so101() -> Case:
    return _unread("so101")


def unread_aloha() -> Case:
    return _unread("aloha")


class Episode(NamedTuple):
    """What the physics was given in one episode."""

    start: State
    controls: list[Any]


@contextlib.contextmanager
def _noting_episodes() -> Iterator[list[Episode]]:
    """Of those that run one at a time."""
    episodes: list[Episode] = []
    step = MuJoCoPhysics.step

    def note(physics: MuJoCoPhysics, n_steps: int) -> Any:
        if not physics._batch.time[0]:
            episodes.append(Episode(State(*map(np.copy, physics.read_state())), []))
        episodes[-1].controls.append(physics._controls[0].copy())
        return step(physics, n_steps)

    with mock.patch.object(MuJoCoPhysics, "step", note):
        yield episodes


def _bare_steps(model: Any, episode: Episode, look: Callable[[Any], object] | None = None) -> Any:
    """Steps through an episode at 50 Hz, and calls `look` on the data before each action. Returns the last `qpos`."""
    data = _data_of(model)
    mujoco.mj_resetData(model, data)
    data.qpos = episode.start.qpos[0]
    substeps = round(0.02 / model.opt.timestep)
    for row in episode.controls:
        if look:
            look(data)
        data.ctrl[:] = row
        mujoco.mj_step(model, data, substeps)
    return data.qpos


_data_of = functools.cache(mujoco.MjData)


def _require_same_end(qpos: Any, sim: SimEngine) -> None:
    ours = sim._world.built().state().qpos[0]
    np.testing.assert_allclose(qpos, ours, atol=1e-6, err_msg="the two did different physics")


def _with_two_cameras(robot: str, **options: Any) -> tuple[SimEngine, Callable[[Any], list[Any]]]:
    """An engine, and what draws those two from an `MjData` with our renderer alone."""
    sim = Robot(robot, **options)
    for name, position in CAMERAS.items():
        unwrap(sim.add_camera(name, position, [0.1, 0, 0.1], fov=45, width=224, height=224))
    built = sim._world.built()
    renderer = Renderer(built.layout.model, shadows=False)
    views = [View(0, sim.get_camera_params(name)) for name in CAMERAS]
    start = built.copy_state()

    def draw(data: Any) -> list[Any]:
        state = start._replace(qpos=data.qpos[None])
        return [renderer.render_batch(state, [view], depth=False, looks={})[0][0] for view in views]

    return sim, draw


def two_cameras_read() -> Case:
    """ALOHA's own cameras are in the observations too."""
    sim, draw = _with_two_cameras("aloha", keyframe="neutral_pose")
    last_frames = {}

    def policy(observation: dict[str, Any]) -> Any:
        last_frames["ours"] = [observation[name] for name in CAMERAS]
        return {"left/waist": 0.5, "right/elbow": 0.5}

    def ours() -> float:
        unwrap(sim.reset())
        return timed(lambda: unwrap(sim.run_policy(policy_object=policy, n_steps=50, fast_mode=True)))

    with _noting_episodes() as episodes:
        ours()
    model = sim._world.built().layout.model

    def bare() -> float:
        seconds = timed(lambda: _bare_steps(model, episodes[0], lambda data: last_frames.update(bare=draw(data))))
        np.testing.assert_array_equal(last_frames["bare"], last_frames["ours"], "the two drew different pictures")
        return seconds

    return Case("reading two of ALOHA's cameras / mj_step and those frames", bare, ours, 1.25, rounds=7)


class Replay(Policy):
    """Returns one stored action on each step, as a policy that costs nothing would."""

    provider_name = "replay"

    def __init__(self, controls_by_seed: dict[int, list[Any]]) -> None:
        self._controls_by_seed = controls_by_seed

    def set_robot_state_keys(self, robot_state_keys: list[str]) -> None:
        pass

    def reset(self, seed: int | None = None) -> None:
        self._controls = iter(self._controls_by_seed[seed or 0])

    def __call__(self, observation: dict[str, Any]) -> Any:
        return next(self._controls)

    def get_actions(self, observation_dict: dict[str, Any], instruction: str, **kwargs: Any) -> Any:
        return [self(observation_dict)]

    def clone(self) -> Replay:
        return Replay(self._controls_by_seed)


def _cpu_timed(work: Callable[[], object]) -> float:
    """The seconds of all threads. A policy's Python runs on one core, however many step the physics."""
    started = time.process_time()
    work()
    return time.process_time() - started


def _picking(robot: str) -> tuple[SimEngine, list[Episode], Replay, Callable[[Any], float]]:
    """The expert's 32 episodes of `pick_cube`, a policy that repeats them, and what times a policy on those."""
    sim = Robot(robot)
    options = {"n_episodes": 32, "seed": 0}
    with _noting_episodes() as episodes:
        report = unwrap(sim.evaluate_benchmark("pick_cube", policy_provider="scripted", num_envs=1, **options))
    keys = sim.robot_action_keys(robot)
    actions = [[dict(zip(keys, row.tolist(), strict=True)) for row in episode.controls] for episode in episodes]
    replay = Replay({record["seed"]: own for record, own in zip(report["episodes"], actions, strict=True)})

    def evaluate(policy: Any) -> float:
        reports = []
        seconds = _cpu_timed(
            lambda: reports.append(sim.evaluate_benchmark("pick_cube", policy_object=policy, **options))
        )
        steps = [record["steps"] for record in unwrap(reports[0])["episodes"]]
        np.testing.assert_equal(steps, [len(episode.controls) for episode in episodes], "they took different steps")
        return seconds

    return sim, episodes, replay, evaluate


def function_policy(robot: str = "demo_arm") -> Case:
    sim, episodes, replay, evaluate = _picking(robot)
    model = sim._world.built().layout.model

    def bare() -> float:
        seconds = _cpu_timed(lambda: [_bare_steps(model, episode) for episode in episodes])
        _require_same_end(_data_of(model).qpos, sim)
        return seconds

    job = f"a function in pick_cube on {robot} / bare mj_step, CPU time"
    return Case(job, bare, lambda: evaluate(replay.__call__), 1.8 if robot == "demo_arm" else math.inf, rounds=7)


def function_policy_so101() -> Case:
    return function_policy("so101")


def class_policy() -> Case:
    sim, episodes, replay, evaluate = _picking("demo_arm")
    model = sim._world.built().layout.model
    batch = Batch(model, len(episodes), usable_cores(), persistent=True)
    lengths = np.array([len(episode.controls) for episode in episodes])
    running = [np.flatnonzero(lengths > step) for step in range(lengths.max())]
    controls = [np.array([episodes[env].controls[step] for env in envs]) for step, envs in enumerate(running)]
    substeps = round(0.02 / model.opt.timestep)
    ctrl = batch.ctrl
    qpos = batch.qpos

    def loop() -> None:
        for envs, rows in zip(running, controls, strict=True):
            ctrl[envs] = rows
            batch.step(envs, substeps)

    def bare() -> float:
        batch.reset()
        qpos[:] = [episode.start.qpos[0] for episode in episodes]
        seconds = _cpu_timed(loop)
        _require_same_end(qpos[-1], sim)
        return seconds

    job = "32 instances of a class in pick_cube / bare mujoco.batch, CPU time"
    return Case(job, bare, lambda: evaluate(replay), 1.8, rounds=7)


def failure_videos() -> Case:
    """Three episodes of 8 s, in all of which the arm waves and misses."""

    def run(videos: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            line = [sys.executable, "-m", "strands_robots.cli", "eval", "pick_cube", "--robot", "so101"]
            line += ["--episodes", "3", "--failure-videos", str(videos), "--out", folder]
            seconds = timed(lambda: subprocess.run(line, capture_output=True, check=True))
            np.testing.assert_equal(sum(map(len, films_on(Path(folder, "report.html")))), videos)
        return seconds

    return Case("eval --out on so101, filming three misses / without", lambda: run(0), lambda: run(3), 3, rounds=3)


def recording_two_cameras() -> Case:
    """The floor encodes as LeRobot does, and writes no table and no statistics."""
    import av
    from lerobot.configs.video import RGBEncoderConfig

    sim, draw = _with_two_cameras("so101")
    model = sim._world.built().layout.model
    encoder = RGBEncoderConfig(vcodec="h264")
    never = {"predicate": "joint_above", "joint": "gripper", "value": 9}

    def record(folder: str, num_envs: int | None = None) -> None:
        unwrap(sim.start_recording(root=f"{folder}/data", fps=50, task="wave", cameras=list(CAMERAS)))
        unwrap(sim.eval_policy(n_episodes=3, max_steps=100, success_when=never, num_envs=num_envs))
        np.testing.assert_equal(unwrap(sim.stop_recording())["frames"], 300)

    def encode(folder: str, episode: Episode) -> None:
        with contextlib.ExitStack() as stack:
            files = [stack.enter_context(av.open(f"{folder}/{name}.mp4", "w")) for name in CAMERAS]
            settings = {"width": 224, "height": 224, "pix_fmt": encoder.pix_fmt}
            options = encoder.get_codec_options(as_strings=True)
            streams = [file.add_stream(encoder.vcodec, 50, options=options, **settings) for file in files]

            def look(data: Any) -> None:
                for stream, rgb in zip(streams, draw(data), strict=True):
                    stream.container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, format="rgb24")))

            _require_same_end(_bare_steps(model, episode, look), sim)
            for stream in streams:
                stream.container.mux(stream.encode())

    def in_scratch(work: Callable[[str], object]) -> float:
        with tempfile.TemporaryDirectory() as folder:
            return timed(lambda: work(folder))

    with _noting_episodes() as episodes:
        in_scratch(functools.partial(record, num_envs=1))

    def bare() -> float:
        return in_scratch(lambda folder: [encode(folder, episode) for episode in episodes])

    job = "recording two cameras on so101 / mj_step, those frames and H.264"
    return Case(job, bare, lambda: in_scratch(record), 1.6, rounds=3)


CASES = (
    unread_so101,
    unread_aloha,
    two_cameras_read,
    function_policy,
    function_policy_so101,
    class_policy,
    failure_videos,
    recording_two_cameras,
)
