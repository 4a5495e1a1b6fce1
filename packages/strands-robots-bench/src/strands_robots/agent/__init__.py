"""Any engine as a tool of a Strands agent. What the model sends is not trusted."""

from __future__ import annotations

import asyncio
import inspect
import io
import json
import logging
import os
from collections.abc import AsyncGenerator, Iterable, Mapping
from typing import Any

from PIL import Image

from strands_robots.agent.confinement import Folders, known_model
from strands_robots.core import checks
from strands_robots.core.datafile import check_size
from strands_robots.core.errors import ArgumentError, describe_error, missing_package
from strands_robots.policies import PolicyLike, create_policy
from strands_robots.simulation import Result, SimEngine
from strands_robots.simulation.results import failure, success

try:
    from strands.types.tools import AgentTool, ToolSpec, ToolUse
except ImportError as error:
    raise missing_package("The agent tool", "strands-robots-bench[agent]") from error

__all__ = ["SimulationTool"]

logger = logging.getLogger(__name__)

_ACTIONS = """
    describe create_world destroy reset step get_state load_scene set_terrain set_gravity set_timestep get_ground_height
    add_robot remove_robot list_robots robot_joint_names robot_action_keys actuator_ranges get_robot_state
    get_observation send_action set_joint_positions apply_keyframe add_object remove_object move_object list_objects
    list_bodies get_body_state get_contacts set_body_properties apply_force save_state load_state randomize
    set_obs_noise add_camera remove_camera render get_world_point run_policy start_policy stop_policy policy_result
    set_lights move_to set_gripper list_cameras set_joint_velocities render_depth raycast
    start_cameras_recording stop_cameras_recording
    list_policies_running run_multi_policy eval_policy evaluate_benchmark list_benchmarks register_builtin_benchmarks
    register_benchmark_from_file start_recording save_episode stop_recording verify_dataset_episodes replay_episode
"""
"""A member that a backend adds is not offered, since nothing says which of its arguments are paths."""
_WITHHELD = {
    *("policy_object", "on_frame", "on_episode", "observer", "max_onframe_failures"),  # Python objects
    *("async_rtc", "rtc_inference_timeout_s", "wbc_install_torque_control", "control_substeps", "action_horizon"),
    *("num_envs", "episode_indices", "execution_horizon"),
    "interface",  # it may name a file
}
_ADVICE = {
    "move_to": "move_to takes the point between an arm's fingers to a world position, and avoids nothing on the way. "
    "With no orientation, the hand keeps its own. [0, 0, 1, 0] and [0, 1, 0, 0] point down, and grip along x.",
    "set_gripper": "set_gripper's state is open or close. To pick up: open, move above, move down, close, move up.",
}
"""What a model cannot tell from an action's signature."""
_PLAIN_PROVIDERS = ("mock", "hold", "scripted")  # their options name no file


