"""What a Ray worker does with one share of an evaluation."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import os
import queue
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from strands_robots.core.errors import StateError, StrandsRobotsError
from strands_robots.evaluation.evidence import WRITTEN
from strands_robots.evaluation.fingerprint import differences
from strands_robots.evaluation.log import Entry
from strands_robots.evaluation.setup import Evaluator, Setup

_ABSOLUTE = re.compile(r"(?:^|(?<==))/.*?(?=:\w+=|$)")
"""A path that a command line's word begins with, or gives to an option."""


@dataclasses.dataclass(frozen=True)
class Job:
    """All that a worker needs."""

    setup: Setup
    facts: dict[str, Any]
    folder: Path
    files: dict[Path, bytes]
    num_envs: int | None
    timeout: float
    whole_traces: bool


def make_job(evaluator: Evaluator, *, whole_traces: bool) -> Job:
    """It takes along the files that the set-up names, and those in the working directory that the policy loads."""
    fingerprint, home = evaluator.fingerprint, evaluator.home
    with contextlib.suppress(Exception):  # it may need a GPU that only the workers have; they say what is wrong
        evaluator.load_policy()
    evaluator.unload_policy()
    evaluator.evidence.take()
    read = (Path(key) for key, content in evaluator.evidence.files.items() if content != WRITTEN)
    loaded = {home / path for path in read if not path.is_absolute() and not _is_hidden(path)}
    files = {path: path.read_bytes() for path in fingerprint.files | loaded if path.is_file()}
    return Job(evaluator.setup, fingerprint.facts, home, files, evaluator.num_envs, evaluator.timeout, whole_traces)


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def work(job: Job, indices: Sequence[int]) -> Iterator[dict[str, Any]]:
    """One task: its entries, and then its report. It has one core, so an engine that takes `num_threads` gets one."""
    ended = queue.SimpleQueue[Entry | None]()
    try:
        with _surroundings(job) as (setup, root):
            evaluator = Evaluator(setup, job.timeout, job.num_envs)
            if changes := "; ".join(differences(job.facts, evaluator.fingerprint.facts)):
                raise StateError(f"A worker differs from the machine that started the run: {changes}.")
            threaded = "num_threads" in inspect.signature(evaluator.engine_class).parameters
            defaults = {"num_threads": 1} if threaded else {}
            with evaluator.opened(**defaults), evaluator.evidence.paused(), ThreadPoolExecutor(1) as pool:
                running = pool.submit(evaluator.stream, indices, ended.put, whole_traces=job.whole_traces)
                running.add_done_callback(lambda _: ended.put(None))
                while entry := ended.get():
                    files = {key.removeprefix(root): content for key, content in entry["policy_files"].items()}
                    yield entry | {"policy_files": files}
                report = running.result()
    except (StrandsRobotsError, OSError) as error:
        report = {"error": str(error)}
    yield report | {"episodes": []}


@contextlib.contextmanager
def _surroundings(job: Job) -> Iterator[tuple[Setup, str]]:
    """The starter's working directory; or, where this machine lacks its files, a copy of them and the copy's root."""
    if job.folder.is_dir() and all(path.is_file() for path in job.files):
        with contextlib.chdir(job.folder):
            yield job.setup, ""
        return
    with tempfile.TemporaryDirectory() as root:

        def moved(path: Path) -> Path:
            return Path(root, *path.parts[1:])

        for path, content in job.files.items():
            moved(path).parent.mkdir(parents=True, exist_ok=True)
            moved(path).write_bytes(content)
        moved(job.folder).mkdir(parents=True, exist_ok=True)

        def rewritten(words: str) -> str:
            return _ABSOLUTE.sub(lambda path: root + path[0] if os.path.exists(root + path[0]) else path[0], words)  # noqa: PTH110

        setup = job.setup
        named: dict[str, Any] = {
            key: rewritten(text) for key in ("benchmark", "robot", "policy") if (text := getattr(setup, key))
        }
        with contextlib.chdir(moved(job.folder)), _imports_forgotten(root):
            yield dataclasses.replace(setup, **named, policy_option=list(map(rewritten, setup.policy_option))), root


@contextlib.contextmanager
def _imports_forgotten(folder: str) -> Iterator[None]:
    """The next task in this process has another copy, and must import from that."""
    try:
        yield
    finally:
        for name, module in list(sys.modules.items()):
            spec = inspect.getattr_static(module, "__spec__", None)  # a lazy module would load on a plain getattr
            if any(place.startswith(folder) for place in _places_of(spec)):
                del sys.modules[name]
        sys.path[:] = [entry for entry in sys.path if not entry.startswith(folder)]


def _places_of(spec: object) -> list[str]:
    """A package's folders, or a module's file."""
    if not isinstance(spec, ModuleSpec):
        return []
    return list(spec.submodule_search_locations or filter(None, [spec.origin]))
