"""Sets a benchmark's scene on an engine."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from strands_robots.simulation.results import unwrap

if TYPE_CHECKING:
    from strands_robots.simulation.base import SimEngine


@contextlib.contextmanager
def with_robot(sim: SimEngine, default_robot: str | None) -> Iterator[None]:
    """Add the default robot, if one is given. A refusal inside takes it out again."""
    if default_robot:
        unwrap(sim.add_robot(default_robot, data_config=default_robot))
    try:
        yield
    except Exception:
        if default_robot:
            sim.remove_robot(default_robot)
        raise


@contextlib.contextmanager
def clear_stage(sim: SimEngine) -> Iterator[None]:
    """Remove what the last benchmark added, so that it cannot affect this one; and this one's, if it is refused."""
    _remove_props(sim)
    try:
        yield
    except Exception:
        _remove_props(sim)
        raise


def _remove_props(sim: SimEngine) -> None:
    for kind, name in sorted(sim._benchmark_props):
        (sim.remove_object if kind == "object" else sim.remove_camera)(name)
    sim._benchmark_props.clear()
