"""Any benchmark as a Gymnasium environment."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np

from strands_robots.core.errors import StateError
from strands_robots.core.robots import PDGains
from strands_robots.gym.action_map import SingleActionMap
from strands_robots.gym.actions import NormalizedForm, checked_actions
from strands_robots.gym.base import NO_EPISODE, Described, next_seed, start_info
from strands_robots.gym.batch import Batch
from strands_robots.gym.observations import ROBOT_ALONE, Observer
from strands_robots.gym.setting import Options, Setting
from strands_robots.gym.trees import row_of
from strands_robots.interfaces import InterfaceLike
from strands_robots.simulation import BenchmarkProtocol
from strands_robots.simulation.factory import DEFAULT_BACKEND

_ONLY_ROW = np.arange(1)


class BenchmarkEnv(Described, gymnasium.Env):
    """By default an observation is the robot's state, the objects' poses, and the positions of their joints.

    An action then has one value in [-1, 1] for each action key: 0 holds the start pose, and the ends are the control's.
    `task_description` is the episode's instruction, and `max_episode_steps` its step limit.

    Args:
        benchmark: A name, a spec file or an instance.
        backend: The engine, as `NAME[:KEY=VALUE]`.
        robot: A model's name or file. By default, the benchmark's.
        control_frequency: In Hz. By default the interface's, or the benchmark's, or 50.
        render_mode: `rgb_array`, or None.
        backend_options: Arguments for the engine's constructor.
        cameras: The images to observe: names, or for each name a width and a height in pixels. They are the robot's
            or the benchmark's cameras, the standard views `front` and `wrist`, or `default` for the free camera. With
            an interface, they are its keys or `default`.
        interface: What `load_interface` takes. Observations and actions are then the interface's.
        pd_gains: Joint drives by action key, as for `set_joint_drives`.
        format: `lerobot` gives `pixels`, `agent_pos` and `environment_state`, and takes actions in a dataset's units.
        vary: What differs from episode to episode, as for `evaluate_benchmark`. `info` then has `variations`, and with
            a varied wording `instruction`.
    """

    def __init__(
        self,
        benchmark: str | os.PathLike[str] | BenchmarkProtocol,
        backend: str = DEFAULT_BACKEND,
        robot: str | None = None,
        control_frequency: float | None = None,
        render_mode: str | None = None,
        backend_options: Mapping[str, Any] | None = None,
        *,
        cameras: Sequence[str] | Mapping[str, Sequence[int]] | None = None,
        interface: InterfaceLike | None = None,
        pd_gains: Mapping[str, PDGains] | None = None,
        format: str | None = None,
        vary: Mapping[str, Any] | None = None,
    ) -> None:
        options = Options(
            benchmark=benchmark,
            backend=backend,
            robot=robot,
            control_frequency=control_frequency,
            render_mode=render_mode,
            backend_options=backend_options,
            cameras=cameras,
            interface=interface,
            pd_gains=pd_gains,
            format=format,
            vary=vary,
        )
        with contextlib.ExitStack() as undo:
            setting = undo.enter_context(contextlib.closing(Setting(options)))
            self._setting = setting
            self._env = setting.in_own_world()
            batch = Batch(setting, self._env)
            self._batch = batch
            undo.pop_all()
        self.sim = setting.sim
        self._describe(setting, setting.task.max_steps, dict(vars(options)))
        self.observation_space = batch.observation_space
        self.action_space = batch.action_space
        self._is_over = True
        # The default action and observation are worked out in Python's floats, which is quicker for one environment.
        actions = batch.actions
        self._action_map = SingleActionMap(actions.keys, actions.map) if isinstance(actions, NormalizedForm) else None
        self._is_vector = type(batch.observer) is Observer
        values = self._env.observe(0, ROBOT_ALONE).values()
        self._is_flat = not actions.gives_lists and all(type(value) is float for value in values)
        self._read_objects = batch.observer.objects.read if batch.observer.objects.names else None

    def _observe(self) -> Any:
        if not self._is_vector or self._env.sensors:
            return row_of(self._batch.observer.observe(_ONLY_ROW), 0)
        values = self._env.observe(0, ROBOT_ALONE).values()
        numbers: list[float] = list(values) if self._is_flat else _flattened(values)
        if self._read_objects:
            numbers += self._env.worlds.read_bodies(0, self._read_objects)
        return np.fromiter(numbers, np.float32, len(numbers))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Begin an episode.

        Args:
            seed: With an episode's seed from an evaluation's report, it starts as that episode did.
            options: None is read.
        """
        super().reset(seed=seed)
        self._batch.reset(_ONLY_ROW, [next_seed(self.np_random) if seed is None else seed])
        self._is_over = False
        start = self._batch.starts[0]
        self.task_description = start.instruction or self._setting.instruction
        return self._observe(), start_info(start)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """The reward is the benchmark's dense reward. `info` has `is_success`, `is_failure` and `margin`.

        Args:
            action: One of `action_space`. A control outside its range counts as the end of that.
        """
        if self._is_over:
            raise StateError(NO_EPISODE)
        env = self._env
        if self._action_map is None:
            self._batch.advance(_ONLY_ROW, checked_actions(action, self.action_space.shape)[None])
        else:
            controls = self._action_map.controls(action)
            if faults := env.advance({0: list(controls.values()) if self._batch.actions.gives_lists else controls}):
                raise faults[0].error
        self._is_over = bool(env.score())
        scorer = env.scorer
        info = {"is_success": scorer.success, "is_failure": scorer.failure, "margin": scorer.margin_of(0)}
        if env.task.variations:
            info |= start_info(self._batch.starts[0])
        return self._observe(), scorer.reward, scorer.terminated, self._is_over and not scorer.terminated, info

    def render(self) -> Any:
        """The free camera's picture, if there is a `render_mode`."""
        return self._batch.take_picture(0).read() if self.render_mode else None

    def close(self) -> None:
        """Release the engine."""
        self._is_over = True
        self._setting.close()


def _flattened(values: Iterable[Any]) -> list[float]:
    """The numbers among an observation's values. A Python benchmark may add anything to them."""
    numbers: list[float] = []
    for value in values:
        if type(value) is float:
            numbers.append(value)
        elif type(value) is list and value and type(value[0]) is float:
            numbers += value
        elif (array := np.asarray(value)).dtype.kind in "fiub":
            numbers += array.ravel().tolist()
    return numbers
