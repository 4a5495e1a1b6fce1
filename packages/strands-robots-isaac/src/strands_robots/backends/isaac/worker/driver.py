"""What the worker asks of a simulator. All arrays are single-precision, on the host, in SI units.

Quaternions are wxyz. A pose is a position and a quaternion; a twist is the velocity of the centre of mass and the
angular velocity, both in the world frame. N counts environments, D joints, R roots and L links.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from typing import Any, TypedDict

import numpy as np

Array = Any
SCENE = "/World/physics"
ENVS = "/World/envs"
SOURCE = f"{ENVS}/env_0"
VIEW = "/World/view"
CAMERA = "/World/camera"
COMBINE_MODES = ("average", "min", "multiply", "max")
"""PhysX's rules for the friction of two materials, in the order of their numbers."""

_OVERFLOW = re.compile(r"overflow|needs to increase", re.IGNORECASE)
_GAVE_UP = "maximum number of PhysX errors"  # also said when it aborts


class Tree(TypedDict):
    """An articulation."""

    path: str
    floating: bool
    carried: bool
    """Its root is fixed, where `write` last put it."""
    joints: list[str]
    """The names of its joints' prims."""


class Stage(TypedDict):
    """A USD file and what is in it. Paths are relative to an environment's prim.

    The D joints are the trees', in order. The R roots are the floating trees and then the free links. The C
    carried poses are those of the carried trees and then of the carried links.
    """

    usd: str
    num_envs: int
    timestep: float
    device: str
    max_contacts: int
    materials: Array
    """(M, 2): each material's friction, which no other has, and the index of its mode in `COMBINE_MODES`."""
    links: list[str]
    centres: Array
    """(L, 3): each link's centre of mass, in its own frame."""
    trees: list[Tree]
    free: list[int]
    """The links that are no part of an articulation, and move by themselves."""
    carried: list[int]
    """The kinematic links that `write` moves."""


def _rotate(quaternions: Array, vectors: Array) -> Array:
    twice = 2 * np.cross(quaternions[..., 1:], vectors)
    return vectors + quaternions[..., :1] * twice + np.cross(quaternions[..., 1:], twice)


class Driver(ABC):
    """One simulator, with one stage at a time. The public methods are the worker's protocol."""

    layout: Stage
    stage: Any
    """The open `Usd.Stage`."""

    @abstractmethod
    def load(self, layout: Stage) -> None:
        """Open the stage, and clone `SOURCE` into N environments that share an origin and never touch."""

    @abstractmethod
    def unload(self) -> None:
        """Release the stage."""

    @abstractmethod
    def read(self) -> list[Array]:
        """Joint positions and velocities (N, D), and the roots' poses (N, R, 7) and twists (N, R, 6)."""

    @abstractmethod
    def write(self, envs: Array, state: list[Array], carried: Array) -> None:
        """Set what `read` gives, and the (C, 7) carried poses, with a row for each of `envs`.

        It leaves the drives' targets undefined, since Isaac Sim sets them to the joints' new state.
        """

    @abstractmethod
    def set_gains(self, stiffness: Array, damping: Array, limit: Array) -> None:
        """Set the (D,) drives, per radian or metre."""

    @abstractmethod
    def scale(self, quantity: str, factors: Array) -> None:
        """Set each link's `mass` or `inertia` to (N, L) times what the stage says."""

    @abstractmethod
    def contacts(self) -> list[Array]:
        """The K contacts of the last step: environments, links (K, 2), points, normals, distances and forces.

        A normal points towards the first link.
        """

    @abstractmethod
    def capture(self, width: int, height: int) -> list[Array]:
        """What `CAMERA` sees: RGB bytes (H, W, 3), and depth along its axis (H, W), infinite where there is none."""

    @abstractmethod
    def _nominal_frictions(self) -> Array:
        """(N * L, S): the stage's friction for each shape of each link, in the simulator's order. Rows are padded."""

    @abstractmethod
    def _set_materials(self, frictions: Array, modes: Array) -> None:
        """Give the shapes of `_nominal_frictions` new materials."""

    @abstractmethod
    def _errors(self) -> list[str]:
        """What PhysX has reported since `load` began."""

    @abstractmethod
    def _command(self, quantity: str, values: Array) -> None:
        """Set the (N, D) `position` or `velocity` targets, or the `effort` that adds to the drives'."""

    @abstractmethod
    def _link_poses(self) -> tuple[Array, Array]:
        """(N, L, 3) and (N, L, 4)"""

    @abstractmethod
    def _push(self, forces: Array, torques: Array, points: Array) -> None:
        """Apply these (N, L, 3), in the world frame, during the next step alone."""

    @abstractmethod
    def _advance(self) -> None:
        """Take one step."""

    def step(self, n_steps: int, commands: dict[str, Array], world: Array | None, local: Array | None) -> list[Array]:
        """Advance and `read`. The (N, L, 6) wrenches act at the centres of mass, in the world's or the link's frame."""
        for quantity, values in commands.items():
            self._command(quantity, values)
        for done in range(n_steps):
            if done and "effort" in commands:  # Isaac Sim asks for efforts on every step
                self._command("effort", commands["effort"])
            if world is not None or local is not None:
                self._apply_wrenches(world, local)
            self._advance()
        self._raise_if_incomplete()
        return self.read()

    def _raise_if_incomplete(self) -> None:
        """PhysX only logs an overflow. A pair that it has dropped may stay lost, so every later step fails too."""
        for message in self._errors():
            if _OVERFLOW.search(message):
                raise RuntimeError(f"PhysX ran out of room, so raise the option max_contacts. It says: {message}")
            if _GAVE_UP in message:
                raise RuntimeError(f"PhysX has stopped. It says: {message}")

    def scale_friction(self, factors: Array) -> None:
        """Set each link's friction to (N, L) times what the stage says.

        PhysX takes a mode with every new coefficient, and does not tell a shape's mode. Its coefficient does.
        """
        frictions, modes = self.layout["materials"].T
        if len(frictions):
            nominal = self._nominal_frictions()
            known, places = np.unique(nominal, return_inverse=True)
            materials = np.abs(known[:, None] - frictions).argmin(axis=1)[places].reshape(nominal.shape)
            self._set_materials(nominal * factors.reshape(-1, 1), modes[materials].astype(np.uint8))

    def _apply_wrenches(self, world: Array | None, local: Array | None) -> None:
        positions, orientations = self._link_poses()
        halves = [
            (0 if world is None else world[..., part])
            + (0 if local is None else _rotate(orientations, local[..., part]))
            for part in (slice(3), slice(3, 6))
        ]
        self._push(halves[0], halves[1], positions + _rotate(orientations, self.layout["centres"]))

    def edit(self, values: dict[str, Any]) -> None:
        """Set attributes of the stage, by path. A list is a vector or a quaternion."""
        for path, value in values.items():
            attribute = self.stage.GetAttributeAtPath(path)
            attribute.Set(type(attribute.Get())(*value) if isinstance(value, list) else value)

    def close(self) -> None:  # noqa: B027
        """Shut the simulator down. It may end the process."""
