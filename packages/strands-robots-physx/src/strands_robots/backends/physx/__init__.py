"""The PhysX backend."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from strands_robots.backends.physx.support import FEATURES, check_support
from strands_robots.engine.translation import SolverSettings
from strands_robots.simulation import Physics, PhysicsEngine, Scene

__all__ = ["PhysXSimEngine"]


class PhysXSimEngine(PhysicsEngine):
    """PhysX 5 on the CPU, in single precision, through SAPIEN. It takes the arguments of `PhysicsEngine`, and these.

    Args:
        solver: `pgs`, or `tgs`, which needs more iterations to hold a grasp.
        position_iterations: The solver's, from 1 to 255. By default they follow the timestep.
        velocity_iterations: The solver's, from 0 to 255.
    """

    NAME = "physx"
    MODEL_FEATURES = FEATURES
    EVALUATION_ENVS = 16
    KNOWN_FAILURES: ClassVar = {
        "friction.a_wheel_rolls": "SAPIEN's cylinder is a convex hull, and PhysX keeps at most 64 of its sides."
    }

    def __init__(
        self,
        *,
        timestep: float | None = None,
        num_envs: int = 1,
        solver: str = SolverSettings.solver,
        position_iterations: int | None = SolverSettings.position_iterations,
        velocity_iterations: int = SolverSettings.velocity_iterations,
        render_quality: str = "fast",
        tool_name: str = "sim",
        headless: bool = True,
        foxglove: bool | Mapping[str, Any] = False,
    ) -> None:
        self._settings = SolverSettings(
            solver=solver, position_iterations=position_iterations, velocity_iterations=velocity_iterations
        )
        super().__init__(
            timestep=timestep,
            num_envs=num_envs,
            render_quality=render_quality,
            tool_name=tool_name,
            headless=headless,
            foxglove=foxglove,
        )

    def check_model(self, model: Any) -> None:
        check_support(model)

    def build_physics(self, scene: Scene, num_envs: int) -> Physics:
        from strands_robots.backends.physx.physics import PhysXPhysics  # SAPIEN takes half a second to import

        return PhysXPhysics(scene, num_envs, self._settings)
