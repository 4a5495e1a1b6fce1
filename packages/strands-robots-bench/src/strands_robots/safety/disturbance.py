"""What an adversary's action does to the robot."""

from __future__ import annotations

from typing import Any

import torch

from strands_robots.core import checks
from strands_robots.safety.readings import Readings, Tensor

MODES = ("wrench", "action")
FRAMES = ("world", "base")
_SHORTEST_DIRECTION = 1e-6


class Wrench:
    """A force of `force_max` times `force_scale` newtons. The adversary chooses only its direction."""

    def __init__(self, force_max: float, num_envs: int, device: Any) -> None:
        self._scale = torch.ones(num_envs, device=device)
        self.force_max = force_max

    @property
    def force_max(self) -> float:
        """In newtons."""
        return self._force_max

    @force_max.setter
    def force_max(self, newtons: float) -> None:
        self._force_max = checks.number("force_max", newtons, 0)

    @property
    def force_scale(self) -> Tensor:
        """A multiplier for each environment. It can be changed in place, or set to one number for all."""
        return self._scale

    @force_scale.setter
    def force_scale(self, multipliers: Any) -> None:
        count = len(self._scale)
        wanted = f"a finite number that is not negative, or {count} of them"
        try:
            scale = torch.as_tensor(multipliers, dtype=torch.float32, device=self._scale.device)
            scale = scale.detach().flatten().expand(count)
        except (TypeError, ValueError, RuntimeError):
            raise checks.refuse("force_scale", wanted, multipliers) from None
        if not (scale.isfinite() & (scale >= 0)).all():
            raise checks.refuse("force_scale", wanted, multipliers)
        self._scale = scale.clone()

    def forces(self, directions: Tensor) -> Tensor:
        """One for each row. A row of zeros gives no force."""
        lengths = directions.norm(dim=1, keepdim=True).clamp(min=_SHORTEST_DIRECTION)
        return self._force_max * self._scale[:, None] * directions / lengths


def in_world_frame(forces: Tensor, readings: Readings) -> Tensor:
    """From the base's frame."""
    return torch.stack([(readings.world_axis(axis) * forces).sum(1) for axis in range(3)], dim=1)
