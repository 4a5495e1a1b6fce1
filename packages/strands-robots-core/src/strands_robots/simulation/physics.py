"""The port: all that a physics engine implements to get the whole `SimEngine` contract.

Every array has a leading environment axis. Units are SI, quaternions wxyz, and z is up. Joints, actuators,
bodies and geoms are numbered as in `Scene.model`; an engine with another order maps to it. The port checks
no input, takes no lock and builds no envelope: `PhysicsEngine` does.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from strands_robots.rendering import CameraParams
from strands_robots.simulation.capabilities import (
    CONTACTS,
    FORCES,
    JOINT_DRIVES,
    PARAMETERS,
    RENDER,
    CapabilityNotSupported,
)

Array = Any
"""A NumPy array, or any DLPack array on the engine's device. One that a read returns is valid until the
next call that changes the world, and must not be written to."""

MAX_ENVS = 65_536

Envs = Sequence[int] | None
"""Which environments, in rising order; None is all of them."""

Parameter = Literal[
    "body_mass",
    "body_inertia",
    "geom_friction",
    "gravity",
    "geom_rgba",
    "light_dir",
    "light_diffuse",
    "body_ipos",
    "pair_friction",
    "actuator_scale",
]
"""A field of the model that each environment may have its own value of."""

OPTIONAL_PARAMETERS = frozenset({"body_ipos", "pair_friction", "actuator_scale"})
"""Those that a `Physics` gets only if it names them in `optional_parameters`.

`body_ipos` stays for a body that is `body_simple` or has a free joint. `actuator_scale` is no field of MuJoCo's:
it multiplies a servo's gain and bias, or a drive's kp and kd, and is 1 for any other actuator. Force limits stay.
"""

LOOKS = ("geom_rgba", "light_dir", "light_diffuse")
"""The parameters that only cameras notice."""


class Part(NamedTuple):
    """One side of a contact: a geom, or all the geoms of a body."""

    kind: Literal["body", "geom"]
    id: int


ContactPair = tuple[Part | None, Part | None]
"""Two sides, in either order. None stands for anything."""


@dataclass(frozen=True)
class Scene:
    """One normalized description of a world, which every engine builds from."""

    spec: Any
    """The `mujoco.MjSpec`. Copy it before changing it."""
    model: Any
    """The `mujoco.MjModel` compiled from it, with the timestep, gravity and solver options. Read only."""
    watched: tuple[ContactPair, ...] = ()
    """The pairs that `read_contact_forces` reports."""
    shadows: bool = False
    """Whether frames have shadows. It is never the machine that decides."""


class State(NamedTuple):
    """What changes as a world runs.

    A free joint has position and quaternion in `qpos`; in `qvel`, its origin's velocity in the world frame
    and then its angular velocity in its own.
    """

    qpos: Array
    """(N, nq)"""
    qvel: Array
    """(N, nv)"""
    act: Array
    """(N, na): the internal states of actuators."""
    mocap: Array
    """(N, nmocap, 7): position and quaternion of the bodies that only move when told, static objects."""


def stack_states(states: Sequence[State]) -> State:
    """States that have no environment axis, with a row for each."""
    return State(*(np.array(arrays) for arrays in zip(*states, strict=True)))


def repeat_state(state: State, count: int) -> State:
    """A state that has no environment axis, in `count` rows."""
    return State(*(np.repeat(array[None], count, axis=0) for array in state))


class Drive(NamedTuple):
    """Makes an actuator a position servo on its joint: effort = kp (control - q) - kd dq, within limits."""

    kp: float
    kd: float
    effort_range: tuple[float, float]

    def before_gear(self, gear: float, unlimited: float) -> tuple[float, list[float], list[float]]:
        """The gain, affine bias and force range of an MJCF actuator that has this gear and makes this drive.

        Args:
            gear: The actuator's.
            unlimited: The force that stands for no limit.
        """
        limits = sorted(min(max(effort / gear, -unlimited), unlimited) for effort in self.effort_range)
        return self.kp / gear, [0.0, -self.kp / gear**2, -self.kd / gear**2], limits


class Contacts(NamedTuple):
    """The K contacts of one environment, on the host."""

    geoms: NDArray[np.integer[Any]]
    """(K, 2)"""
    position: NDArray[np.floating[Any]]
    """(K, 3)"""
    distance: NDArray[np.floating[Any]]
    """(K,), negative where they overlap."""
    force: NDArray[np.floating[Any]]
    """(K,), along the normal; zero for a pair that is only near."""


class View(NamedTuple):
    """One frame to draw."""

    env: int
    """The environment's index."""
    camera: CameraParams


