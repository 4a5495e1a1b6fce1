"""Filming and recording change no episode, and give the same pictures and rows at any number of environments."""

import copy
from pathlib import Path

import av
import numpy as np
import pytest

from helpers import printed, write
from strands_robots.cli import main
from strands_robots.providers.mp4 import Mp4Writer
from strands_robots.simulation import Robot, unwrap

SPEC = """
default_robot: demo_arm
max_steps: 30
start: {keyframe: $home, joint_noise: 0.2}
objects:
  cube: {position: [0.4, 0, 0.2], color: [1, 0, 0], randomize: {y: [-0.1, 0.1], z: [0, 0.6]}}
cameras:
  front: {position: [1.2, 0.5, 0.8], target: [0.2, 0, 0.2], width: 64, height: 48}
success: {predicate: body_below_z, body: cube, z: 0.05}
failure: {predicate: inside_region, body: cube, min: [0, 0.03, 0], max: [1, 1, 0.1]}
"""


@pytest.fixture(autouse=True)
def _spec(scratch):
    write(scratch, {"drop.yaml": SPEC})


def spy(monkeypatch, owner, method):
    """Collects the first argument of each call. Pictures are compared there, since x264 does not always repeat."""
    original = getattr(owner, method)
    given = []

    def noting(self, first, *others):
        given.append(copy.deepcopy(first))
        return original(self, first, *others)

    monkeypatch.setattr(owner, method, noting)
    return given


def length(path):
    with av.open(str(path)) as video:
        return sum(1 for _ in video.decode())


def engine(backend="mujoco"):
    sim = Robot("demo_arm", backend, num_envs=3 if backend == "mujoco" else 1)
    unwrap(sim.randomize(randomize_colors=True, seed=0))
    unwrap(sim.register_benchmark_from_file("drop", "drop.yaml"))
    return sim


def evaluate(sim, num_envs, **options):
    report = unwrap(sim.evaluate_benchmark("drop", n_episodes=7, seed=0, num_envs=num_envs, **options))
    assert report["num_envs"] == num_envs, report["sequential_reason"]
    return report


@pytest.mark.parametrize("rate", [50, 30])
def test_videos_are_those_of_one_episode_at_a_time(monkeypatch, rate):
    frames = spy(monkeypatch, Mp4Writer, "write")

    def film(num_envs):
        frames.clear()
        video = {"path": f"{num_envs}/drop.mp4", "camera": "front", "width": 64, "height": 48, "fps": 20}
        report = evaluate(engine(), num_envs, video=video, control_frequency=rate)
        return report["episodes"], list(map(length, report["video_paths"])), [frame.tobytes() for frame in frames]

    records, lengths, pictures = film(4)
    assert (records, lengths, pictures) == film(1)
    assert records == evaluate(engine(), 4, control_frequency=rate)["episodes"]
    assert len({record["steps"] for record in records}) > 2, "so that they end out of order"
    assert len(set(pictures)) == sum(lengths)


def test_newton_films_side_by_side_too():
    report = evaluate(engine("newton"), 2, video={"path": "drop.mp4", "width": 32, "height": 32, "fps": 50})
    assert report["episodes"] == evaluate(engine("newton"), 2)["episodes"]
    assert [length(path) for path in report["video_paths"]] == [record["steps"] for record in report["episodes"]]


def test_eval_with_video_runs_side_by_side():
    plain = printed("eval", "drop.yaml", "--episodes", 4)
    filmed = printed("eval", "drop.yaml", "--episodes", 4, "--video")
    assert (filmed["evaluation_path"], filmed["num_envs"], len(filmed["video_paths"])) == ("batched", 4, 4)
    assert filmed["episodes"] == plain["episodes"]


def dataset(root):
    """Its rows, as LeRobot reads them, and the lengths of its videos."""
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    stored = LeRobotDataset("local/any", root=root, video_backend="pyav").hf_dataset
    rows = [{key: np.asarray(value).tolist() for key, value in row.items()} for row in stored]
    return rows, [length(path) for path in sorted(Path(root).rglob("*.mp4"))]


@pytest.mark.needs("lerobot")
@pytest.mark.parametrize("successes_only", [False, True])
def test_a_dataset_is_that_of_one_episode_at_a_time(monkeypatch, successes_only):
    from strands_robots.recording.writer import Writer

    added = spy(monkeypatch, Writer, "add")

    def record(num_envs):
        added.clear()
        sim = engine()
        evaluate(sim, num_envs)  # which puts the camera in the world
        options = {"fps": 30, "cameras": ["front"], "environment_state": True, "successes_only": successes_only}
        unwrap(sim.start_recording(root=f"data{num_envs}", **options))
        records = evaluate(sim, num_envs)["episodes"]
        unwrap(sim.stop_recording())
        return records, dataset(f"data{num_envs}"), [row["observation.images.front"].tobytes() for row in added]

    records, (rows, lengths), pictures = record(4)
    *alone, pictures_alone = record(1)
    assert [records, (rows, lengths)] == alone
    assert pictures == [picture for picture in pictures_alone if not successes_only or picture in pictures]
    assert records == evaluate(engine(), 4, control_frequency=30)["episodes"]
    kept = [record["steps"] for record in records if record["success"] or not successes_only]
    assert lengths == np.bincount([row["episode_index"] for row in rows]).tolist() == kept
    assert len(pictures) == sum(kept), "what is not kept is not rendered"
    assert 0 < sum(record["success"] for record in records) < 7


@pytest.mark.needs("lerobot")
def test_record_runs_side_by_side(monkeypatch):
    from strands_robots.backends.mujoco import MuJoCoPhysics

    step = MuJoCoPhysics.step
    sizes = []

    def counted(physics, n_steps):
        sizes.append(physics.num_envs)
        return step(physics, n_steps)

    monkeypatch.setattr(MuJoCoPhysics, "step", counted)
    assert main(["record", "drop.yaml", "--episodes", "5", "--out", "together"]) == 0
    assert set(sizes) == {5}
    assert main(["record", "drop.yaml", "--episodes", "5", "--out", "alone", "--num-envs", "1"]) == 0
    assert dataset("together") == dataset("alone")
