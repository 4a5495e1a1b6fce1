"""Quantities that conditions and rewards share."""

from __future__ import annotations

from collections.abc import Callable

from strands_robots.core import checks
from strands_robots.core.arrays import Value, Vector
from strands_robots.core.rotations import unrotate_parts
from strands_robots.simulation.predicates.state import StateView


def body_list(label: str, value: object) -> tuple[str, ...]:
    """A non-empty list of body names, none of them twice."""
    names = tuple(checks.names(label, value))
    if not names or len(set(names)) < len(names):
        raise checks.refuse(label, "a non-empty list of different body names", value)
    return names


def length(state: StateView, vector: Vector) -> Value:
    """Of a vector of three."""
    x, y, z = vector
    return state.xp.sqrt(x * x + y * y + z * z)


def height_in(frame: str, body: str) -> Callable[[StateView], Value]:
    """A reader of a body's z in the `world` or in the `workspace`."""
    if frame == "world":
        return lambda state: state.height(body)
    return lambda state: state.height(body) - state.robot().workspace_height


def offset(state: StateView, body_a: str, body_b: str) -> Vector:
    """From the second body's origin to the first's."""
    ax, ay, az = state.position_of(body_a)
    bx, by, bz = state.position_of(body_b)
    return ax - bx, ay - by, az - bz


def distance(state: StateView, body_a: str, body_b: str) -> Value:
    """Between two bodies' origins."""
    return length(state, offset(state, body_a, body_b))


def depth_in_box(state: StateView, bodies: tuple[str, ...], container: str, xy_tol: float, z_tol: float) -> Value:
    """(N, len(bodies)): how far inside the nearest face of the container's box; negative outside."""
    xp = state.xp.of_rows
    offsets = abs(state.positions(bodies) - state.positions((container,)))
    return xp.minimum(xy_tol - xp.maximum(offsets[..., 0], offsets[..., 1]), z_tol - offsets[..., 2])


def base_clearance(state: StateView, robot: str | None) -> Value:
    """The base's height above the ground below it."""
    x, y, z = state.base_of(robot).position
    return z - state.ground_height(x, y)


def own_velocity(state: StateView, robot: str | None) -> Vector:
    """The base's linear velocity in its own frame."""
    base = state.base_of(robot)
    return unrotate_parts(base.quaternion, base.linear_velocity)


def squared(value: Value) -> Value:
    """Its square."""
    return value * value


def squared_xy(vector: Vector) -> Value:
    """The squared length of its horizontal part."""
    return vector[0] * vector[0] + vector[1] * vector[1]


def planar_error(state: StateView, robot: str | None, vx: float, vy: float) -> Value:
    """The squared error of the base's planar velocity, in its own frame, from a command."""
    x, y, _ = own_velocity(state, robot)
    return squared_xy((x - vx, y - vy))


def turning_error(state: StateView, robot: str | None, wz: float) -> Value:
    """The base's yaw rate, less a command."""
    return state.base_of(robot).angular_velocity[2] - wz