Frame = tuple[NDArray[np.uint8], NDArray[np.float32] | None]
"""New host arrays: (H, W, 3) RGB and, if it was asked for, (H, W) depth in metres along the optical axis."""


class StateRenderer(Protocol):
    """Draws a scene in any state, and needs nothing of its `Physics`.

    It is called from any thread, with no lock held, and also after that `Physics` has been closed.
    """

    def render_batch(
        self, state: State, views: Sequence[View], *, depth: bool, looks: Mapping[str, Any]
    ) -> list[Frame]:
        """A frame for each view.

        Args:
            state: On the host, with any number of rows. Only `qpos` and `mocap` may be read.
            views: Their `env` is a row of the state.
            depth: Whether to give the depths too.
            looks: The fields among `LOOKS` that differ from the model's, with a row for each of the state's.
        """


class OutOfRoom(str):
    """A cause that `Physics.step` gives: the engine's buffers were too small, which is no fault of the policy's."""


def default_state(model: Any, count: int) -> State:
    """`count` rows of a compiled model's default state."""
    mocap = np.hstack([model.body_pos, model.body_quat])[model.body_mocapid >= 0]
    return repeat_state(State(model.qpos0, np.zeros(model.nv), np.zeros(model.na), mocap), count)


def colliding_geoms(model: Any) -> list[int]:
    """The geoms of a compiled model that can touch something."""
    mask = (model.geom_contype | model.geom_conaffinity) != 0
    mask[model.pair_geom1] = mask[model.pair_geom2] = True
    return list(np.flatnonzero(mask).tolist())


