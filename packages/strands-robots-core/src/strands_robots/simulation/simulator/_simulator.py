"""`Simulator`, and the members that have a default for every backend."""

from __future__ import annotations

import inspect
import logging
import sys
import threading
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any, ClassVar, Literal, NoReturn, Self, SupportsFloat

from strands_robots.core import checks
from strands_robots.core.overridable import overridable
from strands_robots.core.robots import UNBOUNDED, Actuator, RobotDescription
from strands_robots.simulation.capabilities import (
    CAMERA_PARAMS,
    FRAMES,
    MANIPULATION_MEMBERS,
    OPTIONAL_MEMBERS,
    POLICY_ROLLOUT,
)
from strands_robots.simulation.clock import STEPS_PER_BATCH, Clock
from strands_robots.simulation.entities import pick_robot
from strands_robots.simulation.models import SimRobot
from strands_robots.simulation.results import Result, enveloped, success
from strands_robots.simulation.simulator._declaration import check_declaration, derive_capabilities
from strands_robots.simulation.simulator._optional import OptionalMembers
from strands_robots.simulation.simulator._perception import depth_image, world_point
from strands_robots.simulation.simulator._required import RequiredMembers

logger = logging.getLogger(__name__)

_GATED = {
    **MANIPULATION_MEMBERS,
    **OPTIONAL_MEMBERS,
    **{name: (*OPTIONAL_MEMBERS[name], "render_depth") for name in (FRAMES, CAMERA_PARAMS)},
    POLICY_ROLLOUT: ("run_policy", "start_policy", "eval_policy", "evaluate_benchmark"),
}


