"""What a factor is, what it is applied to, and what a row of the table of factors holds."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import RobotDescription
from strands_robots.simulation.benchmark import BenchmarkProtocol
from strands_robots.simulation.env import Dynamics, EpisodeStart, host_of
from strands_robots.simulation.simulator import Simulator

Reach = Literal["dynamics", "state", "images", "instruction"]
"""What a factor changes: the motion, the observed state, the images or the instruction."""


@dataclass(frozen=True, kw_only=True)
class Factor:
    """One thing that can be varied. Its values are in `unit`."""

    key: str
    """As `vary` names it."""
    unit: str
    """Such as `kg`. It is `x` for a multiplier, and empty for a count or a share."""
    description: str
    reaches: tuple[Reach, ...]
    nominal: float
    """The value that changes nothing."""
    least: float
    most: float
    """The two are the ends of the range that is worth trying."""
    limits: tuple[float, float]
    """A value outside them is refused."""
    log: bool = False
    """Whether values are best compared by their ratio."""
    whole: bool = False
    step: float | None = None
    """If there is one, a value is rounded to a multiple of it. A latency's is the physics timestep."""


class NotApplicableError(ArgumentError):
    """A factor cannot be varied on this engine, robot or benchmark. The detail `key` names it.

    Args:
        key: The factor's.
        reason: A clause with no full stop.
    """

    CODE = "variation_does_not_apply"

    def __init__(self, key: str, reason: str) -> None:
        super().__init__(f"{key} cannot be varied: {reason}.", code=self.CODE, key=key)


class Subject:
    """What is to be varied: a world with its scene set, and the robot that is driven in it.

    Args:
        sim: The engine.
        robot_name: The robot's name.
        benchmark: The one that is staged, if there is one.
        starts_are_data: Whether an `EpisodeStart` says where everything is, and no benchmark's code moves it then.
    """

    def __init__(
        self,
        sim: Simulator,
        robot_name: str,
        benchmark: BenchmarkProtocol | None = None,
        *,
        starts_are_data: bool = True,
    ) -> None:
        self.sim = sim
        self.robot: RobotDescription = sim.describe_robot(robot_name)
        self.benchmark = benchmark
        self.starts_are_data = starts_are_data
        self.host = host_of(sim)

    @functools.cached_property
    def _dynamics(self) -> Dynamics | None:
        return self.host.dynamics(self.robot.name)

    def require(self, key: str, *capabilities: str) -> Dynamics:
        """Raise unless the engine is a `PhysicsEngine` with these capabilities. Returns what it says of the scene.

        Args:
            key: The factor that needs that.
            *capabilities: Their names.
        """
        for capability in capabilities:
            if capability not in self.sim.capabilities():
                raise NotApplicableError(key, f"the {self.sim.engine_name} backend lacks the {capability!r} capability")
        if self._dynamics is None:
            raise NotApplicableError(key, f"the {self.sim.engine_name} backend is not a PhysicsEngine")
        return self._dynamics


StartChange = Callable[[EpisodeStart], EpisodeStart]
"""It gets a nominal start that has its `variations`."""


class Rule(NamedTuple):
    """A row of the table of factors."""

    factor: Factor
    """As it is before a subject is known."""
    fit: Callable[[Factor, Subject], Factor]
    """Gives it the subject's own nominal value, range and limits, or raises `NotApplicableError`."""
    prepare: Callable[[Subject, float, contextlib.ExitStack], StartChange | None] | None = None
    """Called as `(subject, the highest value, an ExitStack)` before the first episode, to add things to the world."""
