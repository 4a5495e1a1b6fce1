"""The files that a benchmark, a robot and a policy are made of."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import Roles
from strands_robots.evaluation import references
from strands_robots.evaluation.imports import module_files
from strands_robots.policies.factory import provider_class
from strands_robots.providers.lerobot import checkpoint
from strands_robots.recording import require_lerobot
from strands_robots.simulation import BenchmarkProtocol, DeclarativeBenchmark
from strands_robots.simulation.loader import load_robot, model_files
from strands_robots.simulation.model_registry import find_robot

_RESULTS = re.compile(r"\..*|report\..*|comparison\..*|.*\.(jsonl|mp4)")


class Sources(NamedTuple):
    """Absolute paths. Another machine finds the `public` ones by itself, by a name."""

    private: frozenset[Path] = frozenset()
    public: frozenset[Path] = frozenset()


def existing(paths: Iterable[str | Path]) -> frozenset[Path]:
    """Those that are files, made absolute."""
    return frozenset(Path(os.path.abspath(path)) for path in paths if os.path.isfile(path))  # noqa: PTH100, PTH113


def of_benchmark(benchmark: BenchmarkProtocol) -> Sources:
    """Its scene and its objects' files, or its code."""
    if not isinstance(benchmark, DeclarativeBenchmark):
        return Sources(existing(module_files(type(benchmark).__module__)))
    named = [benchmark.folder / path for path in _paths(benchmark.spec) if path.suffix]
    return Sources(existing([*named, *(model_files(benchmark.scene) if benchmark.scene else ())]))


def of_robot(reference: str | None, benchmark: BenchmarkProtocol) -> Sources:
    """By default the benchmark's, unless its scene has actuators and so is the robot."""
    if reference and (path := references.resolve_robot(reference, None).get("urdf_path")):
        return Sources(existing(model_files(checks.path("--robot", path).absolute())))
    scene = benchmark.scene if isinstance(benchmark, DeclarativeBenchmark) else None
    if not reference and scene and load_robot(scene, Roles(), as_scene=True).actuators:
        return Sources()
    model = find_robot(reference or benchmark.default_robot).path
    files = existing(model_files(model))
    return Sources(files) if model.is_relative_to(Path.cwd()) else Sources(public=files)


def of_policy(reference: str, provider: str, options: Mapping[str, Any]) -> Sources:
    """Its code; and the code, files and folders that its options name, with what lies beside under the same stem."""
    modules = [references.module_of(reference) or provider_class(provider).__module__]
    modules += filter(None, map(references.module_of, _strings(options)))  # as a shield names its task policy
    files = [file for module in modules for file in module_files(module)]
    for path in filter(os.path.exists, _paths(options)):
        folder = (checkpoint.checkpoint_in(path) or path) if path.is_dir() else path.parent
        siblings = (p for p in folder.iterdir() if path.is_dir() or p.stem == path.stem)
        files += (p for p in siblings if not _RESULTS.fullmatch(p.name))
        if provider in ("onnx", "shield"):
            with contextlib.suppress(ArgumentError, ImportError):  # the policy says what is wrong, if it is ONNX's
                from strands_robots.providers.onnx.files import locate

                files.append(locate(path)[0])
    if provider == "lerobot" and checkpoint.is_hub_id(options.get("path")):  # a branch there moves
        require_lerobot("The lerobot policy")
        folder, _ = checkpoint.locate(
            options["path"], checks.optional(checks.name, "revision", options.get("revision"))
        )
        return Sources(existing(files), existing(folder.iterdir()))
    return Sources(existing(files))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(item)


def _paths(value: Any) -> Iterator[Path]:
    return (Path(os.path.expanduser(text)) for text in _strings(value) if text)  # noqa: PTH111
