"""The members that every backend must write."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from strands_robots.simulation.results import Result


class RequiredMembers(ABC):
    """A member that returns a `Result` reports bad input in it, and then changes nothing."""

    @abstractmethod
    def create_world(
        self,
        timestep: float | None = None,
        gravity: list[float] | None = None,
        ground_plane: bool = True,
        terrain: str | None = None,
        difficulty: float = 1.0,
    ) -> Result:
        """Create an empty world. `gravity` is a vector, or a number for its z component."""

    @abstractmethod
    def destroy(self) -> Result:
        """Destroy the world and release what it holds."""

    @abstractmethod
    def reset(self) -> Result:
        """Return to the initial state, ready to be observed with no further step."""

    @abstractmethod
    def step(self, n_steps: int = 1) -> Result:
        """Advance by `n_steps` timesteps, which may be zero."""

    @abstractmethod
    def get_state(self) -> Result:
        """A summary: `sim_time`, `step_count`, `timestep`, `robots`, `objects` and `cameras`."""

    @abstractmethod
    def add_robot(
        self,
        name: str,
        urdf_path: str | None = None,
        data_config: str | None = None,
        position: list[float] | None = None,
        orientation: list[float] | None = None,
        keyframe: str | int | None = None,
    ) -> Result:
        """Add the robot in the file `urdf_path`, or else the model called `data_config`, or else `name`.

        It starts at `keyframe`, or at its zero pose, and `reset` brings it back there.
        """

    @abstractmethod
    def remove_robot(self, name: str) -> Result:
        """Remove a robot and its cameras."""

    @abstractmethod
    def list_robots(self) -> list[str]:
        """The robots' names, in the order they were added."""

    @abstractmethod
    def robot_joint_names(self, robot_name: str) -> list[str]:
        """Every joint in order, a floating base's free joint included. `ValueError` for a wrong name."""

    @abstractmethod
    def add_object(
        self,
        name: str,
        shape: str = "box",
        position: list[float] | None = None,
        orientation: list[float] | None = None,
        size: list[float] | None = None,
        color: list[float] | None = None,
        mass: float = 0.1,
        is_static: bool | None = None,
        mesh_path: str | None = None,
        material: dict[str, Any] | None = None,
    ) -> Result:
        """Add an object. `size` is the full extent: a box's edges, a sphere's diameter, or for a cylinder
        or capsule `[diameter, unused, length]`.
        """

    @abstractmethod
    def remove_object(self, name: str) -> Result:
        """Remove an object."""

    @abstractmethod
    def get_observation(self, robot_name: str | None = None, *, skip_images: bool = False) -> dict[str, Any]:
        """`<joint>` and `<joint>.vel` as floats, and an (H, W, 3) image for each camera.

        A floating base adds `base_pos`, `base_quat`, `base_lin_vel` (world frame) and `base_ang_vel`
        (its own frame). With no world or no such robot it is empty, and a warning is logged.
        """

    @abstractmethod
    def send_action(
        self, action: dict[str, Any] | Sequence[float], robot_name: str | None = None, n_substeps: int = 1
    ) -> Result:
        """Write the controls and advance `n_substeps`. An action is applied whole or not at all."""

    @abstractmethod
    def render(self, camera_name: str = "default", width: int | None = None, height: int | None = None) -> Result:
        """A camera's view, as PNG bytes in an `image` block."""
