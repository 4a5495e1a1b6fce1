"""What predicates read: the true state of N environments, by name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from strands_robots.core.arrays import Arrays, Value, Vector
from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import RobotDescription
from strands_robots.core.rotations import Floats
from strands_robots.simulation.entities import pick_robot
from strands_robots.simulation.simulator import Simulator

__all__ = ["Base", "Bools", "Side", "StateView", "no_floating_base", "pick_robot", "split_joint"]

Bools = NDArray[np.bool_]


class Base(NamedTuple):
    """A floating base. The linear velocity is in the world frame, the angular in the base's own."""

    position: Vector
    quaternion: Vector
    linear_velocity: Vector
    angular_velocity: Vector


class Side(NamedTuple):
    """One side of a contact.

    `geom` takes a geom's or a body's name. `prefix` is every body whose name, or an ancestor's, starts so.
    `robot` is the driven robot, `surroundings` all the rest, and `objects` everything but robots and the floor.
    """

    kind: Literal["anything", "geom", "body", "prefix", "robot", "surroundings", "objects"]
    name: str = ""
    without: tuple[str, ...] = ()
    """Geoms or bodies that are left out."""


class StateView(Protocol):
    """What it gives are values and vectors of `xp`: arrays over all environments, or one environment's numbers.

    A name that matches nothing raises.
    """

    num_envs: int
    xp: Arrays

    @property
    def sim(self) -> Simulator:
        """The engine, for a user's own predicates."""

    def position_of(self, body: str) -> Vector:
        """A body's origin in the world, in metres."""

    def height(self, body: str) -> Value:
        """The z of that."""

    def positions(self, bodies: tuple[str, ...]) -> Floats:
        """Many origins as one array of `xp.of_rows`: (num_envs, len(bodies), 3)."""

    def orientation_of(self, body: str) -> Vector:
        """A wxyz quaternion."""

    def velocity_of(self, body: str) -> tuple[Vector, Vector]:
        """In the world frame: linear, at the centre of mass, and angular."""

    def joint(self, name: str) -> Value:
        """A hinge or a slide of the driven robot or of a scene, or `<entity>/<joint>`."""

    def base_of(self, robot: str | None) -> Base:
        """A robot's base; the driven robot's for None."""

    def robot(self) -> RobotDescription:
        """The driven robot, with its place and its workspace."""

    def ground_height(self, x: Value, y: Value) -> Value:
        """The z of the ground at a point."""

    def touching(self, first: Side, second: Side) -> Value:
        """Whether a contact between the two sides carries force."""


def split_joint(name: str, driven: str | None, robots: Sequence[str]) -> tuple[str, str]:
    """The robot and the joint that a clause's joint name stands for."""
    robot, _, joint = name.partition("/")
    return (robot, joint) if joint and robot in robots else (pick_robot(driven, robots), name)


def no_floating_base(robot: str) -> ArgumentError:
    """The error for a `base_*` term on an arm."""
    return ArgumentError(f"The robot {robot!r} has no floating base, so base_* terms cannot read it.")
