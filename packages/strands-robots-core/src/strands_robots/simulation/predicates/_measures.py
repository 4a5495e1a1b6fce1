"""Quantities that conditions and rewards share."""

from __future__ import annotations

import numpy as np

from strands_robots.core import checks
from strands_robots.core.rotations import Floats, unrotate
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


def own_velocity(state: StateView, robot: str | None) -> Floats:
    """(N, 3): the base's linear velocity in its own frame."""
    base = state.base(robot)
    return unrotate(base.quaternion, base.linear_velocity)


def squared_xy(vectors: Floats) -> Floats:
    """(N,): the squared length of each vector's horizontal part."""
    return vectors[:, 0] ** 2 + vectors[:, 1] ** 2


def squared_errors(state: StateView, robot: str | None, vx: float, vy: float, wz: float) -> tuple[Floats, Floats]:
    """(N,) each: of the base's planar velocity and of its yaw rate, from a command."""
    planar = squared_xy(own_velocity(state, robot) - np.array([vx, vy, 0.0]))
    return planar, (state.base(robot).angular_velocity[:, 2] - wz) ** 2
