"""The folder that an evaluation leaves its episodes, report and videos in."""

from __future__ import annotations

import contextlib
import itertools
import json
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.evaluation.log import CURE, EpisodeLog

FORMAT_VERSION = 1


def file_stem(name: str) -> str:
    """A name as part of a file's."""
    return re.sub(r"[^\w-]+", "_", name)[:80]


def choose_folder(chosen: str | None, name: str) -> Path:
    """`--out`, or a new folder under `runs/`."""
    stem = f"{file_stem(name)}-{time.strftime('%Y%m%d-%H%M%S')}"
    fresh = (Path("runs", stem + (f"-{n}" if n > 1 else "")) for n in itertools.count(1))
    path = Path(chosen).expanduser() if chosen else next(path for path in fresh if not path.exists())
    existing = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
    if not existing.is_dir():
        raise ArgumentError(f"--out needs a folder, and {existing} is a file.")
    return path


@contextlib.contextmanager
def held(path: Path) -> Iterator[None]:
    """Keep other runs out of a folder. If it is new and gets nothing, it is removed again."""
    made = list(itertools.takewhile(lambda folder: not folder.exists(), (path.absolute(), *path.absolute().parents)))
    path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise StateError(f"Another evaluation is writing to {path}.") from None
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()
        with contextlib.suppress(OSError):
            for folder in made:
                folder.rmdir()


def write_whole(path: Path, text: str) -> None:
    """The file is the old one or the new one, never a part."""
    partial = path.with_name(f"{path.name}.partial")
    partial.write_text(text, encoding="utf-8", errors="backslashreplace")
    partial.replace(path)


class OutputFolder:
    """It holds one set-up's results. Make it inside `held`."""

    def __init__(self, path: Path, name: str, setup: dict[str, Any], about: dict[str, Any], *, overwrite: bool) -> None:
        self.path, self.report, self.page = path, path / "report.json", path / "report.html"
        self.stem, self._setup, self._about = file_stem(name), json.loads(json.dumps(setup)), about
        self.log = EpisodeLog(path / "episodes.jsonl", {"setup": setup, **about}, fresh=overwrite)
        if not (overwrite or self.log.records) and self.report.exists() and self._stored_setup() != self._setup:
            raise ArgumentError(f"{self.report} holds the result of a different evaluation. {CURE}")

    def _stored_setup(self) -> object:
        try:
            return {
                key: value for key, value in json.loads(self.report.read_bytes())["setup"].items() if key != "episodes"
            }
        except (ValueError, KeyError, TypeError, AttributeError):
            return None

    def video(self, episode: int | None = None) -> Path:
        """An episode's file; or the name from which core makes those."""
        return self.path / f"{self.stem}{'' if episode is None else f'_ep{episode}'}.mp4"

    def clear(self) -> None:
        """Remove what `overwrite` replaces. Call it once the set-up is known to run."""
        for path in (self.log.path, self.report, self.page, *self.path.glob(f"{self.stem}_ep[0-9]*.mp4")):
            path.unlink(missing_ok=True)

    def save(self, report: dict[str, Any]) -> None:
        """Write `report.json`."""
        setup = self._setup | {"episodes": report["n_episodes"]}
        stored = {"format_version": FORMAT_VERSION, "setup": setup, **self._about, **report}
        write_whole(self.report, json.dumps(stored, indent=2) + "\n")
