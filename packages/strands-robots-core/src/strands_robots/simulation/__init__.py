"""Run and evaluate a robot policy in any physics engine. Importing this loads no engine."""

from typing import TYPE_CHECKING, Any

from strands_robots.core.errors import StrandsRobotsError
from strands_robots.simulation.base import SimEngine
from strands_robots.simulation.benchmark import (
    BenchmarkCompatibilityError,
    BenchmarkProtocol,
    StepInfo,
    get_benchmark,
    list_benchmarks,
    register_benchmark,
    unregister_benchmark,
)
from strands_robots.simulation.benchmark_spec import (
    DeclarativeBenchmark,
    compile_stop_when,
    load_benchmark,
    register_benchmark_from_file,
)
from strands_robots.simulation.builtin_benchmarks import register_builtin_benchmarks
from strands_robots.simulation.capabilities import (
    CapabilityNotSupported,
    ManipulationOptional,
    check_capabilities,
    unsupported_result,
)
from strands_robots.simulation.factory import Robot, create_simulation, list_backends, register_backend
from strands_robots.simulation.model_registry import (
    list_available_models,
    list_registered_urdfs,
    register_urdf,
    resolve_model,
    resolve_urdf,
)
from strands_robots.simulation.models import SimCamera, SimObject, SimRobot, SimStatus, SimWorld, TrajectoryStep
from strands_robots.simulation.physics import Physics, Scene
from strands_robots.simulation.policy_runner import CooperativeStop, PolicyRunner, VideoConfig
from strands_robots.simulation.predicates import PREDICATE_REGISTRY, make_predicate, register_predicate
from strands_robots.simulation.results import Result, result_json, result_text, unwrap
from strands_robots.simulation.simulator import Simulator

if TYPE_CHECKING:
    from strands_robots.engine import PhysicsEngine
    from strands_robots.simulation.observers import (
        RunPolicyEnded,
        RunPolicyEvent,
        RunPolicyObserver,
        RunPolicyStarted,
        RunPolicyStep,
    )

    Simulation: type[PhysicsEngine]  # not in `__all__`, since `import *` must work without the MuJoCo backend

__all__ = [
    "PREDICATE_REGISTRY",
    "BenchmarkCompatibilityError",
    "BenchmarkProtocol",
    "CapabilityNotSupported",
    "CooperativeStop",
    "DeclarativeBenchmark",
    "ManipulationOptional",
    "Physics",
    "PhysicsEngine",
    "PolicyRunner",
    "Result",
    "Robot",
    "RunPolicyEnded",
    "RunPolicyEvent",
    "RunPolicyObserver",
    "RunPolicyStarted",
    "RunPolicyStep",
    "Scene",
    "SimCamera",
    "SimEngine",
    "SimObject",
    "SimRobot",
    "SimStatus",
    "SimWorld",
    "Simulator",
    "StepInfo",
    "StrandsRobotsError",
    "TrajectoryStep",
    "VideoConfig",
    "check_capabilities",
    "compile_stop_when",
    "create_simulation",
    "get_benchmark",
    "list_available_models",
    "list_backends",
    "list_benchmarks",
    "list_registered_urdfs",
    "load_benchmark",
    "make_predicate",
    "register_backend",
    "register_benchmark",
    "register_benchmark_from_file",
    "register_builtin_benchmarks",
    "register_predicate",
    "register_urdf",
    "resolve_model",
    "resolve_urdf",
    "result_json",
    "result_text",
    "unregister_benchmark",
    "unsupported_result",
    "unwrap",
]


if not TYPE_CHECKING:  # so that a type checker still refuses a misspelt name

    def __getattr__(name: str) -> Any:
        """The slow events wait for their first use, as do the toolkit and a backend, which build on this package."""
        if name == "Simulation":
            from strands_robots.simulation.factory import mujoco_engine_class

            return mujoco_engine_class()
        if name.startswith("RunPolicy") and name in __all__:
            from strands_robots.simulation import observers

            return getattr(observers, name)
        if name != "PhysicsEngine":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from strands_robots.engine import PhysicsEngine

        return PhysicsEngine
