"""What an environment observes of the benchmark's objects."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, cast

from strands_robots.simulation import SimEngine, unwrap
from strands_robots.simulation.capabilities import BODY_STATE
from strands_robots.simulation.env import Env, ObservationSpec
from strands_robots.simulation.predicates import StateView


class Objects:
    """Those in an engine's world. Each value that it reads is a number, or an array over environments."""

    def __init__(self, sim: SimEngine) -> None:
        listed = unwrap(sim.list_objects())["objects"] if BODY_STATE in sim.capabilities() else {}
        self.names = list(listed)
        self._joints = {name: _joints_of(sim, name) for name, facts in listed.items() if facts.get("joints")}
        joints = tuple(joint for own in self._joints.values() for joint in own)
        self._spec = ObservationSpec(bodies=tuple(self.names), body_velocities=False, joints=joints)

    def sense(self, env: Env, row: int, reader: Callable[[StateView], list[Any]]) -> list[Any]:
        """What one of its readers gives of an environment, with that episode's `sensor_noise` and latency."""
        return reader(cast(StateView, _Observed(env.observe(row, self._spec))))

    def read(self, state: StateView) -> list[Any]:
        """Every position and quaternion, and then every joint's position."""
        values: list[Any] = []
        for name in self.names:
            values += state.position_of(name)
            values += [*state.orientation_of(name)]
        for joints in self._joints.values():
            values += map(state.joint, joints)
        return values

    def read_as_recorded(self, state: StateView) -> list[Any]:
        """The columns of a dataset's environment state: by name, each object's pose and then its joints."""
        values: list[Any] = []
        for name in sorted(self.names):
            values += [*state.position_of(name), *state.orientation_of(name)]
            values += map(state.joint, self._joints.get(name, ()))
        return values


class _Observed:
    """An observation, with the members of a `StateView` that the readers use."""

    def __init__(self, observation: Mapping[str, Any]) -> None:
        self._observation = observation

    def position_of(self, body: str) -> Any:
        return self._observation[f"body.{body}.pos"]

    def orientation_of(self, body: str) -> Any:
        return self._observation[f"body.{body}.quat"]

    def joint(self, name: str) -> Any:
        return self._observation[f"joint.{name}"]


def _joints_of(sim: SimEngine, name: str) -> list[str]:
    return [f"{name}/{joint}" for joint in unwrap(sim.get_robot_state(name))["state"]]
