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
from strands_robots.evaluation.fingerprint import differences
from strands_robots.evaluation.imports import places_of
from strands_robots.evaluation.log import Entry, make_entry
from strands_robots.evaluation.setup import Evaluator, Setup
from strands_robots.evaluation.watchdog import watchdog
from strands_robots.simulation.factory import load_backend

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


def work(job: Job, indices: Sequence[int]) -> Iterator[dict[str, Any]]:
    """One task: its entries, and then its report. It has one core, so an engine that takes `num_threads` gets one."""
    ended = queue.SimpleQueue[Entry | None]()
    try:
        with _surroundings(job) as setup:
            evaluator = Evaluator(setup)
            if changes := "; ".join(differences(job.facts, evaluator.fingerprint().facts)):
                raise StateError(f"A worker differs from the machine that started the run: {changes}.")
            threaded = "num_threads" in inspect.signature(load_backend(evaluator.backend)).parameters
            defaults = {"num_threads": 1} if threaded else {}
            with evaluator.opened(**defaults) as sim, watchdog(sim, job.timeout), ThreadPoolExecutor(1) as pool:
                running = pool.submit(
                    evaluator.run,
                    indices,
                    num_envs=job.num_envs,
                    on_episode=lambda *episode: ended.put(make_entry(*episode, whole=job.whole_traces)),
                )
                running.add_done_callback(lambda _: ended.put(None))
                while entry := ended.get():
                    yield entry
                report = running.result()
    except (StrandsRobotsError, OSError) as error:
        report = {"error": str(error)}
    yield report | {"episodes": []}


@contextlib.contextmanager
def _surroundings(job: Job) -> Iterator[Setup]:
    """The starter's working directory; or, where this machine lacks its files, a copy of them."""
    if job.folder.is_dir() and all(path.is_file() for path in job.files):
        with contextlib.chdir(job.folder):
            yield job.setup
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
            yield dataclasses.replace(setup, **named, policy_option=list(map(rewritten, setup.policy_option)))


@contextlib.contextmanager
def _imports_forgotten(folder: str) -> Iterator[None]:
    """The next task in this process has another copy, and must import from that."""
    try:
        yield
    finally:
        for name, module in list(sys.modules.items()):
            spec = inspect.getattr_static(module, "__spec__", None)  # a lazy module would load on a plain getattr
            if any(place.startswith(folder) for place in places_of(spec if isinstance(spec, ModuleSpec) else None)):
                del sys.modules[name]
        sys.path[:] = [entry for entry in sys.path if not entry.startswith(folder)]
