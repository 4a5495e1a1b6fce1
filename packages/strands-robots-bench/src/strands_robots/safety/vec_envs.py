"""A task as a Stable-Baselines3 `VecEnv`, of tensors or of arrays."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from stable_baselines3.common.vec_env import VecEnv

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.safety.core import Step, TaskEnv
from strands_robots.safety.readings import Tensor


class _SafetyEnv(VecEnv):
    """The reward is `g`, as it is; in dense mode, the task's dense reward. `last` is the latest step in full."""

    last: Step

    def __init__(self, core: TaskEnv) -> None:
        self.core = core
        self.device = core.device
        self.render_mode = core.render_mode
        self.obs_key = core.obs_key
        self.ctrl_dim = core.ctrl_dim
        self.dstb_dim = core.dstb_dim
        actions = Box(-1.0, 1.0, (core.ctrl_dim + core.dstb_dim,), np.float32)
        super().__init__(core.num_envs, Box(-np.inf, np.inf, (core.observation_size,), np.float32), actions)
        self.metadata["render_fps"] = core.cfg.control_frequency

    @property
    def force_max(self) -> float:
        """The force of the adversary's wrench, in newtons. It can be set at any time."""
        return self.core.force_max

    @force_max.setter
    def force_max(self, newtons: float) -> None:
        self.core.force_max = newtons

    @property
    def force_scale(self) -> Tensor:
        """Multiplies `force_max` in each environment. It can be set to one number, or to one for each."""
        return self.core.force_scale

    @force_scale.setter
    def force_scale(self, multipliers: Any) -> None:
        self.core.force_scale = multipliers

    def render(self, mode: str | None = None) -> Any:
        """The first environment's picture, if there is a `render_mode`.

        Args:
            mode: None, or the `render_mode`.
        """
        if mode not in (None, self.render_mode):
            raise ArgumentError(f"The environment was made with render_mode={self.render_mode!r}, not {mode!r}.")
        return self.core.stage.picture(0) if self.render_mode else None

    def get_images(self) -> list[Any]:
        return [self.core.stage.picture(env) if self.render_mode else None for env in range(self.num_envs)]

    def metrics(self) -> dict[str, float]:
        """See `TaskEnv.metrics`."""
        return self.core.metrics()

    def seed(self, seed: int | None = None) -> list[int | None]:
        self.core.seed(seed)
        return [seed] * self.core.num_envs

    def close(self) -> None:
        self.core.stage.close()

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def _on_host(self, step: Step) -> Step:
        """With NumPy's arrays, which come in one transfer."""
        *tensors, diverged, overflowed = step
        fields: list[Any] = [*self.core.stage.tensors.to_host(tensors), diverged, overflowed]
        return Step(*fields)

    def _infos(self, step: Step) -> list[dict[str, Any]]:
        """From a step that is on the host."""
        cfg = self.core.cfg
        infos = [{"l_x": value} for value in step.l.tolist()]
        if cfg.dense_margins or not cfg.dense:
            for info, value in zip(infos, step.g.tolist(), strict=True):
                info["g_x"] = value
        for env in step.done.nonzero()[0].tolist():
            infos[env]["terminal_observation"] = step.last_observation[env].copy()
            infos[env]["TimeLimit.truncated"] = step.timeout.item(env)
        for env, cause in step.diverged.items():
            infos[env]["diverged"] = cause
        for env, cause in step.overflowed.items():
            infos[env]["overflowed"] = cause
        return infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        if attr_name == "force_scale":
            return list(self.force_scale[list(self._get_indices(indices))].tolist())
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        """Only `force_scale` can differ between environments."""
        if indices is None:
            setattr(self, attr_name, value)
        elif attr_name == "force_scale":
            scale = self.force_scale.clone()
            scale[list(self._get_indices(indices))] = checks.number("force_scale", value, 0)
            self.force_scale = scale
        elif set(self._get_indices(indices)) == set(range(self.num_envs)):
            setattr(self, attr_name, value)
        else:
            raise ArgumentError(f"The environments share {attr_name}, so it cannot be set for some of them.")

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> list[Any]:
        return [getattr(self, method_name)(*method_args, **method_kwargs)] * len(self._get_indices(indices))

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


class NumpySafetyEnv(_SafetyEnv):
    """Each info has `l_x`; at an episode's end also `terminal_observation` and `TimeLimit.truncated`."""

    def reset(self) -> Any:
        return self.core.reset().cpu().numpy()

    def step_wait(self) -> tuple[Any, Any, Any, list[dict[str, Any]]]:
        self.last = self.core.step(self._actions)
        step = self._on_host(self.last)
        return step.observation, step.reward, step.done, self._infos(step)


class TensorSafetyEnv(_SafetyEnv):
    """Its tensors stay on `device`."""

    is_tensor_env = True

    def reset(self) -> Tensor:
        return self.core.reset()

    def step_tensor(self, actions: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """Observations, `g`, dones, timeouts and `l`. Only the observations are from after a restart.

        Args:
            actions: A row of values in [-1, 1] for each environment.
        """
        self.last = step = self.core.step(actions)
        return step.observation, step.reward, step.done, step.timeout, step.l

    def step_wait(self) -> tuple[Tensor, Tensor, Tensor, list[dict[str, Any]]]:
        observation, reward, done, *_ = self.step_tensor(self._actions)
        return observation, reward, done, self._infos(self._on_host(self.last))

    def as_numpy(self) -> NumpySafetyEnv:
        """The same environments, with arrays."""
        return NumpySafetyEnv(self.core)
