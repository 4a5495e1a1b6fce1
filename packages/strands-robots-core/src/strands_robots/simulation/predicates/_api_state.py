"""The state of an engine that has no port, read through its public members as one environment."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from strands_robots.core.errors import unknown_name
from strands_robots.core.robots import BASE_KEYS
from strands_robots.core.rotations import Floats
from strands_robots.simulation.capabilities import INVENTORY
from strands_robots.simulation.predicates.state import (
    Base,
    Bools,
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

    def __init__(self, sim: Simulator) -> None:
        self.sim = sim

    def position(self, body: str) -> Floats:
        return np.array([unwrap(self.sim.get_body_state(body))["position"]], dtype=float)

    def height(self, body: str) -> Floats:
        return self.position(body)[:, 2]

    def positions(self, bodies: tuple[str, ...]) -> Floats:
        return np.stack([self.position(body) for body in bodies], axis=1)

    def orientation(self, body: str) -> Floats:
        return np.array([unwrap(self.sim.get_body_state(body))["quaternion"]], dtype=float)

    def velocity(self, body: str) -> tuple[Floats, Floats]:
        state = unwrap(self.sim.get_body_state(body))
        return np.array([state["linear_velocity"]], dtype=float), np.array([state["angular_velocity"]], dtype=float)

    def joint(self, name: str) -> Floats:
        robot, joint = split_joint(name, self.sim.predicate_robot, self.sim.list_robots())
        observation = self.sim.get_observation(robot, skip_images=True)
        if not np.isscalar(observation.get(joint)):
            raise unknown_name("joint", joint, (key for key, value in observation.items() if np.isscalar(value)))
        return np.array([observation[joint]], dtype=float)

    def base(self, robot: str | None) -> Base:
        name = pick_robot(robot or self.sim.predicate_robot, self.sim.list_robots())
        observation = self.sim.get_observation(name, skip_images=True)
        if not all(key in observation for key in BASE_KEYS):
            raise no_floating_base(name)
        return Base(*(np.array([observation[key]], dtype=float) for key in BASE_KEYS))

    def ground_height(self, position: Floats) -> Floats:
        return np.array([unwrap(self.sim.get_ground_height(position[0, 0], position[0, 1]))["height"]])

    def touching(self, first: Side, second: Side) -> Bools:
        a, b = self._matcher(first), self._matcher(second)
        return np.array([any((a(*x) and b(*y)) or (a(*y) and b(*x)) for x, y in self._contacts)])

    @functools.cached_property
    def _contacts(self) -> list[list[tuple[str, list[str]]]]:
        records = filter(contact_is_active, unwrap(self.sim.get_contacts())["contacts"])
        return [[(r[f"geom{i}"], r.get(f"bodies{i}", [])) for i in (1, 2)] for r in records]

    def _matcher(self, side: Side) -> _Matcher:
        kind, name = side
        self._check_name(side)
        if kind == "prefix":
            return lambda _, bodies: any(body.startswith(name) for body in bodies if body != "world")
        if kind == "robot":
            robot = pick_robot(self.sim.predicate_robot, self.sim.list_robots())
            return lambda geom, bodies: robot in _owners(geom, bodies)
        if kind == "objects":
            others = {"ground", *self.sim.list_robots()}
            return lambda geom, bodies: not others & _owners(geom, bodies)
        if kind == "anything":
            return lambda *_: True
        return lambda geom, bodies: name == geom or name in (*bodies[:1], *(b.partition("/")[2] for b in bodies[:1]))

    def _check_name(self, side: Side) -> None:
        """Names in contacts can be checked only where the engine lists what it holds."""
        kind, name = side
        if not name or INVENTORY not in self.sim.capabilities():
            return
        listed = unwrap(self.sim.list_bodies())
        if kind == "geom" and "geoms" not in listed:
            return
        known = [*listed["bodies"], *(listed["geoms"] if kind == "geom" else ())]
        if not any(k.startswith(name) if kind == "prefix" else name in (k, k.partition("/")[2]) for k in known):
            raise unknown_name(kind, name, known)


def _owners(geom: str, bodies: list[str]) -> set[str]:
    return {name.partition("/")[0] for name in (geom, *bodies)}
