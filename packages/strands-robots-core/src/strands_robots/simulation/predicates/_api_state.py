"""The state of an engine that has no port, read through its public members as one environment."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from strands_robots.core.arrays import SCALARS, Value, Vector
from strands_robots.core.errors import unknown_name
from strands_robots.core.robots import BASE_KEYS, RobotDescription
from strands_robots.core.rotations import Floats
from strands_robots.simulation.capabilities import INVENTORY
from strands_robots.simulation.predicates.state import (
    Base,
    Side,
    no_floating_base,
    pick_robot,
    split_joint,
)
from strands_robots.simulation.results import unwrap
from strands_robots.simulation.simulator import Simulator

_Matcher = Callable[[str, list[str]], bool]
"""Takes a contact's geom, and its bodies from leaf to root."""


def contact_is_active(contact: Mapping[str, Any]) -> bool:
    """Whether a record of `get_contacts` carries force. Engines also list pairs that are only near."""
    return bool(contact["active"]) if "active" in contact else bool(contact.get("dist", 0.0) <= 0)


class ApiState:
    """A `StateView` of one instant."""

    num_envs = 1
    xp = SCALARS

    def __init__(self, sim: Simulator) -> None:
        self.sim = sim

    def position_of(self, body: str) -> Vector:
        return _floats(unwrap(self.sim.get_body_state(body))["position"])

    def height(self, body: str) -> Value:
        return self.position_of(body)[2]

    def positions(self, bodies: tuple[str, ...]) -> Floats:
        return np.array([[self.position_of(body) for body in bodies]])

    def orientation_of(self, body: str) -> Vector:
        return _floats(unwrap(self.sim.get_body_state(body))["quaternion"])

    def velocity_of(self, body: str) -> tuple[Vector, Vector]:
        state = unwrap(self.sim.get_body_state(body))
        return _floats(state["linear_velocity"]), _floats(state["angular_velocity"])

    def joint(self, name: str) -> Value:
        robot, joint = split_joint(name, self.sim.predicate_robot, self.sim.list_robots())
        observation = self.sim.get_observation(robot, skip_images=True)
        if not np.isscalar(observation.get(joint)):
            raise unknown_name("joint", joint, (key for key, value in observation.items() if np.isscalar(value)))
        return float(observation[joint])

    def base_of(self, robot: str | None) -> Base:
        name = pick_robot(robot or self.sim.predicate_robot, self.sim.list_robots())
        observation = self.sim.get_observation(name, skip_images=True)
        if not all(key in observation for key in BASE_KEYS):
            raise no_floating_base(name)
        return Base(*(_floats(observation[key]) for key in BASE_KEYS))

    def robot(self) -> RobotDescription:
        return self.sim.describe_robot(pick_robot(self.sim.predicate_robot, self.sim.list_robots()))

    def ground_height(self, x: Value, y: Value) -> Value:
        return float(unwrap(self.sim.get_ground_height(x, y))["height"])

    def touching(self, first: Side, second: Side) -> Value:
        is_first = self._matcher(first)
        is_second = self._matcher(second)
        either_way = (sides for one, other in self._contacts for sides in ((one, other), (other, one)))
        return any(is_first(*one) and is_second(*other) for one, other in either_way)

    @functools.cached_property
    def _contacts(self) -> list[list[tuple[str, list[str]]]]:
        records = filter(contact_is_active, unwrap(self.sim.get_contacts())["contacts"])
        return [[(r[f"geom{i}"], r.get(f"bodies{i}", [])) for i in (1, 2)] for r in records]

    def _matcher(self, side: Side) -> _Matcher:
        is_in = self._matcher_of_kind(side)
        left_out = [self._matcher_of_kind(Side("geom", name)) for name in side.without]
        return lambda *party: is_in(*party) and not any(is_out(*party) for is_out in left_out)

    def _matcher_of_kind(self, side: Side) -> _Matcher:
        kind, name, _ = side
        self._check_name(side)
        if kind == "prefix":
            return lambda _, bodies: any(body.startswith(name) for body in bodies if body != "world")
        if kind in ("robot", "surroundings"):
            robot = pick_robot(self.sim.predicate_robot, self.sim.list_robots())
            return lambda geom, bodies: (robot in _owners(geom, bodies)) == (kind == "robot")
        if kind == "objects":
            others = {"ground", *self.sim.list_robots()}
            return lambda geom, bodies: not others & _owners(geom, bodies)
        if kind == "anything":
            return lambda *_: True
        return lambda geom, bodies: name == geom or name in (*bodies[:1], *(b.partition("/")[2] for b in bodies[:1]))

    def _check_name(self, side: Side) -> None:
        """Names in contacts can be checked only where the engine lists what it holds."""
        kind, name, _ = side
        if not name or INVENTORY not in self.sim.capabilities():
            return
        listed = unwrap(self.sim.list_bodies())
        if kind == "geom" and "geoms" not in listed:
            return
        known = [*listed["bodies"], *listed.get("sites", ()), *(listed["geoms"] if kind == "geom" else ())]
        if not any(k.startswith(name) if kind == "prefix" else name in (k, k.partition("/")[2]) for k in known):
            raise unknown_name(kind, name, known)


def _owners(geom: str, bodies: list[str]) -> set[str]:
    return {name.partition("/")[0] for name in (geom, *bodies)}


def _floats(values: Iterable[Any]) -> list[float]:
    return [float(value) for value in values]
