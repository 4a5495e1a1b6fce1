import numpy as np
import pytest

from strands_robots import safety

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


def test_the_specs_first_example(real):
    from strands_robots.safety import ReachAvoidPPO1P, list_tasks, make_tensor

    real("go2")
    env = make_tensor("go2_gap_chain", num_envs=32)
    model = ReachAvoidPPO1P("MlpPolicy", env, normalize_obs=True)
    before = model.policy.parameters_to_vector()
    model.learn(1)
    assert "go2_gap_chain" in list_tasks()
    assert np.isfinite(model.policy.parameters_to_vector()).all()
    assert (model.policy.parameters_to_vector() != before).any()


def tiny(name, env=None, **options):
    env = env or safety.make_tensor("car_goal", 4, adversary=name.endswith("2P"), seed=0)
    sizes = {"n_steps": 8} if "PPO" in name else {"learning_starts": 16, "buffer_size": 1000}
    small = {"batch_size": 16, "policy_kwargs": {"net_arch": [8]}, "device": "cpu", "seed": 0}
    return getattr(safety, name)("MlpPolicy", env, **sizes | small | options)


@pytest.mark.parametrize("algorithm", ["PPO", "SAC"])
def test_a_learner_refuses_another_number_of_players(algorithm):
    with pytest.raises(ValueError, match="has one player"):
        tiny(f"Safety{algorithm}1P", safety.make_tensor("car_goal", 2, adversary=True))
    with pytest.raises(ValueError, match="has two players"):
        tiny(f"Safety{algorithm}2P", safety.make_numpy("car_goal", 2))


@pytest.mark.parametrize("name", ["ReachAvoidPPO1P", "ReachAvoidPPO2P", "ReachAvoidSAC1P", "ReachAvoidSAC2P"])
def test_the_statistics_of_observations_are_saved_with_the_weights(name, tmp_path):
    seen = []
    model = tiny(name, normalize_obs=True)
    model.learn(96, callback=lambda variables, _: seen.extend(variables["new_obs"]) or True)
    model.save(tmp_path / "model.zip")
    loaded = type(model).load(tmp_path / "model.zip", device="cpu")
    players = [model, model.adversary] if name.endswith("2P") else [model]
    twins = [loaded, loaded.adversary] if name.endswith("2P") else [loaded]
    for player, twin, size in zip(players, twins, [2, 3], strict=False):
        actions = player.predict(np.array(seen), deterministic=True)[0]
        assert actions.shape == (96, size)
        assert twin.predict(np.array(seen), deterministic=True)[0].tolist() == actions.tolist()
    normalizers = [part for part in loaded.policy.modules() if isinstance(part, safety.ObservationNormalizer)]
    counted = np.array(seen[: int(normalizers[0].count)])
    assert len(counted) >= 64
    for normalizer in normalizers:
        assert normalizer.mean.numpy() == pytest.approx(counted.mean(axis=0), abs=1e-5)
        assert normalizer.var.numpy() == pytest.approx(counted.var(axis=0), abs=1e-5)


@pytest.mark.parametrize(("name", "expected"), [("SafetyPPO1P", [32, 64, 32]), ("SafetySAC1P", [36, 64, 28])])
def test_the_discount_follows_its_schedule(name, expected):
    """PPO's changes before a rollout of 32 steps, and SAC's before an update, which follows a step of 4."""
    model = tiny(name, gamma=0.9, gamma_schedule={0.75: 0.999, 0.25: 0.99})
    gammas = []
    model.learn(128, callback=lambda *_: gammas.extend([model.gamma] * 4) or True)
    assert gammas == sorted(gammas)
    assert [gammas.count(gamma) for gamma in (0.9, 0.99, 0.999)] == pytest.approx(expected, abs=4)


@pytest.mark.parametrize(("terminal_type", "expected"), [("all", -0.2), ("g", 0.5)])
def test_terminal_type_says_what_a_last_step_is_worth(terminal_type, expected):
    import torch

    buffer = tiny("ReachAvoidPPO1P", terminal_type=terminal_type).rollout_buffer
    buffer.rewards[:] = 0.5
    buffer.reach[:] = -0.2
    buffer.compute_returns_and_advantage(torch.zeros(4), np.ones(4, dtype=bool))
    assert buffer.returns[-1] == pytest.approx([expected] * 4)


def test_the_force_curriculum_raises_the_force_and_gives_the_environment_its_own_back():
    env = safety.make_numpy("car_goal", 32, adversary=True, seed=0, force_max=100)
    model = tiny("ReachAvoidSAC2P", env, force_curriculum=True, learning_starts=10**6)
    forces = []
    scales = []
    failures = []

    def note(variables, _):
        forces.append(env.force_max)
        scales.append(env.force_scale.numpy().copy())
        failures.append(variables["rewards"] < 0)
        return True

    model.learn(32 * 20, callback=note)
    assert forces == pytest.approx(np.interp(range(20), [0, 11], [16, 100]))
    expected = np.maximum(0.5 - 0.05 * np.sum(failures[:-1], axis=0), 0.3)
    lowered = expected < 0.5
    assert lowered.any()
    assert scales[-1][lowered] == pytest.approx(expected[lowered])
    assert (env.force_max, set(env.force_scale.tolist())) == (100, {1})
