"""The ONNX export of `train`, against the learner's own actions in the environment that it was trained in."""

import dataclasses
import json
import shutil

import numpy as np
import pytest

from helpers import python, refused
from strands_robots import safety
from strands_robots.policies import create_policy
from strands_robots.providers.onnx.batch_axis import with_any_batch
from strands_robots.simulation import Robot, unwrap

pytestmark = pytest.mark.needs("stable_baselines3")

OPTIONS = {
    "on_policy": {"n_steps": 16, "n_epochs": 1, "policy_kwargs": {"net_arch": [16], "ortho_init": False}},
    "off_policy": {"learning_starts": 32, "buffer_size": 64, "batch_size": 8, "policy_kwargs": {"net_arch": [16]}},
}


def train(task, out, family="on_policy", **options):
    own = OPTIONS[family] | {"normalize_obs": True}
    return safety.train(
        task, out, safety.TrainOptions(family=family, steps=64, num_envs=2, episodes=0, learner_options=own, **options)
    )


def car_that_sees(observe):
    task = safety.spec("car_goal")

    def builder(play=False):
        return dataclasses.replace(task.cfg_builder(play), observe=observe)

    return dataclasses.replace(task, task_id="my_car", cfg_builder=builder, recipes={})


def my_observe(readings):
    import torch

    ahead, left, _ = readings.in_base_frame(readings.body_offsets[:, 0]).unbind(1)
    near = torch.where(ahead > 2, ahead, left.square())
    return torch.atan2(left, ahead)[:, None], near[:, None], readings.joint_vel @ torch.tensor([[0.1], [-0.1]])


def as_observations(env):
    """A rollout's, from the training environment's own state."""
    robot = env.core.stage.robot
    readings = env.core.readings
    found = {key: getattr(readings, key) for key in ("base_pos", "base_quat", "base_lin_vel", "base_ang_vel")}
    found |= dict(zip(robot.joints, readings.joint_pos.T, strict=True))
    found |= {f"{joint}.vel": column for joint, column in zip(robot.joints, readings.joint_vel.T, strict=True)}
    for index, body in enumerate(env.core.cfg.bodies):
        found[f"body.{body}.pos"] = readings.body_pos[:, index]
        found[f"body.{body}.quat"] = readings.body_quat[:, index]
    return {key: rows.double().numpy() for key, rows in found.items()}


@pytest.mark.parametrize(
    ("name", "robot", "options"),
    [
        ("car_goal", None, {"family": "off_policy", "adversary": True}),
        ("go2_locomote", "unitree_go2", {}),
        ("pick_cube", "panda", {}),
    ],
)
def test_the_export_acts_as_the_learner_did(tmp_path, real, name, robot, options):
    """The car has bodies and velocity actuators, the Go2 a command and torque motors, and the Panda a tendon."""
    from strands_robots.safety.learners import LEARNERS

    task = safety.spec(name) if name in safety.list_tasks() else safety.from_benchmark(name)
    overrides = {"robot": real(robot)} if robot else {}
    facts = train(task, tmp_path, cfg_overrides=overrides, **options)
    assert with_any_batch(tmp_path / "policy.onnx") is not None
    assert b"strands_robots" not in (tmp_path / "policy.onnx").read_bytes()
    (tmp_path / "weights.pt").unlink()
    model = LEARNERS[facts["learner"]].load(tmp_path / "model.zip", device="cpu")
    env = safety.make_numpy(task, 3, cfg_overrides=overrides, seed=1)
    exported = create_policy("onnx", path=tmp_path / "policy.onnx")
    exported.bind_robot(env.core.stage.robot)
    trained = create_policy("trained", path=tmp_path)
    assert exported.pd_gains == trained.pd_gains == env.core.stage.robot.drives
    assert exported.declared_frequency == trained.declared_frequency == env.core.cfg.control_frequency
    batches = [policy.batched(3) for policy in (exported, trained)]
    observations = env.reset()
    for _ in range(5):
        actions, _ = model.predict(observations, deterministic=True)
        assert np.ptp(actions, axis=0).max() > 0.01
        for row, command in enumerate(env.core.command.tolist()):
            given = as_observations(env), np.arange(3), ""
            by_file, by_folder = (batch.get_actions(*given, target_velocity=command)[row, 0] for batch in batches)
            assert by_file.tolist() == by_folder.tolist()
            assert by_file == pytest.approx(env.core.action_map.controls(actions[row]), rel=1e-4, abs=1e-3)
        observations = env.step(actions)[0]
    env.close()


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mine")
    assert train(car_that_sees(my_observe), folder)["exported"]
    return folder


