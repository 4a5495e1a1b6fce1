"""Keeps a URDF's links from jamming each other. The format cannot say which may touch."""

from __future__ import annotations

import itertools
from typing import Any

import mujoco
import numpy as np

from strands_robots.engine.loader._bounds import posed
from strands_robots.engine.loader.urdf.nodes import Remarks

Pair = tuple[int, int]
"""Two bodies' ids, the lower first."""


def jamming_pairs(model: Any, qpos: Any, clearance: float, remarks: Remarks) -> set[Pair]:
    """Links that are nearer than `clearance` metres at the start; and a fixed base and its neighbours.

    MuJoCo keeps a link from colliding with its parent, unless that is fixed to the world.
    """
    solid = np.flatnonzero(model.body_contype | model.body_conaffinity)
    weld = model.body_weldid
    fixed = solid[weld[solid] == 0]
    hinged = solid[(weld[solid] > 0) & (weld[model.body_parentid[weld[solid]]] == 0) & ~_floats(model)[solid]]
    neighbours = {_pair(*bodies) for bodies in itertools.product(fixed, hinged)}
    near = _near_pairs(model, qpos, clearance) - neighbours
    for first, second in sorted(near):
        name = f"{model.body(first).name} with {model.body(second).name}"
        remarks.add("Links that overlap at the start never collide with each other", name)
    return neighbours | near


def _near_pairs(model: Any, qpos: Any, clearance: float) -> set[Pair]:
    """A link that floats apart from the rest is left out: it may have been set down on another."""
    model.opt.enableflags |= mujoco.mjtEnableBit.mjENBL_OVERRIDE
    model.opt.o_margin = clearance
    data = posed(model, qpos)
    mujoco.mj_collision(model, data)
    tree = np.where(_floats(model)[model.body_rootid], model.body_rootid, 0)
    return {_pair(*bodies) for bodies in model.geom_bodyid[data.contact.geom] if len(set(tree[bodies])) == 1}


def _floats(model: Any) -> Any:
    """For each body, whether it has a free joint or is fixed to a body that has."""
    free = model.jnt_bodyid[model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE)]
    return np.isin(model.body_weldid, free)


def _pair(first: int, second: int) -> Pair:
    return int(min(first, second)), int(max(first, second))
