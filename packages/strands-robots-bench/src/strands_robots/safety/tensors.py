"""Torch's tensors as the arrays of an `Env`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from strands_robots.core.arrays import Arrays


class Tensors(Arrays):
    """On one device. Floats are single precision."""

    minimum = staticmethod(torch.minimum)
    maximum = staticmethod(torch.maximum)
    sqrt = staticmethod(torch.sqrt)

    def __init__(self, device: Any) -> None:
        self.device = device
        self._is_cpu = device.type == "cpu"

    def asarray(self, values: Any) -> Any:
        if isinstance(values, np.ndarray):
            return self._from_numpy(values.astype(np.float32) if values.dtype == np.float64 else values)
        return values.to(self.device, torch.float32 if values.is_floating_point() else None)

    def _from_numpy(self, array: Any) -> Any:
        tensor = torch.from_numpy(array)
        return tensor if self._is_cpu else tensor.to(self.device)

    def floats(self, array: Any) -> Any:
        """A float copy of a NumPy array, or of any DLPack array such as a tensor."""
        if isinstance(array, np.ndarray):
            return self._from_numpy(array.astype(np.float32, order="C"))
        tensor = array if isinstance(array, torch.Tensor) else self.view(array)
        return tensor.to(self.device, torch.float32, copy=True)

    def view(self, array: Any) -> Any:
        if 0 in array.shape:  # it has no address, from which torch could tell its device
            return torch.empty(array.shape, device=self.device)
        return torch.from_dlpack(array)

    def from_host(self, arrays: Sequence[Any]) -> list[Any]:
        """NumPy's arrays as contiguous floats, all in one transfer."""
        packed = self.asarray(np.concatenate([array.ravel() for array in arrays], dtype=np.float32))
        parts = packed.split([array.size for array in arrays])
        return [part.view(array.shape) for part, array in zip(parts, arrays, strict=True)]

    def to_host(self, values: Sequence[Any]) -> list[Any]:
        """Booleans stay booleans, and the rest become single-precision floats."""
        packed = torch.cat([value.detach().flatten().float() for value in values]).cpu().numpy()
        parts = np.split(packed, np.cumsum([value.numel() for value in values[:-1]], dtype=int))
        return [
            part.reshape(value.shape).astype(bool if value.dtype is torch.bool else np.float32)
            for part, value in zip(parts, values, strict=True)
        ]

    def copy(self, array: Any) -> Any:
        return array.clone()

    def full(self, count: int, number: float) -> Any:
        return torch.full((count,), number, device=self.device)

    def stack(self, arrays: Sequence[Any]) -> Any:
        return torch.stack(tuple(arrays), dim=1)

    def greatest(self, rows: Any) -> Any:
        return rows.amax(dim=-1)

    def kth_least(self, rows: Any, k: int) -> Any:
        return rows.sort(dim=1).values[:, k]

    def apply(self, function: np.ufunc, *values: Any) -> Any:
        return getattr(torch, function.__name__)(*values)

    def where(self, condition: Any, chosen: Any, other: Any) -> Any:
        return torch.where(condition, chosen, other)

    def any(self, mask: Any) -> bool:
        return True

    def indices(self, mask: Any) -> Sequence[int]:
        return list(mask.nonzero().flatten().tolist())


@contextlib.contextmanager
def one_torch_thread() -> Iterator[None]:
    """After even a small parallel operation torch's threads spin for milliseconds, on cores that the physics needs."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
