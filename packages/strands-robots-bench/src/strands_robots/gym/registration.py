"""Keeps an id in Gymnasium's registry for every benchmark."""

from __future__ import annotations

import logging
import re

import gymnasium
from gymnasium.envs.registration import EnvSpec

from strands_robots.core import plugins
from strands_robots.core.errors import describe_error
from strands_robots.evaluation.references import open_benchmark
from strands_robots.simulation import BenchmarkProtocol, list_benchmarks
from strands_robots.simulation.benchmark import find_benchmark, registry_listeners

NAMESPACE = "strands_robots"
ANY_BENCHMARK = f"{NAMESPACE}/Benchmark-v0"
"""It takes the benchmark as a keyword."""
ENTRY_POINTS = {
    "entry_point": "strands_robots.gym:BenchmarkEnv",
    "vector_entry_point": "strands_robots.gym:BenchmarkVectorEnv",
}

logger = logging.getLogger(__name__)

_ids: dict[str, str] = {}
"""By the benchmark's name."""


def register_all() -> None:
    """Register the benchmarks that there are, and from now on each that `register_benchmark` is given."""
    gymnasium.register(ANY_BENCHMARK, **ENTRY_POINTS)
    for name in sorted(_names()):
        _update(name)
    registry_listeners.append(_update)


def _names() -> set[str]:
    return {*plugins.collect("strands_robots_benchmarks"), *list_benchmarks()}


def benchmark_of(reference: str) -> BenchmarkProtocol:
    """That of a name, even one that looks like a path, or else of a spec file."""
    return find_benchmark(reference) if reference in _names() else open_benchmark(reference)


def _update(name: str) -> None:
    """An id of another version is dropped, since it would run the benchmark that has replaced its own."""
    if name in _ids:
        gymnasium.registry.pop(_ids.pop(name), None)
    if name not in _names():
        return
    try:
        env_id = _id_of(name, find_benchmark(name).version)
    except Exception as error:  # a plugin's loader is its own code
        logger.warning("The benchmark %r has no Gymnasium id. %s", name, describe_error(error))
        return
    if env_id in gymnasium.registry:
        logger.warning("The benchmark %r has no Gymnasium id, since %s is taken.", name, env_id)
        return
    # It has no step limit: Gymnasium would keep to that at any control frequency. Each environment sets its own.
    gymnasium.registry[env_id] = EnvSpec(env_id, kwargs={"benchmark": name}, **ENTRY_POINTS)
    _ids[name] = env_id


def _id_of(name: str, version: int | str) -> str:
    """Gymnasium's versions are whole numbers, so any other goes in the name."""
    label = f"{name}-v{version}" if str(version).isdecimal() else f"{name}-{version}-v0"
    return NAMESPACE + "/" + re.sub(r"[^\w.-]", "_", label)
