"""What a policy asks to observe, and the part of an observation that is the same on every engine."""

from __future__ import annotations

from typing import NamedTuple

from strands_robots.core.rotations import Floats
from strands_robots.simulation.predicates import StateView


class ObservationSpec(NamedTuple):
    """What an observation holds besides the robot's own state."""

    images: bool = False
    bodies: tuple[str, ...] = ()
    """Each adds `body.<name>.pos` and `.quat`, in the world frame."""
    body_velocities: bool = True
    """Whether each also adds `.lin_vel` and `.ang_vel`."""


def observe_bodies(state: StateView, spec: ObservationSpec) -> dict[str, Floats]:
    """The bodies' keys, with a row for each environment. Raises for a body that the world lacks."""
    observed = {}
    for body in spec.bodies:
        observed[f"body.{body}.pos"] = state.position(body)
        observed[f"body.{body}.quat"] = state.orientation(body)
        if spec.body_velocities:
            observed[f"body.{body}.lin_vel"], observed[f"body.{body}.ang_vel"] = state.velocity(body)
    return observed
