"""Adds files to a dataset's folder so that a crash at any moment leaves every earlier episode readable."""

from __future__ import annotations

import contextlib
import os
import shutil
from pathlib import Path

from filelock import FileLock, Timeout

from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.recording.files import INFO

_WORK = ".recording"


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Journal:
    """New files are written under `draft`. One rename commits them, and then each is moved to its place.

    If that is cut short, the next journal on this folder finishes it. One process at a time may have one.
    """

    def __init__(self, root: Path) -> None:
        self._root, self._work = root, root / _WORK
        self.draft, self._ready = self._work / "draft", self._work / "ready"
        ours = (root / INFO).exists() or self._work.exists()
        if not ours and root.is_dir() and any(not path.name.startswith(".") for path in root.iterdir()):
            raise ArgumentError(f"{root} holds files and is no LeRobot dataset, so it is left alone.")
        self._work.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self._work / "lock", thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise StateError(f"Another recording is writing to {root}.") from None
        self._apply()
        self.drop_draft()

    def commit(self) -> None:
        """Make the draft part of the dataset."""
        for path in filter(Path.is_file, self.draft.rglob("*")):
            _sync(path)
            (self._root / path.relative_to(self.draft)).parent.mkdir(parents=True, exist_ok=True)  # while it may fail
        self.draft.rename(self._ready)
        self._apply()

    def _apply(self) -> None:
        """What refers to a file comes after it: videos and data, then the episode's row, then the totals."""

        def order(path: Path) -> tuple[bool, bool, bool]:
            return path == INFO, path.parts[:2] == ("meta", "episodes"), path.parts[0] == "data"

        for path in sorted((p.relative_to(self._ready) for p in self._ready.rglob("*") if p.is_file()), key=order):
            (self._ready / path).replace(self._root / path)
        shutil.rmtree(self._ready, ignore_errors=True)

    def drop_draft(self) -> None:
        """Forget what was not committed."""
        shutil.rmtree(self.draft, ignore_errors=True)

    def erase_dataset(self) -> None:
        """Only LeRobot's own folders go."""
        for name in ("videos", "images", "data", "meta"):
            if (self._root / name).exists():
                shutil.rmtree(self._root / name)

    def close(self) -> None:
        """A folder that got no episode is removed, since LeRobot could not open it."""
        self.drop_draft()
        if not self._ready.exists():
            shutil.rmtree(self._work, ignore_errors=True)
        self._lock.release()
        if not (self._root / INFO).exists():
            for folder, _, _ in os.walk(self._root, topdown=False):
                with contextlib.suppress(OSError):
                    Path(folder).rmdir()
