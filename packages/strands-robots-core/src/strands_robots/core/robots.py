"""Engine-free facts about a robot: its actuators, and the roles that tasks refer to."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from strands_robots.core import checks

Vector3 = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]

UNBOUNDED = (-math.inf, math.inf)
IDENTITY: Quaternion = (1.0, 0.0, 0.0, 0.0)

BASE_KEYS = ("base_pos", "base_quat", "base_lin_vel", "base_ang_vel")
"""What a floating base adds to an observation."""

TOOL = "$tool"
"""Stands for the driven robot's tool point wherever a body is named."""
GRIPPER = "$gripper"
"""Stands for the driven robot's gripper body, with its fingers as a `gripper_prefix`."""
HOME = "$home"
"""Stands for a robot's home pose wherever a keyframe is named."""


@dataclass(frozen=True)
class PDGains:
    """A joint drive: effort = kp (target - q) - kd dq, at physics rate, in the joint's own units.

    `kd` adds to the joint's damping. With no `effort_limit` the actuator keeps its own. A servo's target stays within
    its control range unless `clamps_target` is False: a policy may have learned to aim past a limit, to push harder.
    """

    kp: float
    kd: float
    effort_limit: float | None = None
    clamps_target: bool = True

    def __post_init__(self) -> None:
        checks.number("kp", self.kp, 0)
        checks.number("kd", self.kd, 0)
        checks.optional(checks.positive, "effort_limit", self.effort_limit)
        checks.flag("clamps_target", self.clamps_target)


@dataclass(frozen=True, kw_only=True)
class Response:
    """How an actuator pushes along its length, such as a tendon's: force = gain u - stiffness length - damping speed.

    u follows the control with the time constant `lag`, in seconds, or is its integral if it `integrates`.
    """

    length: Callable[[Mapping[str, Any]], float] = field(compare=False)
    """From the joints' positions, by name."""
    joints: frozenset[str]
    """Those that change the length."""
    inertia: float
    """Along the length, at the model's zero pose."""
    gain: float | None
    """None for a law that does not have this form."""
    stiffness: float = 0.0
    damping: float = 0.0
    lag: float = 0.0
    integrates: bool = False

    @property
    def takes_a_length(self) -> bool:
        """Whether a constant control holds a length, as a position servo's does."""
        return bool(self.gain) and self.stiffness > 0 and not self.integrates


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
    """A servo on joints or on a fixed tendon holds them with the control offset + sum(weight * position)."""
    stiffness: float = 0.0
    """A servo's effort for each radian or metre that its one joint is off."""
    response: Response | None = None
    """For any other that can hold a pose, but for a motor on one joint. A thruster or a damper has none."""

    def holding(self, positions: Mapping[str, Any]) -> float:
        """The control that keeps the joints in a pose; zero unless it takes a position target.

        Args:
            positions: By joint, in radians or metres. An observation will do.
        """
        target = self.offset + sum(weight * float(positions[joint]) for joint, weight in self.weights.items())
        if self.response and self.response.gain and self.response.takes_a_length:
            target += self.response.stiffness * self.response.length(positions) / self.response.gain
        return min(max(target, self.control_range[0]), self.control_range[1])

    def follows(self, joints: Collection[str]) -> bool:
        """Whether `holding` depends on one of these joints.

        Args:
            joints: Their names.
        """
        own = self.response.joints if self.response and self.response.takes_a_length else self.weights.keys()
        return any(joint in own for joint in joints)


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


class ChainJoint(NamedTuple):
    """A hinge or a slide, as it lies in the robot's frame when each joint of its chain is at its `reference`."""

    name: str
    turns: bool
    """Whether it is a hinge."""
    axis: Vector3
    """Of unit length."""
    anchor: Vector3
    """A point on a hinge's axis, in metres."""
    reference: float = 0.0
    limits: tuple[float, float] = UNBOUNDED
    mass: float = 0.0
    """In kg, of what it moves and the next joint does not, less what the model's own gravity compensation carries."""
    centre_of_mass: Vector3 = (0.0, 0.0, 0.0)


class Chain(NamedTuple):
    """The joints from a fixed base to its tool, and the tool's pose when each is at its `reference`."""

    joints: tuple[ChainJoint, ...]
    tool_position: Vector3
    tool_orientation: Quaternion = IDENTITY


class Hand(NamedTuple):
    """What the standard views need to know of a gripper's shape and place."""

    home: Vector3
    """The tool point at the home pose, in the robot's frame."""
    lookout: Vector3
    """A point beside the hand, in the tool frame, from which the hand does not hide the tool point."""


class Ground(Protocol):
    """What a robot walks on: the world's own ground, its terrain, or a scene's floors."""

    def height(self, x: Any, y: Any) -> Any:
        """The world z in metres, as `get_ground_height` gives it, in an array of the points' shape.

        Args:
            x: An array of any shape, in metres.
            y: Likewise.
        """


@dataclass(frozen=True, kw_only=True)
class Roles:
    """What a task needs to know of a robot, so that one benchmark file serves several."""

    home: str | Mapping[str, float] | None = None
    """A keyframe's name or joint positions. By default the keyframe `home`, or else the first."""
    gripper: Gripper | None = None
    grippers: Mapping[str, Gripper] = field(default_factory=dict)
    """For a robot with several arms: the gripper of each, by a name such as `left`."""
    workspace: Vector3 | None = None
    """(x, y, heading) in the robot's frame: the middle of the area of the floor or the table that it reaches well."""
    joint_labels: Mapping[str, str] = field(default_factory=dict)
    """Label to joint: more names that `send_action` accepts."""
    reversed_labels: frozenset[str] = frozenset()
    """Those whose real motor counts the other way than the model's joint. An interface that names one does so too."""


@dataclass(frozen=True, kw_only=True)
class RobotDescription:
    """A robot as it stands in a world. Policies receive one before a rollout."""

    name: str
    actuators: tuple[Actuator, ...]
    """In the order of `robot_action_keys`."""
    joints: tuple[str, ...] | None = None
    """The hinges and slides, as its observation names them. None if the engine does not say."""
    slide_joints: frozenset[str] = frozenset()
    """Those of them that are in metres."""
    ball_joints: Mapping[str, list[float]] = field(default_factory=dict)
    """Each one's quaternion at the robot's start. Observations do not have them."""
    floating_base: bool = False
    cameras: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """The images in its observation, with their height and width."""
    standard_cameras: frozenset[str] = frozenset()
    """Those of them that show the standard view whose name they have."""
    joint_limits: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    drives: Mapping[str, PDGains] = field(default_factory=dict)
    """The joint drives in force, by action key. Those actuators are described as servos."""
    timestep: float | None = None
    gravity: Vector3 = (0.0, 0.0, -9.81)
    """The world's, in m/s^2."""
    data_config: str | None = None
    """The name that its model was found under, where that differs from `name`."""
    model_path: str | None = None
    position: Vector3 = (0.0, 0.0, 0.0)
    orientation: Quaternion = IDENTITY
    roles: Roles = field(default_factory=Roles)
    tool_chain: Chain | None = None
    """In the robot's frame. None without a gripper, or if a ball joint or a floating base carries that."""
    tool_chains: Mapping[str, Chain | None] = field(default_factory=dict)
    """The same for each of `roles.grippers`."""
    hand: Hand | None = None
    """None without a gripper."""
    workspace_height: float = 0.0
    """The z, in metres, of what its workspace lies on: a table, or else the ground."""
    ground: Ground | None = field(default=None, compare=False, repr=False)
    """None if there is none, or if the engine does not say."""
