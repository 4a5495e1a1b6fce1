"""The record of a world: what was asked for, in plain values. Live poses are in the engine."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import Any

DEFAULT_TIMESTEP = 0.002
DEFAULT_IMAGE_SIZE = (640, 480)


class SimStatus(enum.Enum):
    """What a world is doing."""

    IDLE = "idle"
    RUNNING = "running"
    PAUSED = "paused"
    COMPLETED = "completed"
    ERROR = "error"


@dataclass
class SimRobot:
    """A robot in a world. The ids index the compiled scene, and change when it is rebuilt."""

    name: str
    urdf_path: str
    position: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    orientation: list[float] = field(default_factory=lambda: [1.0, 0.0, 0.0, 0.0])
    data_config: str | None = None
    body_id: int = -1
    joint_ids: list[int] = field(default_factory=list)
    joint_names: list[str] = field(default_factory=list)
    actuator_ids: list[int] = field(default_factory=list)
    namespace: str = ""
    home_qpos: dict[str, list[float]] = field(default_factory=dict)
    home_actuators: dict[str, tuple[float, list[float]]] = field(default_factory=dict)
    """By action key: the control and the activations that the model's own actuator starts with."""
    policy_running: bool = False
    policy_stops: int = 0
    policy_steps: int = 0
    policy_instruction: str = ""

    def request_policy_stop(self) -> bool:
        """Ask this robot's rollout to end at its next step, and return whether one was running.

        A rollout compares `policy_stops` with the count when it claimed the robot, so a stop that
        comes before its first step is not lost.
        """
        was_running = self.policy_running
        self.policy_running = False
        self.policy_stops += 1
        return was_running


@dataclass
class SimObject:
    """An object in a world. The pose is the one that `reset` restores; `size` is the full extent."""

    name: str
    shape: str
    position: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    orientation: list[float] = field(default_factory=lambda: [1.0, 0.0, 0.0, 0.0])
    size: list[float] = field(default_factory=lambda: [0.05, 0.05, 0.05])
    color: list[float] = field(default_factory=lambda: [0.5, 0.5, 0.5, 1.0])
    mass: float = 0.1
    mesh_path: str | None = None
    material: dict[str, Any] | None = None
    body_id: int = -1
    is_static: bool = False
    collides: bool = True
    model_path: str | None = None
    """The MJCF or URDF file of an object whose shape is `model`."""
    friction: float | None = None
    scale: float | None = None
    """What a mesh file's coordinates were multiplied by."""
    convex_hull: bool = False
    _assets: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)


@dataclass
class SimCamera:
    """A camera. `fov` is vertical, in degrees. With a `parent_body`, the points are in that body's frame."""

    name: str
    position: list[float] = field(default_factory=lambda: [1.0, 1.0, 1.0])
    target: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    fov: float = 60.0
    width: int = DEFAULT_IMAGE_SIZE[0]
    height: int = DEFAULT_IMAGE_SIZE[1]
    camera_id: int = -1
    origin_robot: str = ""
    """The robot whose model brought this camera and defines its view; empty for `add_camera`'s."""
    parent_body: str = ""
    up: list[float] | None = None
    """The direction that is up in its image. None is z."""


@dataclass(frozen=True)
class SimLight:
    """A light that `set_lights` made. Its fields are the keys that `set_lights` takes; None is one that it lacks."""

    kind: str
    position: list[float] | None
    direction: list[float] | None
    color: list[float]
    shadows: bool
    cutoff: float | None


@dataclass
class SimWorld:
    """A whole world. `_model`, `_data` and `_backend_state` are for a direct subclass's own handles."""

    robots: dict[str, SimRobot] = field(default_factory=dict)
    objects: dict[str, SimObject] = field(default_factory=dict)
    cameras: dict[str, SimCamera] = field(default_factory=dict)
    timestep: float = DEFAULT_TIMESTEP
    gravity: list[float] = field(default_factory=lambda: [0.0, 0.0, -9.81])
    ground_plane: bool = True
    terrain: str | None = None
    terrain_difficulty: float = 1.0
    status: SimStatus = SimStatus.IDLE
    sim_time: float = 0.0
    step_count: int = 0
    _model: Any = None
    _data: Any = None
    _backend_state: dict[str, Any] = field(default_factory=dict)
    _checkpoints: dict[str, Any] = field(default_factory=dict)
    _recompile_generation: int = 0
    lights: dict[str, SimLight] | None = None
    """What `set_lights` put in place of the default or the scene's lights. It is replaced, and never changed."""
    ambient: list[float] | None = None
    """The same for the ambient light, as RGB."""


@dataclass
class TrajectoryStep:
    """One step of a recorded trajectory."""

    timestamp: float
    sim_time: float
    robot_name: str
    observation: dict[str, Any]
    action: dict[str, Any]
    instruction: str = ""
