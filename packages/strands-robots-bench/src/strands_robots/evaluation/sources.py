"""The files that a benchmark, a robot and a policy are made of."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader import load_scene, model_files
from strands_robots.engine.loader.meshes import mesh_files
from strands_robots.evaluation import references
from strands_robots.evaluation.evidence import is_installed
from strands_robots.policies import Policy
from strands_robots.policies.factory import provider_class
from strands_robots.providers.lerobot import checkpoint
from strands_robots.recording import require_lerobot
from strands_robots.simulation import BenchmarkProtocol, DeclarativeBenchmark
from strands_robots.simulation.benchmark_spec import file_references
from strands_robots.simulation.model_registry import find_robot, resolve_model
from strands_robots.simulation.policy_runner import PolicyRequest

_NO_INPUT = re.compile(
    r"\..*|__pycache__|(report|comparison)\.(json|html)|episodes\.jsonl|.*_ep\d+(_again|_unfinished)?\.mp4"
)
_MOST_ENTRIES = 10_000
"""A folder with more is no checkpoint. Of such a one, only the files that the policy opens count."""


class Sources(NamedTuple):
    """Absolute paths. Another machine finds the `public` ones by itself, by a name."""

    private: frozenset[Path] = frozenset()
    public: frozenset[Path] = frozenset()


def existing(paths: Iterable[str | Path]) -> frozenset[Path]:
    """Those that are files, made absolute."""
    return frozenset(Path(os.path.abspath(path)) for path in paths if os.path.isfile(path))  # noqa: PTH100, PTH113


def of_benchmark(benchmark: BenchmarkProtocol) -> Sources:
    """The specs that it extends, its scene and its objects' files; or its code."""
    if not isinstance(benchmark, DeclarativeBenchmark):
        return Sources(existing(_defining_files(type(benchmark))))
    named = [benchmark.folder / path for path in _paths(benchmark.spec) if path.suffix]
    return Sources(existing([*named, *benchmark.ancestors, *_companions(benchmark)]))


def _companions(benchmark: DeclarativeBenchmark) -> Iterator[Path]:
    """The files that a spec's models and meshes refer to."""
    for holder, key in file_references(benchmark.spec):
        path = benchmark.folder / checks.path(key, holder[key])
        if key != "texture":
            yield from mesh_files(path) if key == "mesh_path" else model_files(path)


def of_robot(reference: str | None, benchmark: BenchmarkProtocol) -> Sources:
    """By default the benchmark's, unless its scene holds a robot that has no file of its own here."""
    if reference and (path := references.resolve_robot(reference, None).get("urdf_path")):
        return Sources(existing(model_files(checks.path("--robot", path).absolute())))
    scene = benchmark.scene if isinstance(benchmark, DeclarativeBenchmark) else None
    name = reference or benchmark.default_robot
    if not reference and scene and not resolve_model(name, allow_download=False) and load_scene(scene, name).actuators:
        return Sources()
    entry = find_robot(name)
    files = existing([*model_files(entry.path), *([entry.scene] if entry.scene else ())])
    return Sources(files) if entry.path.is_relative_to(Path.cwd()) else Sources(public=files)


def of_policy(reference: str, policy: PolicyRequest | Policy) -> Sources:
    """What is known before it runs: its module, and the files and whole folders that its options name."""
    module = sys.modules.get(references.module_of(reference) or "")
    files = [Path(module.__file__)] if module and module.__file__ else []
    if not isinstance(policy, PolicyRequest):
        return _split(files)
    files += _defining_files(provider_class(policy.provider))
    for path in filter(os.path.exists, _paths(policy.config)):
        files += _in_folder(checkpoint.checkpoint_in(path) or path) if path.is_dir() else _with_companions(path)
        if policy.provider in ("onnx", "shield"):
            with contextlib.suppress(ArgumentError, ImportError):  # the policy says what is wrong, if it is ONNX's
                from strands_robots.providers.onnx.files import network_files

                files += network_files(path)
    option = checkpoint.PATH_OPTIONS.get(policy.provider)
    if option and checkpoint.is_hub_id(policy.config.get(option)):  # a branch there moves
        require_lerobot("The lerobot policy")
        revision = checks.optional(checks.name, "revision", policy.config.get("revision"))
        folder, _ = checkpoint.locate(policy.config[option], revision)
        return Sources(existing(files), existing(_in_folder(folder)))
    return _split(files)


def package_of(reference: str) -> frozenset[Path]:
    """The source files of the user's package that a policy is in, which it may import at any time."""
    top = sys.modules.get((references.module_of(reference) or "").partition(".")[0])
    folders = (Path(folder) for folder in getattr(top, "__path__", ()) if not is_installed(f"{folder}{os.sep}"))
    return existing(file for folder in folders for file in _in_folder(folder) if file.suffix == ".py")


def _split(files: Iterable[Path]) -> Sources:
    found = existing(files)
    installed = frozenset(filter(is_installed, found))
    return Sources(found - installed, installed)


def _defining_files(kind: Any) -> list[Path]:
    """Of a user's class and its bases. Our own are known by their version, and a library's are not the user's."""
    own, *bases = getattr(kind, "__mro__", [kind])
    files = []
    for part in (own, *bases):
        name = getattr(part, "__module__", "")
        file = getattr(sys.modules.get(name), "__file__", None)
        if file and not name.startswith("strands_robots.") and (part is own or not is_installed(file)):
            files.append(Path(file))
    return files


def _with_companions(file: Path) -> list[Path]:
    """With those beside it that begin with its name, such as `model.json` or `model.onnx.data` for `model.onnx`."""
    beside = (path for path in file.parent.iterdir() if path.name.startswith(f"{file.stem}."))
    return [file, *(path for path in beside if not _NO_INPUT.fullmatch(path.name))]


def _in_folder(folder: Path) -> list[Path]:
    """Its files at any depth, but for hidden ones and our own results."""
    entries = list(itertools.islice(_entries(folder), _MOST_ENTRIES + 1))
    return entries if len(entries) <= _MOST_ENTRIES else []


def _entries(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not _NO_INPUT.fullmatch(name)]
        yield from (Path(parent, name) for name in (*folders, *files) if not _NO_INPUT.fullmatch(name))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(item)


def _paths(value: Any) -> Iterator[Path]:
    return (Path(os.path.expanduser(text)) for text in _strings(value) if text)  # noqa: PTH111
