"""Makes mimic joints of PhysX's fixed tendons.

A tendon does not act in joint space. It pushes or twists each link along its joint's axis, at the link's centre of
mass, and puts the reaction on the link that it starts from, along the first axis of that branch. That is the right
force on every joint if the joints of a branch share one axis, each link's push allows for the next one's, and all
pushes pass through one point. So each of these joints moves a massless carrier, whose centre of mass is that point.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.inspection import joint_kind
from strands_robots.engine.translation import Mechanism, Mimic, mimics

_STIFFNESS = 3.0
"""In units of the lighter joint's inertia over the timestep squared. The solver shares a stiffer one's load wrongly."""


class Tendon(NamedTuple):
    """It holds the sum of `shares` times the joints' positions at `length`."""

    start: int
    """The nearest link that is above both joints, and is a root or has a joint."""
    links: list[int]
    """Those with a joint on the way down, each after its parent."""
    shares: list[float]
    pushes: list[float]
    length: float
    stiffness: float
    slides: bool
    """Its joints are slides, and not hinges."""


def jointed_parent(mechanism: Mechanism, link: int) -> int:
    """The nearest link above this one that is a root or has a joint."""
    parent = mechanism.links[link].parent
    assert parent is not None
    above = mechanism.links[parent]
    return parent if above.parent is None or above.joint is not None else jointed_parent(mechanism, parent)


def find_tendons(mechanism: Mechanism) -> list[Tendon]:
    """One for each mimic. Raises `ArgumentError` for one that no tendon gives."""
    return [_tendon(mechanism, follower, mimic) for follower, mimic in mimics(mechanism.model).items()]


def _path_to(mechanism: Mechanism, joint: int) -> list[int]:
    """The root, and the links with a joint from there down to this one."""
    path = [next(index for index, link in enumerate(mechanism.links) if link.joint == joint)]
    while mechanism.links[path[0]].parent is not None:
        path.insert(0, jointed_parent(mechanism, path[0]))
    return path


def _tendon(mechanism: Mechanism, follower: int, mimic: Mimic) -> Tendon:
    model = mechanism.model
    paths = [_path_to(mechanism, joint) for joint in (follower, mimic.leader)]
    start = max(set(paths[0][:-1]) & set(paths[1][:-1]))
    branches = [path[path.index(start) + 1 :] for path in paths]
    for branch in branches:
        joints = [mechanism.links[link].joint for link in branch]
        axes = mechanism.rest.xaxis[joints]
        if np.any(model.jnt_type[joints] != model.jnt_type[follower]) or not np.allclose(axes, axes[0], atol=1e-3):
            raise ArgumentError(
                f"PhysX cannot simulate the mimic joint {model.joint(follower).name!r}: the joints that lie in a row "
                f"between it and {model.joint(mimic.leader).name!r} must be of one kind, with one axis."
            )
    largest = max(1.0, abs(mimic.ratio))
    links = sorted({link for branch in branches for link in branch})
    shares = dict.fromkeys(links, 0.0) | {paths[0][-1]: 1 / largest, paths[1][-1]: -mimic.ratio / largest}
    pushes = dict(shares)
    for link in links:
        if (parent := jointed_parent(mechanism, link)) != start:
            pushes[parent] -= shares[link]
    lightest = 1 / model.dof_invweight0[model.jnt_dofadr[[follower, mimic.leader]]].max()
    stiffness = _STIFFNESS * len(links) * lightest / model.opt.timestep**2
    return Tendon(
        start=start,
        links=links,
        shares=list(shares.values()),
        pushes=list(pushes.values()),
        length=mimic.offset / largest,
        stiffness=stiffness,
        slides=joint_kind(model, follower) == "slide",
    )
