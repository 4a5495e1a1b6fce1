"""Every dataset is read back with LeRobot's own reader."""

import json
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

from helpers import python, refused
from strands_robots.cli import main
from strands_robots.policies import MockPolicy, PDGains
from strands_robots.simulation import Robot, RunPolicyStep, unwrap

pytestmark = [pytest.mark.needs("lerobot"), pytest.mark.usefixtures("scratch")]

CAMERA = {"position": [0.9, 0.5, 0.6], "target": [0.2, 0, 0.1], "width": 64, "height": 48}
FRONT = "observation.images.front"


def read(root="data"):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    return LeRobotDataset("local/any", root=root, video_backend="pyav")


def column(dataset, key):
    return np.array([np.asarray(row[key]) for row in dataset.hf_dataset])


def lengths(root="data"):
    dataset = read(root)
    assert column(dataset, "index").tolist() == list(range(len(dataset)))
    counted = np.bincount(column(dataset, "episode_index")).tolist()
    assert counted == list(dataset.meta.episodes["length"])
    return counted


def record(sim, *steps, **options):
    unwrap(sim.start_recording(**{"root": "data", "fps": 50, "task": "wave"} | options))
    for count in steps:
        unwrap(sim.run_policy(n_steps=count, fast_mode=True))
        unwrap(sim.save_episode())
    return unwrap(sim.stop_recording())


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("backend", ["mujoco", "newton"])
def test_episodes_keep_their_lengths_and_their_frames(backend):
    """A frame is the one that the camera saw at that row."""
    sim = Robot("demo_arm", backend, keyframe="home")
    unwrap(sim.add_camera("front", **CAMERA))
    first = sim.get_observation()["front"]
    record(sim, 3, 5, 7, 1, cameras=["front"])
    assert lengths() == [3, 5, 7, 1]
    assert unwrap(sim.verify_dataset_episodes(4))["total_frames_per_ep"] == [3, 5, 7, 1]
    refused(sim.verify_dataset_episodes(20), "has 4 episodes")
    rows = [read()[i] for i in (0, 15)]
    assert [row["task"] for row in rows] == ["wave"] * 2
    errors = [np.abs(255 * row[FRONT].permute(1, 2, 0).numpy() - first).mean() for row in rows]
    assert errors[0] < min(10, errors[1])  # of 255; the video is lossy


@pytest.mark.parametrize("fps", [50, 30])
def test_a_row_has_the_time_and_the_state_just_before_its_action(arm, fps):
    """The policy gives chunks of 8."""
    times = [0.0]
    states = [arm.get_observation(skip_images=True)]
    actions = []

    def watch(event):
        if isinstance(event, RunPolicyStep):
            times.append(event.sim_time_s)
            states.append(arm.get_observation(skip_images=True))
            actions.append(event.action)

    unwrap(arm.start_recording(root="data", fps=fps, cameras=[]))
    refused(arm.run_policy(n_steps=2, control_frequency=25), f"{fps} fps")
    unwrap(arm.run_policy(n_steps=40, fast_mode=True, observer=watch))
    unwrap(arm.stop_recording())
    dataset = read()
    assert column(dataset, "timestamp") == pytest.approx(times[:-1], abs=arm.physics_timestep() / 2)
    for key, expected in (("observation.state", states[:-1]), ("action", actions)):
        table = [[row[name] for name in dataset.features[key]["names"]] for row in expected]
        assert column(dataset, key) == pytest.approx(np.array(table), abs=1e-6)


def test_a_slow_encoder_drops_no_frame(arm, monkeypatch):
    import av
    from lerobot.datasets.compute_stats import RunningQuantileStats

    update = RunningQuantileStats.update
    calls = []
    monkeypatch.setattr(
        RunningQuantileStats, "update", lambda *a: (calls.append(time.sleep(0.3 * (len(calls) < 3))), update(*a))
    )
    unwrap(arm.add_camera("front", **CAMERA))
    record(arm, 100, cameras=["front"])
    assert len(calls) >= 100, "the encoder's thread was not the one that was slowed"
    with av.open(str(read().root / read().meta.get_video_file_path(0, FRONT))) as video:
        assert sum(1 for _ in video.decode(video=0)) == 100


