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