class SimulationTool(AgentTool):
    """An engine as one tool of a Strands agent.

    Args:
        sim: The engine.
        read: The folders whose files the model may load.
        write: The only folders that it may write in. It may read them too.
        policies: Your policies, by the names that the model may use. It also has `mock`, `hold` and `scripted`, and can
            load no other.
        name: The tool's name. By default, the engine's `tool_name`.
    """

    def __init__(
        self,
        sim: SimEngine,
        *,
        read: Iterable[str | os.PathLike[str]] = (),
        write: Iterable[str | os.PathLike[str]] = (),
        policies: Mapping[str, PolicyLike] | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        readable = checks.sequence("read", read)
        writable = checks.sequence("write", write)
        self._sim = sim
        self._name = name or str(getattr(sim, "tool_name", "sim"))
        self._read = Folders("read", [*readable, *writable])
        self._write = Folders("write", writable)
        self._policies = dict(policies or {})
        usable = sim.describe()["methods"]
        self._parameters = {action: _offered(getattr(sim, action)) for action in _ACTIONS.split() if action in usable}

    @property
    def tool_name(self) -> str:
        return self._name

    @property
    def tool_type(self) -> str:
        return "python"

    @property
    def tool_spec(self) -> ToolSpec:
        calls = (
            f"{action}({', '.join(map(_spelled, offered.values()))})" for action, offered in self._parameters.items()
        )
        description = [
            "A robot physics simulator. Units are SI, z is up, quaternions are wxyz, and sizes are full extents.",
            'A condition is {"predicate": name, ...its arguments}. A wrong name is answered with the right ones.',
            *filter(None, map(_ADVICE.get, self._parameters)),
            f"policy_provider is one of: {', '.join([*_PLAIN_PROVIDERS, *self._policies])}.",
            f"Folders to read: {_listed(self._read)}. To write: {_listed(self._write)}. The actions:",
            *calls,
        ]
        properties = {
            "action": {"type": "string", "enum": list(self._parameters)},
            "arguments": {"type": "object", "description": "The action's arguments, by name."},
        }
        schema = {"type": "object", "properties": properties, "required": ["action"]}
        return {"name": self._name, "description": "\n".join(description), "inputSchema": {"json": schema}}

    async def stream(self, tool_use: ToolUse, invocation_state: dict[str, Any], **kwargs: Any) -> AsyncGenerator[Any]:
        yield {"toolUseId": tool_use["toolUseId"], **await asyncio.to_thread(self.call, tool_use["input"])}

    def call(self, request: object) -> Result:
        """Do what a model's call does. Whatever goes wrong is an error result.

        Args:
            request: `{"action": ..., "arguments": {...}}`.
        """
        try:
            check_size(request)
            fields = checks.mapping("The input", request, ("action", "arguments"), ["action"])
            action = checks.choice("action", fields["action"], self._parameters)
            offered = self._parameters[action]
            required = [name for name, parameter in offered.items() if parameter.default is parameter.empty]
            arguments = checks.mapping(f"The arguments of {action}", fields.get("arguments") or {}, offered, required)
            self._confine(action, arguments)
            self._choose_policies(arguments)
            return _as_result(action, getattr(self._sim, action)(**arguments))
        except Exception as error:
            logger.debug("The tool refused a call.", exc_info=True)
            return failure(describe_error(error))

    def _confine(self, action: str, arguments: dict[str, Any]) -> None:
        read = self._read
        admitters = {"urdf_path": read.admit_model, "scene_path": read.admit_model, "spec_path": read.admit_benchmark}
        admitters["root"] = (self._write if action == "start_recording" else read).admit_folder
        if "root" in self._parameters[action] and arguments.get("root") is None:
            raise ArgumentError(f"{action} needs root, the dataset's folder.")
        for key, admit in admitters.items():
            if arguments.get(key) is not None:
                arguments[key] = str(admit(arguments[key]))
        read.admit_object(arguments)
        if action == "add_robot" and arguments.get("urdf_path") is None:
            known_model(arguments.get("data_config") or arguments["name"])
        if action == "start_cameras_recording":
            folder = self._write.admit_camera_videos(arguments.get("output_dir"), arguments.get("name"))
            arguments["output_dir"] = str(folder)
        if video := arguments.get("video"):
            path = self._write.admit_video(checks.mapping("video", video, required=["path"])["path"])
            arguments["video"] = {**video, "path": str(path)}

    def _choose_policies(self, arguments: dict[str, Any]) -> None:
        names = [*_PLAIN_PROVIDERS, *self._policies]
        if (
            "policy_provider" in arguments
            and checks.choice("policy", arguments["policy_provider"], names) in self._policies
        ):
            arguments["policy_object"] = self._policies[arguments.pop("policy_provider")]
        if "policies" in arguments:
            chosen = {
                r: checks.choice("policy", p, names)
                for r, p in checks.mapping("policies", arguments["policies"]).items()
            }
            arguments["policies"] = {r: self._policies.get(p) or create_policy(p) for r, p in chosen.items()}


def _offered(member: Any) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(member).parameters.items()
    return {
        name: p for name, p in parameters if name not in _WITHHELD and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
    }


def _spelled(parameter: inspect.Parameter) -> str:
    if parameter.default is parameter.empty:
        return parameter.name
    return (
        f"{parameter.name}?" if parameter.default in (None, "") else f"{parameter.name}={json.dumps(parameter.default)}"
    )


def _listed(folders: Folders) -> str:
    return ", ".join(map(str, folders.roots)) or "none"


def _as_result(action: str, answer: Any) -> Result:
    """Our envelope, with only JSON values and images in it."""
    if action == "describe":
        answer = {key: value for key, value in answer.items() if key != "methods"}  # the tool's description has them
    if action == "get_observation":
        return _observation(answer)
    if not (isinstance(answer, dict) and answer.keys() == {"status", "content"}):
        answer = success(f"The answer of {action}.", {"result": answer})
    blocks = [{"json": _plain(block["json"])} if "json" in block else block for block in answer["content"]]
    return {"status": answer["status"], "content": blocks}


def _observation(observation: dict[str, Any]) -> Result:
    if not observation:
        return failure("There is no observation. Name one of the robots of list_robots.")
    images = {key: value for key, value in observation.items() if getattr(value, "ndim", 0) == 3}
    result = success(
        "The observation.", _plain({key: value for key, value in observation.items() if key not in images})
    )
    for camera, pixels in images.items():
        png = io.BytesIO()
        Image.fromarray(pixels).save(png, format="png")
        result["content"] += [
            {"text": f"The camera {camera}:"},
            {"image": {"format": "png", "source": {"bytes": png.getvalue()}}},
        ]
    return result


def _plain(facts: Any) -> Any:
    """Providers refuse NaN and infinity, so those become strings."""
    return json.loads(json.dumps(facts, default=lambda value: value.tolist()), parse_constant=str)
