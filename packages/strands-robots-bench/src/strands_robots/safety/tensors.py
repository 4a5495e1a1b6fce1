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

    def asarray(self, values: Any) -> Any:
        tensor = torch.as_tensor(values)
        return tensor.to(self.device, torch.float32 if tensor.is_floating_point() else None)

    def floats(self, array: Any) -> Any:
        """A float copy of a NumPy array, or of any DLPack array of an engine's."""
        if isinstance(array, np.ndarray):
            return torch.from_numpy(np.array(array, dtype=np.float32)).to(self.device)
        return torch.from_dlpack(array).to(self.device, torch.float32, copy=True)

    def where(self, condition: Any, chosen: Any, other: Any) -> Any:
        return torch.where(condition, chosen, other)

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
