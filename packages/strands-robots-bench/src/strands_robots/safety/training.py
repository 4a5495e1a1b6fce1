"""Trains a task with the learner that its mode asks for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stable_baselines3 import PPO, SAC
from stable_baselines3.common.logger import Logger

from strands_robots.core.errors import ArgumentError
from strands_robots.safety.learners import ReachAvoidPPO1P, SafetyPPO1P
from strands_robots.safety.tensors import one_torch_thread
from strands_robots.safety.vec_envs import NumpySafetyEnv

_SHIPPED = {learner.__name__: learner for learner in (PPO, SAC, SafetyPPO1P, ReachAvoidPPO1P)}
_ROLLOUT_STEPS = 64
_MINIBATCHES = 8


def find_learner(name: str) -> Any:
    """The class of that `algo_name`."""
    if name not in _SHIPPED:
        raise ArgumentError(
            f"This run needs {name}, which we do not ship. It is in safety_sb3, from the safety-stable-baselines "
            "repository, which is on no package index. Install it from there, and give it make_tensor's environment."
        )
    return _SHIPPED[name]


def make_model(learner: Any, env: NumpySafetyEnv, seed: int) -> Any:
    """With settings that suit the shipped tasks."""
    shared = {"seed": seed, "device": env.device, "policy_kwargs": {"net_arch": [128, 128]}}
    if learner is SAC:
        return SAC("MlpPolicy", env, gradient_steps=_MINIBATCHES, **shared)
    return learner(
        "MlpPolicy",
        env,
        n_steps=_ROLLOUT_STEPS,
        batch_size=_ROLLOUT_STEPS * env.num_envs // _MINIBATCHES,
        n_epochs=6,
        learning_rate=lambda left: 1e-3 * max(left, 0.05),
        gamma=0.99 if learner is PPO else 0.995,
        gae_lambda=0.9,
        **shared,
    )


def learn(model: Any, steps: int, on_step: Callable[[int], object]) -> None:
    """`on_step` gets the count of steps so far. Networks this small are quickest on one thread."""

    def report_progress(*_: object) -> bool:
        on_step(model.num_timesteps)
        return True  # go on training

    model.set_logger(Logger(None, []))  # the default one leaves a folder in the temporary directory
    with one_torch_thread():
        model.learn(steps, callback=report_progress)


def has_learned(model: Any) -> bool:
    """Whether its networks have been updated at all."""
    return bool(model._n_updates)