def test_saved_episodes_survive_sigkill(arm):
    script = f"""if True:
        import os
        from strands_robots.simulation import Robot
        sim = Robot("demo_arm")
        sim.add_camera("front", **{CAMERA})
        sim.start_recording(root="data", fps=50, cameras=["front"])
        sim.eval_policy(n_episodes=3, max_steps=10, on_frame=lambda step, *_: step == 25 and os.kill(os.getpid(), 9))
    """
    assert subprocess.run([sys.executable, "-c", script], timeout=300).returncode == -signal.SIGKILL
    assert lengths() == [10, 10]
    unwrap(arm.add_camera("front", **CAMERA))
    record(arm, 4, cameras=["front"])
    assert (lengths(), read()[23][FRONT].shape) == ([10, 10, 4], (3, 48, 64))


def test_a_full_disk_is_an_error_and_keeps_what_was_saved(arm):
    resource = pytest.importorskip("resource")
    unwrap(arm.start_recording(root="data", fps=50, cameras=[]))
    unwrap(arm.eval_policy(max_steps=5))
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, before[1]))
    try:
        result = arm.eval_policy(max_steps=200, n_episodes=2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    facts = refused(result, "cannot be written")
    assert (facts["episodes_saved"], facts["recording_save_error"]) == (0, facts["error"])
    refused(arm.stop_recording(), "lost")
    assert lengths() == [5]


def test_a_dataset_is_added_to_and_replaced_only_when_asked(arm, scratch):
    record(arm, 3, cameras=[])
    assert record(arm, 4, cameras=[])["dataset_episode_indices"] == [1]
    before = files(scratch)
    refused(arm.start_recording(root="data", fps=25, cameras=[]), "fps is 50")
    refused(Robot("demo_quadruped").start_recording(root="data", fps=50), "observation.state")
    unwrap(arm.start_recording(root="data", fps=50, cameras=[], environment_state=True))
    refused(Robot("demo_arm").start_recording(root="data", fps=50), "Another recording")
    refused(arm.run_policy(n_steps=2), "environment_state is absent")
    unwrap(arm.stop_recording())
    assert (files(scratch), lengths()) == (before, [3, 4])
    refused(arm.start_recording(root=".", overwrite=True), "left alone")
    record(arm, 2, cameras=[], overwrite=True)
    assert lengths() == [2]


def test_several_robots_share_rows_and_replay_alone(arm):
    unwrap(arm.add_robot("twin", data_config="demo_arm", position=[0, 1, 0]))
    unwrap(arm.start_recording(root="data", fps=50, cameras=[]))
    unwrap(arm.run_multi_policy({"arm": MockPolicy(0.2), "twin": MockPolicy()}, n_steps=20, fast_mode=True))
    unwrap(arm.stop_recording())
    names = read().features["action"]["names"]
    end = arm.get_observation("twin", skip_images=True)
    assert (lengths(), names[0], names[7]) == ([20], "arm__base_yaw", "twin__base_yaw")
    unwrap(arm.replay_episode("local/any", "twin", root="data", speed=100))
    assert arm.get_observation("twin", skip_images=True) == pytest.approx(end, abs=1e-3)


@pytest.mark.parametrize("backend", ["mujoco", "newton"])
@pytest.mark.parametrize("task", ["pick_cube", "go2_walk_forward"])
def test_a_replay_repeats_the_joint_trajectory(real, pretrained, backend, task):
    """In another engine instance, which has not seen the policy or its PD gains."""
    walks = task != "pick_cube"
    robot = real("unitree_go2") if walks else "demo_arm"
    policy = ("onnx", {"path": pretrained("go2")}) if walks else ("scripted", {})
    sim = Robot(robot, backend)
    fresh = Robot(robot, backend)
    unwrap(sim.start_recording(root="data", fps=50, cameras=[]))
    assert unwrap(sim.evaluate_benchmark(task, None, *policy, seed=1))["n_success"] == 1
    unwrap(sim.stop_recording())
    unwrap(fresh.evaluate_benchmark(task, policy_provider="hold", episode_indices=[]))
    unwrap(fresh.start_recording(root="again", fps=50, cameras=[]))
    unwrap(fresh.replay_episode("local/any", root="data", speed=1000))
    unwrap(fresh.stop_recording())
    recorded, replayed = (
        column(read(root), "observation.state")[:, : 12 if walks else None] for root in ("data", "again")
    )
    print("largest gap", np.abs(recorded - replayed).max())
    assert np.ptp(recorded, axis=0).max() > 0.3
    assert replayed == pytest.approx(recorded, abs=1e-3)
    assert fresh.describe_robot(robot).drives == {}


def test_other_gains_are_another_schema():
    sim = Robot("demo_quadruped", keyframe="home")
    record(sim, 2, cameras=[])
    unwrap(sim.set_joint_drives(dict.fromkeys(sim.robot_action_keys("demo_quadruped"), PDGains(30, 1))))
    unwrap(sim.start_recording(root="data", fps=50, cameras=[]))
    refused(sim.run_policy(n_steps=2), "PD gains")


def test_local_paths_never_touch_the_network(arm, monkeypatch):
    import huggingface_hub

    calls = []
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    for owner, name in ((socket, "getaddrinfo"), (socket.socket, "connect"), (huggingface_hub, "snapshot_download")):
        monkeypatch.setattr(owner, name, lambda *arguments, **_: calls.append(arguments))
    record(arm, 2, repo_id="someone/demos", cameras=[])
    record(arm, 2, repo_id="someone/demos", cameras=[])
    unwrap(arm.replay_episode("data", speed=100))
    refused(arm.replay_episode("someone/demos", root="missing"), "no LeRobot dataset")
    refused(arm.replay_episode("local/missing"), "no LeRobot dataset")
    refused(arm.replay_episode("data", episode=2), "no episode 2")
    refused(arm.run_policy(policy_provider="lerobot", policy_config={"path": "data/missing"}), "no LeRobot checkpoint")
    assert calls == []


def test_the_command_keeps_successes_and_never_repeats_a_start(scratch, capsys):
    ball = {"is_static": True, "collides": False, "position": [1, 0, 0.5], "randomize": {"z": [-0.1, 0.1]}}
    spec = {"name": "coin", "default_robot": "demo_arm", "max_steps": 3, "objects": {"ball": ball}}
    (scratch / "t.json").write_text(
        json.dumps(spec | {"success": {"predicate": "body_above_z", "body": "ball", "z": 0.5}})
    )
    line = ["record", "t.json", "--episodes", "3", "--out", "data", "--environment-state", "--successes-only"]
    assert (main(line), main(line)) == (0, 0)
    dataset = read()
    assert dataset.features["observation.environment_state"]["names"][2] == "ball.pos.z"
    heights = set(column(dataset, "observation.environment_state")[:, 2])
    assert (len(heights), min(heights) > 0.5) == (6, True)
    assert main(["record", "reach", "--policy", "hold", "--episodes", "1", "--out", "none", "--successes-only"]) == 1
    assert "Only 0 of 10" in capsys.readouterr().err


def test_without_an_extra_each_feature_gives_its_install_command():
    script = """
        import sys
        sys.modules.update(dict.fromkeys("lerobot strands foxglove ray stable_baselines3 gymnasium".split()))
        from strands_robots.cli import main
        from strands_robots.simulation import Robot, result_text
        sys.stderr = sys.stdout
        sim = Robot("demo_arm")
        print(result_text(sim.start_recording()), result_text(sim.replay_episode("local/x")), sep="\\n")
        print(result_text(sim.run_policy(policy_provider="lerobot", policy_config={"path": "."})))
        main(["record", "reach", "--out", "data"])
        main(["eval", "reach", "--ray"])
        for feature in (lambda: Robot("demo_arm", foxglove=True), lambda: __import__("strands_robots.agent")):
            try:
                feature()
            except ImportError as error:
                print(error)
    """
    extras = [line.partition("pip install 'strands-robots-bench[")[2] for line in python(script).splitlines()]
    assert extras == [f"{name}]'" for name in ("lerobot",) * 4 + ("ray", "foxglove", "agent")]


@pytest.mark.needs("strands")
def test_nothing_else_imports_torch():
    script = """
        import sys
        import strands_robots.agent, strands_robots.foxglove
        from strands_robots.cli import main
        main(["eval", "reach", "--policy", "scripted", "--episodes", "2", "--out", "out"])
        print("torch" in sys.modules)
    """
    assert python(script).endswith("False")


def test_lerobot_can_be_imported_after_a_frame_was_rendered():
    """Mesa and Triton each bring an LLVM."""
    script = """
        from strands_robots.simulation import Robot
        Robot("demo_arm").get_frame()
        import torch._dynamo
        print("imported")
    """
    assert python(script) == "imported"
