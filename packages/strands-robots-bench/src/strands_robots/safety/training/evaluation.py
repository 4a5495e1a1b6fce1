"""Evaluates a saved policy in its task's own environment, beside zero actions."""

from __future__ import annotations

import contextlib
import math
import os
import statistics
from collections.abc import Callable
from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.evaluation import stopping
from strands_robots.gym.action_map import ActionMap
from strands_robots.safety import registry
from strands_robots.safety.config import TaskCfg, observation_of
from strands_robots.safety.core import TaskEnv
from strands_robots.safety.margins import has_target
from strands_robots.safety.tasks.declarative import observe_everything
from strands_robots.safety.tensors import one_torch_thread
from strands_robots.safety.trained.folder import Facts, read_facts
from strands_robots.safety.trained.networks import open_network
from strands_robots.safety.trained.states import observations_of
from strands_robots.safety.training.settings import DEFAULT_EPISODES
from strands_robots.safety.training.tasks import TaskLike, find_task, scene_digest, task_of
from strands_robots.simulation.physics import MAX_ENVS
from strands_robots.simulation.statistics import wilson_interval

_UNSEEN = 1
"""Sets an evaluation's seeds apart from the same seed in training."""

Act = Callable[[], Any]


def evaluate_trained(
    path: str | os.PathLike[str],
    episodes: int = DEFAULT_EPISODES,
    *,
    seed: int = 0,
    backend: str | None = None,
    device: str | None = None,
    task: TaskLike | None = None,
) -> dict[str, Any]:
    """Run the policy that a folder holds, and zero actions, on the same starts, commands and pushes.

    There is no adversary. The episodes are spread evenly over a curriculum's levels.

    Args:
        path: A folder that `train` wrote.
        episodes: How many, for each of the two. Each has an environment of its own.
        seed: For the episodes. They are not those that a training with this seed has seen.
        backend: The engine, as `NAME[:KEY=VALUE]`. By default the one that it was trained on.
        device: Torch's. By default the engine's.
        task: The task, or a benchmark's file. It is needed if the folder's name for it is not registered.

    Returns:
        `backend`, `seed`, and for each of `policy` and `zero_actions`: `episodes`, `failure_rate`, `reach_rate` if the
        task has a target, and `mean_return` if its reward is dense. Each figure has its 95% interval, as in
        `failure_rate_interval`.
    """
    folder = checks.path("path", path)
    count = checks.integer("episodes", episodes, 1, MAX_ENVS)
    checks.seed("seed", seed)
    facts = read_facts(folder)
    spec = task_of(facts) if task is None else find_task(task, facts["mode"])
    engine = facts["backend"] if backend is None else backend
    options: dict[str, Any] = {
        "device": device,
        "backend": engine,
        "cfg_overrides": facts["cfg_overrides"],
        "obs_key": facts["obs_key"],
        "end_criterion": _end_criterion(facts["end_criterion"] or spec.end_criterion),
        "dense_margins": spec.margin_fn is not None,
    }
    with contextlib.closing(registry.make_tensor(spec, count, **options)) as env:
        _require_fit(env.core, facts, is_by_name=task is None)
        network = open_network(folder, facts, observation_of(env.core.cfg, facts["obs_key"]))

        def policy() -> Any:
            return _actions_for(network.run(*observations_of(env.core.readings, facts)).controls, env.core.action_map)

        saved = _first_episodes(env.core, policy, seed)
    with contextlib.closing(registry.make_tensor(spec, count, **options)) as env:
        zero = _first_episodes(env.core, lambda: np.zeros((count, env.ctrl_dim)), seed)
    return {"backend": engine, "seed": seed, "policy": saved, "zero_actions": zero}


def _end_criterion(trained_with: str) -> str:
    """An episode that has failed is over, even if training let it go on."""
    return "failure" if trained_with == "timeout" else trained_with


def _require_fit(env: TaskEnv, facts: Facts, *, is_by_name: bool) -> None:
    robot = env.stage.robot
    found = [[actuator.key for actuator in robot.actuators], list(robot.joints or ()), list(env.cfg.bodies)]
    if found != [facts["action_keys"], facts["joints"], facts["bodies"]]:
        raise ArgumentError("The policy was trained with other actuators, joints or bodies than this task has.")
    if is_by_name and not facts["registered"] and facts.get("scene_sha256") not in (None, scene_digest(env.cfg)):
        raise ArgumentError(f"The policy was trained on another benchmark named {facts['task']!r}. Pass it as `task`.")


def _actions_for(controls: Any, action_map: ActionMap) -> Any:
    """The actions that the environment turns into these controls."""
    low, home, high = action_map
    reach = np.where(controls > home, high - home, home - low)
    return (controls - home) / np.where(reach == 0, np.inf, reach)


@one_torch_thread()
def _first_episodes(env: TaskEnv, act: Act, seed: int) -> dict[str, Any]:
    """Only each environment's first counts, since short episodes would otherwise outnumber long ones."""
    seeds = np.random.default_rng([seed, _UNSEEN])
    running = np.ones(env.num_envs, dtype=bool)
    counted = running.copy()
    failed = ~running
    reached = ~running
    returns = np.zeros(env.num_envs)
    env.level[:] = np.arange(env.num_envs) % max(env.cfg.levels, 1)
    env.seed(int(seeds.integers(2**63)))
    env.reset()
    while running.any():
        stopping.raise_if_asked()
        env.seed(int(seeds.integers(2**63)))  # so that one episode's restart does not move the others' pushes
        step = env.step(act())
        g, l, reward, done = env.stage.tensors.to_host([step.g, step.l, step.reward, step.done])  # noqa: E741
        counted[[index for index in step.overflowed if running[index]]] = False
        failed |= running & (g < 0)
        reached |= running & (l >= 0) & ~failed
        returns[running] += reward[running]
        running &= ~done
    if not counted.any():
        raise StateError("The engine had no room for the contacts of any episode. Raise the backend's max_contacts.")
    figures = {"episodes": int(counted.sum()), **_rate("failure_rate", failed[counted])}
    if _aims_at_target(env.cfg):
        figures |= _rate("reach_rate", reached[counted])
    if env.cfg.dense:
        figures |= _mean("mean_return", returns[counted].tolist())
    return figures


def _aims_at_target(cfg: TaskCfg) -> bool:
    """A cumulative task's margins are those of its safety twin, unless they are its own benchmark's clauses."""
    is_own = not cfg.dense or cfg.observe is observe_everything
    return is_own and cfg.margin_fn is not None and has_target(cfg.margin_fn)


def _rate(name: str, flags: Any) -> dict[str, Any]:
    return {name: float(flags.mean()), f"{name}_interval": wilson_interval(int(flags.sum()), len(flags))}


def _mean(name: str, samples: list[float]) -> dict[str, Any]:
    """With the normal approximation's interval, which one sample does not have."""
    mean = statistics.fmean(samples)
    if len(samples) < 2:
        return {name: mean, f"{name}_interval": None}
    spread = statistics.NormalDist().inv_cdf(0.975) * statistics.stdev(samples) / math.sqrt(len(samples))
    return {name: mean, f"{name}_interval": [mean - spread, mean + spread]}
