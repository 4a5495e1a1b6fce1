"""The built-in reward terms. Base velocities are in the base's own frame."""

from __future__ import annotations

import numpy as np

from strands_robots.core import checks
from strands_robots.core.arrays import Value
from strands_robots.core.rotations import unrotate_parts
from strands_robots.simulation.predicates._measures import (
    base_clearance,
    body_list,
    depth_in_box,
    distance,
    own_velocity,
    planar_error,
    squared,
    squared_xy,
    turning_error,
)
from strands_robots.simulation.predicates._registry import built_in
from strands_robots.simulation.predicates._terms import Formula, Reward
from strands_robots.simulation.predicates.state import StateView


@built_in
def constant(value: float) -> Reward:
    """`value` on every step."""
    return Formula(lambda s: s.xp.full(s.num_envs, value))


@built_in
def distance_neg(body_a: str, body_b: str, weight: float = 1.0) -> Reward:
    """Minus the distance between two origins."""
    return Formula(lambda s: -weight * distance(s, body_a, body_b))


@built_in
def joint_progress(joint: str, target: float, weight: float = 1.0) -> Reward:
    """Minus the joint's distance from `target`."""
    return Formula(lambda s: -weight * abs(s.joint(joint) - target))


@built_in
def particles_inside_fraction(
    particles: list[str], container: str, xy_tol: float = 0.15, z_tol: float = 0.15, weight: float = 1.0
) -> Reward:
    """The share of the particles that are in the container's box."""
    bodies = body_list("particles", particles)

    def share(state: StateView) -> Value:
        is_inside = depth_in_box(state, bodies, container, xy_tol, z_tol) >= 0
        return weight * state.xp.asarray((1.0 * is_inside).mean(1))

    return Formula(share)


@built_in
def base_velocity(
    vx: float = 0.0, vy: float = 0.0, wz: float = 0.0, weight: float = 1.0, robot: str | None = None
) -> Reward:
    """Minus the size of the error from a planar velocity command."""

    def error(state: StateView) -> Value:
        return -weight * state.xp.sqrt(planar_error(state, robot, vx, vy) + squared(turning_error(state, robot, wz)))

    return Formula(error)


@built_in
def base_velocity_tracking(
    vx: float = 0.0,
    vy: float = 0.0,
    wz: float = 0.0,
    lin_weight: float = 1.0,
    ang_weight: float = 0.5,
    tracking_sigma: float = 0.25,
    robot: str | None = None,
) -> Reward:
    """exp(-error^2 / tracking_sigma), for the planar velocity and for the yaw rate."""
    checks.positive("tracking_sigma", tracking_sigma)

    def tracking(state: StateView) -> Value:
        planar = state.xp.apply(np.exp, -planar_error(state, robot, vx, vy) / tracking_sigma)
        turning = state.xp.apply(np.exp, -squared(turning_error(state, robot, wz)) / tracking_sigma)
        return lin_weight * planar + ang_weight * turning

    return Formula(tracking)


@built_in
def base_height(target: float, weight: float = 1.0, robot: str | None = None) -> Reward:
    """Minus the squared error of the base's height above the ground."""
    return Formula(lambda s: -weight * squared(base_clearance(s, robot) - target))


@built_in
def base_orientation(weight: float = 1.0, robot: str | None = None) -> Reward:
    """Minus the squared sideways part of gravity's direction, as the base feels it."""
    return Formula(lambda s: -weight * squared_xy(unrotate_parts(s.base_of(robot).quaternion, (0.0, 0.0, -1.0))))


@built_in
def base_lin_vel_z(weight: float = 1.0, robot: str | None = None) -> Reward:
    """Minus the squared velocity along the base's z axis."""
    return Formula(lambda s: -weight * squared(own_velocity(s, robot)[2]))


@built_in
def base_ang_vel_xy(weight: float = 1.0, robot: str | None = None) -> Reward:
    """Minus the squared roll and pitch rates."""
    return Formula(lambda s: -weight * squared_xy(s.base_of(robot).angular_velocity))
