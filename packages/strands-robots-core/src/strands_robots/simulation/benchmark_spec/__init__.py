"""Benchmarks written as YAML or JSON."""

from __future__ import annotations

import os

from strands_robots.core import checks
from strands_robots.core.datafile import located, read_data
from strands_robots.simulation.benchmark import register_benchmark
from strands_robots.simulation.benchmark_spec.declarative import DeclarativeBenchmark
from strands_robots.simulation.predicates import Condition, compile_clause

__all__ = ["DeclarativeBenchmark", "compile_stop_when", "load_benchmark", "register_benchmark_from_file"]


def load_benchmark(spec_path: str | os.PathLike[str]) -> DeclarativeBenchmark:
    """Read a spec file. Its name defaults to the file's, and its paths are relative to its folder."""
    path = checks.path("spec_path", spec_path)
    data = read_data(path)
    with located(path):
        spec = {"name": path.stem} | checks.mapping("The file", data)
        return DeclarativeBenchmark.from_dict(spec, folder=path.absolute().parent)


def register_benchmark_from_file(name: str, spec_path: str | os.PathLike[str]) -> DeclarativeBenchmark:
    """Read a spec file and register it under `name`."""
    benchmark = load_benchmark(spec_path)
    register_benchmark(name, benchmark)
    return benchmark


def compile_stop_when(clause: object) -> Condition:
    """A `stop_when` clause as a condition."""
    return compile_clause(clause, "stop_when")
