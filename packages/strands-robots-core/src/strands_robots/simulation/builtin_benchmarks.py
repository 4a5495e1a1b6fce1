"""Registers the benchmarks that installed plugins provide. Core holds no tasks."""

from __future__ import annotations

from strands_robots.core import plugins
from strands_robots.core.errors import missing_package
from strands_robots.simulation.benchmark import get_benchmark, register_benchmark


def register_builtin_benchmarks() -> list[str]:
    """Register them and return their names. A name that is already registered is left alone."""
    provided = plugins.collect("strands_robots_benchmarks")
    if not provided:
        raise missing_package("register_builtin_benchmarks", plugins.BENCH)
    for name, load in provided.items():
        if get_benchmark(name) is None:
            register_benchmark(name, load())
    return sorted(provided)
