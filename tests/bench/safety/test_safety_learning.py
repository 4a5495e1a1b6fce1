import json

import pytest

from helpers import refused
from strands_robots import safety
from strands_robots.cli import main
from strands_robots.policies import create_policy
from strands_robots.simulation import Robot, unwrap

pytestmark = pytest.mark.needs("stable_baselines3")


@pytest.fixture(scope="module")
def car(tmp_path_factory):
    folder = tmp_path_factory.mktemp("car")
    assert main(["train", "car_goal", "--steps", "250000", "--num-envs", "64", "--out", str(folder)]) == 0
    return folder


def score(provider, episodes=20, **config):
    return unwrap(Robot("demo_car").evaluate_benchmark("car_goal", None, provider, config, n_episodes=episodes, seed=1))


def test_a_short_training_reaches_goals_and_shields(car):
    bold = score("straight_to_goal")
    assert bold["n_failure"] >= 10
    assert score("trained", path=car)["n_success"] > bold["n_success"]
    shielded = score("shield", 8, path=car, policy="straight_to_goal")
    unshielded = score("straight_to_goal", 8)
    assert shielded["n_failure"] < unshielded["n_failure"] / 2


def test_a_shield_passes_on_what_its_policy_declares(car):
    from strands_robots.policies import HoldPolicy

    class Quick(HoldPolicy):
        declared_frequency = 100
        calls_ended = 0

        def after_rollout(self):
            self.calls_ended += 1

    def run(policy):
        return Robot("demo_car").evaluate_benchmark("car_goal", policy_object=safety.ShieldPolicy(car, policy))

    quick = Quick()
    assert unwrap(run(quick))["control_frequency"] == 100
    assert quick.calls_ended == 1
    seeing = type("Seeing", (Quick,), {"declared_interface": {"name": "mine"}, "acts_natively": False})
    refused(run(seeing()), "through the interface 'mine'")


def test_the_threshold_decides_who_drives(car):
    def steps(*arguments, **config):
        return [record["steps"] for record in score(*arguments, 2, **config)["episodes"]]

    assert steps("shield", path=car, policy="straight_to_goal", threshold=-100) == steps("straight_to_goal")
    assert steps("shield", path=car, policy="hold", threshold=100) == steps("trained", path=car)
    refused(Robot("demo_arm").run_policy(policy_object=safety.ShieldPolicy(car, "hold")), "does not fit")


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"joints"', '"joint"', "lacks 'joints'"),
        ('"format_version": 1', '"format_version": "1"', "format_version must be"),
        ('"format_version": 1', '"format_version": 2', "Upgrade"),
    ],
)
def test_a_damaged_folder_names_the_cause(car, tmp_path, old, new, complaint):
    (tmp_path / "trained.json").write_text((car / "trained.json").read_text().replace(old, new))
    with pytest.raises(ValueError, match=complaint):
        create_policy("trained", path=tmp_path)


@pytest.mark.parametrize(
    ("task", "options", "learner", "benchmark"),
    [
        ("go2_locomote", ["--override", "robot=demo_quadruped"], "PPO", ["go2_turn_left", "--robot", "demo_quadruped"]),
        ("reach", ["--mode", "cumulative", "--family", "off_policy"], "SAC", ["reach"]),
        ("car_goal", ["--mode", "safety"], "SafetyPPO1P", ["car_goal"]),
    ],
)
def test_train_picks_the_learner_and_eval_runs_its_policy(scratch, capsys, task, options, learner, benchmark):
    line = ["train", task, *options, "--steps", "110", "--num-envs", "2", "--out", "policy"]
    assert main(line) == 0
    assert json.loads((scratch / "policy/trained.json").read_text())["learner"] == learner
    assert main(["eval", *benchmark, "--policy", "policy", "--episodes", "2"]) == 0
    assert (main(line), "holds a policy" in capsys.readouterr().err) == (1, True)


def test_a_rollout_gives_a_policy_the_observations_that_it_was_trained_on(scratch):
    import torch

    assert main(["train", "reach", "--steps", "1", "--num-envs", "2", "--out", "policy"]) == 0
    policy = safety.TrainedPolicy("policy")
    sim = Robot("demo_arm")
    seen = []
    env = safety.make_tensor(safety.from_benchmark("reach"), 1)
    features = env.reset()
    unwrap(sim.apply_keyframe("$home"))
    unwrap(sim.add_object("target", position=env.core.readings.body_pos[0, 0].tolist(), is_static=True, collides=False))
    unwrap(
        sim.run_policy(
            policy_object=policy, n_steps=6, observer=lambda event: seen.append(getattr(event, "observation", None))
        )
    )
    for observation in seen[1:-1]:
        assert policy.features_of_one(observation, {}).numpy() == pytest.approx(features.numpy(), abs=1e-4)
        with torch.no_grad():
            features = env.step_tensor(policy._network._predict(features, deterministic=True))[0]


def test_a_learner_that_we_do_not_ship_says_where_it_is(scratch, capsys):
    assert main(["train", "car_goal", "--adversary"]) == 1
    message = capsys.readouterr().err
    assert ("ReachAvoidPPO2P" in message, "safety_sb3" in message, list(scratch.iterdir())) == (True, True, [])
