"""Sets a benchmark's scene on an engine."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from strands_robots.simulation.results import unwrap

if TYPE_CHECKING:
    from strands_robots.simulation.base import SimEngine


def clear_props(sim: SimEngine) -> None:
    """Remove the objects and cameras that the last benchmark added, so that they cannot affect the next."""
    for kind, name in sorted(sim._benchmark_props):
        (sim.remove_object if kind == "object" else sim.remove_camera)(name)
    sim._benchmark_props.clear()


@contextlib.contextmanager
def stage(sim: SimEngine, default_robot: str | None) -> Iterator[None]:
    """Clear the last benchmark's props and add the default robot, if given. A refusal inside undoes it."""
    sim._rollout_clock.require_alone("Another rollout")
    if default_robot:
        unwrap(sim.add_robot(default_robot, data_config=default_robot))
    try:
        clear_props(sim)
        yield
    except Exception:
        clear_props(sim)
        if default_robot:
            sim.remove_robot(default_robot)
        raise