class Physics(ABC):
    """N copies of one scene. A subclass builds them in its constructor, at the model's default state.

    Reads reflect every earlier write and step: nothing lags.

    Args:
        scene: What to build.
        num_envs: N, the number of copies.
    """

    device = "cpu"
    """Where its arrays are, such as ``cuda:0``. On the CPU they are NumPy's."""
    prefers_watched_contacts = False
    """Whether `read_contact_forces` is so much quicker than `list_contacts` that a long evaluation in the engine's own
    world should first build the scene again, with the pairs that it needs in `watched`."""
    optional_parameters: frozenset[str] = frozenset()
    """Those of `OPTIONAL_PARAMETERS` that `write_parameter` takes. A variation that needs another is refused."""

    def __init__(self, scene: Scene, num_envs: int) -> None:
        self.scene = scene
        self.num_envs = num_envs
        self.looks: dict[str, NDArray[Any]] = {}
        """For `state_renderer`: `write_parameter` puts here a new host array of each of `LOOKS` that it is given."""

    @abstractmethod
    def reset(self, envs: Envs = None) -> None:
        """Restore the default state; clear controls, wrenches and solver memory. Parameters and drives stay.

        Args:
            envs: Environments' indices. None is all of them.
        """

    @abstractmethod
    def write_state(self, state: State, envs: Envs = None) -> None:
        """Set the state.

        Args:
            state: With one row for each of `envs`, in metres, radians and seconds.
            envs: Environments' indices. None is all of them.
        """

    @abstractmethod
    def write_controls(self, controls: Array) -> None:
        """Set the controls. They last until they are replaced.

        Args:
            controls: (N, nu), in each actuator's own unit, and already inside their ranges.
        """

    @abstractmethod
    def step(self, n_steps: int) -> Mapping[int, str]:
        """Advance the physics. Return why, for each environment that diverged or overflowed.

        Such an environment keeps the state it had before the call, and does not disturb the others. The cause of
        an overflow is an `OutOfRoom`.

        Args:
            n_steps: How many timesteps.
        """

    @abstractmethod
    def read_state(self) -> State:
        """The state."""

    @abstractmethod
    def read_poses(self) -> tuple[Array, Array]:
        """Each body's origin (N, nbody, 3) and orientation (N, nbody, 4) in the world."""

    @abstractmethod
    def read_velocities(self) -> tuple[Array, Array]:
        """Each body's linear velocity at its centre of mass, and angular velocity: (N, nbody, 3), world frame."""

    @abstractmethod
    def read_efforts(self) -> Array:
        """The (N, nu) force of each actuator, before its gear."""

    def rest(self, envs: Sequence[int]) -> None:  # noqa: B027
        """Nobody reads these environments until the next call of this, so `step` may leave them out.

        Args:
            envs: Their indices. With none, all are stepped again.
        """

    def write_drives(self, drives: Mapping[int, Drive]) -> None:
        """Put these actuators under joint drives, and return every other to what the model says.

        Args:
            drives: By the actuator's index in the model.
        """
        raise CapabilityNotSupported(JOINT_DRIVES, "set_joint_drives")

    def write_wrenches(self, wrenches: Array) -> None:
        """Push on the bodies, until the next call or a reset.

        Args:
            wrenches: (N, nbody, 6): a force in N and then a torque in N m, in the world frame, at each centre of mass.
        """
        raise CapabilityNotSupported(FORCES, "apply_force")

    def write_parameter(self, name: Parameter, values: Array) -> None:
        """Give each environment its own value of a model field.

        Args:
            name: The field's name in `mujoco.MjModel`, `gravity` or `actuator_scale`.
            values: (N, the field's shape), in the field's unit.
        """
        raise CapabilityNotSupported(PARAMETERS, "write_parameter")

    def read_contact_forces(self) -> Array:
        """The (N, len(scene.watched)) size of the net force between each watched pair."""
        raise CapabilityNotSupported(CONTACTS, "read_contact_forces")

    def list_contacts(self, env: int) -> Contacts:
        """Every contact of one environment.

        Args:
            env: Its index.
        """
        raise CapabilityNotSupported(CONTACTS, "get_contacts")

    def state_renderer(self) -> StateRenderer:
        """What draws this scene, the same each time. Write this, or else `render`.

        With it, an observation keeps only coordinates until an image is read. So make it quickly, and leave the
        loading of meshes to its first frame. Raise `UnavailableError` if the machine cannot draw.
        """
        raise CapabilityNotSupported(RENDER, "render")

    @property
    def draws_any_state(self) -> bool:
        """Whether frames come from `state_renderer`, as they do unless `render` or `render_batch` is overridden."""
        return not (self._overrides("render") or self._overrides("render_batch"))

    def _overrides(self, method: str) -> bool:
        return getattr(getattr(self, method), "__func__", None) is not getattr(Physics, method)

    def render(self, env: int, camera: CameraParams, *, depth: bool) -> Frame:
        """Draw one environment through one camera, as it is now.

        Args:
            env: The environment's index.
            camera: Its pose, its lens and the image's size.
            depth: Whether to give the depth too. The second result is otherwise None.
        """
        views = [View(env, camera)]
        is_called_by_an_override = self._overrides("render")
        [frame] = (
            self._render_present(views, depth) if is_called_by_an_override else self.render_batch(views, depth=depth)
        )
        return frame

    def render_batch(self, views: Sequence[View], *, depth: bool) -> list[Frame]:
        """A frame for each view, as `render` gives it. Override this where many cost less together than apart.

        Args:
            views: Any environments through any cameras, which may differ in size.
            depth: Whether to give the depths too.
        """
        if self._overrides("render"):
            return [self.render(env, camera, depth=depth) for env, camera in views]
        return self._render_present(views, depth)

    def _render_present(self, views: Sequence[View], depth: bool) -> list[Frame]:
        renderer = self.state_renderer()
        state = State(*map(np.asarray if self.device == "cpu" else self.to_numpy, self.read_state()))
        return renderer.render_batch(state, views, depth=depth, looks=self.looks)

    def to_numpy(self, array: Array) -> NDArray[Any]:
        """A host copy of one of this engine's arrays. It is used only where `device` is not the CPU.

        Args:
            array: What one of the `read_` methods returned.
        """
        return np.from_dlpack(array, device="cpu")

    def close(self) -> None:  # noqa: B027
        """Release what the engine holds. It may be called from any thread."""
