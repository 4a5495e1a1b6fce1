"""Where a robot carries a payload, and where it is pushed."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.rotations import Floats
from strands_robots.engine._layout import Layout


class LoadPoint(NamedTuple):
    """A point on a body that has a mass."""

    body: int
    position: Floats
    """In the body's frame."""


def load_point(layout: Layout, robot: str) -> LoadPoint | None:
    """The centre of mass of a floating base, or else the first tool point. None if the robot has neither."""
    model = layout.model
    entity = layout.robots[robot]
    if entity.base:
        joint = model.jnt_qposadr.tolist().index(layout.spans[robot].qpos.start + entity.base.qpos)
        body = _with_mass(model, model.jnt_bodyid[joint])
        return LoadPoint(body, model.body_ipos[body])
    roles = entity.model.roles
    gripper = roles.gripper or next(iter(roles.grippers.values()), None)
    if gripper is None or not layout.can_move(palm := layout.bodies[f"{robot}/{gripper.body}"]):
        return None
    body = _with_mass(model, palm)
    if model.body_simple[body]:  # it is the whole arm, and MuJoCo has compiled its centre of mass in
        return None
    palm_position, palm_orientation = _pose_in_weld(model, palm)
    position, orientation = _pose_in_weld(model, body)
    tool = palm_position + rotations.rotate(palm_orientation, gripper.tool_position)
    return LoadPoint(body, rotations.unrotate(orientation, tool - position))


def _with_mass(model: Any, body: int) -> int:
    """The body; or, for a mere frame, the heaviest that is fixed to it."""
    if model.body_mass[body] > 1e-3 * model.body_subtreemass[body]:
        return int(body)
    return int(np.argmax(model.body_mass * (model.body_weldid == model.body_weldid[body])))


def _pose_in_weld(model: Any, body: int) -> tuple[Floats, Floats]:
    """In the frame of the nearest body above it, or itself, that has a joint."""
    position = np.zeros(3)
    orientation = np.array([1.0, 0.0, 0.0, 0.0])
    while body != model.body_weldid[body]:
        position = model.body_pos[body] + rotations.rotate(model.body_quat[body], position)
        orientation = rotations.multiply(model.body_quat[body], orientation)
        body = model.body_parentid[body]
    return position, orientation
