"""The MuJoCo backend."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from strands_robots.backends.mujoco.physics import MuJoCoPhysics
from strands_robots.core import checks
from strands_robots.simulation import PhysicsEngine, Scene

__all__ = ["MuJoCoPhysics", "MuJoCoSimEngine"]


class MuJoCoSimEngine(PhysicsEngine):
    """MuJoCo on the CPU. It takes the arguments of `PhysicsEngine`, and one more.

    Args:
        num_threads: How many step the environments. By default, one for each core that the process may use.
    """

    NAME = "mujoco"

    def __init__(
        self,
        *,
        timestep: float | None = None,
        num_envs: int = 1,
        num_threads: int | None = None,
        render_quality: str = "fast",
        tool_name: str = "sim",
        headless: bool = True,
        foxglove: bool | Mapping[str, Any] = False,
    ) -> None:
        self._threads = checks.optional(checks.integer, "num_threads", num_threads, 1, 1024)
        super().__init__(
            timestep=timestep,
            num_envs=num_envs,
            render_quality=render_quality,
            tool_name=tool_name,
            headless=headless,
            foxglove=foxglove,
        )

    def bytes_per_copy(self, model: Any) -> float:
        """Each copy has a whole arena, and so has each thread, of which there is at most one for each copy."""
        return float(2 * model.narena)

    def build_physics(self, scene: Scene, num_envs: int) -> MuJoCoPhysics:
        return MuJoCoPhysics(scene, num_envs, self._threads)
