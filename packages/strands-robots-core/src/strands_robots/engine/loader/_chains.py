"""Reads the joints between a robot's base and its tool."""

from __future__ import annotations

from typing import Any

import numpy as np
from mujoco import mjtJoint

from strands_robots.core import rotations
from strands_robots.core.robots import UNBOUNDED, Chain, ChainJoint, Gripper
from strands_robots.engine.loader._bounds import posed

_HINGE = int(mjtJoint.mjJNT_HINGE)
_SLIDE = int(mjtJoint.mjJNT_SLIDE)


def read_tool_chain(model: Any, gripper: Gripper) -> Chain | None:
    """None if a joint on the way is no hinge or slide."""
    palm = model.body(gripper.body).id
    joints = _joints_above(model, palm)
    if not set(model.jnt_type[joints].tolist()) <= {_HINGE, _SLIDE}:
        return None
    data = posed(model, model.qpos0)
    position = data.xpos[palm] + rotations.rotate(data.xquat[palm], gripper.tool_position)
    orientation = rotations.multiply(data.xquat[palm], gripper.tool_orientation)
    carriers = np.array([max(set(joints) & set(_joints_above(model, body)), default=-1) for body in range(model.nbody)])
    return Chain(
        joints=tuple(_chain_joint(model, data, joint, carriers == joint) for joint in joints),
        tool_position=tuple(position.tolist()),
        tool_orientation=tuple(orientation.tolist()),
    )


def _joints_above(model: Any, body: int) -> list[int]:
    """The ids of the joints that move a body, from the root down."""
    lineage = set()
    while body:
        lineage.add(body)
        body = int(model.body_parentid[body])
    return [joint for joint, owner in enumerate(model.jnt_bodyid.tolist()) if owner in lineage]


def _chain_joint(model: Any, data: Any, joint: int, carries: Any) -> ChainJoint:
    """`carries` marks the bodies that this joint moves and the next does not."""
    masses = carries * model.body_mass * (1 - model.body_gravcomp)
    mass = float(masses.sum())
    return ChainJoint(
        name=model.joint(joint).name,
        turns=int(model.jnt_type[joint]) == _HINGE,
        axis=tuple(data.xaxis[joint].tolist()),
        anchor=tuple(data.xanchor[joint].tolist()),
        reference=float(model.qpos0[model.jnt_qposadr[joint]]),
        limits=tuple(model.jnt_range[joint].tolist()) if model.jnt_limited[joint] else UNBOUNDED,
        mass=mass,
        centre_of_mass=tuple((masses @ data.xipos / (mass or 1)).tolist()),
    )