def test_the_layout_lists_only_what_observe_reads(mine):
    terms = [term.name for term in create_policy("onnx", path=mine).layout.terms]
    assert terms == ["joint_velocities", "base_world_position", "base_world_orientation", "body_world_positions"]


def test_it_runs_with_neither_torch_nor_its_task(mine, tmp_path):
    script = f"""
        import sys
        sys.modules.update(dict.fromkeys(["torch", "stable_baselines3", "gymnasium", "onnxscript", "tensorboard"]))
        from strands_robots.cli import main
        folder = {str(mine)!r}
        for line in (
            f"eval car_goal --policy {{folder}} --failure-videos 0",
            f"eval car_goal --policy shield:path={{folder}}:policy=straight_to_goal --failure-videos 0",
            f"compare car_goal --policy {{folder}} --policy {{folder}}/policy.onnx --failure-videos 0 --out both",
            f"sweep stay.yaml --policy {{folder}} --factor action_latency=0:1 --no-videos",
        ):
            assert main([*line.split(), "--episodes", "8"]) == 0, line
    """
    # The car sinks that far into the floor as it settles.
    (tmp_path / "stay.yaml").write_text("extends: car_goal\nname: stay\nsuccess: {predicate: base_below_z, z: 0.04999}")
    python(script, tmp_path)
    runs = [json.loads((tmp_path / f"both/run-{n}/report.json").read_text()) for n in (1, 2)]
    assert [run["policy"] for run in runs] == ["TrainedPolicy", "OnnxPolicy"]
    by_folder, by_file = ([(e["steps"], e["cumulative_reward"]) for e in run["episodes"]] for run in runs)
    assert by_folder == by_file


def test_it_runs_at_its_own_rate_or_faster_and_on_its_own_robot(mine):
    def run(provider, **options):
        return Robot("demo_car").evaluate_benchmark("car_goal", None, provider, {"path": mine}, **options)

    assert unwrap(run("trained"))["control_frequency"] == 10
    assert unwrap(run("trained", control_frequency=20))["control_frequency"] == 20
    refused(run("trained", control_frequency=5), "trained at 10 Hz")
    for provider in ("trained", "onnx"):
        refused(Robot("demo_arm").run_policy(policy_provider=provider, policy_config={"path": mine}), "does not fit")


def branching(readings):
    return [readings.joint_vel if readings.base_pos.sum() > 0 else readings.joint_pos]


def mixing(readings):
    return [readings.base_pos - readings.base_pos.mean(0)]


@pytest.mark.parametrize(("observe", "cause"), [(branching, "data-dependent"), (mixing, "differ from torch's")])
def test_an_observe_that_cannot_be_exported_leaves_a_torch_policy(mine, tmp_path, caplog, capfd, observe, cause):
    folder = shutil.copytree(mine, tmp_path / "out")
    safety.register(task := dataclasses.replace(car_that_sees(observe), task_id=observe.__name__))
    facts = train(task, folder, overwrite=True)
    assert (facts["exported"], cause in facts["export_error"], cause in caplog.text) == (False, True, True)
    assert (list(folder.glob("policy.*")), capfd.readouterr().out) == ([], "")
    unwrap(Robot("demo_car").evaluate_benchmark("car_goal", None, "trained", {"path": folder}))


@pytest.mark.parametrize(
    ("file", "old", "new", "complaint"),
    [
        ("trained.json", '"joints"', '"joint"', "lacks 'joints'"),
        ("trained.json", '"format_version": 2', '"format_version": "2"', "format_version must be"),
        ("trained.json", '"format_version": 2', '"format_version": 3', "Upgrade"),
        ("trained.json", '"pd_gains": {}', '"pd_gains": {"left_wheel": {"kp": 1}}', "left_wheel.*lacks 'kd'"),
        ("policy.yaml", "actuators: [left_wheel", "actuators: [elbow", "layout of another policy"),
        ("policy.yaml", "- joint_velocities\n", "", "input has 21 values, and the layout 19"),
        ("policy.yaml", "drives: {}", "drives: {elbow: {kp: 1, kd: 1}}", "elbow"),
        ("policy.yaml", "drives: {}", "drives: {}\nkp: 1\nkd: 1", "takes the place of kp"),
    ],
)
def test_a_damaged_folder_names_the_cause(mine, tmp_path, file, old, new, complaint):
    path = shutil.copytree(mine, tmp_path / "out") / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ValueError, match=complaint):
        create_policy("trained", path=path.parent)
