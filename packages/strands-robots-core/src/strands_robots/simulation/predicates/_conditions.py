"""The built-in conditions. Each margin is a distance over one of the scales below, so that margins compare."""

from __future__ import annotations

import functools
import operator

import numpy as np

from strands_robots.core import checks
from strands_robots.core.arrays import Value
from strands_robots.core.errors import ArgumentError
from strands_robots.core.rotations import heading_parts, tilt_parts, unrotate_parts
from strands_robots.simulation.frames import frame_pose
from strands_robots.simulation.predicates._measures import (
    base_clearance,
    body_list,
    depth_in_box,
    distance,
    height_in,
    length,
    offset,
    planar_error,
    turning_error,
)
from strands_robots.simulation.predicates._registry import built_in
from strands_robots.simulation.predicates._terms import Condition, Flag, Group, Threshold
from strands_robots.simulation.predicates.state import Side, StateView

LENGTH = 0.1  # m: bodies' positions and a base's height
TRAVEL = 1.0  # m: how far a base has gone
ANGLE = 1.0  # rad, or m on a sliding joint
TILT = 0.25  # of 1 - cos
SPEED = 0.1  # m/s: a body's
PACE = 1.0  # m/s or rad/s: a base's

ABOVE = 1
BELOW = -1


@built_in
def body_above_z(body: str, z: float, relative_to: str = "world") -> Condition:
    """The body's origin is above `z`, in the `world` or in the arm's `workspace`."""
    return Threshold(height_in(relative_to, body), ABOVE, z, LENGTH)


@built_in
def body_below_z(body: str, z: float, relative_to: str = "world") -> Condition:
    """The body's origin is below `z`, in the `world` or in the arm's `workspace`."""
    return Threshold(height_in(relative_to, body), BELOW, z, LENGTH)


@built_in
def body_slower_than(body: str, speed: float) -> Condition:
    """The body's centre of mass moves at less than `speed`."""
    return Threshold(lambda s: length(s, s.velocity_of(body)[0]), BELOW, speed, SPEED)


@built_in
def joint_above(joint: str, value: float) -> Condition:
    """The joint is past `value`."""
    return Threshold(lambda s: s.joint(joint), ABOVE, value, ANGLE)


@built_in
def joint_below(joint: str, value: float) -> Condition:
    """The joint is short of `value`."""
    return Threshold(lambda s: s.joint(joint), BELOW, value, ANGLE)


@built_in
def distance_less_than(body_a: str, body_b: str, threshold: float) -> Condition:
    """Two origins are closer than `threshold`."""
    return Threshold(lambda s: distance(s, body_a, body_b), BELOW, threshold, LENGTH)


@built_in
def inside_region(body: str, min: list[float], max: list[float], relative_to: str = "world") -> Condition:
    """The body's origin is in a box, faces included, along the axes of the `world` or of the arm's `workspace`."""
    low, high = (list(checks.vector(k, v, 3, low=-np.inf, high=np.inf)) for k, v in (("min", min), ("max", max)))
    if np.greater(low, high).any():
        raise ArgumentError(f"min {low} exceeds max {high}, so the region is empty.")

    def depth(state: StateView) -> Value:
        position = state.position_of(body)
        if relative_to != "world":
            origin, facing = frame_pose(relative_to, state.robot())
            position = unrotate_parts(facing.tolist(), [*map(operator.sub, position, origin.tolist())])
        gaps = [*map(operator.sub, position, low), *map(operator.sub, high, position)]
        return functools.reduce(state.xp.minimum, gaps)

    return Threshold(depth, ABOVE, 0, LENGTH, inclusive=True)


def contact(first: Side, second: Side) -> Condition:
    """The two sides press on each other."""
    return Flag(lambda s: s.touching(first, second))


@built_in
def contact_between(geom_a: str, geom_b: str) -> Condition:
    """Two geoms touch. A body's name stands for its geoms."""
    return contact(Side("geom", geom_a), Side("geom", geom_b))


@built_in
def contact_any() -> Condition:
    """Anything touches anything, the floor included."""
    return contact(Side("anything"), Side("anything"))


@built_in
def grasped(body: str, gripper_prefix: str) -> Condition:
    """Exactly that body touches a body whose name, or an ancestor's, starts with `gripper_prefix`."""
    return contact(Side("body", body), Side("prefix", gripper_prefix))


