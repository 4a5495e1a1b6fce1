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
        """Replace the world with a file's, keeping the file's floor, gravity, options and cameras.

        Args:
            scene_path: An MJCF file. If it has actuators it is one robot, named after its model. Otherwise its parts
                are under `scene/`.
        """
        raise _lacking("load_scene")

    def randomize(self, **kwargs: Any) -> Result:
        """Apply domain randomization.

        Args:
            **kwargs: The backend's own.
        """
        raise _lacking("randomize")

    def set_obs_noise(self, **kwargs: Any) -> Result:
        """Add sensor noise to observations.

        Args:
            **kwargs: The backend's own.
        """
        raise _lacking("set_obs_noise")

    def get_contacts(self) -> Result:
        """`contacts`: each has `geom1`, `geom2`, `bodies1`, `bodies2`, `dist`, `pos`, `active` and `force`."""
        raise _lacking("get_contacts")

    def get_frame(
        self, camera_name: str = "default", width: int | None = None, height: int | None = None
    ) -> tuple[NDArray[np.uint8], NDArray[np.float32] | None]:
        """(H, W, 3) RGB, and (H, W) depth in metres along the optical axis.

        Raises `KeyError` for a wrong name, `ValueError` for a wrong size, `RuntimeError` if it cannot render.

        Args:
            camera_name: The camera's name. `default` is the free view.
            width: In pixels. By default, the camera's own.
            height: In pixels. By default, the camera's own.
        """
        raise _lacking("get_frame")

    def get_camera_params(
        self, camera_name: str = "default", width: int | None = None, height: int | None = None
    ) -> CameraParams:
        """The pinhole camera that `get_frame` looks through. Raises as `get_frame` does.

        Args:
            camera_name: The camera's name. `default` is the free view.
            width: In pixels. By default, the camera's own.
            height: In pixels. By default, the camera's own.
        """
        raise _lacking("get_camera_params")

    def get_body_state(self, body_name: str) -> Result:
        """A body's pose, mass, and world-frame velocities at its centre of mass.

        Args:
            body_name: A body's name, `<robot>/<body>`, or a role such as `$tool`.
        """
        raise _lacking("get_body_state")

    def get_robot_state(self, robot_name: str | None = None) -> Result:
        """`state`: each joint's `position` and `velocity`. `base`: a floating base's pose and velocities.

        Args:
            robot_name: The name of a robot, an object or a scene. None is the only robot.
        """
        raise _lacking("get_robot_state")

    def raycast(
        self, origin: list[float], direction: list[float], exclude_body: int | str = -1, include_static: bool = True
    ) -> Result:
        """The first surface along a ray, of anything that collides or can be seen.

        The facts are `hit`, `distance`, `hit_point`, `geom_id`, `geom_name` and `body_name`. For a miss, all but
        the first are None.

        Args:
            origin: In metres, in the world frame.
            direction: Of any length but zero.
            exclude_body: What the ray passes through: a body's id or name, or a robot or an object. -1 is nothing.
            include_static: Whether it meets what no joint moves, such as the ground and static objects.
        """
        raise _lacking("raycast")

    def list_bodies(self, robot_name: str | None = None) -> Result:
        """`bodies` and `geoms`: the names in the world, or in one robot.

        Args:
            robot_name: The robot to list. None is the whole world.
        """
        raise _lacking("list_bodies")

    def list_objects(self) -> Result:
        """`objects`: each one's shape, size, mass, colour and present position, and the names of a model's `joints`."""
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
        """Add a camera. Observations then have its image.

        Args:
            name: Its key in observations.
            position: In metres.
            target: The point that it looks at, in metres.
            fov: The vertical field of view, in degrees.
            width: In pixels.
            height: In pixels.
            parent_body: A body that carries it. The points are then in that body's frame.
        """
        raise _lacking("add_camera")

    def remove_camera(self, name: str) -> Result:
        """Remove a camera.

        Args:
            name: The camera's name.
        """
        raise _lacking("remove_camera")

    def list_cameras(self) -> list[str]:
        """The names that `render` takes: `default` first, and then the others in the order they were added.

        With no world it is empty.
        """
        raise _lacking("list_cameras")

    def set_lights(
        self, lights: Mapping[str, Mapping[str, Any]] | None = None, ambient: float | list[float] | None = None
    ) -> Result:
        """Replace the default or the scene's lighting. `previous` holds the arguments that undo the call.

        A light's `kind` is `directional`, `spot` or `point`. The last two need a `position`, in metres. The first two
        shine along `direction` or at `target`, by default straight down, and have `shadows` unless that is False.
        `color` is RGB from 0 to 1. A spot's `cutoff` is the angle from its axis to its edge, in degrees.

        Args:
            lights: Up to 7, by name. They replace the headlight too. None brings back the world's own.
            ambient: The light that reaches every surface: a level or RGB, from 0 to 1. None is the world's own.
        """
        raise _lacking("set_lights")

    def move_object(
        self, name: str, position: list[float] | None = None, orientation: list[float] | None = None
    ) -> Result:
        """Teleport an object and zero its velocity. `reset` undoes it.

        Args:
            name: An object, or any other free or mocap body.
            position: In metres. None keeps it.
            orientation: A wxyz quaternion. None keeps it.
        """
        raise _lacking("move_object")

    def set_joint_positions(
        self,
        positions: Mapping[str, float] | Sequence[float] | None = None,
        robot_name: str | None = None,
        hold: bool = False,
    ) -> Result:
        """Teleport hinges and slides, and zero their velocities. A position past a joint's limits is refused.

        Args:
            positions: In radians or metres: by joint, or a list for all of the robot's in order. `<entity>/<joint>`
                names a joint of any robot or scene.
            robot_name: The robot's name. By default, the world's only robot.
            hold: Whether their servos' targets move too.
        """
        raise _lacking("set_joint_positions")

    def set_joint_velocities(
        self, velocities: Mapping[str, float] | Sequence[float] | None = None, robot_name: str | None = None
    ) -> Result:
        """Set the velocities of hinges and slides. Positions, controls and the other joints stay as they are.

        Args:
            velocities: In rad/s or m/s: by joint, or a list for all of the robot's in order. `<entity>/<joint>` names a
                joint of any robot or scene.
            robot_name: The robot's name. By default, the world's only robot.
        """
        raise _lacking("set_joint_velocities")

    def apply_keyframe(self, keyframe: str | int = HOME, robot_name: str | None = None) -> Result:
        """Teleport a robot to a keyframe, base and servo targets included.

        Args:
            keyframe: A name or an index. By default its home pose.
            robot_name: The robot's name. By default, the world's only robot.
        """
        raise _lacking("apply_keyframe")

    def set_joint_drives(self, gains: Mapping[str, PDGains] | None, robot_name: str | None = None) -> Result:
        """Make these action keys position targets of joint drives, and return the others to the model's own.

        Args:
            gains: By action key. None returns them all.
            robot_name: The robot's name. By default, the world's only robot.
        """
        raise _lacking("set_joint_drives")

    def move_to(
        self,
        robot_name: str | None = None,
        position: list[float] | None = None,
        orientation: list[float] | None = None,
        tol: float = 0.015,
        max_steps: int = 200,
        orientation_tol: float | None = None,
        *,
        gripper: str | None = None,
    ) -> Result:
        """Drive an arm's servos until its tool, the point between its fingers, rests at a target. It avoids nothing.

        A target that is out of reach is refused before anything moves. It is also an error if the tool does not arrive.
        The facts are `reached`, `steps`, `position_error_m`, `orientation_error_rad`, `ee_position` and
        `ee_orientation_wxyz`.

        Args:
            robot_name: The robot's name. By default, the world's only robot.
            position: In metres, in the world frame.
            orientation: Of the tool frame, as a wxyz quaternion in the world frame: `[0, 0, 1, 0]` points down. By
                default the tool keeps its orientation as far as the position allows.
            tol: How near counts as reached, in metres.
            max_steps: The most control steps, at 50 Hz.
            orientation_tol: The same as `tol` for an `orientation`, in radians. By default 0.1.
            gripper: For a robot with several arms, the name of one of its `Roles.grippers`, such as `left`.
        """
        raise _lacking("move_to")

    def set_gripper(
        self, robot_name: str | None = None, state: str | None = None, steps: int = 12, *, gripper: str | None = None
    ) -> Result:
        """Open or close a gripper, which goes on squeezing. `opening`: how far it then is open, from 0 to 1.

        Args:
            robot_name: The robot's name. By default, the world's only robot.
            state: `open` or `close`.
            steps: How many control steps to give it, at 50 Hz.
            gripper: For a robot with several arms, the name of one of its `Roles.grippers`, such as `left`.
        """
        raise _lacking("set_gripper")

    def get_observation_batch(self, robot_name: str | None = None) -> dict[str, NDArray[Any]]:
        """`get_observation` without images, with a leading axis of `num_envs`. Raises where that would be empty.

        Args:
            robot_name: The robot's name. By default, the world's only robot.
        """
        raise _lacking("get_observation_batch")

    def send_action_batch(self, actions: ArrayLike, robot_name: str | None = None, n_substeps: int = 1) -> Result:
        """`send_action` in every environment.

        Args:
            actions: A row for each environment, with a value for each of `robot_action_keys`.
            robot_name: The robot's name. By default, the world's only robot.
            n_substeps: How many timesteps to advance.
        """
        raise _lacking("send_action_batch")

    def reset_envs(self, envs: Sequence[int]) -> Result:
        """Return these environments to the initial state. The others and the clock go on.

        Args:
            envs: Their indices.
        """
        raise _lacking("reset_envs")

    def set_gravity(self, gravity: list[float] | float) -> Result:
        """Set gravity. It lasts through `reset`.

        Args:
            gravity: A vector, or a number for its z component, in m/s^2.
        """
        raise _lacking("set_gravity")

    def set_timestep(self, timestep: float) -> Result:
        """Set the timestep, keeping the state and the time.

        Args:
            timestep: In seconds.
        """
        raise _lacking("set_timestep")

    def set_body_properties(self, body_name: str, mass: float | None = None) -> Result:
        """Set a body's mass. Its inertia scales with it.

        Args:
            body_name: A body's name, `<robot>/<body>`, or a role such as `$tool`.
            mass: In kilograms.
        """
        raise _lacking("set_body_properties")

    def apply_force(
        self,
        body_name: str,
        force: list[float] | None = None,
        torque: list[float] | None = None,
        point: list[float] | None = None,
    ) -> Result:
        """Push on a body, in the world frame, until that is replaced or reset.

        Args:
            body_name: A body's name, `<robot>/<body>`, or a role such as `$tool`.
            force: In newtons.
            torque: In newton metres.
            point: Where the force acts, in metres; by default the centre of mass. The torque that it adds is worked out
                now, and then stays.
        """
        raise _lacking("apply_force")

    def save_state(self, name: str = "default") -> Result:
        """Keep the state, the controls, the forces and the time under a name.

        Args:
            name: What to call the checkpoint.
        """
        raise _lacking("save_state")

    def load_state(self, name: str = "default") -> Result:
        """Return to a saved state. It is refused if something was added or removed since.

        Args:
            name: The checkpoint's name.
        """
        raise _lacking("load_state")

    def set_terrain(self, terrain: str | None, difficulty: float = 1.0) -> Result:
        """Change the terrain. The next `reset` seats floating robots on it.

        Args:
            terrain: `rough`, `stairs`, `pyramid` or `slope`. None is flat.
            difficulty: Its peak, as a multiple of 0.08 m.
        """
        raise _lacking("set_terrain")

    @enveloped
    def run_multi_policy(
        self,
        policies: Mapping[str, PolicyLike],
        instructions: dict[str, str] | str = "",
        duration: float = 10.0,
        control_frequency: float | None = None,
        action_horizon: int | dict[str, int] | None = None,
        n_steps: int | None = None,
        max_steps: int | None = None,
        *,
        fast_mode: bool = False,
    ) -> Result:
        """Drive several robots in lockstep: each tick applies every robot's action and steps the physics once.

        `robots` holds each robot's `run_policy` report, and `per_robot_steps` their step counts.

        Args:
            policies: A policy of its own for each robot, by the robot's name.
            instructions: What the policies are told: one for all, or by robot.
            duration: In simulated seconds.
            control_frequency: In Hz. 50 by default.
            action_horizon: How many actions of a chunk run before a policy is asked again: one number, or by robot.
            n_steps: The number of control steps, in place of `duration`.
            max_steps: The same as `n_steps`, which comes first.
            fast_mode: Whether to run as fast as it goes, and not in real time.
        """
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
        """Record rollouts to a dataset.

        Args:
            repo_id: The dataset's id.
            task: What each row says of its task. By default, the rollout's instruction.
            fps: Rows in a simulated second. Rollouts run at this rate meanwhile.
            root: The dataset's folder. By default, LeRobot's for that id. One that is there is added to.
            vcodec: The codec of the cameras' videos.
            overwrite: Whether to replace a dataset that is there, once the first new episode is saved.
            cameras: The names of the cameras to record. By default all.
        """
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
        """Check the files of the open or the last recording, trusting nothing in memory.

        Args:
            expected: How many episodes they should hold.
        """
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
        """Drive a robot with a dataset's actions.

        Args:
            repo_id: The dataset's id.
            robot_name: The robot's name. By default, the world's only robot.
            episode: The episode's index in the dataset.
            root: The dataset's folder. By default, LeRobot's for that id.
            speed: The pace on the wall clock, where 1 is real time. The motion does not depend on it.
            action_key_map: The action key of each column. By default, columns are bound by name.
        """
        raise _lacking("replay_episode")

    @enveloped
    def start_cameras_recording(
        self,
        cameras: list[str] | None = None,
        output_dir: str | None = None,
        fps: int = 30,
        width: int | None = None,
        height: int | None = None,
        name: str | None = None,
    ) -> Result:
        """Film cameras while the world is stepped, by whatever means. `paths`: where each camera's MP4 will be.

        Args:
            cameras: Their names. By default all of `list_cameras`.
            output_dir: The folder of the files, each of which is `<name>__<camera>.mp4`. By default `videos`.
            fps: Frames in a simulated second.
            width: In pixels. By default, each camera's own.
            height: In pixels. By default, each camera's own.
            name: What the files' names start with. By default, the date and the time.
        """
        raise _lacking("start_cameras_recording")

    @enveloped
    def start_cameras_recording_synchronous(
        self,
        cameras: list[str] | None = None,
        output_dir: str | None = None,
        fps: int = 30,
        width: int | None = None,
        height: int | None = None,
        name: str | None = None,
    ) -> Result:
        """Film cameras at the moments that you choose. The facts have two functions, `on_frame` and `finalize`.

        Each call of `on_frame` takes a frame. It ignores its arguments, so it can be an evaluation's `on_frame`.
        `finalize()` stops this recording as `stop_cameras_recording` does, and may be called again.

        Args:
            cameras: Their names. By default all of `list_cameras`.
            output_dir: The folder of the files, each of which is `<name>__<camera>.mp4`. By default `videos`.
            fps: The rate at which the frames are played.
            width: In pixels. By default, each camera's own.
            height: In pixels. By default, each camera's own.
            name: What the files' names start with. By default, the date and the time.
        """
        raise _lacking("start_cameras_recording_synchronous")

    @enveloped
    def stop_cameras_recording(self) -> Result:
        """Finish the videos. `artifacts`: each one's `camera`, `path` and `frames`. It is an error if any was lost."""
        raise _lacking("stop_cameras_recording")
