"""Quantities that conditions and rewards share."""

from __future__ import annotations

import numpy as np

from strands_robots.core import checks
from strands_robots.core.rotations import Floats
from strands_robots.simulation.predicates.state import StateView


def body_list(label: str, value: object) -> tuple[str, ...]:
    """A non-empty list of body names, none of them twice."""
    names = tuple(checks.names(label, value))
    if not names or len(set(names)) < len(names):
        raise checks.refuse(label, "a non-empty list of different body names", value)
    return names


def distance(state: StateView, body_a: str, body_b: str) -> Floats:
    """(N,): between two bodies' origins."""
    return np.asarray(np.linalg.norm(state.position(body_a) - state.position(body_b), axis=-1))


def depth_in_box(state: StateView, bodies: tuple[str, ...], container: str, xy_tol: float, z_tol: float) -> Floats:
    """(N, len(bodies)): how far inside the nearest face of the container's box; negative outside."""
    offsets = np.abs(state.positions(bodies) - state.position(container)[:, None])
    return np.minimum(xy_tol - np.maximum(offsets[..., 0], offsets[..., 1]), z_tol - offsets[..., 2])


def base_clearance(state: StateView, robot: str | None) -> Floats:
    """(N,): the base's height above the ground below it."""
    position = state.base(robot).position
    return position[:, 2] - state.ground_height(position)
