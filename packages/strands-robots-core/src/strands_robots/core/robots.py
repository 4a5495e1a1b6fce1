"""Engine-free facts about a robot: its actuators, and the roles that tasks refer to."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from strands_robots.core import checks

Vector3 = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]

UNBOUNDED = (-math.inf, math.inf)
IDENTITY: Quaternion = (1.0, 0.0, 0.0, 0.0)

TOOL = "$tool"
"""Stands for the driven robot's tool point wherever a body is named."""
GRIPPER = "$gripper"
"""Stands for the driven robot's gripper body, with its fingers as a `gripper_prefix`."""
HOME = "$home"
"""Stands for a robot's home pose wherever a keyframe is named."""


@dataclass(frozen=True)
class PDGains:
    """A joint drive: effort = kp (target - q) - kd dq, at physics rate, in the joint's own units.

    `kd` adds to the joint's damping. With no `effort_limit` the actuator keeps its own.
    """

    kp: float
    kd: float
    effort_limit: float | None = None

    def __post_init__(self) -> None:
        checks.number("kp", self.kp, 0)
        checks.number("kd", self.kd, 0)
        checks.optional(checks.positive, "effort_limit", self.effort_limit)


@dataclass(frozen=True, kw_only=True)
class Actuator:
    """One action key. A `servo` takes a position target and a `motor` an effort."""

    key: str
    kind: Literal["servo", "motor", "other"] = "other"
    joint: str | None = None
    """The one hinge or slide that it drives; None for a tendon or a thruster."""
    control_range: tuple[float, float] = UNBOUNDED
    effort_range: tuple[float, float] = UNBOUNDED
    """In the joint's units where there is a joint."""
    inertia: float = 0.0
    """The inertia that it moves at the model's zero pose, with the other joints free."""
    weights: Mapping[str, float] = field(default_factory=dict)
    offset: float = 0.0

    def holding(self, positions: Mapping[str, float]) -> float:
        """The control that keeps the joints at `positions`; zero unless this is a servo."""
        target = self.offset + sum(weight * positions[joint] for joint, weight in self.weights.items())
        return min(max(target, self.control_range[0]), self.control_range[1])


@dataclass(frozen=True, kw_only=True)
class Gripper:
    """A gripper and its tool frame, whose z axis points out between the fingers and x across them."""

    body: str
    """The palm: the body that carries the fingers and the tool frame."""
    tool_position: Vector3
    tool_orientation: Quaternion = IDENTITY
    action_key: str
    open: float
    closed: float
    fixed_jaw: float | None = None
    """Where one jaw cannot move: the x coordinate of its face in the tool frame."""


@dataclass(frozen=True, kw_only=True)
class Roles:
    """What a task needs to know of a robot, so that one benchmark file serves several."""

    home: str | Mapping[str, float] | None = None
    """A keyframe's name or joint positions. By default the keyframe `home`, or else the first."""
    gripper: Gripper | None = None
    workspace: Vector3 | None = None
    """(x, y, heading) in the robot's frame: the middle of the floor area that it reaches well."""
    joint_labels: Mapping[str, str] = field(default_factory=dict)
    """Label to joint: more names that `send_action` accepts."""


@dataclass(frozen=True, kw_only=True)
class RobotDescription:
    """A robot as it stands in a world. Policies receive one before a rollout."""

    name: str
    actuators: tuple[Actuator, ...]
    """In the order of `robot_action_keys`."""
    joints: tuple[str, ...] | None = None
    """The hinges and slides, as its observation names them. None if the engine does not say."""
    floating_base: bool = False
    cameras: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """The images in its observation, with their height and width."""
    joint_limits: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    drives: Mapping[str, PDGains] = field(default_factory=dict)
    """The joint drives in force, by action key. Those actuators are described as servos."""
    timestep: float | None = None
    data_config: str | None = None
    """The name that its model was found under, where that differs from `name`."""
    model_path: str | None = None
    position: Vector3 = (0.0, 0.0, 0.0)
    orientation: Quaternion = IDENTITY
    roles: Roles = field(default_factory=Roles)
