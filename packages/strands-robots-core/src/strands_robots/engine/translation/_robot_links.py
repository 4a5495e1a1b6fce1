"""Tells a robot's own links, whose contacts a file only tunes, from objects and wheels, whose contacts it means."""

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np

from strands_robots.engine.loader.inspection import geom_kind, joint_kind, keyword, tendon_shares

_ROUND = ("sphere", "capsule", "cylinder", "ellipsoid")


def link_geoms(model: Any) -> Any:
    """For each geom, whether it is on a driven robot and is no wheel.

    Args:
        model: A `mujoco.MjModel`.
    """
    is_link = np.isin(model.body_rootid[model.geom_bodyid], list(_driven_trees(model)))
    for geom in np.flatnonzero(is_link).tolist():
        is_link[geom] = not _is_wheel(model, geom)
    return is_link


def link_pairs(model: Any) -> Any:
    """For each explicit pair, whether all of it that can move is in `link_geoms`.

    Args:
        model: A `mujoco.MjModel`.
    """
    is_no_object = link_geoms(model) | (model.body_weldid[model.geom_bodyid] == 0)
    return is_no_object[model.pair_geom1] & is_no_object[model.pair_geom2]


def _driven_trees(model: Any) -> set[int]:
    """The root bodies of the trees in which an actuator drives a hinge or a slide."""
    joints: list[int] = []
    for kind, target in zip(model.actuator_trntype, model.actuator_trnid[:, 0].tolist(), strict=True):
        if keyword(mujoco.mjtTrn, kind) in ("joint", "jointinparent"):
            joints.append(target)
        elif keyword(mujoco.mjtTrn, kind) == "tendon":
            joints.extend(tendon_shares(model, target))
    scalar = [joint for joint in joints if joint_kind(model, joint) in ("hinge", "slide")]
    return set(model.body_rootid[model.jnt_bodyid[scalar]].tolist())


def _is_wheel(model: Any, geom: int) -> bool:
    """Whether it is round, and turns without limit at the end of a chain."""
    if geom_kind(model, geom) not in _ROUND:
        return False
    body = model.body_weldid[model.geom_bodyid[geom]]
    joints = np.flatnonzero(model.jnt_bodyid == body).tolist()
    spins = any(joint_kind(model, j) in ("hinge", "ball") and not model.jnt_limited[j] for j in joints)
    carries_more = np.any(model.body_weldid[model.body_parentid[model.jnt_bodyid]] == body)
    return spins and not carries_more
