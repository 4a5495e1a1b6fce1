"""What a task's observation is computed from, in training and in a rollout alike."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

Tensor = Any


class _Fields(NamedTuple):
    joint_pos: Tensor
    joint_vel: Tensor
    base_pos: Tensor
    base_quat: Tensor
    base_lin_vel: Tensor
    """In the world frame."""
    base_ang_vel: Tensor
    """In the base's own. The four have no columns where the base is fixed."""
    body_pos: Tensor
    body_quat: Tensor
    """(N, len(cfg.bodies), 3) and (N, len(cfg.bodies), 4)"""
    command: Tensor
    """(N, 3): vx, vy and yaw rate."""


class Readings(_Fields):
    """Float tensors with a leading environment axis."""

    def in_base_frame(self, vectors: Tensor) -> Tensor:
        """World-frame vectors, (N, 3) or (N, k, 3), as the base sees them."""
        quaternion = self.base_quat if vectors.ndim == 2 else self.base_quat[:, None]
        axis = quaternion[..., 1:].expand_as(vectors)
        twice = 2 * vectors.cross(axis, dim=-1)
        return vectors + quaternion[..., :1] * twice + twice.cross(axis, dim=-1)

    def direction_in_base_frame(self, direction: tuple[float, float, float]) -> Tensor:
        """One world-frame vector, as each base sees it."""
        return self.in_base_frame(_constant(direction, self.base_pos.device).expand_as(self.base_pos))

    @functools.cached_property
    def gravity(self) -> Tensor:
        """Its direction in the base's frame."""
        return self.direction_in_base_frame((0.0, 0.0, -1.0))


@functools.cache
def _constant(values: tuple[float, ...], device: Any) -> Tensor:
    """It is sent to a device once."""
    import torch

    return torch.tensor(values, device=device)


def joined(parts: Sequence[Tensor]) -> Tensor:
    """An observation's parts as one finite row for each environment."""
    import torch

    return torch.cat([part.flatten(1) for part in parts], dim=1).nan_to_num(0.0, 0.0, 0.0)
