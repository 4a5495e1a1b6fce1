"""How often trained policies fail under adversaries that were trained against them afterwards.

uv run --all-extras tools/adversary_table.py FOLDER [FOLDER ...]

The folders come from `train`, on one task. Each is frozen and gets an adversary of its own, from Stable-Baselines3's
plain PPO, which is paid for failures. Every policy then meets every adversary, on the same starts.
"""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnvWrapper

from markdown_table import table
from strands_robots import safety
from strands_robots.safety.trained.folder import read_facts
from strands_robots.safety.trained.weights import TorchNetwork

EVALUATION_SEED = 1_000_003
NEARNESS_REWARD = 0.3
"""For each unit by which a step lowers g. It guides the adversary before it has caused any failure."""


class Attack(VecEnvWrapper):
    """A task as the adversary of a frozen policy sees it."""

    def __init__(self, env: safety.NumpySafetyEnv, controller: torch.nn.Module) -> None:
        super().__init__(env, action_space=Box(-1, 1, (env.dstb_dim,)))
        self.controller = controller

    def reset(self) -> Any:
        self.observations = self.venv.reset()
        self.g = np.full(self.num_envs, np.nan)
        return self.observations

    def step_async(self, actions: np.ndarray) -> None:
        controls = self.controller(torch.as_tensor(self.observations)).numpy()
        self.venv.step_async(np.hstack([controls, actions]))

    def step_wait(self) -> Any:
        self.observations, g, dones, infos = self.venv.step_wait()
        rewards = (g < 0) + NEARNESS_REWARD * np.nan_to_num(self.g - g)
        self.g = np.where(dones, np.nan, g)
        return self.observations, rewards, dones, infos


@contextlib.contextmanager
def attack_on(folder: Path, num_envs: int, seed: int, play: bool = False) -> Iterator[Attack]:
    facts = read_facts(folder)
    options = {"adversary": True, "cfg_overrides": facts["cfg_overrides"] | {"play": play}, "seed": seed}
    with contextlib.closing(safety.make_numpy(facts["task"], num_envs, **options)) as env:
        yield Attack(env, TorchNetwork(folder, facts).controller)


def train_adversary(folder: Path, steps: int) -> Callable[[np.ndarray], np.ndarray]:
    with attack_on(folder, 256, seed=0) as env:
        options = {"n_steps": 32, "batch_size": 1024, "n_epochs": 4, "gamma": 0.97, "gae_lambda": 0.9}
        model = PPO("MlpPolicy", env, lambda left: 2e-3 * left, seed=0, device="cpu", **options).learn(steps)
    return lambda observations: model.predict(observations, deterministic=True)[0]


def count_outcomes(folder: Path, adversary: Callable[[np.ndarray], np.ndarray] | None, episodes: int) -> list[int]:
    """How many of the environments' first episodes fail, and how many reach the target before that."""
    failed = np.zeros(episodes, dtype=bool)
    reached = failed.copy()
    running = ~failed
    with attack_on(folder, episodes, EVALUATION_SEED, play=True) as env:
        observations = env.reset()
        while running.any():
            pushes = adversary(observations) if adversary else np.zeros((episodes, *env.action_space.shape))
            observations, _, dones, infos = env.step(pushes)
            failed |= running & [info["g_x"] < 0 for info in infos]
            reached |= running & ~failed & [info["l_x"] >= 0 for info in infos]
            running &= ~dones
    return [failed.sum(), reached.sum()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--steps", type=int, default=600_000, help="of each adversary's training")
    parser.add_argument("--episodes", type=int, default=1000)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    adversaries = {folder: train_adversary(folder, arguments.steps) for folder in arguments.folders}
    rows = []
    for folder in arguments.folders:
        alone = count_outcomes(folder, None, arguments.episodes)
        attacked = {name: count_outcomes(folder, push, arguments.episodes) for name, push in adversaries.items()}
        outcomes = [alone, attacked[folder], max(attacked.values())]
        cells = [f"{failed} failed, {reached} reached" for failed, reached in outcomes]
        rows.append([folder.name, read_facts(folder)["learner"], *cells])
    print(table(["Policy", "Learner", "No adversary", "Its own adversary", "The worst for it"], rows))


if __name__ == "__main__":
    main()
