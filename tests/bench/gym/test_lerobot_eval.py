"""LeRobot's own evaluation of the benchmarks, against ours. The models are small, and have random weights."""

import contextlib
import io
import json
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest

from strands_robots.cli import main
from strands_robots.core.errors import ArgumentError

pytestmark = pytest.mark.needs("lerobot")

SPEC = """
instruction: Turn to the cube.
default_robot: demo_arm
max_seconds: 0.6
start: {keyframe: $home, joint_noise: 0.2}
objects:
  cube: {position: [0.5, 0, 0.025], randomize: {y: [-0.1, 0.1]}}
  ball: {shape: sphere, position: [0.5, 0.3, 0.025]}
cameras: {side: {position: [0.9, 0.5, 0.6], target: [0.2, 0, 0.1], width: 64, height: 48}}
success: {predicate: distance_less_than, body_a: cube, body_b: ball, threshold: 0.3}  # in some starts
hold_seconds: 0.1
dense_reward: [{predicate: distance_neg, body_a: $tool, body_b: cube}]
"""
SMALL_LIBERO = """
extends: libero
horizon: 4
cameras: {observation/image: {view: front, width: 48, height: 48, mirror: true}}
"""


def make_checkpoint(folder, *options, spec=SPEC):
    """Of an ACT, from a dataset that `strands-robots record` makes with these options."""
    import torch
    from lerobot.datasets.lerobot_dataset import LeRobotDataset
    from lerobot.policies.act.configuration_act import ACTConfig
    from lerobot.policies.factory import make_policy, make_pre_post_processors

    (folder / "turn.yaml").write_text(spec)
    (folder / "small.yaml").write_text(SMALL_LIBERO)
    assert main(["record", "turn.yaml", "--policy", "mock", "--episodes", "2", "--out", "demos", *options]) == 0
    meta = LeRobotDataset("local/turn", root=folder / "demos").meta
    sizes = {"dim_model": 16, "n_heads": 2, "dim_feedforward": 16, "chunk_size": 6, "n_action_steps": 4}
    config = ACTConfig(device="cpu", pretrained_backbone_weights=None, use_vae=False, **sizes)
    torch.manual_seed(0)
    for part in (make_policy(config, meta), *make_pre_post_processors(config, dataset_stats=meta.stats)):
        part.save_pretrained(folder / "act")
    (folder / "act/train_config.json").write_text(json.dumps({"dataset": {"repo_id": "local/turn", "root": "demos"}}))


def lerobot_eval(monkeypatch, *options, own_process=False):
    """Returns its episodes."""
    line = [
        *("--env.discover_packages_path=strands_robots.gym.lerobot", "--env.type=strands_robots"),
        *("--policy.path=act", "--eval.n_episodes=6", "--eval.batch_size=3", "--seed=0", "--output_dir=out", *options),
    ]
    if own_process:
        command = [Path(sys.executable).with_name("lerobot-eval"), *line]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr
    else:
        from lerobot.scripts.lerobot_eval import eval_main

        monkeypatch.setattr(sys, "argv", ["lerobot-eval", *line, "--eval.use_async_envs=false"])
        eval_main()
    [task] = json.loads(Path("out/eval_info.json").read_text())["per_task"]
    return task["metrics"]


def assert_agrees_with_our_evaluation(metrics):
    """Each reward follows from where the policy has moved the arm."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(["eval", "turn.yaml", "--policy", "act", "--episodes", "6", "--json"]) == 0
    ours = json.loads(printed.getvalue())["episodes"]
    assert metrics["successes"] == [episode["success"] for episode in ours]
    np.testing.assert_allclose(metrics["sum_rewards"], [episode["cumulative_reward"] for episode in ours], rtol=1e-4)
    return ours


def test_lerobot_eval_scores_each_episode_as_we_do(scratch, monkeypatch):
    make_checkpoint(scratch, "--control-frequency", "30", "--environment-state")
    metrics = lerobot_eval(monkeypatch, f"--env.task={scratch / 'turn.yaml'}", own_process=True)
    ours = assert_agrees_with_our_evaluation(metrics)
    assert set(metrics["successes"]) == {False, True}
    assert json.loads(Path("out/task_descriptions.json").read_text()) == {"turn_0": "Turn to the cube."}
    for path, episode in zip(metrics["video_paths"], ours, strict=True):
        with av.open(path) as video:
            assert video.streams.video[0].average_rate == 30
            assert [frame.width for frame in video.decode()] == [64] * episode["steps"]


@pytest.mark.parametrize("options", [("--interface", "small.yaml"), ("--environment-state", "--cameras")])
def test_it_does_so_through_an_interface_and_with_no_camera(scratch, monkeypatch, options):
    make_checkpoint(scratch, *options)
    assert_agrees_with_our_evaluation(lerobot_eval(monkeypatch, "--env.task=turn.yaml"))


def test_it_does_not_guess_what_a_checkpoint_was_trained_on(scratch, monkeypatch, real):
    make_checkpoint(scratch, "--environment-state", spec=SPEC.replace("side:", "front:"))
    (scratch / "other.yaml").write_text(SPEC.replace("ball", "bead").replace("side:", "front:"))
    (scratch / "blind.yaml").write_text(SPEC)
    for options, complaint in [
        (("--env.task=turn.yaml", f"--env.robot={real('so100')}"), "with the actions base_yaw"),
        (("--env.task=other.yaml",), "with the objects ball, cube, and here there are: bead, cube"),
        (("--env.task=blind.yaml",), "with the cameras front, and here there are: none"),
    ]:
        with pytest.raises(ArgumentError, match=complaint):
            lerobot_eval(monkeypatch, *options)
    (scratch / "demos").rename(scratch / "moved")
    with pytest.raises(ArgumentError, match=r"is not found.*--env\.dataset"):
        lerobot_eval(monkeypatch, "--env.task=turn.yaml")
    assert len(lerobot_eval(monkeypatch, "--env.task=turn.yaml", "--env.dataset=moved")["successes"]) == 6