class Simulator(RequiredMembers, OptionalMembers):
    """A world that can be built, read and stepped. `SimEngine` adds rollouts to it, and is the class to subclass.

    Predicates and benchmarks are written against this, since rollouts are in turn made of them.
    """

    NAME: ClassVar[str] = ""
    """The backend's name in reports. A subclass is another engine, so it does not inherit this."""

    CAPABILITIES: ClassVar[frozenset[str] | None] = None
    """What the backend can do. None derives it from the members that are overridden."""

    CONFORMANCE_ROBOT: ClassVar[str | None] = None
    """For a backend without `model_files`: the `data_config` of a robot that the conformance kit can add."""

    MODEL_FEATURES: ClassVar[Set[str] | None] = None
    """The names in `strands_robots.engine.features.FEATURES` that it simulates. None is all of them."""

    KNOWN_FAILURES: ClassVar[Mapping[str, str]] = {}
    """The ids of conformance checks that this backend is known to fail, each with the reason."""

    NOTICE: ClassVar[str] = ""
    """What users should know before they trust the backend. `doctor` and the list of backends show it."""

    GPU: ClassVar[Literal["no", "preferred", "required"]] = "no"
    """Whether a cluster should give each of its workers one."""

    REPEATABLE = True
    """Whether the same calls give the same states, to the last bit. Reports warn if not. An instance may set it."""

    _STEPS_PER_BATCH = STEPS_PER_BATCH
    _WORLD_POINT_MAX_PIXELS = 1024
    _init_complete = False
    _rollout_clock: Clock
    _predicate_binding: threading.local
    _benchmark_props: dict[tuple[str, str], Callable[[Any], object]]
    """How to take out each thing that the last benchmark put in the world, by its kind and its name."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.CAPABILITIES is not None:
            check_declaration(cls, cls.CAPABILITIES)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if (args or kwargs) and cls.__init__ is object.__init__:
            raise TypeError(f"{cls.__name__}() takes no arguments.")
        engine = super().__new__(cls)  # here, so that a subclass need not call super().__init__()
        engine._rollout_clock = Clock()
        engine._predicate_binding = threading.local()
        engine._benchmark_props = {}
        return engine

    def capabilities(self) -> frozenset[str]:
        """The names of what this backend can do."""
        return derive_capabilities(type(self)) if self.CAPABILITIES is None else frozenset(self.CAPABILITIES)

    @property
    def robot_name(self) -> str | None:
        """The name of the world's one robot; None if it has none or several."""
        robots = self.list_robots()
        return robots[0] if len(robots) == 1 else None

    @property
    def engine_name(self) -> str:
        """What reports call the engine: the class's own `NAME`, whatever alias chose it, or else the class's name."""
        return str(vars(type(self)).get("NAME") or type(self).__name__)

    @property
    def evaluation_envs(self) -> int:
        """How many episodes an evaluation runs side by side, unless it is told."""
        return 1

    @overridable
    def foxglove_url(self) -> str | None:
        """The address of the engine's live Foxglove server; None if it runs none."""
        return None

    @overridable
    def foxglove_link(self) -> str | None:
        """A link that opens that server in Foxglove; None if it runs none."""
        return None

    @property
    def predicate_robot(self) -> str | None:
        """The robot that a clause reads on this thread when it names none."""
        bound: str | None = getattr(self._predicate_binding, "robot", None)
        return bound if bound is not None and bound in self.list_robots() else None

    def bind_predicate_robot(self, robot_name: str | None) -> None:
        """Set `predicate_robot` for the calling thread. A rollout binds the robot that it drives.

        Args:
            robot_name: The robot's name. None binds none.
        """
        self._predicate_binding.robot = checks.optional(checks.new_name, "robot_name", robot_name)

    def robot_action_keys(self, robot_name: str) -> list[str]:
        """The keys that `send_action` takes: the actuators, in the order of their joints.

        Args:
            robot_name: The robot's name.
        """
        return self.robot_joint_names(robot_name)

    def actuator_ranges(self, robot_name: str) -> dict[str, tuple[float, float]]:
        """The control range of each actuator that has one. `send_action` clamps to it.

        Args:
            robot_name: The robot's name.
        """
        pick_robot(checks.name("robot_name", robot_name), self.list_robots())
        return {}

    def saturated_actuators(self, robot_name: str) -> list[str] | None:
        """The actuators that are at their force limit now; None if the backend cannot tell.

        Args:
            robot_name: The robot's name.
        """
        pick_robot(checks.name("robot_name", robot_name), self.list_robots())
        return None

    def describe_robot(self, robot_name: str) -> RobotDescription:
        """What is known of a robot's actuators, placement and roles.

        Args:
            robot_name: The robot's name.
        """
        ranges = self.actuator_ranges(robot_name)
        keys = self.robot_action_keys(robot_name)
        actuators = tuple(Actuator(key=key, control_range=ranges.get(key, UNBOUNDED)) for key in keys)
        return RobotDescription(name=robot_name, actuators=actuators, timestep=self.physics_timestep())

    def bind_policy_sim_context(self, policy: Any, robot_name: str) -> None:
        """Hand engine details to a policy that has `set_sim_context`. By default there are none.

        Args:
            policy: The policy that is about to run.
            robot_name: The robot that it will drive.
        """

    def physics_timestep(self) -> float | None:
        """The timestep in seconds. With None, a rollout takes one step for each action."""
        return None

    @enveloped
    def get_ground_height(self, x: SupportsFloat, y: SupportsFloat) -> Result:
        """`height`: the world z of the ground at a point, in metres.

        Args:
            x: In metres.
            y: In metres.
        """
        point = {"x": checks.number("x", x), "y": checks.number("y", y)}
        height = self._ground_height_at(**point)
        return success(f"The ground is at z = {height:g} m.", {**point, "height": height})

    @enveloped
    def get_world_point(
        self,
        camera_name: str = "default",
        pixels: Sequence[Sequence[SupportsFloat]] | None = None,
        width: int | None = None,
        height: int | None = None,
    ) -> Result:
        """`points`: what pixels see, in metres in the world, or None where it is nothing. `point`: their median.

        Args:
            camera_name: The camera's name. `default` is the free view.
            pixels: Up to 1,024 `[u, v]` pairs, from the image's top left.
            width: Of that image, in pixels. By default, the camera's own.
            height: Of that image, in pixels. By default, the camera's own.
        """
        return world_point(self, camera_name, pixels, width, height, self._WORLD_POINT_MAX_PIXELS)

    @enveloped
    def render_depth(self, camera_name: str = "default", width: int | None = None, height: int | None = None) -> Result:
        """A camera's depth as a grey PNG, in which nearer is brighter and black is nothing. `get_frame` gives metres.

        `depth_min` and `depth_max` are those of what is seen, in metres along the optical axis, or None if nothing is.

        Args:
            camera_name: The camera's name. `default` is the free view.
            width: In pixels. By default, the camera's own.
            height: In pixels. By default, the camera's own.
        """
        return depth_image(self, camera_name, width, height)

    def _ground_height_at(self, x: float, y: float) -> float:
        return 0.0

    def _robot_record(self, robot_name: str) -> SimRobot:
        """The record that carries a rollout's stop requests. Override it if the backend keeps its own."""
        return SimRobot(robot_name, "")

    def _camera_names(self) -> list[str]:
        return []

    def describe(self) -> dict[str, Any]:
        """The live contract: robots, capabilities, cameras, and the signature of each usable method."""
        capabilities = self.capabilities()
        lacking = {member for name, members in _GATED.items() if name not in capabilities for member in members}
        methods = {
            name: f"{inspect.signature(getattr(self, name))}".replace("'", "")
            for name, _ in inspect.getmembers(type(self), inspect.isfunction)
            if not name.startswith("_") and name not in lacking
        }
        if "start_policy" in methods:
            methods["start_policy"] += "  # it runs in the background"
        return {
            "robots": self.list_robots(),
            "capabilities": sorted(capabilities),
            "cameras": self._camera_names(),
            "methods": methods,
            "note": "Key actions by robot_action_keys(robot). Read a result's facts from its 'json' block.",
        }

    def cleanup(self) -> None:
        """Release everything. Leaving a `with` block calls it, and so does garbage collection."""

    def __iter__(self) -> NoReturn:
        """An agent tries to iterate over a tool that it does not know. Without this, it would go on with no tool."""
        raise TypeError(
            f"{type(self).__name__!r} is an engine, and cannot be iterated over. "
            "To give it to an agent, wrap it: `from strands_robots.agent import SimulationTool`, `SimulationTool(sim)`."
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cleanup()

    def __del__(self) -> None:
        if self._init_complete and not sys.is_finalizing():
            try:
                self.cleanup()
            except Exception:
                logger.warning("Cleaning up a %s failed.", type(self).__name__, exc_info=True)
