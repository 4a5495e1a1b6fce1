"""`PhysicsEngine`: each member takes the lock, hands the world to a function in `_members`, and envelopes errors."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import inspect
import logging
import weakref
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from strands_robots.core import checks, memory
from strands_robots.core.errors import (
    ArgumentError,
    StateError,
    StrandsRobotsError,
    UnsupportedModelError,
    unknown_name,
)
from strands_robots.core.robots import HOME, UNBOUNDED, PDGains, RobotDescription
from strands_robots.engine._camera_rig import add_images
from strands_robots.engine._camera_videos import require_no_videos
from strands_robots.engine._entities import ModelEntity
from strands_robots.engine._host import EngineHost
from strands_robots.engine._members import (
    cameras,
    control,
    dynamics,
    ground,
    lighting,
    moves,
    objects,
    queries,
    randomization,
    rays,
    recording,
    robots,
    teleports,
    videos,
)
from strands_robots.engine._observations import observe_state, observe_states
from strands_robots.engine._recorder import RecordingOptions, recorder_of, require_no_recording
from strands_robots.engine._scene_state import SceneState
from strands_robots.engine._viewer_link import ViewerLink
from strands_robots.engine._world import World
from strands_robots.policies import PolicyLike
from strands_robots.rendering import CameraParams
from strands_robots.simulation.base import SimEngine
from strands_robots.simulation.cameras import make_camera
from strands_robots.simulation.capabilities import (
    CAMERA_RECORDING,
    FRAMES,
    JOINT_VELOCITIES,
    KNOWN_CAPABILITIES,
    TELEPORT,
    TERRAIN,
    CapabilityNotSupported,
)
from strands_robots.simulation.entities import (
    DEFAULT_MASS,
    RESERVED_NAMES,
    ModelRequest,
    check_timestep,
    make_object,
    make_world,
    pick_robot,
)
from strands_robots.simulation.env import host_of
from strands_robots.simulation.models import SimRobot, SimWorld
from strands_robots.simulation.physics import MAX_ENVS, Physics, Scene
from strands_robots.simulation.policy_runner import PolicyRunner, run_together
from strands_robots.simulation.results import Result, enveloped, result_json, result_text, success, unwrap
from strands_robots.simulation.simulator import refuse_undeclared

if TYPE_CHECKING:
    from strands_robots.interfaces import InterfaceLike

logger = logging.getLogger(__name__)

_PRIORITY = "friction_priority"
_BUILT_ON = {JOINT_VELOCITIES: TELEPORT, CAMERA_RECORDING: FRAMES}
"""Capabilities that use the same part of the port as another. A backend that leaves that one out has neither."""

T = TypeVar("T")


class PhysicsEngine(SimEngine):
    """A rigid-body backend. A subclass writes `build_physics`; checks, names, locks and results are done here.

    One whose `Physics` cannot render, say, sets `CAPABILITIES` to `PhysicsEngine.CAPABILITIES` without those names,
    and their members then refuse.

    Args:
        timestep: The default of `create_world`, in seconds.
        num_envs: How many copies of the world step together. All members but those of the `batch` capability address
            environment 0.
        render_quality: `fast`, or `high` for shadows.
        tool_name: Its name as an agent's tool.
        headless: It must be True, since no backend opens a window.
        foxglove: True, or a mapping of options, to serve the world to Foxglove.
    """

    CAPABILITIES: ClassVar[frozenset[str]] = KNOWN_CAPABILITIES
    EVALUATION_ENVS = 32
    """How many episodes an evaluation runs side by side, unless it is told."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        if isinstance(cls.CAPABILITIES, set | frozenset):  # anything else is left to the check of declarations
            baseless = {name for name, basis in _BUILT_ON.items() if basis not in cls.CAPABILITIES}
            cls.CAPABILITIES = cls.CAPABILITIES - baseless
        super().__init_subclass__(**kwargs)
        refuse_undeclared(cls, cls.CAPABILITIES)

    def __init__(
        self,
        *,
        timestep: float | None = None,
        num_envs: int = 1,
        render_quality: str = "fast",
        tool_name: str = "sim",
        headless: bool = True,
        foxglove: bool | Mapping[str, Any] = False,
    ) -> None:
        self.num_envs = checks.integer("num_envs", num_envs, 1, MAX_ENVS)
        self.render_quality = checks.choice("render_quality", render_quality, ("fast", "high"))
        self.tool_name = checks.name("tool_name", tool_name)
        if not checks.flag("headless", headless):
            raise ArgumentError("headless=False is not available: there is no window. Use render or a video.")
        self._timestep = None if timestep is None else check_timestep(timestep)
        self._lock = self._rollout_clock.lock
        self._world: World | None = None
        self._dataset_root: Path | None = None
        self._viewer = None if foxglove is False else ViewerLink(foxglove, self._lock)
        self._init_complete = True

    # What a backend writes

    @abstractmethod
    def build_physics(self, scene: Scene, num_envs: int) -> Physics:
        """Build a scene in the engine.

        Args:
            scene: What to build.
            num_envs: How many copies of it.
        """

    def check_model(self, model: Any) -> None:
        """Raise `ArgumentError` for a robot that is past a limit of the engine, so that `add_robot` refuses it.

        Whole features are refused before this is called, if `MODEL_FEATURES` leaves them out.

        Args:
            model: The robot alone, as a `mujoco.MjModel`.
        """

    def undrawn(self, model: Any) -> list[str]:
        """What its cameras leave out of a model's look, as noun phrases. They join the result's `unused`.

        Args:
            model: A robot, a scene or an object alone, as a `mujoco.MjModel`.
        """
        return []

    def _admit(self, entity: ModelEntity) -> None:
        """Refuse a robot, a scene or an object that the engine cannot simulate, and note what it only approximates."""
        model = entity.model.with_floor_pairs
        if self.MODEL_FEATURES is not None:
            from strands_robots.engine.features import approximated, refuse_unsupported

            backend = f"The {self.engine_name} backend"
            refuse_unsupported(model, self.MODEL_FEATURES, backend)
            if tuning := approximated(model, self.MODEL_FEATURES):
                entity.model.notes.append(f"{backend} uses its own contact model in place of {'; '.join(tuning)}.")
        self.check_model(model)
        entity.model.unused.extend(self.undrawn(entity.model.model))

    def free_bytes(self) -> float:
        """The room for an evaluation's copies of the scene. An engine on a GPU gives that device's free memory."""
        return memory.free_bytes()

    def bytes_per_copy(self, model: Any) -> float:
        """The memory that one more environment takes. By default a guess, which is about 4 MB for one robot.

        Args:
            model: The scene, as a `mujoco.MjModel`.
        """
        return float(model.narena / 4)

    # The world

    @property
    def world(self) -> SimWorld | None:
        """The world's record, to read and not to change."""
        world = self._world
        return world.record if world else None

    @property
    def sim_time(self) -> float | None:
        """Simulated seconds since the last reset."""
        record = self.world
        return record.sim_time if record else None

    @property
    def evaluation_envs(self) -> int:
        return self.num_envs if self.num_envs > 1 else self.EVALUATION_ENVS

    @property
    def foxglove_url(self) -> str | None:
        return self._viewer.viewer.url if self._viewer else None

    @property
    def foxglove_link(self) -> str | None:
        return self._viewer.viewer.link if self._viewer else None

    def physics_timestep(self) -> float | None:
        record = self.world
        return record.timestep if record else self._timestep

    @enveloped
    def create_world(
        self,
        timestep: float | None = None,
        gravity: list[float] | float | None = None,
        ground_plane: bool = True,
        terrain: str | None = None,
        difficulty: float = 1.0,
    ) -> Result:
        chosen = self._timestep if timestep is None else check_timestep(timestep)
        record = make_world(chosen, gravity, ground_plane, terrain, difficulty)
        if record.terrain and TERRAIN not in self.capabilities():
            raise CapabilityNotSupported(TERRAIN, "create_world")
        with self._lock:
            if self._world:
                raise StateError("A world exists already. Call destroy first, or reset to start it over.")
            self._open_world(record, chosen)
        return success("Created a world.", {"timestep": record.timestep, "gravity": list(record.gravity)})

    def _open_world(self, record: SimWorld, timestep: float | None) -> World:
        engine = weakref.proxy(self)  # no cycle, so an engine that is dropped is cleaned up at once
        shadows = self.render_quality == "high"

        def build_physics(scene: Scene, num_envs: int) -> Physics:
            physics: Physics = engine.build_physics(dataclasses.replace(scene, shadows=shadows), num_envs)
            return physics

        self._world = World(self, record, self.num_envs, timestep, build_physics)
        if self._viewer:
            self._viewer.follow(self._world)
        return self._world

    @enveloped
    def destroy(self) -> Result:
        """Destroy the world and release what it holds. An open recording is stopped first, and keeps its frames."""
        with self._lock:
            world = self._world
            if world is None:
                return success("There was no world to destroy.")
            self._world = None
            if self._viewer:
                self._viewer.follow(None)
            self._rollout_clock.abort(StateError("The world was destroyed."))
            self._benchmark_props.clear()
            with contextlib.closing(world):
                videos.close(world)
                if recorder := recorder_of(world):
                    recorder.close()
        return success("Destroyed the world.")

    def cleanup(self) -> None:
        if (result := self.destroy())["status"] != "success":
            logger.error("%s", result_text(result))
        self._join_rollout_threads()
        link = self._viewer
        self._viewer = None
        if link:
            link.viewer.close()

    @enveloped
    def reset(self) -> Result:
        with self._lock:
            world = self._require_world()
            self._rollout_clock.require_alone("reset")
            recorder = recorder_of(world)
            if recorder and recorder.rows:
                recorder.save()
            world.reset()
        return success("Reset the world.")

    @enveloped
    def reset_envs(self, envs: Sequence[int]) -> Result:
        with self._lock:
            return teleports.reset_envs(self._require_world(), envs)

    @enveloped
    def step(self, n_steps: int = 1) -> Result:
        with self._lock:
            return control.step(self._require_world(), n_steps)

    @enveloped
    def get_state(self) -> Result:
        with self._lock:
            return queries.summary(self._require_world())

    @enveloped
    def set_terrain(self, terrain: str | None, difficulty: float = 1.0) -> Result:
        with self._lock:
            return ground.set_terrain(self._require_world(), terrain, difficulty)

    def _ground_height_at(self, x: float, y: float) -> float:
        world = self._world
        return ground.height(world, x, y) if world else 0.0

    @enveloped
    def load_scene(self, scene_path: str) -> Result:
        scene = robots.read_scene(scene_path)
        self._admit(scene)
        with self._lock:
            self._rollout_clock.require_idle("load_scene")
            require_no_recording(self._world, "load_scene")
            require_no_videos(self._world, "load_scene")
            self.destroy()
            world = self._open_world(SimWorld(gravity=list(scene.model.gravity), ground_plane=False), self._timestep)
            return self._announced(robots.add_scene(world, scene))

    def _stage_scene(self, scene_path: str, robot: str) -> None:
        """A benchmark's scene goes around the robots and the objects that are there.

        A `robot` that is to be added comes first, since only the benchmark's start has to be clear of the scene.
        """
        scene = robots.read_scene(scene_path, robot)
        self._admit(scene)
        if scene.kind != "robot" and not self.list_robots():
            unwrap(self.add_robot(robot, data_config=robot))
        with self._lock:
            take_out = robots.stage_scene(self._require_world(), scene)
            self._benchmark_props["scene", scene.name] = lambda sim: take_out(sim._require_world())
            if self._viewer:
                self._viewer.announce()

    # Robots

    @enveloped
    def add_robot(
        self,
        name: str,
        urdf_path: str | None = None,
        data_config: str | None = None,
        position: list[float] | None = None,
        orientation: list[float] | None = None,
        keyframe: str | int | None = None,
        *,
        fixed_base: bool | None = None,
    ) -> Result:
        """Add the robot in the file `urdf_path`, or else the model called `data_config`, or else `name`.

        Args:
            name: What the robot is called in this world.
            urdf_path: An MJCF, URDF or xacro file.
            data_config: The name of a model, such as `so100`.
            position: Of its base, in metres, counting from the floor of its own file. By default the origin.
            orientation: Of its base, as a wxyz quaternion.
            keyframe: A keyframe's name or index, or `$home`. By default it starts at its zero pose.
            fixed_base: Whether a URDF's base is bolted down. It may be left out for a plain arm.
        """
        if checks.new_name("name", name) in RESERVED_NAMES:
            raise ArgumentError(f"The name {name!r} belongs to the world itself.")
        self._require_world().require_free_name(name)  # before a download
        robot = robots.read_robot(name, urdf_path, data_config, position, orientation, keyframe, fixed_base)
        self._admit(robot)
        with self._lock:
            return self._announced(robots.add_robot(self._require_world(), robot, is_placed=position is not None))

    @enveloped
    def remove_robot(self, name: str) -> Result:
        with self._lock:
            world = self._require_world()
            removed_cameras = robots.remove(world, world.robot(checks.name("name", name)))
        return success(f"Removed the robot {name!r}.", {"removed_cameras": removed_cameras})

    def list_robots(self) -> list[str]:
        world = self._world
        return list(world.robots) if world else []

    def robot_joint_names(self, robot_name: str) -> list[str]:
        return list(self._named_robot(robot_name).record.joint_names)

    def robot_action_keys(self, robot_name: str) -> list[str]:
        return list(self._named_robot(robot_name).actions.keys)

    def actuator_ranges(self, robot_name: str) -> dict[str, tuple[float, float]]:
        actuators = self._named_robot(robot_name).actions.actuators.values()
        return {actuator.key: actuator.control_range for actuator in actuators if actuator.control_range != UNBOUNDED}

    def describe_robot(self, robot_name: str) -> RobotDescription:
        with self._lock:
            robot = self._named_robot(robot_name)
            return robots.describe(self._require_world(), robot)

    def bind_policy_sim_context(self, policy: Any, robot_name: str) -> None:
        """Call a policy's `set_sim_context(model, namespace)`, if it has one, with its own copy of the `MjModel`.

        Args:
            policy: The policy that is about to run.
            robot_name: The robot that it will drive.
        """
        receive = getattr(policy, "set_sim_context", None)
        if not callable(receive):
            return
        with self._lock:
            namespace = self._named_robot(robot_name).record.namespace
            model = self._require_world().built().layout.model
        receive(copy.copy(model), namespace)

    # Objects

    @enveloped
    def add_object(
        self,
        name: str,
        shape: str = "box",
        position: list[float] | None = None,
        orientation: list[float] | None = None,
        size: list[float] | None = None,
        color: list[float] | None = None,
        mass: float = DEFAULT_MASS,
        is_static: bool | None = None,
        mesh_path: str | None = None,
        material: dict[str, Any] | None = None,
        *,
        collides: bool = True,
        model_path: str | None = None,
        friction: float | None = None,
        scale: float | None = None,
        convex_hull: bool = False,
    ) -> Result:
        """Add an object: a simple shape, a mesh, or an MJCF or URDF model.

        Args:
            name: What the object and its body are called.
            shape: `box`, `sphere`, `cylinder`, `capsule`, `ellipsoid`, `plane` or `mesh`.
            position: Of its centre, or of a file's origin, in metres. `reset` brings it back there.
            orientation: A wxyz quaternion.
            size: The full extent in metres: a box's edges, a sphere's diameter, or for a cylinder or a capsule
                `[diameter, unused, length]`.
            color: RGB or RGBA, from 0 to 1.
            mass: In kilograms. A model has its file's by default.
            is_static: Whether it stays where it is put. By default only a plane and jointed furniture do.
            mesh_path: The file of a `mesh`.
            material: A `texture` file or a `builtin` pattern, and its gloss.
            collides: False makes a marker, which is only seen.
            model_path: An MJCF or URDF file, in place of a shape. Its joints are passive.
            friction: The sliding friction of its contacts, from 0 to 10. It overrules that of whatever it touches.
            scale: What a mesh file's coordinates are multiplied by, such as 0.001 for millimetres.
            convex_hull: Whether a concave mesh collides as its convex hull, which is quicker, and not as it looks.
        """
        item = make_object(
            name,
            shape,
            position,
            orientation,
            size,
            color,
            mass,
            is_static,
            mesh_path,
            material,
            collides=collides,
            model_path=model_path,
            friction=friction,
            scale=scale,
            convex_hull=convex_hull,
        )
        if item.model_path:
            self._require_world().require_free_name(name)  # before a slow read
            entity = objects.read_model(item, ModelRequest.of(item, is_static, mass), self.capabilities())
            self._admit(entity)
            with self._lock:
                added = objects.add_from_model(self._require_world(), entity, is_placed=position is not None)
                return self._announced(added)
        if item.friction is not None and self.MODEL_FEATURES is not None and _PRIORITY not in self.MODEL_FEATURES:
            why = f"The {self.engine_name} backend cannot simulate {_PRIORITY}, which an object's friction needs."
            raise UnsupportedModelError(why, features=[_PRIORITY])
        notes, unused = objects.read_files(item, self.capabilities(), keep_size=size is None)
        with self._lock:
            return objects.add(self._require_world(), item, notes, unused)

    @enveloped
    def remove_object(self, name: str) -> Result:
        with self._lock:
            result = objects.remove(self._require_world(), name)
            self._benchmark_props.pop(("object", name), None)
            return result

    @enveloped
    def list_objects(self) -> Result:
        with self._lock:
            return objects.listing(self._require_world())

    # Teleports

    @enveloped
    def move_object(
        self, name: str, position: list[float] | None = None, orientation: list[float] | None = None
    ) -> Result:
        with self._lock:
            return teleports.move_object(self._require_world(), name, position, orientation)

    @enveloped
    def set_joint_positions(
        self,
        positions: Mapping[str, float] | Sequence[float] | None = None,
        robot_name: str | None = None,
        hold: bool = False,
    ) -> Result:
        with self._lock:
            return teleports.set_joint_positions(self._require_world(), positions, robot_name, hold)

    @enveloped
    def set_joint_velocities(
        self, velocities: Mapping[str, float] | Sequence[float] | None = None, robot_name: str | None = None
    ) -> Result:
        with self._lock:
            return teleports.set_joint_velocities(self._require_world(), velocities, robot_name)

    @enveloped
    def apply_keyframe(self, keyframe: str | int = HOME, robot_name: str | None = None) -> Result:
        with self._lock:
            return teleports.apply_keyframe(self._require_world(), keyframe, robot_name)

    # Actions

    @enveloped
    def send_action(
        self, action: dict[str, Any] | Sequence[float], robot_name: str | None = None, n_substeps: int = 1
    ) -> Result:
        """Write the controls and advance the physics. An action is applied whole or not at all.

        `applied` lists the actuators that were commanded, and `clamped` the values that were out of range.
        `turns_out_of_range`, if it is there, lists the hinge targets that missed their range by more than a turn.

        Args:
            action: Values by action key, or one for each of `robot_action_keys` in order. A servo takes a target in
                radians or metres, and a motor an effort in N m or N. A key may also be the name or the label of the
                joint that an actuator drives.
            robot_name: The robot's name. By default, the world's only robot.
            n_substeps: How many timesteps to advance.
        """
        with self._lock:
            return control.send_action(self._require_world(), action, robot_name, n_substeps)

    @enveloped
    def send_action_batch(self, actions: ArrayLike, robot_name: str | None = None, n_substeps: int = 1) -> Result:
        with self._lock:
            return control.send_action_batch(self._require_world(), actions, robot_name, n_substeps)

    def saturated_actuators(self, robot_name: str) -> list[str] | None:
        with self._lock:
            robot = self._named_robot(robot_name)
            return control.saturated_actuators(self._require_world(), robot)

    @enveloped
    def set_joint_drives(self, gains: Mapping[str, PDGains] | None, robot_name: str | None = None) -> Result:
        with self._lock:
            return control.set_joint_drives(self._require_world(), gains, robot_name)

    @enveloped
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
        goal = moves.make_goal(position, orientation, tol, orientation_tol)
        return moves.move_to(self, self._require_world(), robot_name, gripper, goal, max_steps)

    @enveloped
    def set_gripper(
        self, robot_name: str | None = None, state: str | None = None, steps: int = 12, *, gripper: str | None = None
    ) -> Result:
        return moves.set_gripper(self, self._require_world(), robot_name, gripper, state, steps)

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
        self._rollout_clock.require_undriven_thread("run_multi_policy")
        return run_together(
            self,
            policies,
            instructions,
            action_horizon,
            duration=duration,
            control_frequency=control_frequency,
            n_steps=n_steps,
            max_steps=max_steps,
            fast_mode=fast_mode,
        )

    # Observations and the true state

    def get_observation(self, robot_name: str | None = None, *, skip_images: bool = False) -> dict[str, Any]:
        with self._lock:
            try:
                checks.flag("skip_images", skip_images)
                world = self._require_world()
                robot = world.robot(robot_name)
                state = world.state()
            except StrandsRobotsError as error:
                logger.warning("No observation. %s", error)
                return {}
            observation = observe_state(state.built, robot, 0, world.noise)
            return observation if skip_images else add_images(world, robot, observation)

    def get_observation_batch(self, robot_name: str | None = None) -> dict[str, NDArray[Any]]:
        with self._lock:
            world = self._require_world()
            robot = world.robot(robot_name)
            return observe_states(world.built(), robot, slice(None), world.noise)

    @enveloped
    def get_body_state(self, body_name: str) -> Result:
        with self._lock:
            return queries.body_state(self._require_world(), body_name)

    @enveloped
    def get_robot_state(self, robot_name: str | None = None) -> Result:
        with self._lock:
            return queries.entity_state(self._require_world(), robot_name)

    @enveloped
    def list_bodies(self, robot_name: str | None = None) -> Result:
        with self._lock:
            return queries.bodies(self._require_world(), robot_name)

    @enveloped
    def get_contacts(self) -> Result:
        with self._lock:
            return queries.contacts(self._require_world())

    @enveloped
    def raycast(
        self, origin: list[float], direction: list[float], exclude_body: int | str = -1, include_static: bool = True
    ) -> Result:
        with self._lock:
            return rays.raycast(self._require_world(), origin, direction, exclude_body, include_static)

    # Cameras

    @enveloped
    def add_camera(
        self,
        name: str,
        position: list[float] | None = None,
        target: list[float] | None = None,
        fov: float = 60.0,
        width: int = 640,
        height: int = 480,
        parent_body: str | None = None,
        *,
        up: list[float] | None = None,
        orientation: list[float] | None = None,
    ) -> Result:
        """Add a camera. Observations then have its image.

        Args:
            name: Its key in observations.
            position: In metres.
            target: The point that it looks at, in metres.
            fov: The vertical field of view, in degrees.
            width: In pixels.
            height: In pixels.
            parent_body: A body or a site that carries it. The points and directions are then in that frame.
            up: The direction that is up in its image. By default z.
            orientation: A wxyz quaternion, in place of `target` and `up`. The camera looks along its own -z, with y up.
        """
        camera = make_camera(name, position, target, fov, width, height, parent_body, up, orientation)
        with self._lock:
            return self._announced(cameras.add(self._require_world(), camera))

    @enveloped
    def remove_camera(self, name: str) -> Result:
        with self._lock:
            result = cameras.remove(self._require_world(), name)
            self._benchmark_props.pop(("camera", name), None)
            return result

    def list_cameras(self) -> list[str]:
        return self._camera_names()

    def get_camera_params(
        self, camera_name: str = "default", width: int | None = None, height: int | None = None
    ) -> CameraParams:
        with self._lock:
            return cameras.params(self._require_world(), camera_name, width, height)

    def get_frame(
        self, camera_name: str = "default", width: int | None = None, height: int | None = None
    ) -> tuple[NDArray[np.uint8], NDArray[np.float32] | None]:
        with self._lock:
            return cameras.frame(self._require_world(), camera_name, width, height, depth=True)

    @enveloped
    def render(self, camera_name: str = "default", width: int | None = None, height: int | None = None) -> Result:
        with self._lock:
            pixels, _ = cameras.frame(self._require_world(), camera_name, width, height, depth=False)
        return cameras.as_png(camera_name, pixels)

    def _camera_names(self) -> list[str]:
        with self._lock:
            return cameras.names(self._world) if self._world else []

    @enveloped
    def set_lights(
        self, lights: Mapping[str, Mapping[str, Any]] | None = None, ambient: float | list[float] | None = None
    ) -> Result:
        with self._lock:
            return lighting.set_lights(self._require_world(), lights, ambient)

    # Changing the physics

    @enveloped
    def set_gravity(self, gravity: list[float] | float) -> Result:
        with self._lock:
            return dynamics.set_gravity(self._require_world(), gravity)

    @enveloped
    def set_timestep(self, timestep: float) -> Result:
        with self._lock:
            return dynamics.set_timestep(self._require_world(), timestep)

    @enveloped
    def set_body_properties(self, body_name: str, mass: float | None = None) -> Result:
        with self._lock:
            return dynamics.set_mass(self._require_world(), body_name, mass)

    @enveloped
    def apply_force(
        self,
        body_name: str,
        force: list[float] | None = None,
        torque: list[float] | None = None,
        point: list[float] | None = None,
    ) -> Result:
        with self._lock:
            return dynamics.apply_force(self._require_world(), body_name, force, torque, point)

    @enveloped
    def save_state(self, name: str = "default") -> Result:
        with self._lock:
            return dynamics.save_state(self._require_world(), name)

    @enveloped
    def load_state(self, name: str = "default") -> Result:
        with self._lock:
            return dynamics.load_state(self._require_world(), name)

    @enveloped
    def randomize(
        self,
        randomize_colors: bool = True,
        randomize_lighting: bool = True,
        randomize_physics: bool = False,
        randomize_positions: bool = False,
        position_noise: float = 0.02,
        color_range: tuple[float, float] = (0.1, 1.0),
        friction_range: tuple[float, float] = (0.5, 1.5),
        mass_range: tuple[float, float] = (0.5, 2.0),
        seed: int | None = None,
        **others: Any,
    ) -> Result:
        """Draw uniformly from the nominal values, for each environment. Draws last through resets and edits.

        An evaluation's episode i has the draws of environment i, counting round, and a benchmark's objects get theirs
        when it adds them.

        Args:
            randomize_colors: Whether each geom but the ground gets a colour.
            randomize_lighting: Whether the sun gets a direction and a colour.
            randomize_physics: Whether masses and friction are scaled.
            randomize_positions: Whether loose objects are shifted in x and y, never into anything.
            position_noise: The most that such a shift is along each axis, in metres.
            color_range: Of each of red, green and blue, from 0 to 1.
            friction_range: Of one multiplier for all geoms, since a contact takes the larger of two coefficients.
            mass_range: Of each body's own multiplier.
            seed: The same seed gives the same draws.
            **others: They are refused by name.
        """
        _refuse_keywords(self.randomize, others)
        axes = {
            "colors": randomize_colors,
            "lighting": randomize_lighting,
            "physics": randomize_physics,
            "positions": randomize_positions,
        }
        with self._lock:
            world = self._require_world()
            return randomization.randomize(world, axes, position_noise, color_range, friction_range, mass_range, seed)

    @enveloped
    def set_obs_noise(
        self,
        joint_pos_std: float = 0.0,
        joint_vel_std: float = 0.0,
        camera_jitter_px: float = 0.0,
        seed: int | None = None,
        **others: Any,
    ) -> Result:
        """Add sensor noise to observations. Zeros clear it. Predicates and `get_robot_state` read the true state.

        Args:
            joint_pos_std: The standard deviation of each joint's position, in radians or metres.
            joint_vel_std: That of its velocity, in rad/s or m/s.
            camera_jitter_px: The most that each image is shifted along each axis, in pixels.
            seed: The same seed gives the same noise.
            **others: They are refused by name.
        """
        _refuse_keywords(self.set_obs_noise, others)
        sizes = {"joint_pos_std": joint_pos_std, "joint_vel_std": joint_vel_std, "camera_jitter_px": camera_jitter_px}
        with self._lock:
            return randomization.set_obs_noise(self._require_world(), sizes, seed)

    # Recording

    @enveloped
    def start_recording(
        self,
        repo_id: str = "local/sim_recording",
        task: str = "",
        fps: int | None = None,
        root: str | None = None,
        vcodec: str = "h264",
        overwrite: bool = False,
        cameras: list[str] | None = None,
        *,
        environment_state: bool = False,
        successes_only: bool = False,
        interface: InterfaceLike | None = None,
    ) -> Result:
        """Record rollouts to a dataset.

        Args:
            repo_id: The dataset's id.
            task: What each row says of its task. By default, the rollout's instruction.
            fps: Rows in a simulated second. Rollouts run at this rate meanwhile. By default the interface's, or 30.
            root: The dataset's folder. By default, LeRobot's for that id. One that is there is added to.
            vcodec: The codec of the cameras' videos.
            overwrite: Whether to replace a dataset that is there, once the first new episode is saved.
            cameras: The names of the cameras to record. By default all.
            environment_state: Whether rows also hold the objects' poses.
            successes_only: Whether an evaluation's other episodes are dropped.
            interface: Rollouts run through it meanwhile, and rows are in its terms.
        """
        from strands_robots.interfaces import load_interface

        loaded = None if interface is None else load_interface(interface)
        if fps is None:
            fps = recording.default_fps(loaded)
        options = RecordingOptions(
            fps=checks.whole("fps", fps, 1, recording.FASTEST_FPS),
            task=checks.text("task", task),
            cameras=checks.optional(checks.names, "cameras", cameras),
            environment_state=checks.flag("environment_state", environment_state),
            successes_only=checks.flag("successes_only", successes_only),
            interface=loaded,
        )
        with self._lock:
            result = recording.start(self._require_world(), options, repo_id, root, vcodec, overwrite)
            self._dataset_root = Path(result_json(result)["root"])
            return result

    @enveloped
    def save_episode(self) -> Result:
        with self._lock:
            return recording.save_episode(self._world)

    @enveloped
    def stop_recording(self) -> Result:
        """Finish the dataset. It saves the open episode, and is an error if any was lost."""
        with self._lock:
            return recording.stop(self._world)

    @enveloped
    def verify_dataset_episodes(self, expected: int) -> Result:
        return recording.verify(self._dataset_root, expected)

    def replay_episode(
        self,
        repo_id: str,
        robot_name: str | None = None,
        episode: int = 0,
        root: str | None = None,
        speed: float = 1.0,
        action_key_map: list[str] | None = None,
        *,
        restore_start: bool = True,
        interface: InterfaceLike | None = None,
    ) -> Result:
        """Drive a robot with a dataset's actions, under the PD gains that it was recorded with.

        Args:
            repo_id: The dataset's id.
            robot_name: The robot's name. By default, the world's only robot.
            episode: The episode's index in the dataset.
            root: The dataset's folder. By default, LeRobot's for that id.
            speed: The pace on the wall clock, where 1 is real time. The motion does not depend on it.
            action_key_map: The action key of each column. By default, columns are bound by name.
            restore_start: Whether the robot and the objects are first put where the episode began.
            interface: What the actions mean. By default the dataset says, or they are the robot's own controls.
        """
        return PolicyRunner(self).replay(
            repo_id, robot_name, episode, root, speed, action_key_map, restore_start=restore_start, interface=interface
        )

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
        with self._lock:
            world = self._require_world()
            options = videos.make_options(world, cameras, output_dir, fps, width, height, name, is_timed=True)
            return videos.start(world, options)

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
        with self._lock:
            world = self._require_world()
            options = videos.make_options(world, cameras, output_dir, fps, width, height, name, is_timed=False)
            return videos.start(world, options)

    @enveloped
    def stop_cameras_recording(self) -> Result:
        with self._lock:
            return videos.stop(self._world)

    # What the members share

    def _require_world(self) -> World:
        if self._world is None:
            raise StateError("There is no world. Call create_world first.")
        return self._world

    def _named_robot(self, robot_name: str) -> ModelEntity:
        """For members that raise: with no world, the name is as wrong as any other."""
        world = self._world
        known = world.robots if world else {}
        return known[pick_robot(checks.name("robot_name", robot_name), list(known))]

    def _robot_record(self, robot_name: str) -> SimRobot:
        return self._require_world().robot(robot_name).record

    def _read_port_state(self, reader: Callable[[SceneState], T]) -> T:
        with self._lock:
            return reader(self._require_world().state())

    def _announced(self, result: Result) -> Result:
        """Tell the viewer of what has just been added."""
        if self._viewer:
            self._viewer.announce()
        return result

    def _replaced(self, *members: str) -> str | None:
        """The first of these that a subclass or a patch has replaced, so that no shortcut may pass it by."""
        for member in members:
            if getattr(getattr(self, member), "__func__", None) is not getattr(PhysicsEngine, member):
                return member
        return None


@host_of.register
def _host_of_physics_engine(sim: PhysicsEngine) -> EngineHost:
    return EngineHost(sim, sim)


def _refuse_keywords(member: Callable[..., Result], others: Mapping[str, Any]) -> None:
    if others:
        known = list(inspect.signature(member).parameters)[:-1]
        raise unknown_name("keyword", next(iter(others)), known)
