"""Builds a learner from our defaults, the task's recipe and the user's options, in rising precedence."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

from stable_baselines3 import SAC
from stable_baselines3.common.vec_env import VecMonitor
from torch import nn

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StrandsRobotsError, describe_error
from strands_robots.safety.learners import LEARNERS, Architecture, ObservationNormalizer
from strands_robots.safety.learners.base import SafetyLearner
from strands_robots.safety.recipes import Recipe
from strands_robots.safety.training.settings import Settings
from strands_robots.safety.vec_envs import NumpySafetyEnv

_ROLLOUT_STEPS = 64
_UPDATES = 8
"""PPO's minibatches in an epoch, and SAC's updates for each step of all the environments."""
_LEAST_BATCH = 16


def make_model(name: str, env: NumpySafetyEnv, recipe: Recipe, settings: Settings) -> Any:
    """The learner of that `algo_name`. It is refused now if it could not be saved later."""
    learner = LEARNERS[name]
    is_stock = not issubclass(learner, SafetyLearner)
    try:
        keywords = learner_keywords(name, recipe, settings)
        _require_numbers(learner, keywords)
        if is_stock and checks.flag("normalize_obs", keywords.pop("normalize_obs", False)):
            keywords["policy_kwargs"]["features_extractor_class"] = ObservationNormalizer
        monitored = VecMonitor(env) if is_stock else env  # which logs the episodes' returns
        model = learner("MlpPolicy", monitored, seed=settings.seed, device=env.device, **keywords)
    except StrandsRobotsError:
        raise
    except (TypeError, ValueError, AssertionError) as error:
        raise ArgumentError(f"{name} refuses its options. {describe_error(error)}") from error
    Architecture.of(model)
    return model


def _require_numbers(learner: type, keywords: Mapping[str, Any]) -> None:
    """Stable-Baselines3 would meet a misspelt number only in its first update."""
    for name, value in keywords.items():
        signatures = (inspect.signature(base).parameters for base in learner.__mro__ if base is not object)
        default = next((parameters[name].default for parameters in signatures if name in parameters), None)
        if type(default) in (int, float) and isinstance(value, str):
            raise checks.refuse(name, "a number", value)


def learner_keywords(name: str, recipe: Recipe, settings: Settings) -> dict[str, Any]:
    """With another count of environments than the recipe's, a step of one environment gets as much learning."""
    own = dict(settings.learner_options)
    if isinstance(own.get("gamma_schedule"), dict):  # JSON's keys are strings
        own["gamma_schedule"] = {float(share): gamma for share, gamma in own["gamma_schedule"].items()}
    if issubclass(LEARNERS[name], SAC):
        keywords = _for_sac(recipe, settings.num_envs)
    else:
        keywords = _for_ppo(name, recipe, settings.num_envs, own.get("n_steps"))
    networks = {"net_arch": [128, 128]} | keywords.get("policy_kwargs", {}) | own.get("policy_kwargs", {})
    if isinstance(activation := networks.get("activation_fn"), str):  # a recipe imports no torch
        networks["activation_fn"] = getattr(
            nn, checks.choice("activation_fn", activation, nn.modules.activation.__all__)
        )
    return keywords | own | {"policy_kwargs": networks}


def _for_sac(recipe: Recipe, num_envs: int) -> dict[str, Any]:
    keywords: dict[str, Any] = {"gradient_steps": _UPDATES, **recipe.options}
    if recipe.options.get("gradient_steps", 0) > 0:
        keywords["gradient_steps"] = max(round(keywords["gradient_steps"] * num_envs / recipe.num_envs), 1)
    return keywords


def _for_ppo(name: str, recipe: Recipe, num_envs: int, n_steps: int | None) -> dict[str, Any]:
    keywords: dict[str, Any] = {
        "n_steps": _ROLLOUT_STEPS,
        "n_epochs": 6,
        "learning_rate": _falling_rate,
        "gamma": 0.99 if name == "PPO" else 0.995,
        "gae_lambda": 0.9,
        **recipe.options,
    }
    recipes_rollout = keywords["n_steps"] * recipe.num_envs
    rollout = checks.integer("n_steps", keywords["n_steps"] if n_steps is None else n_steps) * num_envs
    if "batch_size" not in keywords:
        keywords["batch_size"] = _batch_size(rollout, _UPDATES)
    elif rollout != recipes_rollout:
        keywords["batch_size"] = _batch_size(rollout, round(recipes_rollout / keywords["batch_size"]))
    return keywords


def _falling_rate(left: float) -> float:
    return 1e-3 * max(left, 0.05)


def _batch_size(rollout: int, minibatches: int) -> int:
    """Of that many equal minibatches, or of fewer where they would be unequal or tiny."""
    most = max(min(minibatches, rollout // _LEAST_BATCH), 1)
    return next(rollout // count for count in range(most, 0, -1) if rollout % count == 0)
