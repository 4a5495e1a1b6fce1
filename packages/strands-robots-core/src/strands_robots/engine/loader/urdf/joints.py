"""Makes a URDF's links bodies, and its joints theirs."""

from __future__ import annotations

import math
from typing import Any

import mujoco
import numpy as np
from mujoco import mjtJoint

from strands_robots.core import rotations
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.urdf.nodes import Node, Remarks
from strands_robots.engine.loader.urdf.tree import SCALAR_KINDS, WORLD, Joint, Link, Tree

PLAY = 1e-6  # rad or m, for a locked joint: MuJoCo ignores limits that are equal
_FAR = 1e6  # rad or m: a limit beyond this stands for none

Bodies = dict[Link, Any]
"""Each link's `MjsBody`."""
Axes = dict[str, Any]
"""The `MjsJoint` of each revolute, continuous or prismatic joint."""


def add_bodies(spec: Any, tree: Tree) -> Bodies:
    """A body for each link. A floating joint holds nothing, so its link becomes a child of the world."""
    bodies: Bodies = {}
    for link in tree.links.values():
        if link.name == WORLD:
            bodies[link] = spec.worldbody
        elif link.above is None or link.above.kind == "floating":
            bodies[link] = spec.worldbody.add_body(name=link.name, **link.pose._asdict())
        else:
            bodies[link] = bodies[link.above.parent].add_body(name=link.name, **link.above.origin._asdict())
    if tree.root_floats:
        bodies[tree.root].add_freejoint()
    return bodies


def add_joints(tree: Tree, bodies: Bodies, remarks: Remarks) -> Axes:
    """The joints, with their limits, damping and friction."""
    axes = {}
    for joint in tree.joints.values():
        body = bodies[joint.child]
        with located(f"joint {joint.name!r}"):
            if joint.kind in SCALAR_KINDS:
                axes[joint.name] = _add_scalar(body, joint, remarks)
            elif joint.kind == "planar":
                _add_planar(body, joint)
            elif joint.kind == "spherical":
                body.add_joint(name=joint.name, type=mjtJoint.mjJNT_BALL, **_dynamics(joint.node))
            elif joint.kind == "floating":
                body.add_freejoint(name=joint.name)
            else:
                for tag in ("axis", "limit", "dynamics"):  # exporters write them, and they say nothing here
                    joint.node.child(tag).mark_read()
    return axes


def lock(axis: Any, position: float) -> None:
    """Hold an `MjsJoint` by its limits."""
    axis.range = [position - PLAY, position + PLAY]


def _add_scalar(body: Any, joint: Joint, remarks: Remarks) -> Any:
    kind = mjtJoint.mjJNT_SLIDE if joint.kind == "prismatic" else mjtJoint.mjJNT_HINGE
    axis = body.add_joint(name=joint.name, type=kind, axis=_direction(joint.node), **_dynamics(joint.node))
    if joint.kind != "continuous":
        _limit(axis, joint.node.child("limit"), remarks)
    return axis


def _limit(axis: Any, limit: Node, remarks: Remarks) -> None:
    """A missing bound is zero. But files that give neither, or cross them, mean what PyBullet and MuJoCo read: none."""
    lower = limit.any_number("lower", 0)
    upper = limit.any_number("upper", 0)
    if math.isnan(lower) or math.isnan(upper) or _FAR <= lower <= upper or lower <= upper <= -_FAR:
        raise ArgumentError(f"no position lies within its limits, {lower:g} and {upper:g}.")
    if limit.peek("lower") is None and limit.peek("upper") is None:
        remarks.add("Joints that give neither `lower` nor `upper` have no limits", axis.name)
    elif lower > upper:
        remarks.add("Joints whose `lower` is above their `upper` have no limits", axis.name)
    elif lower == upper:
        lock(axis, lower)
        remarks.add("Joints whose two limits are equal are locked", axis.name)
    elif lower > -_FAR or upper < _FAR:
        axis.range = [max(lower, -_FAR), min(upper, _FAR)]


def _add_planar(body: Any, joint: Joint) -> None:
    """Two slides and a hinge, named as MuJoCo names them."""
    normal = _direction(joint.node)
    turn = np.zeros(4)
    mujoco.mju_quatZ2Vec(turn, normal)
    x, y, _ = rotations.matrix(turn).T
    slide = mjtJoint.mjJNT_SLIDE
    hinge = mjtJoint.mjJNT_HINGE
    for suffix, kind, axis in (("TX", slide, x), ("TY", slide, y), ("RZ", hinge, normal)):
        body.add_joint(name=f"{joint.name}_{suffix}", type=kind, axis=axis, **_dynamics(joint.node))


def _direction(joint: Node) -> Any:
    axis = np.array(joint.child("axis").numbers("xyz", 3, [1, 0, 0]))
    if not (length := math.hypot(*axis)):
        raise ArgumentError("its axis is 0 0 0. Give it a direction, or make the joint fixed.")
    return axis / length


def _dynamics(joint: Node) -> dict[str, float]:
    dynamics = joint.child("dynamics")
    return {"damping": dynamics.amount("damping", 0), "frictionloss": dynamics.amount("friction", 0)}
