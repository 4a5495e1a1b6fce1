"""The process's one OpenGL context, which needs no display and no environment variable."""

from __future__ import annotations

import contextlib
import ctypes.util
import functools
import importlib.util
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from strands_robots.core.errors import UnavailableError, describe_error

_CURE = (
    "Install one: on Debian or Ubuntu, apt-get install libegl1 libgl1 libgl1-mesa-dri (or libosmesa6); "
    "on Fedora, dnf install mesa-libEGL mesa-dri-drivers. Physics runs without it."
)
_lock = threading.RLock()


@contextlib.contextmanager
def current() -> Iterator[None]:
    """Lend the context to the calling thread, and give back whichever that thread had before."""
    with _lock:
        context = _context()
        if isinstance(context, str):
            raise UnavailableError(f"Rendering needs an OpenGL library, and {context}. {_CURE}")
        with context.as_current():
            yield


@functools.cache
def _context() -> Any:
    """The context, or why there is none."""
    module = _module()
    if module is None:
        return "neither EGL nor OSMesa was found"
    _load_tritons_llvm_first()
    try:
        return importlib.import_module(module).GLContext(1, 1)
    except Exception as error:  # PyOpenGL raises AttributeError for a library that it cannot use
        return f"{module} did not start ({describe_error(error)})"


def _load_tritons_llvm_first() -> None:
    """Mesa makes its LLVM's symbols global. Triton, which torch imports, has its own LLVM and would crash on those."""
    is_too_late = sys.platform == "linux" and hasattr(ctypes.CDLL(None), "LLVMContextCreate")
    spec = None if is_too_late or "triton" in sys.modules else importlib.util.find_spec("triton")
    for library in Path(spec.origin).parent.glob("_C/libtriton.so") if spec and spec.origin else ():
        with contextlib.suppress(OSError):
            ctypes.CDLL(str(library))


def _module() -> str | None:
    if os.environ.get("MUJOCO_GL") or not sys.platform.startswith("linux"):
        return "mujoco"
    if (chosen := os.environ.get("PYOPENGL_PLATFORM", "").lower()) in ("egl", "osmesa"):
        return f"mujoco.{chosen}"
    egl = ctypes.util.find_library("EGL")
    osmesa = ctypes.util.find_library("OSMesa")
    if egl and (not osmesa or _egl_starts()):
        return "mujoco.egl"
    return "mujoco.osmesa" if osmesa else None


def _egl_starts() -> bool:
    """Tried in another process, because PyOpenGL keeps the first platform that it loads."""
    probe = [sys.executable, "-c", "import mujoco.egl; mujoco.egl.GLContext(1, 1).free()"]
    return subprocess.run(probe, capture_output=True, check=False).returncode == 0
