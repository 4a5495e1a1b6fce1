"""The names by which a backend declares what it can do. Imports nothing but the standard library.

The set is closed, but a backend may add extras of the form `<vendor>:<name>`.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, ClassVar, Protocol

WORLD = "world"
ROBOTS = "robots"
STEP = "step"
OBSERVATION = "observation"
JOINTS = "joints"
OBJECTS = "objects"
RENDER = "render"
POLICY_ROLLOUT = "policy_rollout"
LOAD_SCENE = "load_scene"
RANDOMIZE = "randomize"
OBS_NOISE = "obs_noise"
CONTACTS = "contacts"
FRAMES = "frames"
CAMERA_PARAMS = "camera_params"
BODY_STATE = "body_state"
ROBOT_STATE = "robot_state"
RAYCAST = "raycast"
INVENTORY = "inventory"
CAMERAS = "cameras"
CAMERA_LIST = "camera_list"
LIGHTS = "lights"
TELEPORT = "teleport"
JOINT_VELOCITIES = "joint_velocities"
JOINT_DRIVES = "joint_drives"
TOOL_CONTROL = "tool_control"
BATCH = "batch"
PARAMETERS = "parameters"
FORCES = "forces"
CHECKPOINTS = "checkpoints"
TERRAIN = "terrain"
MULTI_POLICY = "multi_policy"
RECORDING = "recording"
CAMERA_RECORDING = "camera_recording"
MESHES = "meshes"
TEXTURES = "textures"
GLOSS = "gloss"
"""These three say what `add_object` takes: a `mesh_path`; a material's pattern or image; and its shine."""
MODEL_FILES = "model_files"
"""`add_robot` reads MJCF. No member shows it, so a direct subclass has to declare it."""
MODEL_OBJECTS = "model_objects"
"""`add_object` takes a `model_path`."""

CORE_CAPABILITIES = frozenset({WORLD, ROBOTS, STEP, OBSERVATION})
DEFAULT_CAPABILITIES = CORE_CAPABILITIES | {JOINTS, OBJECTS, RENDER, POLICY_ROLLOUT}

MANIPULATION_MEMBERS = {
    JOINTS: ("robot_joint_names",),
    OBJECTS: ("add_object", "remove_object"),
    RENDER: ("render",),
}
OPTIONAL_MEMBERS = {
    LOAD_SCENE: ("load_scene",),
    RANDOMIZE: ("randomize",),
    OBS_NOISE: ("set_obs_noise",),
    CONTACTS: ("get_contacts",),
    FRAMES: ("get_frame",),
    CAMERA_PARAMS: ("get_camera_params",),
    BODY_STATE: ("get_body_state",),
    ROBOT_STATE: ("get_robot_state",),
    RAYCAST: ("raycast",),
    INVENTORY: ("list_bodies", "list_objects"),
    CAMERAS: ("add_camera", "remove_camera"),
    CAMERA_LIST: ("list_cameras",),
    LIGHTS: ("set_lights",),
    TELEPORT: ("move_object", "set_joint_positions", "apply_keyframe"),
    JOINT_VELOCITIES: ("set_joint_velocities",),
    JOINT_DRIVES: ("set_joint_drives",),
    TOOL_CONTROL: ("move_to", "set_gripper"),
    BATCH: ("get_observation_batch", "send_action_batch", "reset_envs"),
    PARAMETERS: ("set_gravity", "set_timestep", "set_body_properties"),
    FORCES: ("apply_force",),
    CHECKPOINTS: ("save_state", "load_state"),
    TERRAIN: ("set_terrain",),
    MULTI_POLICY: ("run_multi_policy",),
    RECORDING: ("start_recording", "stop_recording", "save_episode", "verify_dataset_episodes", "replay_episode"),
    CAMERA_RECORDING: ("start_cameras_recording", "start_cameras_recording_synchronous", "stop_cameras_recording"),
}
KNOWN_CAPABILITIES = DEFAULT_CAPABILITIES | {*OPTIONAL_MEMBERS, MODEL_FILES, MODEL_OBJECTS, MESHES, TEXTURES, GLOSS}

UNSUPPORTED_BY_BACKEND = "unsupported_by_backend"


class CapabilityNotSupported(NotImplementedError):
    """A member was called on a backend that lacks the capability it needs.

    Args:
        capability: Its name, such as `render`.
        member: The name of the member that was called.
    """

    def __init__(self, capability: str, member: str) -> None:
        super().__init__(capability, member)
        self.capability = capability
        self.member = member

    def __str__(self) -> str:
        return f"{self.member} needs the {self.capability!r} capability, which this backend lacks."


class CapabilityReporter(Protocol):
    """Anything that reports its capabilities, such as a `SimEngine`."""

    def capabilities(self) -> frozenset[str]:
        """The capability names that it supports."""


def _refusal(text: str, **facts: Any) -> dict[str, Any]:
    return {"status": "error", "content": [{"text": text}, {"json": {"code": UNSUPPORTED_BY_BACKEND, **facts}}]}


def unsupported_result(capability: str, member: str, backend: str) -> dict[str, Any]:
    """The standard error result of a member that the backend does not support.

    Args:
        capability: The name of the capability that it lacks.
        member: The name of the member that was called.
        backend: The backend's name.
    """
    text = f"{member} needs the {capability!r} capability, which {backend} lacks."
    return _refusal(text, capability=capability, member=member, backend=backend)


def check_capabilities(sim: CapabilityReporter, required: Iterable[str], *, caller: str) -> dict[str, Any] | None:
    """None if `sim` has all of `required`; otherwise an error result that lists the `missing` ones.

    Args:
        sim: An engine.
        required: Capabilities' names.
        caller: What needs them, for the message.
    """
    if isinstance(required, str):
        raise TypeError(f"required must be a collection of names, not the single string {required!r}.")
    missing = sorted(set(required) - sim.capabilities())
    if not missing:
        return None
    backend = type(sim).__name__
    text = f"{caller} needs capabilities that {backend} lacks: {', '.join(missing)}."
    return _refusal(text, member=caller, backend=backend, missing=missing)


class ManipulationOptional:
    """Mix in before `SimEngine` for a backend with no joints, objects, rendering or rollouts.

    To support one of them, override its members and add its name to `CAPABILITIES`.
    """

    CAPABILITIES: ClassVar[frozenset[str] | None] = CORE_CAPABILITIES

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
    ) -> dict[str, Any]:
        """Refuse: no `objects` capability."""
        return unsupported_result(OBJECTS, "add_object", type(self).__name__)

    def remove_object(self, name: str) -> dict[str, Any]:
        """Refuse: no `objects` capability."""
        return unsupported_result(OBJECTS, "remove_object", type(self).__name__)

    def render(
        self, camera_name: str = "default", width: int | None = None, height: int | None = None
    ) -> dict[str, Any]:
        """Refuse: no `render` capability."""
        return unsupported_result(RENDER, "render", type(self).__name__)

    def robot_joint_names(self, robot_name: str) -> list[str]:
        """Raise, since an empty list would read as a robot with no joints."""
        raise CapabilityNotSupported(JOINTS, "robot_joint_names")
