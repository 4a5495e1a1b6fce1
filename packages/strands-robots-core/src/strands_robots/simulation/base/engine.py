"""`SimEngine`, and the members that have a default for every backend."""

from __future__ import annotations

import inspect
import logging
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, SupportsFloat

from strands_robots.core import checks
from strands_robots.core.overridable import overridable
from strands_robots.core.robots import UNBOUNDED, Actuator, RobotDescription
from strands_robots.simulation.base.declaration import check_declaration, derive_capabilities
from strands_robots.simulation.base.perception import PerceptionMembers
from strands_robots.simulation.base.required import RequiredMembers
from strands_robots.simulation.base.rollouts import RolloutMembers
from strands_robots.simulation.capabilities import (
    BATCH,
    MANIPULATION_MEMBERS,
    OPTIONAL_MEMBERS,
    POLICY_ROLLOUT,
    CapabilityNotSupported,
)
from strands_robots.simulation.clock import STEPS_PER_BATCH, Claim, Clock
from strands_robots.simulation.models import SimRobot
from strands_robots.simulation.policy_runner.driver import Driver, public_driver
from strands_robots.simulation.predicates.state import pick_robot
from strands_robots.simulation.results import Result, enveloped, success

if TYPE_CHECKING:
    from strands_robots.simulation.engine.copies import Copies
    from strands_robots.simulation.predicates.terms import Term

logger = logging.getLogger(__name__)

_GATED = {
    **MANIPULATION_MEMBERS,
    **OPTIONAL_MEMBERS,
    POLICY_ROLLOUT: ("run_policy", "start_policy", "eval_policy", "evaluate_benchmark"),
}


class SimEngine(RequiredMembers, PerceptionMembers, RolloutMembers):
    """A simulator. Subclass `PhysicsEngine` for a rigid-body engine, or this class for anything else.

    End `__init__` with `self._init_complete = True`; only then does garbage collection call `cleanup`.
    """

    NAME: ClassVar[str] = ""
    """The backend's name in reports. A subclass is another engine, so it does not inherit this."""

    CAPABILITIES: ClassVar[frozenset[str] | None] = None
    """What the backend can do. None derives it from the members that are overridden."""

    CONFORMANCE_ROBOT: ClassVar[str | None] = None
    """For a backend without `model_files`: the `data_config` of a robot that the conformance kit can add."""

    KNOWN_FAILURES: ClassVar[Mapping[str, str]] = {}
    """The ids of conformance checks that this backend is known to fail, each with the reason."""

    NOTICE: ClassVar[str] = ""
    """What users should know before they trust the backend. `doctor` and the list of backends show it."""

    GPU: ClassVar[Literal["no", "preferred", "required"]] = "no"
    """Whether a cluster should give each of its workers one."""

    _STEPS_PER_BATCH = STEPS_PER_BATCH
    _SHARES_CLOCK = False
    """Whether `send_action` steps through the clock, so that several rollouts can drive one world."""
    _init_complete = False
    _recorder: Any = None
    _predicate_binding: threading.local
    _benchmark_props: dict[str, Callable[[Any], object]]
    """For each thing that the last benchmark put in the world, how to take it out."""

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
        engine._rollout_workers = {}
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
        """Set `predicate_robot` for the calling thread. A rollout binds the robot that it drives."""
        self._predicate_binding.robot = checks.optional(checks.new_name, "robot_name", robot_name)

    def robot_action_keys(self, robot_name: str) -> list[str]:
        """The keys that `send_action` takes: the actuators, in the order of their joints."""
        return self.robot_joint_names(robot_name)

    def actuator_ranges(self, robot_name: str) -> dict[str, tuple[float, float]]:
        """The control range of each actuator that has one. `send_action` clamps to it."""
        pick_robot(checks.name("robot_name", robot_name), self.list_robots())
        return {}

    def saturated_actuators(self, robot_name: str) -> list[str] | None:
        """The actuators that are at their force limit now; None if the backend cannot tell."""
        pick_robot(checks.name("robot_name", robot_name), self.list_robots())
        return None

    def describe_robot(self, robot_name: str) -> RobotDescription:
        """What is known of a robot's actuators, placement and roles."""
        ranges = self.actuator_ranges(robot_name)
        keys = self.robot_action_keys(robot_name)
        actuators = tuple(Actuator(key=key, control_range=ranges.get(key, UNBOUNDED)) for key in keys)
        return RobotDescription(name=robot_name, actuators=actuators, timestep=self.physics_timestep())

    def bind_policy_sim_context(self, policy: Any, robot_name: str) -> None:
        """Hand engine details to a policy that has `set_sim_context`. By default there are none."""

    def physics_timestep(self) -> float | None:
        """The timestep in seconds. With None, a rollout takes one step for each action."""
        return None

    @enveloped
    def get_ground_height(self, x: SupportsFloat, y: SupportsFloat) -> Result:
        """`height`: the world z of the ground at (x, y)."""
        point = {"x": checks.number("x", x), "y": checks.number("y", y)}
        height = self._ground_height_at(**point)
        return success(f"The ground is at z = {height:g} m.", {**point, "height": height})

    def _ground_height_at(self, x: float, y: float) -> float:
        return 0.0

    def _robot_record(self, robot_name: str) -> SimRobot:
        """The record that carries a rollout's stop requests. Override it if the backend keeps its own."""
        return SimRobot(robot_name, "")

    def _driver(self, claim: Claim) -> Driver:
        return public_driver(self, claim.robot.name)

    def _refuses_copies(self) -> str | None:
        """Why `_copies` cannot stand in for the world now, if it cannot."""
        return "the backend has no batch of environments"

    def _copies_that_fit(self) -> int:
        """How many copies of the scene the memory has room for."""
        return 1

    def _copies(self, robot_name: str, count: int, terms: Iterable[Term] = ()) -> Copies:
        raise CapabilityNotSupported(BATCH, "Running environments side by side")

    def _coordinates(self, robot_name: str) -> dict[str, float]:
        """The numbers that say where everything is."""
        observation = self.get_observation(robot_name, skip_images=True)
        base = dict(zip(("base.x", "base.y", "base.z"), observation.get("base_pos", ()), strict=False))
        joints = {
            key: value for key, value in observation.items() if isinstance(value, Real) and not key.endswith(".vel")
        }
        return {key: float(value) for key, value in (joints | base).items()}

    def _begin_episode(self, seed: int | None) -> None:
        """Reseed whatever the engine itself draws at random."""

    def _restore_entities(self, states: Mapping[str, Any]) -> list[str]:
        """Put robots and objects in their recorded states, and return those that it could."""
        return []

    def _states_in(self, row: Mapping[str, float], robot_name: str) -> dict[str, Any]:
        """For `_restore_entities`: the states of this robot and of the objects that a dataset's row gives in full."""
        return {}

    def _stage_scene(self, scene_path: str) -> Result:
        """Load a benchmark's scene."""
        return self.load_scene(scene_path)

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
        return {
            "robots": self.list_robots(),
            "capabilities": sorted(capabilities),
            "cameras": self._camera_names(),
            "methods": methods,
            "note": "Key actions by robot_action_keys(robot). Read a result's facts from its 'json' block. "
            "start_policy runs in the background.",
        }

    def cleanup(self) -> None:
        """Release everything. Leaving a `with` block calls it, and so does garbage collection."""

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
