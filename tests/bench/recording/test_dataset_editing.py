"""A dataset's statistics are those of all its rows, and it survives LeRobot's own tools."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from helpers import contents, mjcf, refused
from strands_robots.cli import main
from strands_robots.simulation import Robot, unwrap

pytestmark = [pytest.mark.needs("lerobot"), pytest.mark.usefixtures("scratch")]

QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}


def opened(root):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    return LeRobotDataset("local/d", root=root, video_backend="pyav")


def column(root, key):
    import pandas as pd

    return np.vstack(pd.concat(map(pd.read_parquet, sorted(Path(root).glob("data/*/*.parquet"))))[key]).astype(float)


def stats(root):
    return json.loads(Path(root, "meta/stats.json").read_text())


def assert_exact(root, tolerance=1e-6):
    for key in ("action", "observation.state", "frame_index", "index"):
        rows = column(root, key)
        truth = {name: np.quantile(rows, q, axis=0) for name, q in QUANTILES.items()}
        truth |= {"mean": rows.mean(0), "std": rows.std(0), "min": rows.min(0), "max": rows.max(0)}
        for name, value in truth.items():
            assert stats(root)[key][name] == pytest.approx(value, abs=tolerance * max(1, np.ptp(rows))), (key, name)


def record(sim, yaws, steps=10):
    for yaw in yaws:
        unwrap(sim.eval_policy(policy_object=lambda _, yaw=yaw: {"base_yaw": yaw}, max_steps=steps))


def test_statistics_are_exact_after_each_episode_and_after_adding():
    sim = Robot("demo_arm", keyframe="home")
    for yaws in ([-1.5, 0.0, 0.1], [0.2, 0.3, 1.5]):
        unwrap(sim.start_recording(root="d", fps=50, cameras=[]))
        record(sim, yaws)
        assert_exact("d")  # as a kill would leave it
        unwrap(sim.stop_recording())


def test_a_large_datasets_are_close_while_it_is_open_and_exact_once_it_is_closed():
    sim = Robot("demo_arm", keyframe="home")
    unwrap(sim.start_recording(root="d", fps=50, cameras=[]))
    for amplitude in (0.2, 0.5, 1.0):
        unwrap(sim.eval_policy(policy_config={"amplitude": amplitude}, max_steps=3500))
    assert_exact("d", tolerance=0.02)
    unwrap(sim.stop_recording())
    assert_exact("d")


@pytest.mark.parametrize("keeps_notes", [True, False])
def test_so_are_the_images_quantiles(keeps_notes):
    sim = Robot("demo_arm")
    unwrap(sim.add_object("wall", position=[2, 0, 1], size=[0.1, 9, 9], is_static=True))
    unwrap(sim.add_camera("front", position=[1, 0, 1], target=[2, 0, 1], width=32, height=32))
    for reds in ([0.1, 0.5, 0.5], [0.5, 0.9]):
        unwrap(sim.start_recording(root="d", fps=50, cameras=["front"]))
        for red in reds:
            unwrap(sim.remove_object("wall"))
            unwrap(sim.add_object("wall", position=[2, 0, 1], size=[0.1, 9, 9], color=[red, 0.3, 0.3], is_static=True))
            record(sim, [0.0], steps=2)
        unwrap(sim.stop_recording())
        if not keeps_notes:
            shutil.rmtree("d/meta/strands_robots")
    dataset = opened("d")
    red = np.array([dataset[i]["observation.images.front"][0].numpy() for i in range(len(dataset))])
    found = [stats("d")["observation.images.front"][name][0][0][0] for name in QUANTILES]
    assert found == pytest.approx(np.quantile(red, list(QUANTILES.values())), abs=0.03)
    assert found[2] - found[0] > 0.05


def test_a_walk_replays_after_lerobots_delete_split_and_merge(real, pretrained):
    from lerobot.datasets.dataset_tools import delete_episodes, merge_datasets, split_dataset

    line = ["record", "go2_walk_forward", "--robot", real("go2"), "--policy", str(pretrained("go2")), "--cameras"]
    assert main([*line, "--episodes", "3", "--out", "d"]) == 0
    delete_episodes(opened("d"), [0], output_dir="deleted", repo_id="local/deleted")
    parts = split_dataset(opened("d"), {"a": [0], "b": [1, 2]}, output_dir="split")
    merge_datasets([parts["b"], parts["a"]], "local/merged", output_dir="merged")
    for root in ("deleted", "split/b", "merged"):
        sim = Robot("go2")
        assert unwrap(sim.replay_episode("local/d", root=root, speed=1000))["restored"] == ["go2"]
        x, _, z = sim.get_observation()["base_pos"]
        assert (x > 2, z > 0.25) == (True, True), root

    assert main([*line, "--episodes", "2", "--out", "deleted"]) == 0
    starts = column("deleted", "observation.state")[column("deleted", "frame_index")[:, 0] == 0]
    assert len(np.unique(starts, axis=0)) == 4


def test_objects_start_where_the_first_row_has_them():
    assert (
        main(
            [
                "record",
                "pick_cube",
                "--policy",
                "scripted",
                "--episodes",
                "1",
                "--environment-state",
                "--cameras",
                "--out",
                "d",
            ]
        )
        == 0
    )
    shutil.rmtree("d/meta/strands_robots")
    sim = Robot("demo_arm")
    unwrap(sim.evaluate_benchmark("pick_cube", episode_indices=[]))
    assert unwrap(sim.replay_episode("local/d", root="d", speed=1000))["restored"] == ["cube", "demo_arm"]
    assert unwrap(sim.get_body_state("cube"))["position"][2] > 0.06


def test_an_objects_joints_are_recorded_and_restored_from_the_first_row(arm, scratch):
    drawer = '<body pos="0 0 1"><joint name="slide" type="slide" axis="1 0 0"/><geom size=".1"/></body>'
    unwrap(arm.add_object("cabinet", model_path=mjcf(scratch, drawer), position=[2, 0, 0]))
    unwrap(arm.set_joint_positions({"slide": 0.25}))
    unwrap(arm.start_recording("local/d", root="d", fps=50, cameras=[], environment_state=True))
    unwrap(arm.run_policy(policy_provider="hold", n_steps=3))
    unwrap(arm.stop_recording())
    names = opened("d").features["observation.environment_state"]["names"]
    assert column("d", "observation.environment_state")[:, names.index("cabinet/slide")] == pytest.approx([0.25] * 3)
    shutil.rmtree("d/meta/strands_robots")
    unwrap(arm.reset())
    unwrap(arm.replay_episode("local/d", root="d", speed=1000))
    assert unwrap(arm.get_robot_state("cabinet"))["state"]["slide"]["position"] == pytest.approx(0.25)


def test_an_overwrite_that_saves_nothing_leaves_the_dataset():
    sim = Robot("demo_arm")
    unwrap(sim.start_recording(root="d", fps=50, cameras=[]))
    record(sim, [0.1, 0.2])
    unwrap(sim.stop_recording())
    before = contents(Path("d"))
    unwrap(sim.start_recording(root="d", fps=25, cameras=[], overwrite=True))
    refused(sim.eval_policy(policy_object=lambda _: 1 / 0))
    unwrap(sim.stop_recording())
    assert contents(Path("d")) == before
