"""Suites: the files that list benchmarks, and what the benchmarks on a command line add up to."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

from strands_robots.core import checks, plugins
from strands_robots.core.datafile import located, read_data
from strands_robots.core.errors import ArgumentError, first_few, unknown_name
from strands_robots.evaluation.folder import file_stem
from strands_robots.evaluation.references import looks_like_a_path
from strands_robots.simulation import list_benchmarks, load_benchmark
from strands_robots.simulation.benchmark import find_benchmark

MAX_TASKS = 256
_KEYS = ("name", "version", "description", "benchmarks")
_MOST_NAMED = 3


@dataclasses.dataclass(frozen=True)
class Suite:
    """Several benchmarks that are evaluated together. Each is one of its tasks."""

    name: str
    benchmarks: Sequence[str]
    """Names or spec files, as a command line would give them."""
    version: int | None = None
    """None for benchmarks that only a command line has put together."""
    description: str = ""


def installed_suites() -> dict[str, Path]:
    """The files of the suites that plugins bring, by name."""
    return {name: Path(path) for name, path in plugins.collect("strands_robots_suites").items()}


def load_suite(path: Path) -> Suite:
    """Read a suite file. Its name defaults to the file's, and its spec files are relative to its folder."""
    data = read_data(path)
    with located(path):
        fields = checks.mapping("A suite", data, _KEYS, required=("benchmarks",))
        entries = checks.names("benchmarks", fields["benchmarks"])
        if not entries:
            raise ArgumentError("benchmarks is empty. A suite needs at least one.")
        return Suite(
            name=checks.name("name", fields.get("name", path.stem)),
            benchmarks=[_beside(path, entry) for entry in entries],
            version=checks.integer("version", fields.get("version", 1)),
            description=checks.text("description", fields.get("description") or ""),
        )


def _beside(suite_file: Path, entry: str) -> str:
    if not looks_like_a_path(entry):
        return entry
    path = str(suite_file.parent / checks.path("A spec file", entry))
    return path if looks_like_a_path(path) else f"./{path}"


def find_suite(reference: str) -> Suite | None:
    """The suite of a name or a file. None if that is no suite's."""
    if looks_like_a_path(reference):
        path = checks.path("A spec or suite file", reference)
        data = read_data(path)
        return load_suite(path) if isinstance(data, dict) and "benchmarks" in data else None
    if (installed := installed_suites().get(reference)) is None:
        return None
    if reference in _benchmark_names():
        raise ArgumentError(f"{reference!r} is the name of a suite and of a benchmark. Give the file that you mean.")
    return dataclasses.replace(load_suite(installed), name=reference)


def choose(references: Sequence[str]) -> Suite | None:
    """The one suite that a command line's benchmarks and suites make, with every task checked.

    None for a lone benchmark.
    """
    found = [find_suite(reference) for reference in references]
    for reference, suite in zip(references, found, strict=True):
        if suite is None and not looks_like_a_path(reference):
            _require_known(reference)
    if found == [None]:
        return None
    names: list[str] = []
    tasks: list[tuple[str, str]] = []
    for reference, suite in zip(references, found, strict=True):
        own = _tasks_of(suite, reference) if suite else [(_name_of(reference), reference)]
        names.append(suite.name if suite else own[0][0])
        tasks += own
    _require_distinct(tasks)
    if len(found) == 1:
        return found[0]
    return Suite(first_few(names, _MOST_NAMED), [reference for _, reference in tasks])


def _benchmark_names() -> set[str]:
    return {*list_benchmarks(), *plugins.collect("strands_robots_benchmarks")}


def _require_known(name: str) -> None:
    if name not in (known := _benchmark_names()):
        raise unknown_name("benchmark", name, sorted({*known, *installed_suites()}))


def _tasks_of(suite: Suite, given_as: str) -> list[tuple[str, str]]:
    """Each task's name, and its reference."""
    _require_few(len(suite.benchmarks))
    with located(given_as):
        for reference in suite.benchmarks:
            if find_suite(reference):
                raise ArgumentError(f"{reference} is a suite, and a suite lists only benchmarks.")
        return [(_name_of(reference), reference) for reference in suite.benchmarks]


def _name_of(reference: str) -> str:
    if looks_like_a_path(reference):
        return load_benchmark(reference).name
    find_benchmark(reference)
    return reference


def _require_few(count: int) -> None:
    if count > MAX_TASKS:
        raise ArgumentError(f"A suite has at most {MAX_TASKS} tasks, and this one has {count}.")


def _require_distinct(tasks: Sequence[tuple[str, str]]) -> None:
    """Each gets a folder by its name, also where the file system ignores case."""
    _require_few(len(tasks))
    taken: dict[str, str] = {}
    for name, reference in tasks:
        folder = file_stem(name).casefold()
        if taken.get(folder) == reference:
            raise ArgumentError(f"{reference} is listed twice, so it would count twice in the mean.")
        if folder in taken:
            raise ArgumentError(
                f"{taken[folder]} and {reference} would share the name and the folder {file_stem(name)!r}. "
                "Give one spec another `name`."
            )
        if re.fullmatch(r"run-\d+", folder):
            raise ArgumentError(f"A task cannot be named {name!r}, as a comparison's runs are. Give it another `name`.")
        taken[folder] = reference
