"""`train`: its options, checkpoints, resumption, logs and final evaluation."""

import dataclasses
import json
import os
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from filelock import FileLock

from helpers import COMMAND, ROOT, TURN, contents, write
from strands_robots import safety
from strands_robots.cli import main
from strands_robots.safety.training.settings import Settings

pytestmark = pytest.mark.needs("stable_baselines3")

NETWORKS = {"net_arch": [8], "activation_fn": "ELU"}
TINY = {
    "on_policy": {"n_steps": 16, "n_epochs": 1, "normalize_obs": True, "policy_kwargs": NETWORKS},
    "off_policy": {
        "learning_starts": 8,
        "buffer_size": 96,
        "batch_size": 8,
        "gradient_steps": 1,
        "normalize_obs": True,
        "policy_kwargs": NETWORKS,
    },
}
QUICK = ["--steps=32", "--num-envs=2", "--learner-option=n_steps=16", "--episodes=0", "--no-onnx", "--out=out"]


def train(task, out, family="on_policy", on_progress=None, **options):
    tiny = {"steps": 64, "num_envs": 2, "episodes": 0, "onnx": False, "learner_options": TINY[family]}
    return safety.train(task, out, safety.TrainOptions(family=family, **tiny | options), on_progress)


def car(mode="reach-avoid", **changes):
    """`car_goal` with no recipe, a curriculum, and these changes to its configuration."""
    task = safety.spec("car_goal")
    changes = {"levels": 5, "reward": lambda env: env.readings.base_lin_vel[:, 0], **changes}

    def builder(play=False):
        return dataclasses.replace(task.cfg_builder(play), **changes)

    return dataclasses.replace(task, task_id="my_car", cfg_builder=builder, mode=mode, recipes={})


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value


def stored(path):
    import torch

    return plain(torch.load(path, weights_only=True))


