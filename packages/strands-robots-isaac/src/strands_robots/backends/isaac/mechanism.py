"""A compiled model as PhysX has it: rigid links, with one joint of one axis between a link and its parent."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import mujoco
import numpy as np

from strands_robots.engine.loader.inspection import keyword
from strands_robots.simulation.physics import colliding_geoms


def joint_kind(model: Any, joint: int) -> str:
    """`free`, `ball`, `slide` or `hinge`."""
    return keyword(mujoco.mjtJoint, model.jnt_type[joint])


class Link(NamedTuple):
    """A rigid body. Its frame is that of `body`."""

    body: int
    parent: int | None = None
    joint: int | None = None
    """The hinge or slide that holds it to its parent; None if it is fixed to it."""
    filler: bool = False
    """It has no mass or shape: it stands between two joints of one body, or anchors a joint to the world."""


@dataclass
class Tree:
    """Links that are joined to each other. The first is the root."""

    root: Literal["fixed", "free", "carried", "world"]
    links: list[int] = field(default_factory=list)


class Mechanism:
    """A welded body with no mass is only a frame of its parent's link, since PhysX would give it a mass.

    Whatever can never move is part of one link, the world's.
    """

    def __init__(self, model: Any) -> None:
        self.model = model
        self.rest = mujoco.MjData(model)
        mujoco.mj_kinematics(model, self.rest)
        self.links: list[Link] = []
        self.trees: list[Tree] = []
        self.link_of = np.full(model.nbody, -1)
        """For each body, the link that it is or is part of. -1 is the world, where that has no link."""
        self.colliders = np.array(colliding_geoms(model), dtype=int)
        moving = np.isin(model.body_rootid, model.body_rootid[(model.body_jntnum > 0) | (model.body_mocapid >= 0)])
        if not moving[model.geom_bodyid[self.colliders]].all():
            self.trees.append(Tree("world"))
            self.link_of[~moving] = self._add(Link(0))
        for body in np.flatnonzero(moving).tolist():
            self._add_body(body)
        self.articulations = [tree for tree in self.trees if len(tree.links) > 1]
        self.joints = [j for tree in self.articulations for j in self.joints_of(tree)]
        """The hinges and slides, in the driver's order."""

    def _add(self, link: Link) -> int:
        self.trees[-1].links.append(len(self.links))
        self.links.append(link)
        return len(self.links) - 1

    def _add_body(self, body: int) -> None:
        model = self.model
        joints = list(range(model.body_jntadr[body], model.body_jntadr[body] + model.body_jntnum[body]))
        if model.body_parentid[body]:
            link = int(self.link_of[model.body_parentid[body]])
            if not joints and model.body_mass[body] and self.trees[-1].root != "carried":
                link = self._add(Link(body, link))
        else:
            free = bool(joints) and joint_kind(model, joints[0]) == "free"
            if free:
                self.trees.append(Tree("free"))
                joints = []
            else:
                self.trees.append(Tree("carried" if model.body_mocapid[body] >= 0 else "fixed"))
            link = self._add(Link(body, filler=bool(joints)))
        for joint in joints:
            link = self._add(Link(body, link, joint, filler=joint != joints[-1]))
        self.link_of[body] = link

    def joints_of(self, tree: Tree) -> list[int]:
        """A tree's hinges and slides."""
        return [joint for link in tree.links if (joint := self.links[link].joint) is not None]

    def loose(self, root: str) -> list[int]:
        """The links that are trees by themselves, with that kind of root."""
        return [tree.links[0] for tree in self.trees if tree.root == root and len(tree.links) == 1]


class Mimic(NamedTuple):
    """follower = offset + ratio * leader, each measured from its reference position."""

    leader: int
    offset: float
    ratio: float


def mimics(model: Any) -> dict[int, Mimic]:
    """The active joint equalities, by follower."""
    return {
        int(model.eq_obj1id[i]): Mimic(int(model.eq_obj2id[i]), *model.eq_data[i, :2].tolist())
        for i in range(model.neq)
        if keyword(mujoco.mjtEq, model.eq_type[i]) == "joint" and model.eq_active0[i]
    }
