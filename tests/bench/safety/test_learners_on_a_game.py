"""Each learner against value iteration, on a point that a growing drift pulls away from zero.

It fails beyond 1 either way. The controller can hold it within 2/3 alone, and within 1/3 against the adversary. The
target lies beyond both on the right, so the four games have four different values.
"""

import functools
import itertools

import numpy as np
import pytest

from strands_robots import safety

pytestmark = pytest.mark.needs("stable_baselines3")

GAMMA = 0.95
TIMEOUT_CHANCE = 0.08
GRID = np.linspace(-1.8, 1.8, 361)
INSIDE = abs(GRID) < 0.95
MOVES = np.linspace(-1, 1, 21)


def move(x, control, disturbance):
    return x + 0.2 * (1.5 * x + control + disturbance / 2)


def safety_margin(x):
    return np.where(abs(x) > 1, -0.5, np.minimum(1 - abs(x), 0.5))


def target_margin(x):
    return np.clip(2 * (0.25 - abs(x - 0.7)), -0.5, 0.3)


def iterate(reaches, players, gamma, controls):
    """What each state on the grid is worth before a step, if the best of `controls` meets the worst disturbance."""
    following = move(GRID[:, None, None], controls[:, :, None], MOVES[::5] * (players - 1))
    g = safety_margin(following)
    reach = target_margin(following)
    anchor = np.minimum(g, reach) if reaches else g
    values = np.zeros_like(GRID)
    for _ in range(100):
        later = np.interp(following, GRID, values)
        backup = np.minimum(g, np.maximum(reach, later) if reaches else later)
        values = np.where(g < 0, anchor, (1 - gamma) * anchor + gamma * backup).min(axis=2).max(axis=1)
    return values[INSIDE]


@functools.cache
def best_values(reaches, players, gamma):
    return iterate(reaches, players, gamma, MOVES[None, ::2])


def make_game(num_envs, players, seed):
    from gymnasium.spaces import Box
    from stable_baselines3.common.vec_env import VecEnv

    rng = np.random.default_rng(seed)

    class Game(VecEnv):
        dstb_dim = players - 1

        def reset(self):
            self.x = rng.uniform(-1, 1, num_envs)
            return self.x[:, None].astype(np.float32)

        def step_async(self, actions):
            self.x = move(self.x, actions[:, 0], actions[:, 1:].sum(axis=1))

        def step_wait(self):
            g = safety_margin(self.x)
            done = (g < 0) | (rng.random(num_envs) < TIMEOUT_CHANCE)
            infos = [{"l_x": reach} for reach in target_margin(self.x)]
            for env in done.nonzero()[0]:
                infos[env] |= {"terminal_observation": self.x[[env]], "TimeLimit.truncated": g[env] >= 0}
            self.x[done] = rng.uniform(-1, 1, done.sum())
            return self.x[:, None].astype(np.float32), g, done, infos

        def get_attr(self, attr_name, indices=None):
            return [vars(self).get(attr_name)] * num_envs

        set_attr = env_method = env_is_wrapped = close = None

    return Game(num_envs, Box(-2, 2, (1,)), Box(-1, 1, (players,)))


def learn(name, players, seed):
    from strands_robots.safety.tensors import one_torch_thread

    options = {"gamma": GAMMA, "seed": seed, "device": "cpu", "learning_rate": lambda left: 1e-2 * left}
    options["policy_kwargs"] = {"net_arch": [32, 32]}
    if "SAC" in name:
        steps = 25_600
        options |= {"gradient_steps": 4, "tau": 0.1, "learning_starts": 1000, "ent_coef": "auto_0.01"}
    else:
        steps = 100_000 * players
        options |= {"n_steps": 16, "batch_size": 512, "n_epochs": 4, "gae_lambda": 0.5}
        options["policy_kwargs"]["log_std_init"] = -1
    if name.endswith("PPO2P"):
        options |= {"adversary_warmup": 2, "controller_rollouts": 1, "adversary_share": 1}
        options["adversary_learning_rate"] = options["learning_rate"]
    with one_torch_thread():
        return getattr(safety, name)("MlpPolicy", make_game(128, players, seed), **options).learn(steps)


@pytest.mark.parametrize("players", [1, 2])
@pytest.mark.parametrize("algorithm", ["PPO", "SAC"])
@pytest.mark.parametrize("mode", ["Safety", "ReachAvoid"])
def test_a_learner_comes_near_value_iteration(mode, algorithm, players):
    import torch

    from strands_robots.safety.learners import Architecture, Controller

    reaches = mode == "ReachAvoid"
    model = learn(f"{mode}{algorithm}{players}P", players, seed=0)
    gamma = GAMMA if algorithm == "SAC" else GAMMA * (1 - TIMEOUT_CHANCE)  # to PPO a timeout is an end
    controller = Controller(Architecture.of(model), model.policy.state_dict())
    states = torch.tensor(GRID[:, None], dtype=torch.float32)
    believed = controller.value(states).numpy()[INSIDE]
    achieved = iterate(reaches, players, gamma, controller(states).numpy())
    games = itertools.product([False, True], [1, 2])
    errors = {game: abs(believed - best_values(*game, gamma)).mean() for game in games}
    own_error = errors.pop((reaches, players))
    assert own_error < 0.09 < min(errors.values())  # the values span 1
    best = best_values(reaches, players, gamma)
    idle = iterate(reaches, players, gamma, np.zeros((1, 1)))
    assert (best - achieved).mean() < 0.1 < (best - idle).mean() / 2
