"""What the names of a command line stand for, so that two runs of it can be told apart before they start."""

from __future__ import annotations

import hashlib
import importlib.metadata
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from strands_robots.core.datafile import file_sha256
from strands_robots.policies import Policy
from strands_robots.simulation import DeclarativeBenchmark
from strands_robots.simulation.benchmark import find_benchmark
from strands_robots.simulation.factory import ENTRY_POINT_GROUP
from strands_robots.simulation.policy_runner import PolicyRequest

_RUNTIMES = {
    "onnx": ["onnxruntime"],
    "lerobot": ["lerobot", "torch"],
    "lerobot_local": ["lerobot", "torch"],
    "shield": ["onnxruntime", "torch"],
    "trained": ["onnxruntime", "torch"],
}


class Fingerprint(NamedTuple):
    """What can be known of a set-up before it runs."""

    facts: dict[str, Any]
    """JSON values that name no path: the hashes of the spec, the benchmark and the robot, and packages' versions."""
    policy_files: frozenset[Path]
    files: frozenset[Path]
    """All that another machine cannot fetch by a name."""


def take_fingerprint(
    name: str, benchmark: str, backend: str, robot: str | None, reference: str, policy: PolicyRequest | Policy
) -> Fingerprint:
    """`name` and `policy` are what `benchmark` and `reference` were resolved to."""
    from strands_robots.evaluation import sources  # it loads MuJoCo, which `doctor` must start without

    found = find_benchmark(name)
    spec = found.spec if isinstance(found, DeclarativeBenchmark) else {"class": type(found).__qualname__}
    provider = policy.provider if isinstance(policy, PolicyRequest) else ""
    parts = {"benchmark": sources.of_benchmark(found), "robot": sources.of_robot(robot, found)}
    hashes = {
        part: _digest(sorted((path.name, file_sha256(path)) for path in files.private | files.public))
        for part, files in parts.items()
    }
    own = sources.of_policy(reference, policy)
    versions = _versions([*_engine_packages(backend), *_RUNTIMES.get(provider, [])])
    private = sources.existing([os.path.expanduser(benchmark)])  # noqa: PTH111
    private = private.union(sources.package_of(reference), *(files.private for files in (own, *parts.values())))
    facts = {"sha256": hashes | {"spec": _digest(spec)}, "versions": versions}
    return Fingerprint(facts, own.private | own.public, private)


def differences(own: Mapping[str, Any], other: Mapping[str, Any], place: str = "") -> Iterator[str]:
    """Each way in which two headers differ, in words."""
    for key in {**own, **other}:
        a = own.get(key)
        b = other.get(key)
        if isinstance(a, dict) and isinstance(b, dict):
            yield from differences(a, b, key)
        elif a != b:
            yield f"the content of the {key} differs" if place == "sha256" else f"{key} is {a!r} there and {b!r} here"


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def _engine_packages(backend: str) -> Iterator[str]:
    yield from ("strands-robots-core", "strands-robots-bench", "mujoco", "numpy")
    for entry in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP, name=backend):
        if entry.dist:
            yield entry.dist.name
            yield from (re.split(r"[^\w.-]", line)[0] for line in entry.dist.requires or () if ";" not in line)


def _versions(names: Iterable[str]) -> dict[str, str]:
    found = ((name, next(iter(importlib.metadata.distributions(name=name)), None)) for name in sorted(set(names)))
    return {name: distribution.version for name, distribution in found if distribution}
