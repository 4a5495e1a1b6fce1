"""What a task's observation is computed from, in training and in a rollout alike."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from strands_robots.core import rotations

Tensor = Any
F = TypeVar("F", bound=Callable[..., Any])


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

    @property
    def library(self) -> Any:
        """The module whose functions take these arrays."""
        import torch

        return torch

    def in_base_frame(self, vectors: Tensor) -> Tensor:
        """World-frame vectors, (N, 3) or (N, k, 3), as the base sees them."""
        quaternion = self.base_quat if vectors.ndim == 2 else self.base_quat[:, None]
        axis = quaternion[..., 1:]
        twice = 2 * vectors.cross(axis, dim=-1)
        return vectors + quaternion[..., :1] * twice + twice.cross(axis, dim=-1)

    def world_axis(self, index: int) -> Tensor:
        """The world's x, y or z axis, as the base sees it."""
        return self.in_base_frame(_axes(self.base_pos.device)[index : index + 1])

    def length(self, vectors: Tensor) -> Tensor:
        """Along the last axis."""
        return self.library.linalg.vector_norm(vectors, dim=-1)

    def in_order(self, vectors: Tensor, keys: Tensor) -> Tensor:
        """Each environment's (k, n) vectors, by their rising keys."""
        return vectors.take_along_dim(keys.argsort(1)[..., None], dim=1)

    def joined(self, parts: Sequence[Tensor]) -> Tensor:
        """An observation's parts as one finite row for each environment."""
        return self.library.cat([part.flatten(1) for part in parts], dim=1).nan_to_num(0.0, 0.0, 0.0)

    @functools.cached_property
    def gravity(self) -> Tensor:
        """Its direction in the base's frame."""
        return -self.world_axis(2)

    @functools.cached_property
    def own_lin_vel(self) -> Tensor:
        """The base's linear velocity in its own frame."""
        return self.in_base_frame(self.base_lin_vel)

    @functools.cached_property
    def body_offsets(self) -> Tensor:
        """From the base to each body, in the world frame."""
        return self.body_pos - self.base_pos[:, None]


@functools.cache
def _axes(device: Any) -> Tensor:
    import torch

    return torch.eye(3, device=device)


@functools.cache
def _matrix_of_products() -> Any:
    """(16, 9): from the products of a quaternion's components to its rotation matrix, whose column k is q e_k q*."""
    units = np.eye(4)
    turned = rotations.multiply(rotations.multiply(units[:, None, None], units[1:]), rotations.inverse(units)[:, None])
    return turned[..., 1:].swapaxes(2, 3).reshape(16, 9)


class HostReadings(Readings):
    """The same as NumPy's arrays. On a small batch an operation of torch's costs three times as much."""

    @property
    def library(self) -> Any:
        return np

    @functools.cached_property
    def _base_matrices(self) -> Any:
        turn = self.base_quat
        return ((turn[:, :, None] * turn[:, None]).reshape(-1, 16) @ _matrix_of_products()).reshape(-1, 3, 3)

    def in_base_frame(self, vectors: Any) -> Any:
        return vectors @ self._base_matrices if vectors.ndim == 3 else (vectors[:, None] @ self._base_matrices)[:, 0]

    def world_axis(self, index: int) -> Any:
        return self._base_matrices[:, index]

    def length(self, vectors: Any) -> Any:
        return np.sqrt(np.vecdot(vectors, vectors))

    def in_order(self, vectors: Any, keys: Any) -> Any:
        return vectors[np.arange(len(keys))[:, None], keys.argsort(1)]

    def joined(self, parts: Sequence[Any]) -> Any:
        rows = np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1, dtype=np.float32)
        rows[~np.isfinite(rows)] = 0.0
        return np.ascontiguousarray(rows)


def takes_any_arrays(observe: F) -> F:
    """Marks a `TaskCfg.observe` that can be given `HostReadings`."""
    vars(observe)["takes_any_arrays"] = observe  # not True, which `functools.wraps` would pass on to a wrapper
    return observe
