"""A dataset that is recorded through an interface holds what a policy sees and says through it."""

import json
from pathlib import Path

import av
import numpy as np
import pytest

from helpers import complaint, position, printed, refused, write
from strands_robots.cli import main
from strands_robots.interfaces import load_interface
from strands_robots.simulation import Robot, unwrap

pytestmark = [pytest.mark.needs("lerobot"), pytest.mark.usefixtures("scratch")]

SMALL = {
    "extends": "libero",
    "cameras": {"observation/image": {"view": "front", "width": 64, "height": 64, "aspect": [2, 1], "mirror": True}},
}


def record(*arguments):
    assert main(["record", "pick_cube", "--policy", "scripted", "--seed", "5", *map(str, arguments)]) == 0


def rows(root, feature):
    from strands_robots.recording.reader import data_files, read_columns

    return np.vstack([read_columns(path, [feature])[feature] for path in data_files(Path(root))])


def frames(root, camera):
    with av.open(next(Path(root).glob(f"videos/*.{camera}/*/*.mp4"))) as video:
        return np.array([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])


@pytest.mark.parametrize(
    ("preset", "robot", "rate", "last_column"),
    [
        ("libero", "panda", 20, "gripper"),
        ("droid", "panda", 15, "gripper"),
        ("so_follower", "so101", 30, "gripper.pos"),
    ],
)
def test_demonstrations_in_a_preset_play_back_through_it(real, preset, robot, rate, last_column):
    record("--robot", real(robot), "--interface", preset, "--episodes", 4, "--out", "demos", "--cameras")
    info = json.loads(Path("demos/meta/info.json").read_text())
    assert (info["fps"], info["features"]["action"]["names"][-1]) == (rate, last_column)
    report = printed("eval", "pick_cube", "--robot", robot, "--policy", "demos", "--seed", 5, "--episodes", 4)
    assert (report["n_success"], report["interface"]["name"], report["control_frequency"]) == (4, preset, rate)
    assert sum(episode["steps"] for episode in report["episodes"]) == info["total_frames"]


def test_playback_refuses_a_start_that_was_not_recorded():
    record("--episodes", 1, "--out", "demos")
    assert printed("eval", "pick_cube", "--policy", "demos", "--seed", 5, "--episodes", 1)["n_success"] == 1
    assert "--seed that it was recorded with" in complaint("eval", "pick_cube", "--policy", "demos")


def test_rows_are_the_same_alone_and_side_by_side(scratch):
    write(scratch, {"small.json": json.dumps(SMALL)})
    for count in (1, 3):
        record("--interface", "small.json", "--episodes", 3, "--num-envs", count, "--out", f"by{count}")
    for feature in ("observation.state", "action"):
        assert np.array_equal(rows("by1", feature), rows("by3", feature))
    assert np.array_equal(frames("by1", "image"), frames("by3", "image"))


def test_a_policys_rows_are_what_it_saw_and_what_took_effect():
    seen = []

    def policy(observation):
        seen.append(observation)
        return [0.1, 5, 0, 0, 0, 0, 0.3]

    with Robot("demo_arm", keyframe="home") as sim:
        unwrap(sim.start_recording(root="demos", interface=SMALL))
        unwrap(sim.run_policy(policy_object=policy, n_steps=6, fast_mode=True))
        unwrap(sim.stop_recording())
    assert np.array_equal(rows("demos", "observation.state"), [o["observation/state"] for o in seen])
    assert rows("demos", "action") == pytest.approx(np.array([[0.1, 1, 0, 0, 0, 0, 1]] * 6))
    shown = np.array([o["observation/image"] for o in seen]).astype(float)
    assert np.abs(frames("demos", "image") - shown).mean() < 4 < np.abs(shown[0] - shown[0].mean()).mean()


def test_a_replay_goes_through_the_datasets_interface():
    with Robot("demo_arm") as sim:
        unwrap(sim.start_recording(root="demos", interface="droid", cameras=[]))
        unwrap(sim.evaluate_benchmark("pick_cube", policy_provider="scripted", seed=0))
        unwrap(sim.stop_recording())
        lifted = position(sim, "cube")
        unwrap(sim.reset())
        report = unwrap(sim.replay_episode("local/demos", root="demos", speed=1000))
        assert report["interface"]["name"] == "droid"
        assert position(sim, "cube") == pytest.approx(lifted, abs=1e-6)
        assert lifted[2] > 0.06


def test_real_motors_actions_replay_only_with_an_interface(real):
    with Robot(real("so101")) as sim:
        unwrap(sim.start_recording(root="demos", interface="so_follower", cameras=[]))
        unwrap(sim.run_policy(policy_object=Still([30, 0, 0, 0, 0, 50]), n_steps=30, fast_mode=True))
        unwrap(sim.stop_recording())
        info = json.loads(Path("demos/meta/info.json").read_text())
        del info["features"]["action"]["info"]  # as real hardware records it
        Path("demos/meta/info.json").write_text(json.dumps(info))
        unwrap(sim.reset())
        refused(sim.replay_episode("local/demos", root="demos"), "interface='so_follower'")
        unwrap(sim.replay_episode("local/demos", root="demos", speed=1000, interface="so_follower"))
        assert sim.get_observation()["shoulder_pan"] == pytest.approx(np.radians(30), abs=0.01)


class Still:
    required_cameras = ()

    def __init__(self, action):
        self.action = action

    def __call__(self, observation):
        return self.action


def test_another_interface_is_refused_by_a_recording_and_by_its_dataset():
    halved = load_interface("libero").as_json()
    halved["action"][0]["scale"] /= 2
    with Robot("demo_arm", keyframe="home") as sim:
        unwrap(sim.start_recording(root="demos", interface="libero", cameras=[]))
        refused(sim.run_policy(interface="droid", n_steps=1), "recording has the interface 'libero'")
        unwrap(sim.run_policy(interface={"extends": "libero", "horizon": 1}, n_steps=2, fast_mode=True))
        unwrap(sim.stop_recording())
        refused(sim.start_recording(root="demos", fps=20), "interface is 'libero', not none")
        refused(sim.start_recording(root="demos", interface=halved), "'libero' has changed")
        refused(sim.start_recording(root="demos", interface="libero", cameras=["side"]), "'side'", "wrist")
        unwrap(sim.verify_dataset_episodes(1))


def test_a_recording_does_not_put_its_own_rate_in_place_of_a_declared_one():
    with Robot("demo_arm", keyframe="home") as sim:
        unwrap(sim.start_recording(root="demos"))
        refused(sim.run_policy(interface="libero", n_steps=1), "30 fps", "20 Hz")
        unwrap(sim.stop_recording())


def test_results_do_not_resume_under_a_changed_interface(scratch):
    write(scratch, {"small.json": json.dumps(SMALL)})
    line = ("eval", "reach", "--policy", "scripted", "--interface", "small.json", "--out", "results")
    printed(*line, "--episodes", 2)
    assert printed(*line, "--episodes", 3)["interface"]["name"] == "small"
    write(scratch, {"small.json": json.dumps(SMALL | {"horizon": 1})})
    assert "interface" in complaint(*line, "--episodes", 4)
