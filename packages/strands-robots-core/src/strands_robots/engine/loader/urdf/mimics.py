"""Joints that follow others, and a start pose that agrees with them and with the limits."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import mujoco
import numpy as np

from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError, unknown_name
from strands_robots.engine.loader.inspection import active_equalities, joint_kind
from strands_robots.engine.loader.urdf.joints import PLAY, Axes, lock
from strands_robots.engine.loader.urdf.nodes import Remarks
from strands_robots.engine.loader.urdf.tree import Tree

_UNLIMITED = (-math.inf, math.inf)

Range = tuple[float, float]


class _Rule(NamedTuple):
    """The follower is at `offset + multiplier * leader`."""

    leader: str
    offset: float
    multiplier: float


def add_mimics(spec: Any, tree: Tree, axes: Axes, remarks: Remarks) -> None:
    """Couple each follower to the joint at the head of its chain, as stiffly as the timestep allows."""
    rules = {name: _read_rule(name, tree, axes) for name in axes if tree.joints[name].node.child("mimic")}
    for name in rules:
        rule = _from_the_head(name, rules)
        if rule.leader not in axes or not rule.multiplier:
            lock(axes[name], rule.offset)
            remarks.add("Joints that mimic a fixed joint, or by a multiplier of zero, are locked", name)
            continue
        if _jams(axes[name], axes[rule.leader], rule):
            axes[name].range = [0, 0]
            remarks.add("Mimic joints whose limits would jam the joint that they follow lost those limits", name)
        coupling = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=name, name2=rule.leader, solref=[0.005, 1])
        coupling.data[:2] = [rule.offset, rule.multiplier]
        coupling.solimp[:3] = [0.95, 0.99, 0.001]


def _read_rule(name: str, tree: Tree, axes: Axes) -> _Rule:
    mimic = tree.joints[name].node.child("mimic")
    with located(f"joint {name!r}"):
        rule = _Rule(mimic.text("joint"), *mimic.numbers("offset", 1, [0]), *mimic.numbers("multiplier", 1, [1]))
    leader = tree.joints.get(rule.leader)
    if leader is None or (leader.name not in axes and leader.kind != "fixed"):
        raise unknown_name(f"moving joint for {name!r} to mimic,", rule.leader, axes)
    return rule


def _from_the_head(name: str, rules: dict[str, _Rule]) -> _Rule:
    rule = rules[name]
    for _ in rules:
        if (above := rules.get(rule.leader)) is None:
            return rule
        rule = _Rule(above.leader, rule.offset + rule.multiplier * above.offset, rule.multiplier * above.multiplier)
    raise ArgumentError(f"the joint {name!r} mimics joints that mimic each other in a circle. Let one of them lead.")


def _jams(follower: Any, leader: Any, rule: _Rule) -> bool:
    """Whether the follower's limits leave its leader no travel, as in grippers whose author forgot a sign."""
    own, leading = ((*axis.range,) if any(axis.range) else _UNLIMITED for axis in (follower, leader))
    low, high = _leaders_range(leading, own, rule.offset, rule.multiplier)
    return bool(high - low < min(10 * PLAY, (leading[1] - leading[0]) / 2))


def _leaders_range(leading: Any, following: Any, offset: float, multiplier: float) -> Range:
    """The part of the leader's range in which the follower is within its own."""
    low, high = sorted((bound - offset) / multiplier for bound in following)
    return max(leading[0], low), min(leading[1], high)


def pose_within_limits(model: Any) -> Any:
    """The zero pose, with each joint moved to where its limits and couplings would fling it."""
    scalars = [joint for joint in range(model.njnt) if joint_kind(model, joint) in ("hinge", "slide")]
    ranges: dict[int, Range] = {j: (*model.jnt_range[j],) if model.jnt_limited[j] else _UNLIMITED for j in scalars}
    couplings = [
        (model.eq_obj1id[index], model.eq_obj2id[index], *model.eq_data[index, :2])
        for index in active_equalities(model, "joint")
    ]
    for follower, leader, offset, multiplier in couplings:
        ranges[leader] = _leaders_range(ranges[leader], ranges[follower], offset, multiplier)
    qpos = model.qpos0.copy()
    address = model.jnt_qposadr
    for joint, (low, high) in ranges.items():
        qpos[address[joint]] = np.clip(qpos[address[joint]], low, high)
    for follower, leader, offset, multiplier in couplings:
        qpos[address[follower]] = offset + multiplier * qpos[address[leader]]
    return qpos
