"""Saves what `train` learned, and runs it as a policy."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.sac.policies import SACPolicy

from strands_robots.core import checks
from strands_robots.core.datafile import read_data, require_version
from strands_robots.core.errors import ArgumentError, StrandsRobotsError, describe_error
from strands_robots.core.files import Transaction, finish_writing
from strands_robots.core.robots import BASE_KEYS
from strands_robots.evaluation.references import TRAINED_FILE
from strands_robots.gym.action_map import ActionMap
from strands_robots.policies import BatchPolicy, Observation, PDGains, RobotDescription
from strands_robots.policies.base import StatePolicy
from strands_robots.safety import registry
from strands_robots.safety.core import TaskEnv
from strands_robots.safety.readings import Readings
from strands_robots.safety.tasks.declarative import observe_everything

FORMAT_VERSION = 1
_WEIGHTS = "weights.pt"
_READ = (
    *("task", "from_benchmark", "cfg_overrides", "learner", "control_frequency", "net_arch", "observation_size"),
    *("joints", "bodies", "action_keys", "action_map", "pd_gains"),
)


def save_trained(
    folder: Transaction, model: Any, task: registry.TaskSpec, env: TaskEnv, overrides: Mapping[str, Any]
) -> None:
    """`model.zip` is for Stable-Baselines3's tools. We read only the weights and the JSON, which run no code."""
    robot = env.stage.robot
    cfg = env.cfg
    facts = {
        "format_version": FORMAT_VERSION,
        "task": task.task_id,
        "from_benchmark": cfg.observe is observe_everything,
        "cfg_overrides": overrides,
        "learner": type(model).__name__,
        "steps": model.num_timesteps,
        "metrics": env.metrics(),
        "control_frequency": cfg.control_frequency,
        "net_arch": model.policy.net_arch,
        "observation_size": env.observation_size,
        "joints": robot.joints,
        "bodies": list(cfg.bodies),
        "action_keys": [actuator.key for actuator in robot.actuators],
        "action_map": [part.tolist() for part in env.action_map],
        "pd_gains": {key: dataclasses.asdict(gains) for key, gains in robot.drives.items()},
    }
    with folder.new_file(folder.root / "model.zip").open("wb") as file:
        model.save(file)
    with folder.new_file(folder.root / _WEIGHTS).open("wb") as file:
        torch.save(model.policy.state_dict(), file)
    folder.new_file(folder.root / TRAINED_FILE).write_text(json.dumps(facts, indent=2) + "\n", encoding="utf-8")
    folder.commit(order=lambda path: path.name == TRAINED_FILE)


class TrainedPolicy(StatePolicy):
    """A trained network. It has no memory, so it may run at a higher rate than it was trained at.

    Args:
        path: A folder that `strands-robots train` wrote.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        folder = checks.path("path", path)
        finish_writing(folder)
        file = folder / TRAINED_FILE
        self.facts = facts = checks.mapping(str(file), read_data(file), required=["format_version"])
        require_version(file, checks.integer(f"{file}: format_version", facts["format_version"]), FORMAT_VERSION)
        checks.mapping(str(file), facts, required=_READ)
        try:
            spaces = Box(-np.inf, np.inf, (facts["observation_size"],)), Box(-1, 1, (len(facts["action_keys"]),))
            kind = SACPolicy if facts["learner"] == "SAC" else ActorCriticPolicy
            with torch.random.fork_rng(devices=[]):  # with no optimizer, since making one imports torch's compiler
                self._network = kind(*spaces, lambda _: 0.0, facts["net_arch"], optimizer_class=lambda *_, **__: None)
            self._network.load_state_dict(torch.load(folder / _WEIGHTS, map_location="cpu", weights_only=True))
            self._map = ActionMap(*map(np.array, facts["action_map"]))
            self._gains = {key: PDGains(**gains) for key, gains in facts["pd_gains"].items()}
            builder = None if facts["from_benchmark"] else registry.spec(facts["task"]).cfg_builder
            self._observe = (
                builder(**{"play": True} | facts["cfg_overrides"]).observe if builder else observe_everything
            )
        except StrandsRobotsError:
            raise
        except Exception as error:  # torch's errors share no base class
            raise ArgumentError(f"{folder}: the policy cannot be loaded. {describe_error(error)}") from error

    @property
    def provider_name(self) -> str:
        return "trained"

    @property
    def required_bodies(self) -> Sequence[str]:
        return list(self.facts["bodies"])

    @property
    def pd_gains(self) -> Mapping[str, PDGains]:
        return self._gains

    def set_control_frequency(self, hz: float) -> None:
        if hz < (trained := self.facts["control_frequency"]):
            raise ArgumentError(f"This policy was trained at {trained:g} Hz, so it cannot run at {hz:g}.")

    def bind_robot(self, robot: RobotDescription) -> None:
        present = {*(actuator.key for actuator in robot.actuators), *(robot.joints or ())}
        if missing := [name for name in (*self.facts["action_keys"], *self.facts["joints"]) if name not in present]:
            raise ArgumentError(
                f"The policy does not fit {robot.name!r}, which lacks {', '.join(dict.fromkeys(missing))}."
            )

    def features(self, observations: Observation, goal: Mapping[str, Any]) -> Any:
        """The task's observations, from a rollout's with a leading environment axis."""
        joints = self.facts["joints"]
        count = len(observations[self.facts["joints"][0]])
        columns = [np.stack([observations[joint + suffix] for joint in joints], axis=1) for suffix in ("", ".vel")]
        columns += [observations.get(key, np.empty((count, 0))) for key in BASE_KEYS]
        for part, width in (("pos", 3), ("quat", 4)):
            poses = [observations[f"body.{body}.{part}"] for body in self.facts["bodies"]]
            columns.append(np.reshape(poses, (len(poses), count, width)).swapaxes(0, 1))
        columns.append(np.tile(checks.vector("target_velocity", goal.get("target_velocity", [0, 0, 0]), 3), (count, 1)))
        readings = Readings(*(torch.tensor(column, dtype=torch.float32) for column in columns))
        return readings.joined(self._observe(readings))

    def features_of_one(self, observation: Observation, goal: Mapping[str, Any]) -> Any:
        """The same for one environment."""
        return self.features({key: np.asarray(value)[None] for key, value in observation.items()}, goal)

    def controls(self, features: Any) -> Any:
        """A row of controls for each row of features."""
        with torch.no_grad():
            return self._map.controls(self._network._predict(features, deterministic=True).numpy())

    def value(self, features: Any) -> Any:
        """The learned value of each row."""
        with torch.no_grad():
            return self._network.predict_values(features).numpy()[:, 0]

    def action(self, features: Any) -> dict[str, float]:
        """The controls of the first row, by key."""
        return dict(zip(self.facts["action_keys"], self.controls(features)[0].tolist(), strict=True))

    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> list[dict[str, float]]:
        return [self.action(self.features_of_one(observation_dict, kwargs))]

    def batched(self, num_envs: int) -> BatchPolicy:
        return _Batch(self)


class _Batch(BatchPolicy):
    def __init__(self, policy: TrainedPolicy) -> None:
        self.keys = policy.facts["action_keys"]
        self._policy = policy

    def get_actions(self, observations: Observation, envs: Any, instruction: str, **kwargs: Any) -> Any:
        return self._policy.controls(self._policy.features(observations, kwargs))[:, None]
