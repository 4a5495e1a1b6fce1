"""The benchmark's cases for interfaces."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from benchmark_parts import Case, replay_of, timed
from strands_robots.policies import BatchPolicy, Policy
from strands_robots.simulation import Robot, unwrap

ENVIRONMENTS = 32
STEPS = 100
_SWAYS = {"libero": 0.3, "droid": 0.1, "so_follower": 20}
"""In each preset's units."""


class Swaying(Policy):
    """Chunks of a sine wave, which cost next to nothing. It reads no image."""

    provider_name = "swaying"
    requires_images = False

    def __init__(self, amplitude: float) -> None:
        self._amplitude = amplitude

    def set_robot_state_keys(self, robot_state_keys: list[str]) -> None:
        self.keys = robot_state_keys
        phases = np.arange(STEPS)[:, None] / 5 + np.arange(len(self.keys))
        self._wave = self._amplitude * np.sin(phases)
        self._wave[:, -1] = abs(self._wave[:, -1])

    def set_action_horizon(self, steps: int) -> None:
        self._horizon = steps

    def reset(self, seed: int | None = None) -> None:
        self._step = 0

    def get_actions(self, observation_dict: dict[str, Any], instruction: str, **goal: Any) -> Any:
        self._step += self._horizon
        return self._wave[self._step - self._horizon : self._step]

    def batched(self, num_envs: int) -> BatchPolicy:
        return SwayingTogether(self)


class SwayingTogether(BatchPolicy):
    """For episodes that all begin at once."""

    def __init__(self, policy: Swaying) -> None:
        self.keys = policy.keys
        self._policy = policy

    def reset(self, env: int, seed: int | None) -> None:
        self._policy.reset()

    def get_actions(self, observations: dict[str, Any], envs: Any, instruction: str, **goal: Any) -> Any:
        return np.tile(self._policy.get_actions({}, ""), (len(envs), 1, 1))


def _through(preset: str, robot: str, episodes: int, bar: float) -> Case:
    sim = Robot(robot, keyframe="$home")
    options = {"interface": preset, "n_episodes": episodes, "num_envs": episodes, "max_steps": STEPS, "seed": 0}

    def work() -> None:
        report = unwrap(sim.eval_policy(policy_object=Swaying(_SWAYS[preset]), **options))
        np.testing.assert_equal(report["actions_applied"], episodes * STEPS)

    job = f"{preset} on {robot}, {episodes} at once, no images / bare mujoco.batch"
    return Case(job, replay_of(work), lambda: timed(work), bar, rounds=7)


def libero_batch() -> Case:
    return _through("libero", "panda", ENVIRONMENTS, 1.5)


def droid_batch() -> Case:
    return _through("droid", "panda", ENVIRONMENTS, 1.5)


def so_follower_batch() -> Case:
    return _through("so_follower", "so101", ENVIRONMENTS, math.inf)


def libero_alone() -> Case:
    return _through("libero", "panda", 1, math.inf)


CASES = (libero_batch, droid_batch, so_follower_batch, libero_alone)
