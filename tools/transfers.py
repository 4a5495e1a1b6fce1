"""Counts the copies between the host's memory and a device's, whichever library asks for them.

It needs no GPU. Every array of Warp's or of torch's is taken to be on the device, and every NumPy array, list and
number on the host. A kernel's arguments are not copies. Use it with `newton_as_device` on the CPU, so that the code
takes its branches for a device.
"""

from __future__ import annotations

import contextlib
import functools
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import torch
import warp as wp
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

UP = "up"
DOWN = "down"

_aten = torch.ops.aten
_INDEXING = (_aten.index.Tensor, _aten.index_put.default, _aten.index_put_.default)
_WAITS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_FACTORIES = (torch.zeros, torch.ones, torch.empty, torch.full, torch.rand, torch.randn, torch.arange, torch.tensor)
_PLAIN_FILLS = (1, 2, 4, 8)
"""The sizes of value that Warp hands to a kernel. It may copy any other to the device first."""


class Transfer(NamedTuple):
    """One copy."""

    direction: str
    place: str
    """The calls that led to it."""


class NotOnDevice(Exception):
    """It would have failed on a GPU, or made a copy in every launch of a graph."""


class Counter:
    """`transfers` are those so far."""

    def __init__(self) -> None:
        self.transfers: list[Transfer] = []
        self._is_counting = True

    def note(self, direction: str) -> None:
        if not self._is_counting:
            return
        if wp.get_device().is_capturing:
            raise NotOnDevice("A graph was captured with a transfer in it.")
        frames = [frame for frame in traceback.extract_stack(limit=16) if frame.filename != __file__]
        self.transfers.append(Transfer(direction, " > ".join(f"{Path(f.filename).stem}.{f.name}" for f in frames)))

    def once(self, original: Any, direction_of: Callable[..., str | None]) -> Any:
        """A function that counts as the transfer which `direction_of` its arguments gives, whatever it calls."""

        @functools.wraps(original)
        def counted(*arguments: Any, **options: Any) -> Any:
            direction = direction_of(*arguments, **options)
            if not (direction and self._is_counting):
                return original(*arguments, **options)
            self.note(direction)
            self._is_counting = False
            try:
                return original(*arguments, **options)
            finally:
                self._is_counting = True

        return counted


def _is_on_host(array: Any) -> bool:
    """Whether a Warp array is pinned, or is a view of NumPy's memory."""
    owner = array
    while isinstance(getattr(owner, "_ref", None), wp.array):
        owner = owner._ref
    return getattr(array, "pinned", False) or isinstance(getattr(owner, "_ref", None), np.ndarray)


def _of_copy(dest: Any, src: Any, *_: Any, **__: Any) -> str | None:
    if not src.size or _is_on_host(dest) == _is_on_host(src):
        return None
    return DOWN if _is_on_host(dest) else UP


def _of_new_array(array: Any, data: Any, dtype: Any, shape: Any, device: Any, copy: bool, pinned: bool) -> str | None:
    stays = hasattr(data, "__cuda_array_interface__") or pinned or (not copy and wp.get_device(device).is_cpu)
    return None if stays else UP


def _of_move(array: Any, device: Any, *_: Any, **__: Any) -> str | None:
    """`numpy` and `list` come through here."""
    if _is_on_host(array):
        return None if device == "cpu" else UP
    return DOWN if device == "cpu" else None


def _of_fill(array: Any, value: Any) -> str | None:
    is_plain = array.is_contiguous and wp.types.type_size_in_bytes(array.dtype) in _PLAIN_FILLS
    return None if is_plain or array.device.is_capturing else UP  # a graph keeps the value on the device


def _of_condition(condition: Any, *_: Any, **__: Any) -> str | None:
    """Outside a graph the host reads it. A loop reads it on each pass, and counts as one."""
    return None if condition.device.is_capturing else DOWN


def _of_dlpack(source: Any, *_: Any, **__: Any) -> str | None:
    return UP if isinstance(source, np.ndarray) else None


class _TorchOperations(TorchDispatchMode):
    """Sees the host's data become a tensor, an index included, and the operations whose results the host waits for."""

    def __init__(self, counter: Counter) -> None:
        super().__init__()
        self._counter = counter

    def __torch_dispatch__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if function is _aten.lift_fresh.default:
            self._counter.note(UP)
        elif function in _INDEXING:
            if any(index is not None and index.dtype is torch.bool for index in arguments[1]):
                self._counter.note(DOWN)
        elif _WAITS.intersection(function.tags):
            self._counter.note(DOWN)
        return function(*arguments, **options or {})


class _TorchCalls(TorchFunctionMode):
    """Sees a tensor go to the host, which on the CPU is no operation."""

    def __init__(self, counter: Counter) -> None:
        super().__init__()
        self._counter = counter

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        options = options or {}
        if function in _FACTORIES and options.get("device") is None:
            raise NotOnDevice(f"torch.{function.__name__} was given no device.")
        is_on_device = arguments and isinstance(arguments[0], torch.Tensor) and not hasattr(arguments[0], "is_on_host")
        if not is_on_device:
            return function(*arguments, **options)
        words = [value for value in (*arguments, *options.values()) if isinstance(value, str)]
        if function is torch.Tensor.cpu or (function is torch.Tensor.to and "cpu" in words):
            self._counter.note(DOWN)
            copy = function(*arguments, **options).clone()
            copy.is_on_host = True
            return copy
        if function is torch.Tensor.tolist or (function is torch.Tensor.numpy and options.get("force")):
            self._counter.note(DOWN)
        elif function in (torch.Tensor.numpy, torch.Tensor.__array__):
            raise NotOnDevice("A device's tensor was given to NumPy.")
        return function(*arguments, **options)


@contextlib.contextmanager
def counting() -> Iterator[Counter]:
    """Count the transfers that are made inside. Torch's are seen on this thread only."""
    counter = Counter()
    watched = [
        (wp, "copy", _of_copy),
        (wp, "capture_if", _of_condition),
        (wp, "capture_while", _of_condition),
        (wp, "from_dlpack", _of_dlpack),
        (wp.array, "_init_from_data", _of_new_array),
        (wp.array, "to", _of_move),
        (wp.array, "fill_", _of_fill),
        (torch, "from_dlpack", _of_dlpack),
    ]
    with contextlib.ExitStack() as stack:
        for owner, name, direction_of in watched:
            stack.enter_context(mock.patch.object(owner, name, counter.once(getattr(owner, name), direction_of)))
        stack.enter_context(_TorchCalls(counter))
        stack.enter_context(_TorchOperations(counter))
        yield counter
