"""Videos, datasets and stored runs of episodes whose images and wording vary."""

import copy
import json

import numpy as np
import pytest

from helpers import write
from strands_robots.cli import main
from strands_robots.policies import Policy
from strands_robots.providers.mp4 import Mp4Writer
from strands_robots.simulation import Robot, unwrap

SPEC = """
extends: pick_cube
instruction: Take it.
wordings: [Lift it., Grab it.]
max_seconds: 0.08
hold_seconds: 0.02
cameras:
  front: {view: front, width: 64, height: 64}
"""
VARY = {"light": (0.5, 1.5), "colors": (0, 1), "textures": (0, 1), "distractors": (0, 4), "wording": "any"}
VARY |= {"camera_position": 0.05}


@pytest.fixture(autouse=True)
def _spec(scratch):
    write(scratch, {"short.yaml": SPEC})


class Watcher(Policy):
    provider_name = "watcher"

    def __init__(self, seen):
        self.seen = seen

    def clone(self):
        return Watcher(self.seen)

    def set_robot_state_keys(self, keys):
        pass

    def reset(self, seed=None):
        self.own = self.seen[seed] = []

    def get_actions(self, observation_dict, instruction, **kwargs):
        self.own.append(observation_dict["front"])
        return [{"base_yaw": 0.5}]


def spy(monkeypatch, owner, method):
    original = getattr(owner, method)
    given = []

    def noting(self, *arguments):
        given.append(copy.deepcopy(arguments))
        return original(self, *arguments)

    monkeypatch.setattr(owner, method, noting)
    return given


@pytest.mark.needs("lerobot")
@pytest.mark.parametrize("num_envs", [1, 3])
def test_a_video_and_a_dataset_have_what_the_policy_saw_and_was_told(monkeypatch, num_envs):
    from strands_robots.recording.writer import Writer

    frames = spy(monkeypatch, Mp4Writer, "write")
    rows = spy(monkeypatch, Writer, "add")
    seen = {}
    video = {"path": "short.mp4", "camera": "front", "width": 64, "height": 64, "fps": 50}
    with Robot("demo_arm") as sim:
        unwrap(sim.register_benchmark_from_file("short", "short.yaml"))
        unwrap(sim.start_recording(root="data", fps=50, environment_state=True))
        options = {"n_episodes": 4, "seed": 0, "num_envs": num_envs, "vary": VARY, "video": video}
        records = unwrap(sim.evaluate_benchmark("short", policy_object=Watcher(seen), **options))["episodes"]
        unwrap(sim.stop_recording())
    observed = np.array([seen[record["seed"]] for record in records])
    assert len({record["instruction"] for record in records}) > 1
    assert [task for _, task in rows] == [record["instruction"] for record in records for _ in range(4)]
    assert {len(row["observation.environment_state"]) for row, _ in rows} == {7}
    recorded = np.reshape([row["observation.images.front"] for row, _ in rows], observed.shape)
    np.testing.assert_array_equal(recorded, observed)
    filmed = [frame for (frame,) in frames if frame.shape == (64, 64, 3)]
    np.testing.assert_array_equal(np.reshape(filmed, observed.shape)[:, :-1], observed[:, 1:])


@pytest.mark.needs("lerobot")
def test_record_takes_vary():
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    vary = ["--vary", "wording=any", "--vary", "distractors=2", "--vary", "textures=1"]
    assert (
        main(["record", "short.yaml", "--policy", "hold", "--episodes", "6", "--seed", "0", "--out", "data", *vary])
        == 0
    )
    dataset = LeRobotDataset("local/any", root="data", video_backend="pyav")
    assert {dataset[4 * episode]["task"] for episode in range(6)} == {"Take it.", "Lift it.", "Grab it."}


def test_runs_with_distractors_can_be_compared_and_run_again(capsys):
    line = ["short.yaml", "--policy", "hold", "--episodes", "3", "--vary", "distractors=1:4", "--vary", "wording=any"]
    assert main(["compare", *line, "--policy", "mock", "--failure-videos", "0"]) == 0
    assert main(["eval", *line, "--out", "out"]) == 0
    capsys.readouterr()
    assert main(["eval", *line, "--out", "out", "--rerun", "1"]) == 0
    assert "It repeats the stored record." in capsys.readouterr().out


@pytest.mark.needs("lerobot")
def test_a_dataset_keeps_each_episodes_values(scratch):
    line = ["record", "short.yaml", "--episodes", "2", "--seed", "0", "--cameras", "--out", "data"]
    assert main([*line, "--vary", "cube.mass=1:2"]) == 0
    stored = [json.loads(path.read_text()) for path in sorted(scratch.glob("data/meta/strands_robots/episode-*"))]
    sim = Robot("demo_arm")
    unwrap(sim.register_benchmark_from_file("short", "short.yaml"))
    report = unwrap(sim.evaluate_benchmark("short", n_episodes=2, seed=0, vary={"cube.mass": (1, 2)}))
    assert [notes["variations"] for notes in stored] == [record["variations"] for record in report["episodes"]]
