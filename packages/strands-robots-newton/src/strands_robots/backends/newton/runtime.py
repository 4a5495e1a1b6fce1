"""Sets Warp up: no gradients, no chatter on standard output, and a word when it compiles."""

from __future__ import annotations

import ctypes
import functools
import logging
import sys
import threading
import warnings
from collections.abc import Callable
from typing import Any

import warp as wp

from strands_robots.core import checks
from strands_robots.core.errors import UnavailableError

logger = logging.getLogger(__name__)

lock = threading.RLock()
"""Warp's current device and graph capture are the process's, so all engines take turns."""

_CUDA_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_NON_BLOCKING = 1  # CU_STREAM_NON_BLOCKING


class _Log:
    """Warp reports each kernel module that it loads, and says whether it had to compile it."""

    told = False

    def debug(self, message: str) -> None:
        logger.debug(message)

    def info(self, message: str) -> None:
        logger.debug(message)
        if "(compiled)" in message and not self.told:
            self.told = True
            print(
                "Newton is compiling kernels. The first time takes minutes, and a new size of scene some seconds; "
                f"they are kept in {wp.config.kernel_cache_dir}.",
                file=sys.stderr,
            )

    def warning(self, message: str, category: Any = None, stacklevel: int = 1) -> None:
        warnings.warn(message, category, stacklevel=stacklevel + 1)

    def error(self, message: str) -> None:
        logger.error(message)


@functools.cache
def _start() -> None:
    wp.config.enable_backward = False  # halves the time to compile
    if type(wp.get_logger()).__module__.startswith("warp."):  # leave a logger of the user's own
        wp.set_logger(_Log())
    wp.init()


def pick_device(name: str | None) -> str:
    """A device's full name; for None, the first CUDA device, or else the CPU."""
    with lock:
        _start()
        if name is None:
            return str(wp.get_preferred_device())
        devices = [str(device) for device in wp.get_devices()]
        return checks.choice("device", "cuda:0" if name == "cuda" else name, devices)


def free_bytes_on(device: str) -> int:
    """A CUDA device's free memory."""
    with lock:
        return int(wp.get_device(device).free_memory)


def capture(work: Callable[[], None]) -> Any:
    """The graph of what `work` launches on the current device. Nothing runs."""
    device = wp.get_device()
    stream = _capture_stream(device.alias) if device.is_cuda else None
    with wp.ScopedStream(stream, sync_enter=False), wp.ScopedCapture() as captured:
        work()
    return captured.graph


@functools.cache
def _capture_stream(device: str) -> Any:
    """A non-blocking stream, which Warp cannot make. Call it with the device current.

    While a blocking stream captures, any thread's use of CUDA's default stream, which is torch's, fails and spoils the
    capture. Graphs are still launched on Warp's own stream, which blocks, and so stay in order with torch's work.
    """
    handle = ctypes.c_void_p()
    if status := ctypes.CDLL(_CUDA_DRIVER).cuStreamCreate(ctypes.byref(handle), _NON_BLOCKING):
        raise UnavailableError(f"CUDA could not make a stream on {device}: error {status}.")
    return wp.Stream(device, cuda_stream=handle.value)
