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
        """Create an empty world.

        Args:
            timestep: Of the physics, in seconds. By default the robots' own, or else 2 ms.
            gravity: A vector, or a number for its z component, in m/s^2.
            ground_plane: Whether there is a floor at z = 0.
            terrain: `rough`, `stairs`, `pyramid` or `slope`. By default the floor is flat.
            difficulty: The terrain's peak, as a multiple of 0.08 m.
        """

    @abstractmethod
    def destroy(self) -> Result:
        """Destroy the world and release what it holds."""

    @abstractmethod
    def reset(self) -> Result:
        """Return to the initial state, ready to be observed with no further step."""

    @abstractmethod
    def step(self, n_steps: int = 1) -> Result:
        """Advance the physics, under the present controls.

        Args:
            n_steps: How many timesteps. It may be zero.
        """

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

        `reset` brings it back to how it starts.

        Args:
            name: What the robot is called in this world.
            urdf_path: An MJCF, URDF or xacro file.
            data_config: The name of a model, such as `so100`.
            position: Of its base, in metres. By default the origin.
            orientation: Of its base, as a wxyz quaternion.
            keyframe: A keyframe's name or index, or `$home`. By default it starts at its zero pose.
        """

    @abstractmethod
    def remove_robot(self, name: str) -> Result:
        """Remove a robot and its cameras.

        Args:
            name: The robot's name.
        """

    @abstractmethod
    def list_robots(self) -> list[str]:
        """The robots' names, in the order they were added."""

    @abstractmethod
    def robot_joint_names(self, robot_name: str) -> list[str]:
        """Every joint in order, a floating base's free joint included. `ValueError` for a wrong name.

        Args:
            robot_name: The robot's name.
        """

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
        """Add an object.

        Args:
            name: What the object and its body are called.
            shape: `box`, `sphere`, `cylinder`, `capsule`, `ellipsoid`, `plane` or `mesh`.
            position: Of its centre, in metres. `reset` brings it back there.
            orientation: A wxyz quaternion.
            size: The full extent in metres: a box's edges, a sphere's diameter, or for a cylinder or a capsule
                `[diameter, unused, length]`.
            color: RGB or RGBA, from 0 to 1.
            mass: In kilograms.
            is_static: Whether it stays where it is put. By default only a plane does.
            mesh_path: The file of a `mesh`.
            material: A `texture` file or a `builtin` pattern, and its gloss.
        """

    @abstractmethod
    def remove_object(self, name: str) -> Result:
        """Remove an object.

        Args:
            name: The object's name.
        """

    @abstractmethod
    def get_observation(self, robot_name: str | None = None, *, skip_images: bool = False) -> dict[str, Any]:
        """`<joint>` and `<joint>.vel` as floats, and an (H, W, 3) image for each camera.

        A floating base adds `base_pos`, `base_quat`, `base_lin_vel` (world frame) and `base_ang_vel`
        (its own frame). With no world or no such robot it is empty, and a warning is logged.

        Args:
            robot_name: The robot's name. By default, the world's only robot.
            skip_images: Whether to leave the cameras out, which cost far more than the rest.
        """

    @abstractmethod
    def send_action(
        self, action: dict[str, Any] | Sequence[float], robot_name: str | None = None, n_substeps: int = 1
    ) -> Result:
        """Write the controls and advance the physics. An action is applied whole or not at all.

        Args:
            action: Values by action key, or one for each of `robot_action_keys` in order. A servo takes a target in
                radians or metres, and a motor an effort in N m or N.
            robot_name: The robot's name. By default, the world's only robot.
            n_substeps: How many timesteps to advance.
        """

    @abstractmethod
    def render(self, camera_name: str = "default", width: int | None = None, height: int | None = None) -> Result:
        """A camera's view, as PNG bytes in an `image` block.

        Args:
            camera_name: The camera's name. `default` is the free view.
            width: In pixels. By default, the camera's own.
            height: In pixels. By default, the camera's own.
        """