@built_in
def body_on(
    body_a: str, body_b: str, z_offset: float = 0.02, xy_tol: float = 0.15, require_contact: bool = False
) -> Condition:
    """`body_a` is more than `z_offset` above `body_b`, and within `xy_tol` of it sideways."""

    def sideways(state: StateView) -> Value:
        x, y, _ = offset(state, body_a, body_b)
        return state.xp.apply(np.hypot, x, y)

    above = Threshold(lambda s: s.height(body_a) - (s.height(body_b) + z_offset), ABOVE, 0, LENGTH)
    touching = [contact(Side("body", body_a), Side("body", body_b))] if require_contact else []
    return Group([Threshold(sideways, BELOW, xy_tol, LENGTH, inclusive=True), above, *touching], needs_all=True)


@built_in
def body_inside(body: str, container: str, xy_tol: float = 0.15, z_tol: float = 0.15) -> Condition:
    """The body's origin is in a box around the container's."""
    return particles_inside([body], container, 1.0, xy_tol, z_tol)


@built_in
def particles_inside(
    particles: list[str], container: str, min_fraction: float = 1.0, xy_tol: float = 0.15, z_tol: float = 0.15
) -> Condition:
    """At least `min_fraction` of the particles are in the box. The margin is that of the deciding one."""
    bodies = body_list("particles", particles)
    checks.positive("min_fraction", min_fraction, 1)
    needed = next(k for k in range(1, len(bodies) + 1) if k / len(bodies) >= min_fraction)

    def deciding(state: StateView) -> Value:
        depths = depth_in_box(state, bodies, container, xy_tol, z_tol)
        return state.xp.asarray(state.xp.of_rows.kth_least(depths, len(bodies) - needed))

    return Threshold(deciding, ABOVE, 0, LENGTH, inclusive=True)


@built_in
def particles_spilled(
    particles: list[str], containers: list[str], max_spilled: int = 0, xy_tol: float = 0.15, z_tol: float = 0.15
) -> Condition:
    """More than `max_spilled` particles are outside every container's box."""
    bodies = body_list("particles", particles)
    boxes = body_list("containers", containers)
    checks.integer("max_spilled", max_spilled, 0)

    def outside(state: StateView) -> Value:
        xp = state.xp
        depth = functools.reduce(xp.of_rows.maximum, (depth_in_box(state, bodies, box, xy_tol, z_tol) for box in boxes))
        if max_spilled >= len(bodies):
            return xp.full(state.num_envs, -LENGTH)
        return xp.asarray(-xp.of_rows.kth_least(depth, max_spilled))

    return Threshold(outside, ABOVE, 0, LENGTH)


@built_in
def body_upright(body: str, tol: float = 0.15) -> Condition:
    """The body's tilt, 1 - cos of its angle from the vertical, is under `tol`."""
    return Threshold(lambda s: tilt_parts(s.orientation_of(body)), BELOW, tol, TILT)


@built_in
def base_tipped(tol: float = 0.15, robot: str | None = None) -> Condition:
    """The base's tilt is over `tol`."""
    return Threshold(lambda s: tilt_parts(s.base_of(robot).quaternion), ABOVE, tol, TILT)


@built_in
def base_below_z(z: float, robot: str | None = None) -> Condition:
    """The base is less than `z` above the ground below it."""
    return Threshold(lambda s: base_clearance(s, robot), BELOW, z, LENGTH)


@built_in
def base_beyond_x(x: float, robot: str | None = None) -> Condition:
    """The base's world x is over `x`."""
    return Threshold(lambda s: s.base_of(robot).position[0], ABOVE, x, TRAVEL)


@built_in
def base_beyond_y(y: float, robot: str | None = None) -> Condition:
    """The base's world y is over `y`."""
    return Threshold(lambda s: s.base_of(robot).position[1], ABOVE, y, TRAVEL)


@built_in
def base_yaw_beyond(yaw: float, robot: str | None = None) -> Condition:
    """The base's heading, in (-pi, pi], is over `yaw`."""
    return Threshold(lambda s: heading_parts(s.base_of(robot).quaternion, s.xp), ABOVE, yaw, ANGLE)


@built_in
def base_velocity_near(
    vx: float = 0.0,
    vy: float = 0.0,
    wz: float = 0.0,
    lin_tol: float = 0.5,
    ang_tol: float = 0.5,
    robot: str | None = None,
) -> Condition:
    """In its own frame, the base moves within `lin_tol` of (vx, vy), and turns within `ang_tol` of `wz`."""
    planar = Threshold(lambda s: s.xp.sqrt(planar_error(s, robot, vx, vy)), BELOW, lin_tol, PACE)
    turning = Threshold(lambda s: abs(turning_error(s, robot, wz)), BELOW, ang_tol, PACE)
    return Group([planar, turning], needs_all=True)