def logged(folder, tag):
    """As TensorBoard shows it."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    return {event.step: event.value for event in EventAccumulator(str(folder / "tensorboard")).Reload().Scalars(tag)}


@pytest.mark.parametrize("family", TINY)
@pytest.mark.parametrize(
    ("mode", "adversary"),
    [("cumulative", False), ("safety", False), ("safety", True), ("reach-avoid", False), ("reach-avoid", True)],
)
def test_every_learner_resumes_with_all_that_it_had(tmp_path, mode, adversary, family):
    def climb(env):
        env.level[:] = [3, 1]

    def run(steps, events, **options):
        return train(car(mode, events=events), tmp_path, family, adversary=adversary, steps=steps, **options)

    facts = run(64, {"climb": climb})
    assert (facts["learner"], facts["steps"]) == (safety.algo_name(car(mode), adversary, family), 64)
    assert facts["network"]["activation"] == "ELU"
    first = stored(tmp_path / "checkpoint.pt")
    assert first["levels"][0] >= 2
    (tmp_path / "model.zip").write_text("Its pickles are never read.")
    assert run(64, {}, resume=True) == facts
    assert stored(tmp_path / "checkpoint.pt") == first

    assert run(96, {}, resume=True)["steps"] == 96
    second = stored(tmp_path / "checkpoint.pt")
    optimizer = "critic.optimizer" if family == "off_policy" else f"{'adversary' if adversary else 'policy'}.optimizer"
    updates = [state["parameters"][optimizer]["state"][0]["step"] for state in (first, second)]
    assert updates[1] == (updates[0] + 16 if family == "off_policy" else 1.5 * updates[0])
    if family == "off_policy":
        old, new = (state["replay"]["arrays"]["observations"] for state in (first, second))
        assert (len(old), len(new), new[:32] == old, new[32] == old[0]) == (32, 48, True, False)
    counts = [count for name, count in stored(tmp_path / "weights.pt").items() if name.endswith(".count")]
    assert min(counts) >= 32
    assert max(logged(tmp_path, "env/episodes")) == 96


def test_schedules_go_on_from_where_they_were(tmp_path):
    def stop_halfway(done, total, metrics):
        if done == total // 2:
            raise KeyboardInterrupt

    options = {"steps": 128, "learner_options": TINY["on_policy"] | {"gamma_schedule": {0.5: 0.5}}}
    train(car(), tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        train(car(), tmp_path / "parts", on_progress=stop_halfway, **options)
    assert json.loads((tmp_path / "parts/trained.json").read_text())["steps"] == 64
    assert train(car(), tmp_path / "parts", resume=True, steps=None, num_envs=None, learner_options={})["steps"] == 128
    rates = logged(tmp_path / "parts", "train/learning_rate")
    assert rates == pytest.approx({32: 7.5e-4, 64: 5e-4, 96: 2.5e-4, 128: 5e-5})
    assert logged(tmp_path / "parts", "train/gamma") == logged(tmp_path / "whole", "train/gamma")


def test_a_killed_training_is_a_policy_and_goes_on(scratch):
    line = ["train", "car_goal", *QUICK]
    endless = [*COMMAND, *line, "--steps", "100000000", "--checkpoint-every", "0"]
    with subprocess.Popen(endless, start_new_session=True) as process:
        while process.poll() is None and not (scratch / "out/trained.json").exists():
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGKILL)  # with the child that it supervises
    with FileLock("out/.writing/lock", timeout=60):  # the child holds it until it is gone
        pass
    done = safety.TrainedPolicy("out").facts["steps"]
    assert main([*line, "--steps", str(done + 64), "--resume"]) == 0
    assert safety.TrainedPolicy("out").facts["steps"] == done + 64


def test_tensorboard_drops_what_a_killed_run_logged_after_its_checkpoint(tmp_path):
    from strands_robots.safety.training.tensorboard_log import TensorBoardLog

    for first_step, steps in ((0, [10, 20, 30, 40]), (20, [35])):
        log = TensorBoardLog(tmp_path / "tensorboard", first_step)
        for step in steps:
            log.write({"x": np.float32(first_step)}, {"x": None}, step)
    assert logged(tmp_path, "x") == {10: 0, 20: 0, 35: 20}


def test_checkpoints_do_not_change_what_is_learned(tmp_path):
    train(car(), tmp_path / "once")
    assert train(car(), tmp_path / "often", checkpoint_every=0, onnx=True)["exported"]
    assert stored(tmp_path / "often/weights.pt") == stored(tmp_path / "once/weights.pt")

    train(car(), tmp_path / "often", seed=1, overwrite=True)
    names = [name.partition("/")[0] for name in sorted(contents(tmp_path / "often"))]
    assert names == ["checkpoint.pt", "model.zip", "tensorboard", "trained.json", "weights.pt"]


def test_a_training_that_diverges_keeps_its_last_checkpoint(tmp_path, monkeypatch):
    train(car(), tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr(safety.ReachAvoidPPO1P, "train", lambda self: self.policy.log_std.data.fill_(np.nan))
    with pytest.raises(RuntimeError, match="diverged"):
        train(car(), tmp_path, steps=96, resume=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("t.yaml", "holds a policy"),
        ("reach --resume", "its task is 'turn', and this training's is 'reach'"),
        ("t.yaml --resume --adversary", "its learner is 'ReachAvoidPPO1P', and this training's is 'ReachAvoidPPO2P'"),
        ("t.yaml --resume --override control_frequency=25", "its cfg_overrides is {}"),
        ("t.yaml --resume --num-envs 4", "its num_envs is 2"),
        ("t.yaml --resume --seed 1", "its seed is 0"),
        ("edited.yaml --resume", "spec has changed"),
        ('t.yaml --resume --learner-option policy_kwargs={"net_arch":[4]}', "does not fit the learner's"),
        ("t.yaml --resume --overwrite", "not both"),
        ("t.yaml --resume --out elsewhere", "no checkpoint"),
        ("car_goal --resume --out released", "no checkpoint"),
        ("t.yaml --out mine", "holds policy.yaml"),
        ("t.yaml --overwrite --learner-option learning_rat=1", "learning_rat"),
        ("t.yaml --overwrite --learner-option use_sde=true", "use_sde"),
        ('t.yaml --overwrite --learner-option policy_kwargs={"activation_fn":"elu"}', "ELU"),
        ("t.yaml --overwrite --learner-option vf_coef=0,5", "vf_coef must be a number"),
        ("t.yaml --overwrite --episodes -1", "episodes must be"),
    ],
)
def test_a_refusal_names_the_cause_and_changes_nothing(scratch, capsys, words, complaint):
    write(scratch, {"t.yaml": TURN, "edited.yaml": TURN.replace("0.3", "0.4"), "mine/policy.yaml": "mine"})
    shutil.copytree(ROOT / "tests/released/0.1.0/trained", "released")
    assert main(["train", "t.yaml", *QUICK]) == 0
    before = contents(scratch)
    assert main(["train", *QUICK, *words.split()]) == 1
    assert complaint in capsys.readouterr().err
    assert contents(scratch) == before


@pytest.mark.parametrize(
    ("learner", "options", "num_envs", "expected"),
    [
        ("PPO", {"n_steps": 24, "batch_size": 6144}, 1024, {"n_steps": 24, "batch_size": 6144}),
        ("PPO", {"n_steps": 24, "batch_size": 6144}, 100, {"n_steps": 24, "batch_size": 600}),
        ("PPO", {"n_steps": 24, "batch_size": 6144}, 1, {"batch_size": 24}),
        ("SafetyPPO2P", {"n_steps": 25}, 9, {"batch_size": 45}),
        ("SafetySAC1P", {"batch_size": 512, "gradient_steps": 16}, 256, {"batch_size": 512, "gradient_steps": 4}),
        ("SAC", {"gradient_steps": 16}, 2, {"gradient_steps": 1}),
    ],
)
def test_a_recipe_fits_another_count_of_environments(learner, options, num_envs, expected):
    from strands_robots.safety.training.models import learner_keywords

    recipe = safety.Recipe(num_envs=1024, options=options | {"gamma": 0.9, "policy_kwargs": {"log_std_init": -1}})
    own = {"gamma": 0.8, "policy_kwargs": {"net_arch": [4]}}
    settings = Settings(planned_steps=1, num_envs=num_envs, end_criterion="", cfg_overrides={}, learner_options=own)
    expected = expected | {"gamma": 0.8, "policy_kwargs": {"net_arch": [4], "log_std_init": -1}}
    keywords = learner_keywords(learner, recipe, settings)
    assert {key: keywords[key] for key in expected} == expected


def test_the_recipe_gives_the_size(tmp_path):
    task = dataclasses.replace(car(), recipes={"ReachAvoidPPO1P": safety.Recipe(steps=96, num_envs=3)})
    facts = train(task, tmp_path, steps=None, num_envs=None)
    assert (facts["steps"], facts["num_envs"]) == (96, 3)


def test_a_recipes_overrides_are_for_the_training_alone_and_yield_to_the_users(tmp_path):
    built = []

    def build(play=False, wind=0, rain=0):
        built.append((wind, rain))
        return car().cfg_builder(play=play)

    recipe = safety.Recipe(cfg_overrides={"wind": 1, "rain": 1})
    task = dataclasses.replace(car(), cfg_builder=build, recipes={"ReachAvoidPPO1P": recipe})
    facts = train(task, tmp_path, cfg_overrides={"rain": 2}, episodes=2)
    assert (built, facts["cfg_overrides"]) == ([(1, 2), (0, 2), (0, 2)], {"rain": 2})


def set_mean_action(folder, action):
    """With a wide spread, which the evaluation must not sample from."""
    import torch

    weights = torch.load(folder / "weights.pt", weights_only=True)
    weights["action_net.weight"].zero_()
    weights["action_net.bias"].fill_(action)
    weights["log_std"].fill_(2)
    torch.save(weights, folder / "weights.pt")


def test_the_evaluation_counts_the_saved_mean_action_once_in_each_environment(tmp_path):
    """A quarter of the episodes fail at once if the wheels turn, and the rest last ten steps and earn 1 on each."""
    import torch

    pushes = []

    def clearance(env):
        turning = env.readings.joint_vel.abs().amax(1) > 1
        return torch.where(turning & (torch.arange(env.num_envs) % 4 == 0), -1.0, 1.0)

    def push(env):
        pushes.append(env.uniform(0, 1, 1).tolist())

    def at_rest(env, envs, starts):
        starts.qpos[:, env.stage.base_qpos][:, 0] = env.rng.uniform(-1, 0, len(envs))

    task = car(
        "cumulative", max_steps=10, spawn=at_rest, reward=lambda env: torch.ones(env.num_envs), events={"": push}
    )
    task = dataclasses.replace(task, margin_fn=safety.compose(clearance), end_criterion="failure")
    train(task, tmp_path)
    seen_in_training = {draw for step in pushes for [draw] in step}
    set_mean_action(tmp_path, 0.5)
    pushes.clear()
    result = safety.evaluate_trained(tmp_path, 20, task=task)
    assert result["policy"] == {
        "episodes": 20,
        "failure_rate": 0.25,
        "failure_rate_interval": pytest.approx([0.112, 0.469], abs=1e-3),
        "mean_return": 7.75,
        "mean_return_interval": pytest.approx([7.75 - 1.752, 7.75 + 1.752], abs=1e-3),
    }
    assert (result["zero_actions"]["failure_rate"], result["zero_actions"]["mean_return"]) == (0, 10)
    assert (len(pushes), pushes[:10] == pushes[10:]) == (20, True)
    assert seen_in_training.isdisjoint(draw for step in pushes for [draw] in step)
    set_mean_action(tmp_path, 0)
    assert safety.evaluate_trained(tmp_path, 20, task=task)["policy"] == result["zero_actions"]
    with pytest.raises(ValueError, match="'my_car', which is not registered"):
        safety.evaluate_trained(tmp_path)


def test_train_prints_and_keeps_the_evaluation_of_its_folder(scratch, capsys):
    assert main(["train", "car_goal", *QUICK, "--adversary", "--episodes", "8"]) == 0
    evaluation = json.loads((scratch / "out/trained.json").read_text())["evaluation"]
    assert evaluation == safety.evaluate_trained("out", 8)
    lines = capsys.readouterr().out.splitlines()
    for line, side in zip(lines[2:4], ("policy", "zero_actions"), strict=True):
        assert f"8 episodes: failed {evaluation[side]['failure_rate']:.1%} (" in line
        assert f"reached {evaluation[side]['reach_rate']:.1%} (" in line
    assert (
        safety.evaluate_trained(ROOT / "tests/released/0.1.0/trained", 8)["zero_actions"] == evaluation["zero_actions"]
    )
