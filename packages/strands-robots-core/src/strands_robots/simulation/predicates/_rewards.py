"""The built-in reward terms. Base velocities are in the base's own frame."""

from __future__ import annotations

import numpy as np

from strands_robots.core import checks
from strands_robots.core.rotations import Floats, unrotate
from strands_robots.simulation.predicates._measures import (
    base_clearance,
    body_list,
    depth_in_box,
    distance,
    own_velocity,
    squared_errors,
    squared_xy,
)
from strands_robots.simulation.predicates._registry import built_in
from strands_robots.simulation.predicates._terms import Formula, Reward
from strands_robots.simulation.predicates.state import StateView


@built_in
def constant(value: float) -> Reward:
    """`value` on every step."""
    return Formula(lambda s: np.full(s.num_envs, value))


@built_in
def distance_neg(body_a: str, body_b: str, weight: float = 1.0) -> Reward:
    """Minus the distance between two origins."""
    return Formula(lambda s: -weight * distance(s, body_a, body_b))


@built_in
def joint_progress(joint: str, target: float, weight: float = 1.0) -> Reward:
    """Minus the joint's distance from `target`."""
    return Formula(lambda s: -weight * np.abs(s.joint(joint) - target))


@built_in
def particles_inside_fraction(
    particles: list[str], container: str, xy_tol: float = 0.15, z_tol: float = 0.15, weight: float = 1.0
) -> Reward:
    """The share of the particles that are in the container's box."""
    bodies = body_list("particles", particles)
    return Formula(lambda s: weight * (depth_in_box(s, bodies, container, xy_tol, z_tol) >= 0).mean(axis=1))


@built_in
def base_velocity(
    vx: float = 0.0, vy: float = 0.0, wz: float = 0.0, weight: float = 1.0, robot: str | None = None
) -> Reward:
    """Minus the size of the error from a planar velocity command."""
    return Formula(lambda s: -weight * np.sqrt(np.add(*squared_errors(s, robot, vx, vy, wz))))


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

    def tracking(state: StateView) -> Floats:
        planar, turning = squared_errors(state, robot, vx, vy, wz)
        return np.asarray(
            lin_weight * np.exp(-planar / tracking_sigma) + ang_weight * np.exp(-turning / tracking_sigma)
        )

    return Formula(tracking)


@built_in
def base_height(target: float, weight: float = 1.0, robot: str | None = None) -> Reward:
    """Minus the squared error of the base's height above the ground."""
    return Formula(lambda s: -weight * (base_clearance(s, robot) - target) ** 2)


@built_in
def base_orientation(weight: float = 1.0, robot: str | None = None) -> Reward:
    """Minus the squared sideways part of gravity's direction, as the base feels it."""
    return Formula(lambda s: -weight * squared_xy(unrotate(s.base(robot).quaternion, [0, 0, -1])))


@built_in
def base_lin_vel_z(weight: float = 1.0, robot: str | None = None) -> Reward:
    """Minus the squared velocity along the base's z axis."""
    return Formula(lambda s: -weight * own_velocity(s, robot)[:, 2] ** 2)


@built_in
def base_ang_vel_xy(weight: float = 1.0, robot: str | None = None) -> Reward:
    """Minus the squared roll and pitch rates."""
    return Formula(lambda s: -weight * squared_xy(s.base(robot).angular_velocity))
