"""The actor of a policy that drives its robot through an interface."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.core.rotations import Floats
from strands_robots.simulation.env import ActionBatch, Actions, Env, InterfaceDrive
from strands_robots.simulation.policy_runner._actors import Actor
from strands_robots.simulation.policy_runner._bound_policy import BoundPolicy
from strands_robots.simulation.policy_runner._episode import Episode

if TYPE_CHECKING:
    from strands_robots.interfaces import BoundInterface

OnAction = Callable[[Episode, Floats], None]
"""Gets an interface's action as it takes effect, before its step."""


def through_interface(actor: Actor, env: Env, policy: BoundPolicy, on_action: OnAction | None) -> Actor:
    """The actor as it is, unless the policy's interface has an action. Call it with the joint drives installed."""
    interface = policy.interface_now()
    if interface is None or interface.interface.action is None:
        return actor
    kind = DemonstrationActor if policy.acts_natively else InterfaceActor
    return kind(actor, env, policy, interface, on_action)


class InterfaceActor(Actor):
    """Takes each step's actions from the actor that has the chunks, and resolves them where the robot then is."""

    def __init__(
        self, inner: Actor, env: Env, policy: BoundPolicy, interface: BoundInterface, on_action: OnAction | None
    ) -> None:
        super().__init__(env, policy)
        self._inner = inner
        self._interface = interface
        self._drive = InterfaceDrive(env, interface)
        self._on_action = on_action
        self._episodes: dict[int, Episode] = {}

    def reset(self, episode: Episode) -> None:
        self._inner.reset(episode)
        self._drive.controller.reset(episode.env)
        self._episodes[episode.env] = episode

    def set_running(self, envs: list[int]) -> None:
        self._inner.set_running(envs)

    def queries_next(self, envs: list[int]) -> bool:
        return self._inner.queries_next(envs)

    def after_last_step(self, episode: Episode) -> None:
        self._inner.after_last_step(episode)

    def act(self) -> Actions:
        given = self._inner.act()
        self.errors |= self._inner.take_errors()
        envs, rows = self._checked_batch(given) if isinstance(given, ActionBatch) else self._checked_each(given)
        if not len(envs):
            return {}
        measured = self._drive.measure(envs)
        actions = self._actions(envs, rows, measured)
        if self._on_action:
            for env, action in zip(envs.tolist(), self._drive.controller.clip(actions), strict=True):
                self._on_action(self._episodes[env], action)
        return self._drive.actions(envs, actions, measured)

    def _actions(self, envs: Any, rows: Floats, measured: Mapping[str, Floats]) -> Floats:
        return rows

    def _checked_batch(self, batch: ActionBatch) -> tuple[Any, Floats]:
        envs = np.arange(self._env.num_envs) if batch.envs is None else batch.envs
        if batch.keys == self._columns() and self._are_sound(batch.values):
            return envs, batch.values
        actions = (dict(zip(batch.keys, row, strict=True)) for row in batch.values.tolist())
        return self._checked_each(dict(zip(envs.tolist(), actions, strict=True)))

    def _checked_each(self, given: Mapping[int, Any]) -> tuple[Any, Floats]:
        """The environments whose actions are sound, and those as rows. The others get an error."""
        rows = {}
        for env, action in given.items():
            try:
                rows[env] = self._values(action)
            except ArgumentError as error:
                self.errors[env] = error
        return np.array(list(rows), dtype=int), np.array(list(rows.values()))

    def _columns(self) -> tuple[str, ...]:
        return tuple(self._interface.action_columns)

    def _are_sound(self, rows: Floats) -> bool:
        return self._interface.are_sound(rows)

    def _values(self, action: Any) -> list[float]:
        return self._interface.action_values(action)


class DemonstrationActor(InterfaceActor):
    """For a policy that gives the robot's own controls. Each is put in the interface's terms, and run as that.

    So a dataset has the very actions that made its states, with whatever the interface clips or rounds.
    """

    def _columns(self) -> tuple[str, ...]:
        return self._drive.controller.keys

    def _are_sound(self, rows: Floats) -> bool:
        return bool(np.isfinite(rows).all())

    def _values(self, action: Any) -> list[float]:
        label = "native action"
        own_keys = [actuator.key for actuator in self._interface.robot.actuators]
        if not isinstance(action, Mapping):
            action = dict(zip(own_keys, checks.vector(label, action, len(own_keys)), strict=True))
        controls = checks.mapping(label, action, own_keys, self._columns())
        return [checks.number(f"The action's {key!r}", controls[key]) for key in self._columns()]

    def _actions(self, envs: Any, rows: Floats, measured: Mapping[str, Floats]) -> Floats:
        """They are rounded as a dataset stores them, so that playing it back gives the same episode."""
        return self._drive.controller.express(envs, rows, measured).astype(np.float32).astype(float)
