"""What a policy asks to observe, and the part of an observation that is the same on every engine."""

from __future__ import annotations

import functools
from typing import NamedTuple

from strands_robots.core.arrays import Vector
from strands_robots.simulation.predicates import StateView


class ObservationSpec(NamedTuple):
    """What an observation holds besides the robot's own state."""

    images: bool = False
    bodies: tuple[str, ...] = ()
    """Each adds `body.<name>.pos` and `.quat`, in the world frame."""
    body_velocities: bool = True
    """Whether each also adds `.lin_vel` and `.ang_vel`."""
    joints: tuple[str, ...] = ()
    """Each adds `joint.<name>`."""


@functools.lru_cache(maxsize=4096)
def _keys(body: str) -> tuple[str, ...]:
    return tuple(f"body.{body}.{part}" for part in ("pos", "quat", "lin_vel", "ang_vel"))


def observe_bodies(state: StateView, spec: ObservationSpec) -> dict[str, Vector]:
    """The bodies' keys. Raises for a body that the world lacks."""
    observed = {}
    for body in spec.bodies:
        position, orientation, linear, angular = _keys(body)
        observed[position] = state.position_of(body)
        observed[orientation] = state.orientation_of(body)
        if spec.body_velocities:
            observed[linear], observed[angular] = state.velocity_of(body)
    return observed
