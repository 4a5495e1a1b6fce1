import json
import shutil

import numpy as np
import pytest

from helpers import refused
from strands_robots import safety
from strands_robots.cli import main
from strands_robots.policies import BatchPolicy
from strands_robots.providers.straight import StraightToGoal
from strands_robots.safety.readings import Readings
from strands_robots.safety.tasks.car import observe
from strands_robots.safety.trained.states import columns_of
from strands_robots.simulation import Robot, unwrap

pytestmark = pytest.mark.needs("stable_baselines3")


@pytest.fixture(scope="module")
def car(tmp_path_factory):
    folder = tmp_path_factory.mktemp("car")
    safety.train("car_goal", folder, safety.TrainOptions(steps=250_000, num_envs=64, episodes=0))
    return folder


def score(provider, episodes=20, **config):
    options = {"n_episodes": episodes, "seed": 1, "control_frequency": 50}
    return unwrap(Robot("demo_car").evaluate_benchmark("car_goal", None, provider, config, **options))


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
    ("task", "options", "learner", "benchmark"),
    [
        ("go2_locomote", ["--override", "robot=demo_quadruped"], "PPO", ["go2_turn_left", "--robot", "demo_quadruped"]),
        ("reach", ["--mode", "cumulative", "--family", "off_policy"], "SAC", ["reach"]),
        ("car_goal", ["--mode", "safety"], "SafetyPPO1P", ["car_goal"]),
    ],
)
def test_train_picks_the_learner_and_eval_runs_its_policy(scratch, capsys, task, options, learner, benchmark):
    line = ["train", task, *options, "--steps=110", "--num-envs=2", "--episodes=0", "--no-onnx", "--out=policy"]
    assert main(line) == 0
    assert json.loads((scratch / "policy/trained.json").read_text())["learner"] == learner
    assert main(["eval", *benchmark, "--policy", "policy", "--episodes", "2"]) == 0
    assert (main(line), "holds a policy" in capsys.readouterr().err) == (1, True)


def test_a_rollout_gives_a_policy_the_observations_that_it_was_trained_on(scratch):
    from stable_baselines3 import PPO

    line = "train reach --mode cumulative --steps 1 --num-envs 2 --episodes 0 --out policy"
    assert main([*line.split(), "--learner-option", 'policy_kwargs={"ortho_init": false}']) == 0
    model = PPO.load("policy/model.zip", device="cpu")
    sim = Robot("demo_arm")
    events = []
    env = safety.make_numpy(safety.from_benchmark("reach"), 1)
    features = env.reset()
    unwrap(sim.apply_keyframe("$home"))
    unwrap(sim.add_object("target", position=env.core.readings.body_pos[0, 0].tolist(), is_static=True, collides=False))
    unwrap(sim.run_policy(policy_object=safety.TrainedPolicy("policy"), n_steps=6, observer=events.append))
    assert len(events[1:-1]) == 6
    for event in events[1:-1]:
        joints = [event.observation[joint] for joint in env.core.stage.robot.joints]
        assert joints == pytest.approx(env.core.readings.joint_pos[0].numpy(), abs=1e-4)
        features = env.step(model.predict(features, deterministic=True)[0])[0]
    with pytest.raises(ValueError, match="cumulative"):
        safety.ShieldPolicy("policy", "hold")


class Planner(StraightToGoal):
    """Gives chunks of three actions that differ, and in a batch has its keys in another order than the shield."""

    execution_horizon = 3

    def get_actions(self, observation_dict, instruction, **kwargs):
        [speeds] = super().get_actions(observation_dict, instruction)
        return [{key: speed * share for key, speed in speeds.items()} for share in (1, 0.9, 0.8, 0)]

    def batched(self, num_envs):
        return PlannerBatch()


class PlannerBatch(BatchPolicy):
    keys = ("right_wheel", "left_wheel")

    def get_actions(self, observations, envs, instruction, **kwargs):
        rows = ({key: values[row] for key, values in observations.items()} for row in range(len(envs)))
        return [[[action[key] for key in self.keys] for action in Planner().get_actions(row, "")] for row in rows]


class Unbatched(StraightToGoal):
    def clone(self):
        return Unbatched()


@pytest.mark.parametrize(
    ("policy", "exported", "is_batched"), [(Planner, True, True), (Planner, False, True), (Unbatched, True, False)]
)
def test_a_shield_gives_the_same_side_by_side(car, tmp_path, policy, exported, is_batched):
    folder = shutil.copytree(car, tmp_path / "car")
    if not exported:
        (folder / "policy.onnx").unlink()

    def run(num_envs):
        shield = safety.ShieldPolicy(folder, policy())
        options = {"n_episodes": 5, "seed": 1, "num_envs": num_envs, "control_frequency": 10}
        report = unwrap(Robot("demo_car").evaluate_benchmark("car_goal", policy_object=shield, **options))
        episodes = [(record["steps"], record["cumulative_reward"]) for record in report["episodes"]]
        assert 0 < shield.interventions < shield.steps == sum(steps for steps, _ in episodes)
        assert (report["chunk_prefetch_chunks_acquired"] < shield.steps) == (is_batched and num_envs > 1)
        return episodes, shield.interventions

    assert run(3) == run(1)


@pytest.mark.parametrize("players", [[], ["--adversary"]])
def test_a_shield_reads_the_lower_of_sacs_critics(scratch, players):
    import torch

    line = "train car_goal --family off_policy --steps 32 --num-envs 2 --episodes 0 --out sac"
    assert main([*line.split(), *players, "--learner-option", "learning_starts=16"]) == 0
    model = (safety.ReachAvoidSAC2P if players else safety.ReachAvoidSAC1P).load("sac/model.zip", device="cpu")
    seen = []
    sim = Robot("demo_car")
    unwrap(sim.evaluate_benchmark("car_goal", None, "trained", {"path": "sac"}, observer=seen.append))
    observation = next(event.observation for event in seen if hasattr(event, "observation"))
    policy = safety.TrainedPolicy("sac")
    columns = columns_of({key: np.array([value]) for key, value in observation.items()}, np.zeros((1, 3)), policy.facts)
    readings = Readings(*(torch.tensor(column, dtype=torch.float32) for column in columns))
    features = readings.joined(observe(readings))
    actors = [model, model.adversary] if players else [model]
    actions = np.hstack([actor.predict(features.numpy(), deterministic=True)[0] for actor in actors])
    value = min(q.item() for q in model.critic(features, torch.tensor(actions)))
    for threshold, interventions in ((value - 1e-4, 0), (value + 1e-4, 1)):
        shield = safety.ShieldPolicy("sac", "straight_to_goal", threshold=threshold)
        shield.get_actions(observation, "")
        assert shield.interventions == interventions
