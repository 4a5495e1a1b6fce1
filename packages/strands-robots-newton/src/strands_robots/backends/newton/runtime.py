"""Sets Warp up: no gradients, no chatter on standard output, and a word when it compiles."""

from __future__ import annotations

import functools
import logging
import sys
import threading
import warnings
from typing import Any

import warp as wp

from strands_robots.core import checks

logger = logging.getLogger(__name__)

lock = threading.RLock()
"""Warp's current device and graph capture are the process's, so all engines take turns."""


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
