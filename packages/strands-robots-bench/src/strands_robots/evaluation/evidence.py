"""Which files a policy is made of, from what it opens. Python tells an audit hook of every file that it opens.

Compiled libraries open files unseen. A replay of stored episodes, which `resume` does, stands in for those.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import re
import site
import stat
import sys
import sysconfig
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any

import strands_robots
from strands_robots.core.datafile import file_sha256

Files = dict[str, str]
"""Each file's SHA-256, or one of the two marks below, by its path from the working directory or else from the root."""

WRITTEN = "written"
"""The policy writes it, so it is no input."""
CHANGING = "changing"
"""It changed while it was in use."""

_SYSTEM = ("/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share")
_SECRET = re.compile(r"\.env(\..*)?|\.netrc|(stored_)?tokens?|credentials(\..*)?|.*\.(pem|key)")
"""A key is no part of an experiment, and not even its hash belongs in results."""
_BYSTANDERS = (
    "linecache",  # it reads the callers' source for a warning or a traceback
    "strands_robots.backends",
    "strands_robots.engine.loader",
    "strands_robots.simulation.policy_runner._video",
)
"""What these modules open is no part of the policy."""
_WRITES = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_TRUNC

_watching: list[Evidence] = []
_thread = threading.local()


@functools.cache
def _listen() -> None:
    """A hook cannot be removed, so there is one for the process."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _watching and event in ("open", "os.rename") and not getattr(_thread, "paused", False):
            path = arguments[0] if event == "open" else arguments[1]
            if not isinstance(path, int):
                with contextlib.suppress(OSError, ValueError):  # the call that was audited will say so itself
                    writes = event == "os.rename" or bool(arguments[2] & _WRITES)
                    _watching[-1].notice(os.fsdecode(path), writes=writes)

    sys.addaudithook(hook)


@functools.cache
def _installed() -> tuple[str, ...]:
    """The folders of the system, of installed packages and of our own, which are known by their versions."""
    python = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders = [*_SYSTEM, *python, *site.getsitepackages(), site.getusersitepackages(), *strands_robots.__path__]
    return tuple(
        f"{spelling(folder)}{os.sep}" for folder in folders for spelling in (os.path.abspath, os.path.realpath)
    )


def is_installed(path: str | Path) -> bool:
    """Whether an absolute path belongs to the system or to an installed package."""
    return str(path).startswith(_installed())


def _stamp(path: str) -> tuple[int, int] | None:
    """What changes when a file does; None if it is no plain file."""
    with contextlib.suppress(OSError):
        status = os.stat(path)  # noqa: PTH116
        return (status.st_mtime_ns, status.st_size) if stat.S_ISREG(status.st_mode) else None
    return None


class Evidence:
    """The files that were named by `add`, or opened inside `watching` by anything but the engine."""

    def __init__(self, home: Path, engine_module: str) -> None:
        self.files: Files = {}
        """All that `take` has given."""
        self._home = home
        self._bystanders = tuple(f"{name}." for name in (*_BYSTANDERS, engine_module) if name != "__main__")
        self._stamps: dict[str, tuple[int, int] | None] = {}
        """By absolute path, as each was when it was first opened; None for one that is written."""
        self._untaken: set[str] = set()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Take note of what any thread opens."""
        _installed()  # it opens files itself
        _listen()
        _watching.append(self)
        try:
            yield
        finally:
            _watching.remove(self)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """What this thread opens meanwhile is our own business."""
        before = getattr(_thread, "paused", False)
        _thread.paused = True
        try:
            yield
        finally:
            _thread.paused = before

    def notice(self, opened: str, *, writes: bool) -> None:
        """A file is about to be opened."""
        path = os.path.abspath(opened)  # noqa: PTH100 (a link is to be followed anew each time)
        if f"{os.sep}__pycache__{os.sep}" in path:
            if writes:
                return
            path = importlib.util.source_from_cache(path)
        if is_installed(path) or not self._is_the_policys():
            return
        if writes:
            self._note(path, None)
        else:
            self.add([path])

    def _is_the_policys(self) -> bool:
        frame: FrameType | None = sys._getframe()
        while frame:
            if f"{frame.f_globals.get('__name__')}.".startswith(self._bystanders):
                return False
            frame = frame.f_back
        return True

    def add(self, paths: Iterable[str | Path]) -> None:
        """These absolute paths are inputs of the policy, unless it writes them."""
        for path in map(str, paths):
            stamp = _stamp(path)
            if stamp is None or _SECRET.fullmatch(Path(path).name):
                continue
            if path not in self._stamps:
                self._note(path, stamp)
            elif self._stamps[path] not in (None, stamp):
                self._untaken.add(path)

    def _note(self, path: str, stamp: tuple[int, int] | None) -> None:
        if self._stamps.get(path, ()) != stamp:
            self._stamps[path] = stamp
            self._untaken.add(path)

    def take(self) -> Files:
        """What is new since the last call."""
        found: Files = {}
        with self.paused():
            while self._untaken:
                path = self._untaken.pop()
                if (content := self._content(path)) is not None:
                    found[self.key(Path(path))] = content
        self.files |= found
        return found

    def _content(self, path: str) -> str | None:
        """None for a file that is gone, such as a temporary one."""
        if _stamp(path) is None:
            del self._stamps[path]
            return None
        if self._stamps[path] is None:
            return WRITTEN
        digest = content_of(Path(path))
        return digest if _stamp(path) == self._stamps[path] else CHANGING

    def key(self, path: Path) -> str:
        """An absolute path as `Files` has it."""
        return str(path.relative_to(self._home) if path.is_relative_to(self._home) else path)


def content_of(path: Path) -> str | None:
    """A file's SHA-256; None if it cannot be read."""
    with contextlib.suppress(OSError):
        return file_sha256(path) if path.is_file() else None
    return None
