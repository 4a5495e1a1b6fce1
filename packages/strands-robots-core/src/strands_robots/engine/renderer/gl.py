"""The process's OpenGL contexts, which need no display and no environment variable."""

from __future__ import annotations

import contextlib
import ctypes.util
import functools
import importlib.util
import os
import re
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from strands_robots.core.errors import UnavailableError, describe_error
from strands_robots.core.machine import usable_cores

_CURE = (
    "Install one: on Debian or Ubuntu, apt-get install libegl1 libgl1 libgl1-mesa-dri (or libosmesa6); "
    "on Fedora, dnf install mesa-libEGL mesa-dri-drivers. Physics runs without it."
)
_FORKED = (
    "This process was forked from one that had already drawn, and OpenGL does not survive that. "
    "Start it with multiprocessing's method 'spawn' or 'forkserver'."
)
_MOST_CONTEXTS = 8
"""A fifth of a frame's time holds Python's lock, so more would wait for it. Mesa's own threads use the other cores."""
_SHARED_BY_THREADS = ("mujoco.egl", "mujoco.osmesa")
"""The modules whose contexts any thread may make."""
_THREAD_SAFE_MESA = (23, 2)
"""In older ones, `lp_scene_add_resource_reference` takes no lock, and two contexts that draw at once can crash."""


class _Slot:
    """A context, which is made when it is first used."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.context: Any = None
        """Or why there is none."""
        self.users = 0
        self.chores: deque[Callable[[], None]] = deque()


_slots = [_Slot() for _ in range(_MOST_CONTEXTS)]
_was_forked = threading.Event()


def _note_fork() -> None:
    """The driver's threads are not in the child, so a call to it would wait for ever."""
    if any(slot.context and not isinstance(slot.context, str) for slot in _slots):
        _was_forked.set()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_note_fork)


@contextlib.contextmanager
def current(index: int = 0) -> Iterator[None]:
    """Lend a context to the calling thread, and give back whichever that thread had before."""
    if _was_forked.is_set():
        raise UnavailableError(_FORKED)
    slot = _slots[index]
    with slot.lock:
        slot.context = slot.context or _new_context()
        if isinstance(slot.context, str):
            raise UnavailableError(f"Rendering needs an OpenGL library, and {slot.context}. {_CURE}")
        with slot.context.as_current():
            slot.users += 1
            try:
                yield
            finally:
                while slot.users == 1 and slot.chores:
                    slot.chores.popleft()()
                slot.users -= 1


def require() -> None:
    """Raise `UnavailableError` if the machine has no OpenGL."""
    has_context = _slots[0].context and not isinstance(_slots[0].context, str)
    if not has_context or _was_forked.is_set():  # otherwise do not wait for whoever is drawing
        with current():
            pass


def when_idle(index: int, chore: Callable[[], None]) -> None:
    """Call `chore` in a context: now, or else when its user is done. A finalizer may call this, as it never waits."""
    if _was_forked.is_set():
        return
    slot = _slots[index]
    slot.chores.append(chore)
    if slot.lock.acquire(blocking=False):
        try:
            with current(index):
                pass
        finally:
            slot.lock.release()


@functools.cache
def is_software() -> bool:
    """Whether the CPU does the drawing. It decides how fast frames are made, and never what they show."""
    with current():
        from OpenGL import GL

        return any(name in GL.glGetString(GL.GL_RENDERER) for name in (b"llvmpipe", b"softpipe"))


@functools.cache
def mesa_version() -> tuple[int, ...]:
    """The major and the minor number, or nothing for another driver."""
    with current():
        from OpenGL import GL

        found = re.search(rb"Mesa (\d+)\.(\d+)", GL.glGetString(GL.GL_VERSION))
    return tuple(map(int, found.groups())) if found else ()


def useful_contexts() -> int:
    """How many threads should draw at once. In software, each context transforms its vertices on one core."""
    is_safe = mesa_version() >= _THREAD_SAFE_MESA and type(_slots[0].context).__module__ in _SHARED_BY_THREADS
    if is_software() and is_safe:
        return min(usable_cores(), _MOST_CONTEXTS)
    return 1


def _new_context() -> Any:
    """Or why there is none."""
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


@functools.cache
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
