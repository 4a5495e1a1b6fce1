import json

import numpy as np
import pytest

from helpers import refused
from strands_robots import safety
from strands_robots.cli import main
from strands_robots.policies import create_policy
from strands_robots.simulation import Robot, unwrap

pytestmark = pytest.mark.needs("stable_baselines3")

GRID = ["..#.T", ".##..", "....#", "##.#.", "T#..#"]
"""Targets, failures, and free cells. A move is compulsory, so the corner at the bottom left is doomed."""
CELLS = [(row, column) for row in range(5) for column in range(5)]


def neighbours(cell):
    return [c for c in CELLS if abs(c[0] - cell[0]) + abs(c[1] - cell[1]) == 1]


@pytest.mark.parametrize("reaches", [False, True])
def test_the_backups_against_value_iteration(reaches):
    """The buffer's returns along optimal paths, against a table that is iterated in plain Python."""
    import torch
    from gymnasium.spaces import Box

    from strands_robots.safety.learners import MarginBuffer

    rng = np.random.default_rng(0)
    gamma = 0.98
    length = 6
    g = {c: rng.uniform(0.3, 1) * (-1 if GRID[c[0]][c[1]] == "#" else 1) for c in CELLS}
    reach = {c: rng.uniform(0.5, 1) if GRID[c[0]][c[1]] == "T" else -0.2 for c in CELLS}
    values = dict.fromkeys(CELLS, 0.0)
    for _ in range(1500):
        for c in CELLS:
            anchor = min(g[c], reach[c]) if reaches else g[c]
            best = max(values[n] for n in neighbours(c))
            backup = min(g[c], max(reach[c], best) if reaches else best)
            values[c] = anchor if g[c] < 0 else (1 - gamma) * anchor + gamma * backup
    assert [values[c] > 0 for c in ((0, 0), (3, 4), (4, 0), (0, 2))] == [True, False, reaches, False]
    for mixing in (0.0, 0.9, 1.0):
        buffer = MarginBuffer(length, Box(0, 1), Box(0, 1), "cpu", mixing, gamma, len(CELLS), reaches=reaches)
        here = CELLS
        expected = []
        starts = [True] * len(CELLS)
        for t in range(length):
            expected.append([values[c] for c in here])
            buffer.rewards[t] = [g[c] for c in here]
            buffer.episode_starts[t] = starts
            buffer.values[t] = rng.normal(size=len(CELLS)) if mixing == 1 else expected[-1]  # at 1 the critic is unread
            if reaches:
                buffer.reach[t] = [reach[c] for c in here]
            starts = [g[c] < 0 for c in here]
            here = [(0, 0) if g[c] < 0 else max(neighbours(c), key=values.get) for c in here]
        buffer.compute_returns_and_advantage(torch.tensor([values[c] for c in here]), np.array(starts))
        assert buffer.returns == pytest.approx(np.array(expected), abs=1e-5)


def test_a_timeout_ends_on_the_anchor_and_g_is_stored_as_it_is():
    env = safety.make_tensor("car_goal", 4, end_criterion="timeout", seed=0)
    seen = []

    class Untrained(safety.ReachAvoidPPO1P):
        def train(self): ...

    model = Untrained("MlpPolicy", env, n_steps=152, batch_size=76, device="cpu")
    model.learn(1, callback=lambda *_: seen.append((model.env.last.g.numpy().copy(), model.env.last.l.numpy())) or True)
    g, reach = np.array(seen).swapaxes(0, 1)
    assert (model.rollout_buffer.rewards.tolist(), model.rollout_buffer.episode_starts[150].all()) == (g.tolist(), True)
    assert model.rollout_buffer.returns[149] == pytest.approx(np.minimum(g, reach)[149])


def test_a_learner_refuses_what_would_spoil_its_margins():
    from stable_baselines3.common.vec_env import VecNormalize

    dog = {"cfg_overrides": {"robot": "demo_quadruped"}}
    for env, complaint in (
        (VecNormalize(safety.make_numpy("car_goal", 2)), "norm_reward=False"),
        (safety.make_numpy("go2_locomote", 2, **dog), "dense mode"),
        (safety.make_tensor("g1_stabilize_avoid", 2, **dog), "avoid-only"),
    ):
        with pytest.raises(ValueError, match=complaint):
            safety.ReachAvoidPPO1P("MlpPolicy", env)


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
