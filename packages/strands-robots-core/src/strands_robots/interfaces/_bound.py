"""An interface on one robot."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import BASE_KEYS, PDGains, RobotDescription
from strands_robots.core.rotations import Floats
from strands_robots.interfaces._arm import Arm, Posture
from strands_robots.interfaces._cameras import InterfaceCamera
from strands_robots.interfaces._controller import Controller
from strands_robots.interfaces._model import Gains, Interface, Term
from strands_robots.interfaces._terms import BoundTerm, JointsTerm, bind_term, for_each, with_columns

_LARGEST_VALUE = 1e12
"""In an action. It is far from what would overflow on the way to a pose."""


class BoundInterface:
    """An interface on one robot. It keeps no state, so any number of environments may share it.

    Args:
        interface: From `load_interface`.
        robot: From an engine's `describe_robot`.
        control_frequency: The rate in Hz, which turns a velocity into one step's move.

    Raises:
        ArgumentError: The robot lacks something that the interface needs.
    """

    def __init__(self, interface: Interface, robot: RobotDescription, control_frequency: float) -> None:
        self.interface = interface
        self.robot = robot
        self.control_frequency = control_frequency
        self._arm = Arm(robot, interface.tool)
        self.cameras = {key: InterfaceCamera(key, spec, robot) for key, spec in interface.cameras.items()}
        """By their keys in an observation."""
        with self._fitting():
            self._state = {key: self._bind("state", terms) for key, terms in interface.state_groups().items()}
            self._action = self._bind("action", interface.action or [])
            self._action_parts = with_columns(self._action)
            for term in self._action:
                term.per_step(1 / control_frequency)
            self.state_columns = self._state_columns()
            """The names of each state vector's values, by its key. A value with a key of its own is its one column."""
            self.action_columns = _columns(self._action) or [actuator.key for actuator in robot.actuators]
            """The names of an action's values."""
            self._require_different_names()
            self.pd_gains = self._gains(interface.gains) if interface.gains else {}
            """The joint drives that make servos of the robot's torque motors, by action key."""

    @contextlib.contextmanager
    def _fitting(self) -> Iterator[None]:
        with located(f"The interface {self.interface.name!r} does not fit {self.robot.name!r}"):
            yield

    def _bind(self, place: str, terms: Sequence[Term]) -> list[BoundTerm]:
        with located(place):
            return [bind_term(term, self._arm) for term in terms]

    def _gains(self, gains: Gains) -> dict[str, PDGains]:
        joints = self._arm.actuated_joints()
        motors = [
            a.key
            for a in self.robot.actuators
            if a.joint in joints and (a.kind == "motor" or a.key in self.robot.drives)
        ]
        with located("gains"):
            kp = for_each(motors, "kp", gains.kp).tolist()
            kd = for_each(motors, "kd", gains.kd).tolist()
            return dict(zip(motors, map(PDGains, kp, kd), strict=True))

    def _state_columns(self) -> dict[str, list[str]]:
        if "" in self._state:
            return {column: [column] for column in _columns(self._state[""])}
        return {key: _columns(terms) for key, terms in self._state.items()}

    def _require_different_names(self) -> None:
        state_keys = self._own_state_keys() if self.interface.state is None else list(self.state_columns)
        instruction_keys = filter(None, [self.interface.instruction_key])
        _require_different("state values", (name for terms in self._state.values() for name in _columns(terms)))
        _require_different("action values", self.action_columns)
        _require_different("action terms", (t.spec.term for t in self._action if not isinstance(t, JointsTerm)))
        _require_different("cameras in a dataset", (camera.name for camera in self.cameras.values()))
        _require_different("keys of an observation", [*state_keys, *self.cameras, *instruction_keys])

    @property
    def action_range(self) -> tuple[Floats, Floats]:
        """The least and the greatest value of each action column. They may be infinite."""
        own = np.reshape([actuator.control_range for actuator in self.robot.actuators], (-1, 2)).T
        low, high = np.concatenate([term.bounds() for term in self._action], axis=1) if self._action else own
        return low, high

    def at_rest(self, action: Floats) -> Floats:
        """The action that keeps the robot where another has sent it.

        Args:
            action: One value for each action column.
        """
        anywhere = Posture(self._arm, np.zeros((1, len(self._arm.joints))))
        resting = action.copy()
        for term, part in self._action_parts:
            if term.is_relative:
                [resting[part]] = term.express(anywhere, anywhere)
        return resting

    def are_sound(self, actions: Floats) -> bool:
        """Whether `action_values` would take each of these.

        Args:
            actions: Shaped (arms, action columns).
        """
        in_range = bool((np.abs(actions) <= _LARGEST_VALUE).all())
        return in_range and all(term.are_sound(actions[:, part]) for term, part in self._action_parts)

    def controller(self, num_envs: int) -> Controller | None:
        """What turns actions into controls. None if the interface keeps the robot's own actions.

        Args:
            num_envs: How many environments it is to serve.
        """
        with self._fitting():
            return Controller(self._arm, self._action, num_envs) if self._action else None

    def state(self, observations: Mapping[str, Any]) -> Floats:
        """All the state's columns in order, as a dataset has them.

        Args:
            observations: The robot's own, with a leading axis.
        """
        posture = Posture.observed(self._arm, observations)
        parts = [term.observe(posture, observations) for terms in self._state.values() for term in terms]
        return np.concatenate(parts, axis=1).astype(np.float32)

    def observe(self, observations: Mapping[str, Any], instruction: str) -> dict[str, Any]:
        """What a policy sees, with a leading axis. It has the cameras whose sources are given, and the keys
        of any `required_bodies` and `required_joints`.

        Args:
            observations: The robot's own, with a leading axis.
            instruction: The task in words.
        """
        seen = {key: c.fit(observations[c.source]) for key, c in self.cameras.items() if c.source in observations}
        seen |= self._own_state(observations) if self.interface.state is None else self._state_by_key(observations)
        seen |= {key: observations[key] for key in observations if key.startswith(("body.", "joint."))}
        if key := self.interface.instruction_key:
            seen[key] = [instruction] * len(observations[self._arm.joints[0]])
        return seen

    def observe_one(self, observation: Mapping[str, Any], instruction: str) -> dict[str, Any]:
        """The same for one environment. A value with a key of its own is a float.

        Args:
            observation: The robot's own.
            instruction: The task in words.
        """
        seen = self.observe({key: np.asarray(value)[None] for key, value in observation.items()}, instruction)
        return {key: _only_row(key, rows) for key, rows in seen.items()}

    def _own_state_keys(self) -> list[str]:
        return [*(joint + suffix for joint in self._arm.joints for suffix in ("", ".vel")), *BASE_KEYS]

    def _own_state(self, observations: Mapping[str, Any]) -> dict[str, Any]:
        return {key: observations[key] for key in self._own_state_keys() if key in observations}

    def _state_by_key(self, observations: Mapping[str, Any]) -> dict[str, Any]:
        if not self._state:
            return {}
        state = self.state(observations)
        if "" in self._state:
            return dict(zip(self.state_columns, state.T, strict=True))
        ends = np.cumsum([len(columns) for columns in self.state_columns.values()])
        return dict(zip(self.state_columns, map(np.ascontiguousarray, np.split(state, ends[:-1], axis=1)), strict=True))

    def action_values(self, action: Any) -> list[float]:
        """One action as finite numbers, in the order of `action_columns`. Raises for anything else.

        Args:
            action: A vector, or a mapping with every column.
        """
        columns = self.action_columns
        label = f"An action of the interface {self.interface.name!r}"
        if isinstance(action, Mapping):
            by_column = checks.mapping("action", action, columns, columns)
            action = [by_column[column] for column in columns]
        values = action.tolist() if hasattr(action, "tolist") else action
        if not isinstance(values, list | tuple) or len(values) != len(columns):
            raise checks.refuse(label, f"{len(columns)} numbers, for {', '.join(columns)}", action)
        numbers = [
            checks.number(f"The action's {column!r}", value, -_LARGEST_VALUE, _LARGEST_VALUE)
            for column, value in zip(columns, values, strict=True)
        ]
        if not self.are_sound(np.array([numbers])):
            raise ArgumentError(f"{label} has an orientation that is no rotation: {numbers}.")
        return numbers


def _columns(terms: Sequence[BoundTerm]) -> list[str]:
    return [column for term in terms for column in term.columns]


def _require_different(kind: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ArgumentError(f"two {kind} are called {name!r}.")


def _only_row(key: str, rows: Any) -> Any:
    """As the robot's own observation would have it: numbers are floats, and a body's vectors lists."""
    [row] = rows
    is_plain = isinstance(row, np.generic) or key.startswith("body.") or key in BASE_KEYS
    return row.tolist() if is_plain else row
