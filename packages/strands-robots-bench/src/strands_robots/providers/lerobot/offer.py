"""What a robot, or an interface on it, has for a checkpoint to read and to command."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from strands_robots.interfaces import BoundInterface
from strands_robots.policies import RobotDescription
from strands_robots.simulation.datasets import BASE_COLUMNS, POSE_COLUMNS, columns_of, image_key


class Column(NamedTuple):
    """One value of an observation or of an action."""

    key: str
    position: int = 0
    """In the vector of that key."""
    magnitude: float = math.inf
    """How far from zero it can plausibly be."""


class Camera(NamedTuple):
    """One image of an observation."""

    view: str
    feature: str
    """What a recording calls it."""
    height: int
    width: int


@dataclasses.dataclass(frozen=True)
class Offer:
    """Columns are by name, in the order of a recording. Cameras are by their keys in an observation."""

    owner: str
    """The words for it in a message."""
    actions: Mapping[str, Column]
    state: Mapping[str, Column]
    cameras: Mapping[str, Camera]
    orders_actions: bool = False
    """Whether an interface states what each place of an action means, so that values need no names."""
    orders_state: bool = False


def offer_of(robot: RobotDescription, bound: BoundInterface | None) -> Offer:
    """An interface keeps the robot's own state or actions where it states none."""
    if bound is None:
        own = {name: Camera(name, image_key(name), *size) for name, size in robot.cameras.items()}
        return Offer(repr(robot.name), _own_actions(robot), _own_state(robot), own)
    interface = bound.interface
    return Offer(
        f"the interface {interface.name!r}",
        _own_actions(robot) if interface.action is None else _interface_actions(bound),
        _own_state(robot) if interface.state is None else _interface_state(bound),
        {key: Camera(c.view, image_key(c.name), c.height, c.width) for key, c in bound.cameras.items()},
        orders_actions=interface.action is not None,
        orders_state=interface.state is not None,
    )


def _magnitude(limits: tuple[float, float] | None) -> float:
    """At least half a turn, since another model of the robot may count an angle from elsewhere."""
    return max(math.pi, *map(abs, limits)) if limits else math.inf


def _own_actions(robot: RobotDescription) -> dict[str, Column]:
    columns = {}
    for actuator in robot.actuators:
        magnitude = _magnitude(actuator.control_range)
        if math.isinf(magnitude) and actuator.kind == "servo" and actuator.joint:
            magnitude = _magnitude(robot.joint_limits.get(actuator.joint))
        columns[actuator.key] = Column(actuator.key, 0, magnitude)
    return columns


def _own_state(robot: RobotDescription) -> dict[str, Column]:
    joints = [a.joint or a.key for a in robot.actuators] if robot.joints is None else robot.joints
    columns = {joint: Column(joint, 0, _magnitude(robot.joint_limits.get(joint))) for joint in joints}
    if robot.floating_base:
        columns |= {name: Column(key, position) for name, (key, position) in columns_of(BASE_COLUMNS).items()}
    return columns


def _interface_actions(bound: BoundInterface) -> dict[str, Column]:
    ranges = zip(bound.action_columns, *bound.action_range, strict=True)
    return {name: Column(name, 0, max(abs(low), abs(high))) for name, low, high in ranges}


def _interface_state(bound: BoundInterface) -> dict[str, Column]:
    groups = bound.state_columns.items()
    return {name: Column(key, position) for key, names in groups for position, name in enumerate(names)}


def object_column(name: str) -> Column | None:
    """Where an observation has a column of a recording's environment state: `cube.pos.x`, or `cabinet/drawer`."""
    vector, _, axis = name.rpartition(".")
    body, _, part = vector.rpartition(".")
    if body and part in POSE_COLUMNS and axis in list(POSE_COLUMNS[part]):
        return Column(f"body.{body}.{part}", POSE_COLUMNS[part].index(axis))
    return Column(f"joint.{name}") if "/" in name else None


def last_word(key: str) -> str:
    """`image`, of `observation/image` and of `observation.images.image`."""
    return re.split(r"[./]", key)[-1]
