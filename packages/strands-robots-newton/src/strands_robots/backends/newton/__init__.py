"""The Newton backend."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from strands_robots.backends.newton.room import bytes_per_world
from strands_robots.backends.newton.runtime import free_bytes_on, pick_device
from strands_robots.backends.newton.support import FEATURES, check_height_fields, check_support
from strands_robots.backends.newton.undrawn import undrawn_effects
from strands_robots.core import checks
from strands_robots.simulation import Physics, PhysicsEngine, Scene
from strands_robots.simulation.capabilities import GLOSS

__all__ = ["NewtonSimEngine"]


class NewtonSimEngine(PhysicsEngine):
    """Newton's MuJoCo solver, in single precision. It takes the arguments of `PhysicsEngine`, and three more.

    Args:
        device: `cpu`, `cuda` or `cuda:N`. By default CUDA if there is one.
        max_contacts: The room for contacts in each environment. By default it follows the number of geoms.
        deterministic: Whether to ask for the solver's deterministic mode, which is slower. The CPU repeats without it.
    """

    NAME = "newton"
    CAPABILITIES = PhysicsEngine.CAPABILITIES - {GLOSS}
    MODEL_FEATURES = FEATURES
    GPU = "preferred"

    def __init__(
        self,
        *,
        timestep: float | None = None,
        num_envs: int = 1,
        device: str | None = None,
        max_contacts: int | None = None,
        deterministic: bool = False,
        render_quality: str = "fast",
        tool_name: str = "sim",
        headless: bool = True,
        foxglove: bool | Mapping[str, Any] = False,
    ) -> None:
        self._max_contacts = checks.optional(checks.integer, "max_contacts", max_contacts, 1, 10**6)
        self._deterministic = checks.flag("deterministic", deterministic)
        self.device = pick_device(checks.optional(checks.name, "device", device))
        self.EVALUATION_ENVS = 16 if self.device == "cpu" else 1024
        self.REPEATABLE = self.device == "cpu"  # even the deterministic mode is no guarantee, as Newton says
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

    def undrawn(self, model: Any) -> list[str]:
        return undrawn_effects(model)

    def free_bytes(self) -> float:
        return super().free_bytes() if self.device == "cpu" else free_bytes_on(self.device)

    def bytes_per_copy(self, model: Any) -> float:
        return bytes_per_world(model, self._max_contacts)

    def build_physics(self, scene: Scene, num_envs: int) -> Physics:
        from strands_robots.backends.newton.physics import NewtonPhysics  # seconds to import

        check_height_fields(scene.model)  # a scene and an object may each be right alone
        return NewtonPhysics(scene, num_envs, self.device, self._max_contacts, deterministic=self._deterministic)
