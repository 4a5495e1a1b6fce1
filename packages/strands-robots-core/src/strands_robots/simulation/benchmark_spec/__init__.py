"""Benchmarks written as YAML or JSON, and how any benchmark is set up on an engine."""

from __future__ import annotations

import os
from typing import Any

from strands_robots.core import checks
from strands_robots.core.datafile import located, read_data
from strands_robots.simulation.benchmark import register_benchmark
from strands_robots.simulation.benchmark_spec._declarative import DeclarativeBenchmark
from strands_robots.simulation.benchmark_spec._extending import file_references, is_file_reference
from strands_robots.simulation.benchmark_spec._staging import StagedBenchmark, stage
from strands_robots.simulation.predicates import Condition, compile_clause

__all__ = [
    "DeclarativeBenchmark",
    "StagedBenchmark",
    "compile_stop_when",
    "file_references",
    "is_file_reference",
    "load_benchmark",
    "register_benchmark_from_file",
    "spec_schema",
    "stage",
]


def load_benchmark(spec_path: str | os.PathLike[str]) -> DeclarativeBenchmark:
    """Read a spec file. Its name defaults to the file's, and its paths are relative to its folder.

    Args:
        spec_path: A YAML file, or a JSON file whose name ends in `.json`.
    """
    path = checks.path("spec_path", spec_path)
    data = read_data(path)
    with located(path):
        spec = {"name": path.stem} | checks.mapping("The file", data)
        return DeclarativeBenchmark.from_dict(spec, folder=path.absolute().parent)


def register_benchmark_from_file(name: str, spec_path: str | os.PathLike[str]) -> DeclarativeBenchmark:
    """Read a spec file and register it.

    Args:
        name: The name to evaluate it by.
        spec_path: As for `load_benchmark`.
    """
    benchmark = load_benchmark(spec_path)
    register_benchmark(name, benchmark)
    return benchmark


def compile_stop_when(clause: object) -> Condition:
    """A `stop_when` clause as a condition.

    Args:
        clause: A call of a predicate, or a group of clauses under `all`, `any` or `not`.
    """
    return compile_clause(clause, "stop_when")


def spec_schema() -> dict[str, Any]:
    """The JSON Schema of a spec file, for editors. It knows the arguments of the built-in predicates."""
    from strands_robots.simulation.benchmark_spec._schema import make_schema

    return make_schema()
