"""The folder that an evaluation leaves its episodes, report and videos in."""

from __future__ import annotations

import contextlib
import copy
import itertools
import json
import re
import time
from pathlib import Path
from typing import Any

from strands_robots.core.errors import ArgumentError
from strands_robots.core.files import Transaction, uninterrupted
from strands_robots.evaluation import stored
from strands_robots.evaluation.keys import without_key
from strands_robots.evaluation.log import FORMAT_VERSION, LOG, Entry, EpisodeLog, check_setup
from strands_robots.evaluation.page import is_our_page
from strands_robots.evaluation.resume import CURE, require_same_setup
from strands_robots.evaluation.rules import Rule
from strands_robots.evaluation.stored import HEADER_KEYS, PAGE, REPORT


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


def as_json(fields: dict[str, Any]) -> str:
    """As our files and `--json` have it."""
    return json.dumps(fields, indent=2)


def require_own_page(folder: Path) -> None:
    """Refuse to replace a `report.html` that someone else wrote."""
    if (folder / PAGE).exists() and not is_our_page(folder / PAGE):
        raise ArgumentError(f"strands-robots did not write {folder / PAGE}. To replace it, pass --overwrite.")


def results_in(folder: Path, name: str) -> list[Path]:
    """What `--overwrite` replaces: the files of an evaluation of `name`, or of the benchmark that the folder has."""
    names = [name]
    with contextlib.suppress(ArgumentError, OSError):  # damaged results may be replaced too
        names.append(stored.read_run(folder).report["benchmark"])
    videos = [video for name in dict.fromkeys(names) for video in _videos(folder, file_stem(name))]
    return [*(folder / file for file in (LOG, REPORT, PAGE) if (folder / file).exists()), *videos]


def _videos(folder: Path, stem: str) -> list[Path]:
    named = re.compile(rf"{re.escape(stem)}_ep\d+(_again|_unfinished)?\.mp4")
    return sorted(path for path in folder.glob("*.mp4") if named.fullmatch(path.name))


class Output:
    """A folder that one command holds. What it is to replace stays until the first new result is there."""

    def __init__(self, path: Path, transaction: Transaction) -> None:
        self.path = path
        """As the user typed it."""
        self.root = transaction.root
        self.transaction = transaction
        self.obsolete: list[Path] = []

    def inside(self, name: str) -> Output:
        """A folder in this one. The two commit together, and share what is `obsolete`, so only add to that."""
        inner = copy.copy(self)
        inner.path = self.path / name
        inner.root = self.root / name
        return inner

    def write(self, target: Path, text: str) -> None:
        """Add a text file to the next commit."""
        self.transaction.new_file(target).write_text(text, encoding="utf-8", errors="backslashreplace")

    def commit(self) -> None:
        """Put what was written in place."""
        obsolete = self.obsolete.copy()
        self.obsolete.clear()
        self.transaction.commit(removing=obsolete)


def save_report(output: Output, folder: Path, run: stored.Run) -> None:
    """Add a run's `report.json` to the next commit."""
    assert run.log
    assert run.log.header
    header = {key: run.log.header[key] for key in HEADER_KEYS if key in run.log.header}
    header["setup"] = run.setup | {"episodes": run.report["n_episodes"]}
    output.write(folder / REPORT, as_json(header | run.report) + "\n")


def _as_stored(setup: dict[str, Any]) -> dict[str, Any]:
    """Options that release 0.1 lacked are there only if they were given, so that its set-ups equal today's."""
    unset = [key for key in ("interface", "horizon", "vary") if setup.get(key) is None]
    return {key: value for key, value in without_key(setup).items() if key not in unset}


class RunFolder:
    """One set-up's results, in an output or in a folder `inside` it."""

    def __init__(self, output: Output, name: str, header: dict[str, Any], *, inside: str = "", overwrite: bool) -> None:
        self.output = output
        self.shown = output.path / inside
        self.path = output.root / inside
        self.header = json.loads(json.dumps({"format_version": FORMAT_VERSION, **header}))
        self.header["setup"] = _as_stored(self.header["setup"])
        self.stem = file_stem(name)
        try:
            self.log = EpisodeLog(self.path / LOG, fresh=overwrite)
        except ArgumentError as error:
            raise ArgumentError(f"{error} {CURE}") from None
        if not overwrite:
            self._require_ours()

    def _require_ours(self) -> None:
        if self.log.header:
            require_same_setup(self.shown, self.log.header, self.header)
        elif videos := _videos(self.path, self.stem):
            raise ArgumentError(f"{self.shown / videos[0].name} is from no evaluation that this folder holds. {CURE}")
        if (self.path / REPORT).exists() and not self._may_replace_report():
            raise ArgumentError(f"{self.shown / REPORT} holds the result of a different evaluation. {CURE}")
        require_own_page(self.path)

    def _may_replace_report(self) -> bool:
        """Only if the log has every episode that it has."""
        try:
            saved = stored.read_ours(self.path / REPORT, "setup")
            setup = {key: value for key, value in check_setup(saved["setup"]).items() if key != "episodes"}
        except ArgumentError:
            return False
        if self.log.header:
            return bool(setup == self.log.header["setup"])
        return saved.get("episodes") == [] or ("episodes" not in saved and setup == self.header["setup"])

    def stored_rule(self) -> Rule | None:
        """The rule that chose how many episodes it holds, if one did."""
        if self.log.header is None:
            return None
        report = self.path / REPORT
        with stored.as_damage(self.shown):
            return Rule.of(stored.read_ours(report) if report.exists() else self.log.header.get("report", {}))

    def video_name(self, episode: int) -> str:
        """The name of an episode's file."""
        return f"{self.stem}_ep{episode}.mp4"

    def has_video(self, episode: int) -> bool:
        """Whether this evaluation has filmed it."""
        return self.log.header is not None and (self.path / self.video_name(episode)).exists()

    def video_options(self) -> dict[str, Any]:
        """For the engine. A video joins the folder only with its episode."""
        return {"path": str(self.output.transaction.scratch() / f"{self.stem}.mp4")}

    def add(self, entry: Entry) -> None:
        """Put an episode on disk for good, with its video if it was filmed."""
        filmed = self._stage_video(entry["record"]["episode"])
        if self.log.header is None:
            self._begin(entry)
            return
        if filmed:
            self.output.commit()
        self.log.add(entry)

    def add_video(self, episode: int, name: str) -> None:
        """Keep a video that belongs to no new episode."""
        self._stage_video(episode, name)
        if self.log.header is None:
            self._begin(None)
        else:
            self.output.commit()

    def keep_unfinished_videos(self) -> None:
        """That of an episode that failed or was stopped may show why. It begins no folder, and replaces no result."""
        videos = list(self.output.transaction.scratch().glob(f"{self.stem}_ep*.mp4"))
        if videos and self.log.header:
            for video in videos:
                video.rename(self.output.transaction.new_file(self.path / f"{video.stem}_unfinished.mp4"))
            self.output.commit()

    def _stage_video(self, episode: int, name: str | None = None) -> bool:
        filmed = self.output.transaction.scratch() / self.video_name(episode)
        if not filmed.exists():
            return False
        filmed.rename(self.output.transaction.new_file(self.path / (name or filmed.name)))
        return True

    def _begin(self, entry: Entry | None) -> None:
        log = EpisodeLog(self.log.path, fresh=True)
        self.output.transaction.new_file(log.path).write_bytes(log.begin(self.header, entry))
        with uninterrupted():
            self.output.commit()
            self.log = log
