"""The commands that list backends, robots, benchmarks and tasks, and the keys of a spec file."""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence

from strands_robots.core.errors import StrandsRobotsError
from strands_robots.evaluation.tables import format_table
from strands_robots.simulation import (
    SimEngine,
    list_available_models,
    list_backends,
    list_benchmarks,
    register_builtin_benchmarks,
)
from strands_robots.simulation.benchmark_spec import spec_schema
from strands_robots.simulation.factory import OUR_BACKENDS, load_backend


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print aligned columns."""
    print("\n".join(format_table(rows)))


def installed_backends() -> dict[type[SimEngine] | str, list[str]]:
    """Each backend's class, or the reason why it does not load, with its name and then its aliases."""
    ours = [name for names in OUR_BACKENDS.values() for name in names if name in list_backends()]
    found: dict[type[SimEngine] | str, list[str]] = {}
    for name in dict.fromkeys([*ours, *list_backends()]):
        try:
            found.setdefault(load_backend(name), []).append(name)
        except StrandsRobotsError as error:
            found.setdefault(str(error).replace(f" {name!r}", ""), []).append(name)
    return found


def backends(arguments: argparse.Namespace) -> int:
    """Each with its aliases, and whether it loads."""
    rows = [
        (name, " ".join(aliases), loaded if isinstance(loaded, str) else loaded.NOTICE or "ready")
        for loaded, (name, *aliases) in installed_backends().items()
    ]
    for package, (name, *aliases) in OUR_BACKENDS.items():
        if name not in list_backends():
            rows.append((name, " ".join(aliases), f"not installed ({package})"))
    print_table([("backend", "aliases", "state"), *rows])
    return 0


def robots(arguments: argparse.Namespace) -> int:
    """Those that can be added by name."""
    print(list_available_models())
    return 0


def benchmarks(arguments: argparse.Namespace) -> int:
    """Each with its default robot, its length and its instruction; and then the suites."""
    from strands_robots.evaluation.suites import installed_suites, load_suite

    register_builtin_benchmarks()
    listed = sorted(list_benchmarks().items())
    rows = [(name, b["default_robot"], str(b["max_steps"]), b["instruction"]) for name, b in listed]
    print_table([("benchmark", "default robot", "steps", "task"), *rows])
    suites = {name: load_suite(path) for name, path in sorted(installed_suites().items())}
    if suites:
        print()
        about = [(name, str(len(s.benchmarks)), s.description or " ".join(s.benchmarks)) for name, s in suites.items()]
        print_table([("suite", "tasks", "about"), *about])
    return 0


def tasks(arguments: argparse.Namespace) -> int:
    """Each with its learner."""
    from strands_robots import safety

    specs = map(safety.spec, safety.list_tasks())
    print_table([("task", "learner", "goal"), *((t.task_id, safety.algo_name(t), t.description) for t in specs)])
    return 0


def schema(arguments: argparse.Namespace) -> int:
    """That of a spec file."""
    print(json.dumps(spec_schema(), indent=2))
    return 0
