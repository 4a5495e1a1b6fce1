"""An environment's action space, and how its actions become the robot's controls."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium import spaces

from strands_robots.core import checks
from strands_robots.gym.action_map import ActionMap
from strands_robots.gym.setting import LEROBOT, Setting
from strands_robots.interfaces import BoundInterface
from strands_robots.simulation.env import ActionBatch, Actions, Env, InterfaceDrive, PythonTask


def checked_actions(actions: Any, shape: tuple[int, ...], read: Any = ...) -> Any:
    """As an array of floats. Raises unless it has this shape, and the rows that are to be `read` are finite."""
    array = np.asarray(actions)
    if array.dtype.kind not in "fiu" or array.shape != shape:
        raise checks.refuse("The action", f"numbers of the shape {shape}", actions)
    if not np.isfinite(array[read]).all():
        raise checks.refuse("The action", "finite", actions)
    return array.astype(float)


class ActionForm:
    """In this form an action is the robot's controls, as a dataset has them."""

    def __init__(self, setting: Setting, env: Env) -> None:
        self._env = env
        self.gives_lists = isinstance(env.task, PythonTask)
        """A Python benchmark's `on_step` is given the controls as a list."""
        actuators = setting.robot.actuators
        self.keys = tuple(actuator.key for actuator in actuators)
        self.space = _box(*np.reshape([actuator.control_range for actuator in actuators], (-1, 2)).T)

    def reset(self, row: int) -> None:
        """An episode has begun in an environment."""

    def resolve(self, rows: Any, actions: Any) -> Actions:
        """What `Env.advance` takes, from an action for each of these environments."""
        if self._env.num_envs > 1:
            return ActionBatch(self.keys, actions, None if len(rows) == self._env.num_envs else rows)
        [controls] = actions.tolist()
        return {0: controls if self.gives_lists else dict(zip(self.keys, controls, strict=True))}


class NormalizedForm(ActionForm):
    """0 holds the pose that environment 0 has when this is made, and -1 and 1 are the ends of a control's range."""

    def __init__(self, setting: Setting, env: Env) -> None:
        super().__init__(setting, env)
        robot = setting.robot
        pose = {**robot.ball_joints, **env.worlds.observe(0, False)}
        home = np.array([actuator.holding(pose) for actuator in robot.actuators])
        self.map = ActionMap.of(robot, home, None)
        self.space = spaces.Box(-1.0, 1.0, home.shape, np.float32)

    def resolve(self, rows: Any, actions: Any) -> Actions:
        return super().resolve(rows, self.map.controls(actions))


class InterfaceForm(ActionForm):
    """That of an interface that has an action of its own."""

    def __init__(self, setting: Setting, env: Env, bound: BoundInterface) -> None:
        super().__init__(setting, env)
        self._drive = InterfaceDrive(env, bound)
        self.space = _box(*bound.action_range)

    def reset(self, row: int) -> None:
        self._drive.controller.reset(row)

    def resolve(self, rows: Any, actions: Any) -> Actions:
        return self._drive.actions(rows, actions)


def _box(low: Any, high: Any) -> Any:
    return spaces.Box(low.astype(np.float32), high.astype(np.float32), dtype=np.float32)


def action_form(setting: Setting, env: Env) -> ActionForm:
    """That which the options ask for."""
    options = setting.options
    if setting.bound and setting.bound.interface.action:
        return InterfaceForm(setting, env, setting.bound)
    if options.interface is not None or options.format == LEROBOT:
        return ActionForm(setting, env)
    return NormalizedForm(setting, env)
