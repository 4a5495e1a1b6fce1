"""How every file and folder is written: whole or not at all, and the old one goes only once the new one exists.

Something new is written aside, synced to disk, and renamed into place. `PendingFile` does so for one file, and
`Transaction` for several that belong together.
"""

from __future__ import annotations

import contextlib
import errno
import itertools
import json
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from strands_robots.core.errors import ArgumentError, StateError

STOP_SIGNALS = tuple(getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name))
WORK_FOLDER = ".writing"
_PLAN = ".plan.json"


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and SIGTERM until the block is over."""
    arrived: list[int] = []
    try:
        with contextlib.ExitStack() as stack:
            for number in STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ():
                if (handler := signal.getsignal(number)) is not None:  # None is a handler that Python cannot put back
                    stack.callback(signal.signal, number, handler)
                    signal.signal(number, lambda number, _: arrived.append(number))
            yield
    finally:
        for number in arrived[:1]:
            signal.raise_signal(number)


def _sync(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


class PendingFile:
    """Write to `path`, a hidden file with the same suffix. `publish` makes it the `target`."""

    def __init__(self, target: Path) -> None:
        self._target = Path(os.path.realpath(target))  # a link goes on pointing at the file
        if self._target.is_dir():
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(target))
        self.path = self._target.with_name(f".partial-{os.urandom(6).hex()}{target.suffix}")

    def publish(self) -> None:
        """Replace the target."""
        _sync(self.path)
        self.path.replace(self._target)

    def discard(self) -> None:
        """Remove what was not published."""
        self.path.unlink(missing_ok=True)


@contextlib.contextmanager
def whole_file(target: Path) -> Iterator[Path]:
    """Gives a path to write to, which becomes `target` if the block ends well."""
    pending = PendingFile(target)
    try:
        yield pending.path
        pending.publish()
    finally:
        pending.discard()


def append_whole(path: Path, size: int, data: bytes) -> None:
    """Add to the first `size` bytes of a file. If that fails, the file is cut back to them."""
    with uninterrupted():
        try:
            with path.open("ab") as file:
                file.truncate(size)
                file.write(data)
            _sync(path)
        except OSError:
            os.truncate(path, size)
            raise


class Transaction:
    """The one writer of a folder. New files go under `draft`, and `commit` makes them all part of the folder.

    One rename decides a commit, and then each file is moved to its place. If that is cut short, whoever opens the
    folder next finishes it. A new folder that gets nothing is removed again by `close`.
    """

    def __init__(self, root: Path, work_folder: str = WORK_FOLDER) -> None:
        from filelock import FileLock, Timeout

        self.root = root.absolute()
        self._work = self.root / work_folder
        self.draft = self._work / "draft"
        self._ready = self._work / "ready"
        self._made = list(itertools.takewhile(lambda folder: not folder.exists(), (self.root, *self.root.parents)))
        if any(path.is_symlink() for path in (self._work, self._ready)):
            raise ArgumentError(f"{self._work} holds a link, which strands-robots did not make. Remove it.")
        self._work.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self._work / "lock", thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise StateError(f"Another recording, evaluation or training is writing to {root}.") from None
        try:
            self._apply()
            self.drop_draft()
        except BaseException:
            self._lock.release()
            raise

    def __enter__(self) -> Transaction:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def new_file(self, target: Path) -> Path:
        """Where to write what is to become `target`, a path in the folder."""
        path = self.draft / target.absolute().relative_to(self.root)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def scratch(self) -> Path:
        """A folder for files that may be moved into the draft later. It goes with `close`."""
        (self._work / "scratch").mkdir(exist_ok=True)
        return self._work / "scratch"

    def commit(self, *, removing: Iterable[Path] = (), order: Callable[[Path], Any] = str) -> None:
        """Make the draft part of the folder, and remove the files and folders `removing`.

        Files appear sorted by `order` of their relative paths, so that one that refers to others can come last.
        """
        files = [path.relative_to(self.draft) for path in self.draft.rglob("*") if path.is_file()]
        removed = [path.absolute().relative_to(self.root) for path in removing]
        try:
            for file in files:
                _sync(self.draft / file)
                self._make_room(file)
            plan = {"remove": list(map(str, removed)), "add": list(map(str, sorted(files, key=order)))}
            self.new_file(self.root / _PLAN).write_text(json.dumps(plan), encoding="utf-8")
            _sync(self.draft / _PLAN)
            with uninterrupted():
                self._apply()  # a commit before this one may have failed halfway
                self.draft.rename(self._ready)
                self._apply()
        finally:
            self.drop_draft()

    def _make_room(self, file: Path) -> None:
        """Fail while that still changes nothing."""
        target = self.root / file
        if target.is_dir() and not target.is_symlink():
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(target))
        target.parent.mkdir(parents=True, exist_ok=True)

    def _apply(self) -> None:
        """Carry out a decided commit, from wherever it stopped."""
        if not self._ready.exists():
            return
        plan = self._read_plan()
        trash = self._work / "trash"
        removed = self._ready / ".removed"  # once this is there, what lies at those paths is new
        if plan["remove"] and not removed.exists():
            trash.mkdir(exist_ok=True)
            for name in plan["remove"]:
                if os.path.lexists(self.root / name):
                    (self.root / name).rename(trash / os.urandom(8).hex())
            removed.mkdir()
        for name in plan["add"]:
            if (self._ready / name).exists():
                (self.root / name).parent.mkdir(parents=True, exist_ok=True)
                (self._ready / name).replace(self.root / name)
        trash.mkdir(exist_ok=True)
        self._ready.rename(trash / os.urandom(8).hex())
        _remove_tree(trash)

    def _read_plan(self) -> dict[str, list[str]]:
        if not (self._ready / _PLAN).exists():  # release 0.1 wrote none
            files = (path.relative_to(self._ready) for path in self._ready.rglob("*") if path.is_file())
            return {"remove": [], "add": list(map(str, files))}
        try:
            plan = json.loads((self._ready / _PLAN).read_bytes())
            removed = [Path(name) for name in plan["remove"]]
            named = [*removed, *map(Path, plan["add"])]
        except (ValueError, KeyError, TypeError):
            raise ArgumentError(f"{self._ready / _PLAN} is damaged. Remove {self._work}.") from None
        root = self.root.resolve()
        climbs = any(name.is_absolute() or ".." in name.parts for name in named)
        if climbs or not all((root / name).parent.resolve().is_relative_to(root) for name in removed):
            raise ArgumentError(f"{self._ready / _PLAN} names a file outside {self.root}. Remove {self._work}.")
        return dict(plan)

    def drop_draft(self) -> None:
        """Forget what was not committed."""
        _remove_tree(self.draft)

    def close(self) -> None:
        """Let go of the folder."""
        with uninterrupted():
            with contextlib.suppress(OSError):  # `commit` has raised it; the next writer or reader tries again
                self._apply()
            if not self._ready.exists():
                _remove_tree(self._work)
            self._lock.release()
            self._remove_if_empty()

    def _remove_if_empty(self) -> None:
        if not self._made or any(files for _, _, files in os.walk(self.root)):
            return
        with contextlib.suppress(OSError):
            for folder, _, _ in os.walk(self.root, topdown=False):
                Path(folder).rmdir()
            for parent in self._made[1:]:
                parent.rmdir()


def finish_writing(root: Path, work_folder: str = WORK_FOLDER) -> None:
    """Before reading a folder: finish a commit that a killed writer had decided. A live writer finishes its own."""
    if (root / work_folder / "ready").exists():
        with contextlib.suppress(StateError):
            Transaction(root, work_folder).close()


def _remove_tree(folder: Path) -> None:
    import shutil  # here, since it loads three compression libraries

    shutil.rmtree(folder, ignore_errors=True)
