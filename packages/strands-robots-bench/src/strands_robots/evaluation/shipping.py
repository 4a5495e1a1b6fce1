"""Takes the user's code and files to Ray workers that do not share the starter's file system."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import re
import uuid
import zipfile
from collections.abc import Collection, Sequence
from pathlib import Path

from strands_robots.core.errors import ArgumentError
from strands_robots.core.files import whole_file
from strands_robots.evaluation.evidence import WRITTEN
from strands_robots.evaluation.setup import Evaluator, Setup
from strands_robots.providers.lerobot import checkpoint
from strands_robots.simulation.policy_runner import PolicyRequest

MAX_ARCHIVE_BYTES = 200 * 2**20
"""Ray refuses a `working_dir` of 512 MiB, and warns from half of that."""
_ABSOLUTE = re.compile(r"(?:^|(?<==))/.*?(?=:\w+=|$)")
"""A path that a command line's word begins with, or gives to an option."""


@dataclasses.dataclass(frozen=True)
class Shipment:
    """Ray unpacks the job's `working_dir` on each machine. Its folder `root` stands for the starter's `/`."""

    root: str
    """No other job has it, so no job meets the files that another's policy wrote."""
    home: Path
    """The starter's working directory."""
    paths: Collection[Path]
    oversized: dict[Path, bytes]
    """The files that the archive has no room for. They travel through Ray's object store."""

    def receive(self, setup: Setup) -> tuple[Setup, Path, str]:
        """On a worker: the set-up as it reads here, the directory to run it in, and what its paths are prefixed by.

        A machine that has the starter's files uses those.
        """
        if self.home.is_dir() and all(path.is_file() for path in self.paths):
            return setup, self.home, ""
        root = Path.cwd() / self.root
        for path, content in self.oversized.items():
            copy = _under(root, path)
            if not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                with whole_file(copy) as draft:  # other tasks on this machine may be at it too
                    draft.write_bytes(content)
        home = _under(root, self.home)
        home.mkdir(parents=True, exist_ok=True)
        return _with_paths_under(str(root), setup), home, str(root)


def pack(evaluators: Sequence[Evaluator], archive: Path) -> tuple[Shipment, dict[str, str]]:
    """Write the zip file `archive`. Returns the shipment, and the `runtime_env` to give to `ray.init`."""
    paths = {path for evaluator in evaluators for path in evaluator.fingerprint.files if path.is_file()}
    for evaluator in {evaluator.evidence: evaluator for evaluator in evaluators}.values():  # one of a suite's tasks
        paths |= _files_to_ship(evaluator)
    root = f"starter-{uuid.uuid4().hex}"
    may_set_working_dir = not _submitted_with_working_dir()
    room = MAX_ARCHIVE_BYTES if may_set_working_dir else -1
    oversized = {}
    with zipfile.ZipFile(archive, "w", strict_timestamps=False) as zipped:
        zipped.mkdir(root)
        for size, path in sorted((path.stat().st_size, path) for path in paths):
            room -= size
            if room >= 0:
                zipped.write(path, _under(Path(root), path))
            else:
                oversized[path] = path.read_bytes()
    runtime_env = {"working_dir": str(archive)} if may_set_working_dir else {}
    return Shipment(root, evaluators[0].home, paths, oversized), runtime_env


def _files_to_ship(evaluator: Evaluator) -> set[Path]:
    """Those that the set-up names, and those in the working directory that the policy loads."""
    named = evaluator.fingerprint.files
    policy = evaluator.policy
    if isinstance(policy, PolicyRequest) and policy.provider in checkpoint.PATH_OPTIONS:  # it would stay loaded here
        with contextlib.chdir(evaluator.home), contextlib.suppress(ArgumentError):  # the workers say what is wrong
            named |= checkpoint.dataset_files(policy.provider, policy.config)
    else:
        with contextlib.suppress(Exception):  # it may need a GPU that only the workers have; they say what is wrong
            evaluator.load_policy()
        evaluator.unload_policy()
    evaluator.evidence.take()
    read = (Path(key) for key, content in evaluator.evidence.files.items() if content != WRITTEN)
    loaded = {evaluator.home / path for path in read if not path.is_absolute() and not _is_hidden(path)}
    return {path for path in named | loaded if path.is_file()}


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _submitted_with_working_dir() -> bool:
    """Under `ray job submit --working-dir`, Ray refuses a second one."""
    job_config = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}"))
    return "working_dir" in (job_config.get("runtime_env") or {})


def _under(root: Path, absolute: Path) -> Path:
    return root.joinpath(*absolute.parts[1:])


def _with_paths_under(root: str, setup: Setup) -> Setup:
    def shipped(path: re.Match[str]) -> str:
        return root + path[0] if os.path.exists(root + path[0]) else path[0]  # noqa: PTH110 (any text is safe here)

    return dataclasses.replace(
        setup,
        benchmark=_ABSOLUTE.sub(shipped, setup.benchmark),
        robot=setup.robot and _ABSOLUTE.sub(shipped, setup.robot),
        policy=_ABSOLUTE.sub(shipped, setup.policy),
        policy_option=[_ABSOLUTE.sub(shipped, option) for option in setup.policy_option],
    )
