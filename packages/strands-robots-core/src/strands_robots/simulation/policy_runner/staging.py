"""Sets a benchmark's scene on an engine."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from strands_robots.simulation.benchmark import BenchmarkProtocol
from strands_robots.simulation.results import unwrap

if TYPE_CHECKING:
    from strands_robots.simulation.base import SimEngine


@contextlib.contextmanager
def stage(sim: SimEngine, benchmark: BenchmarkProtocol, *, add_robot: bool) -> Iterator[None]:
    """Remove what the last benchmark added, lay this one's ground, and add its robot if the world has none.

    A refusal inside takes all of that out again.
    """
    added = False
    try:
        _remove_props(sim)
        benchmark.prepare_world(sim)
        if add_robot and not sim.list_robots():
            unwrap(sim.add_robot(benchmark.default_robot, data_config=benchmark.default_robot))
            added = True
        yield
    except Exception:
        _remove_props(sim)
        if added:
            sim.remove_robot(benchmark.default_robot)
        raise


def _remove_props(sim: SimEngine) -> None:
    while sim._benchmark_props:
        sim._benchmark_props.popitem()[1](sim)
