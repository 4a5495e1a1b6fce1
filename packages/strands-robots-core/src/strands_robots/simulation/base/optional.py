"""The members that a backend may leave out. Until it is overridden, each refuses by its capability."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from strands_robots.core.robots import HOME, PDGains
from strands_robots.policies import PolicyLike
from strands_robots.rendering import CameraParams
from strands_robots.simulation.capabilities import OPTIONAL_MEMBERS, CapabilityNotSupported
from strands_robots.simulation.results import Result, enveloped


def _lacking(member: str) -> CapabilityNotSupported:
    capability = next(name for name, members in OPTIONAL_MEMBERS.items() if member in members)
    return CapabilityNotSupported(capability, member)


class OptionalMembers:
    """Overriding all the members of a capability gives a backend that capability.

    The refusal is a `CapabilityNotSupported`; for rollouts and recording, an error result.
    """

    def load_scene(self, scene_path: str) -> Result:
        """Load a whole scene from a file."""
        raise _lacking("load_scene")

    def randomize(self, **kwargs: Any) -> Result:
        """Apply domain randomization."""
        raise _lacking("randomize")

    def set_obs_noise(self, **kwargs: Any) -> Result:
        """Add sensor noise to observations."""
        raise _lacking("set_obs_noise")

    def get_contacts(self) -> Result:
        """`contacts`: each has `geom1`, `geom2`, `bodies1`, `bodies2`, `dist`, `pos`, `active` and `force`."""
        raise _lacking("get_contacts")

    def get_frame(
        self, camera_name: str = "default", width: int | None = None, height: int | None = None
    ) -> tuple[NDArray[np.uint8], NDArray[np.float32] | None]:
        """(H, W, 3) RGB, and (H, W) depth in metres along the optical axis.

        Raises `KeyError` for a wrong name, `ValueError` for a wrong size, `RuntimeError` if it cannot render.
        """
        raise _lacking("get_frame")

    def get_camera_params(
        self, camera_name: str = "default", width: int | None = None, height: int | None = None
    ) -> CameraParams:
        """The pinhole camera that `get_frame` looks through. Raises as `get_frame` does."""
        raise _lacking("get_camera_params")

    def get_body_state(self, body_name: str) -> Result:
        """A body's pose, mass, and world-frame velocities at its centre of mass."""
        raise _lacking("get_body_state")

    def get_robot_state(self, robot_name: str | None = None) -> Result:
        """`state`: each joint's `position` and `velocity`. `base`: a floating base's pose and velocities."""
        raise _lacking("get_robot_state")

    def list_bodies(self, robot_name: str | None = None) -> Result:
        """`bodies` and `geoms`: the names in the world, or in one robot."""
        raise _lacking("list_bodies")

    def list_objects(self) -> Result:
        """`objects`: each one's shape, size, mass, colour and present position."""
        raise _lacking("list_objects")

    def add_camera(
        self,
        name: str,
        position: list[float] | None = None,
        target: list[float] | None = None,
        fov: float = 60.0,
        width: int = 640,
        height: int = 480,
        parent_body: str | None = None,
    ) -> Result:
        """Add a camera with a vertical `fov` in degrees. With a parent, the points are in that body's frame."""
        raise _lacking("add_camera")

    def remove_camera(self, name: str) -> Result:
        """Remove a camera."""
        raise _lacking("remove_camera")

    def move_object(
        self, name: str, position: list[float] | None = None, orientation: list[float] | None = None
    ) -> Result:
        """Teleport an object and zero its velocity. `reset` undoes it."""
        raise _lacking("move_object")

    def set_joint_positions(
        self,
        positions: Mapping[str, float] | Sequence[float] | None = None,
        robot_name: str | None = None,
        hold: bool = False,
    ) -> Result:
        """Teleport joints and zero their velocities. `hold` moves their servos' targets too."""
        raise _lacking("set_joint_positions")

    def apply_keyframe(self, keyframe: str | int = HOME, robot_name: str | None = None) -> Result:
        """Teleport a robot to a keyframe, base and servo targets included; by default to its home pose."""
        raise _lacking("apply_keyframe")

    def set_joint_drives(self, gains: Mapping[str, PDGains] | None, robot_name: str | None = None) -> Result:
        """Make these action keys position targets of joint drives, and return the others to the model's own."""
        raise _lacking("set_joint_drives")

    def get_observation_batch(self, robot_name: str | None = None) -> dict[str, NDArray[Any]]:
        """`get_observation` without images, with a leading axis of `num_envs`. Raises where that would be empty."""
        raise _lacking("get_observation_batch")

    def send_action_batch(self, actions: ArrayLike, robot_name: str | None = None, n_substeps: int = 1) -> Result:
        """`send_action` with a row of `robot_action_keys` values for each environment."""
        raise _lacking("send_action_batch")

    def reset_envs(self, envs: Sequence[int]) -> Result:
        """Return these environments to the initial state. The others and the clock go on."""
        raise _lacking("reset_envs")

    def set_gravity(self, gravity: list[float] | float) -> Result:
        """Set gravity: a vector, or a number for its z component."""
        raise _lacking("set_gravity")

    def set_timestep(self, timestep: float) -> Result:
        """Set the timestep, keeping the state and the time."""
        raise _lacking("set_timestep")

    def set_body_properties(self, body_name: str, mass: float | None = None) -> Result:
        """Set a body's mass. Its inertia scales with it."""
        raise _lacking("set_body_properties")

    def apply_force(
        self,
        body_name: str,
        force: list[float] | None = None,
        torque: list[float] | None = None,
        point: list[float] | None = None,
    ) -> Result:
        """Push on a body at `point` or its centre of mass, in the world frame, until replaced or reset."""
        raise _lacking("apply_force")

    def save_state(self, name: str = "default") -> Result:
        """Keep the state, the controls, the forces and the time under a name."""
        raise _lacking("save_state")

    def load_state(self, name: str = "default") -> Result:
        """Return to a saved state. It is refused if something was added or removed since."""
        raise _lacking("load_state")

    def set_terrain(self, terrain: str | None, difficulty: float = 1.0) -> Result:
        """Change the terrain, as `create_world` takes it. The next `reset` seats floating robots on it."""
        raise _lacking("set_terrain")

    @enveloped
    def run_multi_policy(
        self,
        policies: Mapping[str, PolicyLike],
        instructions: dict[str, str] | str = "",
        duration: float = 10.0,
        control_frequency: float | None = None,
        action_horizon: int | dict[str, int] = 8,
        n_steps: int | None = None,
        max_steps: int | None = None,
        *,
        fast_mode: bool = False,
    ) -> Result:
        """Drive several robots in lockstep: each tick applies every robot's action and steps the physics once."""
        raise _lacking("run_multi_policy")

    @enveloped
    def start_recording(
        self,
        repo_id: str = "local/sim_recording",
        task: str = "",
        fps: int = 30,
        root: str | None = None,
        vcodec: str = "h264",
        overwrite: bool = False,
        cameras: list[str] | None = None,
    ) -> Result:
        """Record rollouts to a dataset."""
        raise _lacking("start_recording")

    @enveloped
    def stop_recording(self) -> Result:
        """Finish the dataset."""
        raise _lacking("stop_recording")

    @enveloped
    def save_episode(self) -> Result:
        """End the dataset's episode and begin the next."""
        raise _lacking("save_episode")

    @enveloped
    def verify_dataset_episodes(self, expected: int) -> Result:
        """Check how many episodes the dataset holds on disk."""
        raise _lacking("verify_dataset_episodes")

    @enveloped
    def replay_episode(
        self,
        repo_id: str,
        robot_name: str | None = None,
        episode: int = 0,
        root: str | None = None,
        speed: float = 1.0,
        action_key_map: list[str] | None = None,
    ) -> Result:
        """Drive a robot with a dataset's actions."""
        raise _lacking("replay_episode")
