"""A compiled model as most engines have it: rigid links, with one joint of one axis between a link and its parent."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import mujoco
import numpy as np

from strands_robots.core import rotations
from strands_robots.core.robots import IDENTITY
from strands_robots.core.rotations import Floats
from strands_robots.engine.loader.inspection import active_equalities, exclusions, joint_kind, keyword, movable_bodies
from strands_robots.simulation.physics import State, colliding_geoms

Pose = tuple[Any, Any]
"""A position in metres, and a wxyz quaternion."""

FILLER_MASS = 1e-6
"""In kg. Engines refuse a link with none."""
FILLER_INERTIA = 1e-10
"""In kg m^2."""

_ORIGIN: Pose = (np.zeros(3), np.array(IDENTITY))


def relative(frame: Pose, pose: Pose) -> Pose:
    """A pose as seen from a frame.

    Args:
        frame: The frame, in the world.
        pose: The pose, in the world.
    """
    turn = rotations.inverse(frame[1])
    return rotations.rotate(turn, np.subtract(pose[0], frame[0])), rotations.multiply(turn, pose[1])


def compose(frame: Pose, pose: Pose) -> Pose:
    """A pose that is given in a frame, in that frame's parent.

    Args:
        frame: The frame, in its parent.
        pose: The pose, in the frame.
    """
    return frame[0] + rotations.rotate(frame[1], pose[0]), rotations.multiply(frame[1], pose[1])


class Link(NamedTuple):
    """A rigid body."""

    body: int
    """The model's body whose frame it has."""
    parent: int | None = None
    """The index of its parent link."""
    joint: int | None = None
    """The hinge or slide that holds it to its parent; None if it is fixed to it."""
    filler: bool = False
    """It has next to no mass, and no shape. It stands between two joints of one body, or anchors a joint."""


@dataclass
class Tree:
    """Links that are joined to each other. With more than one, it is an articulation."""

    root: Literal["fixed", "free", "carried", "world"]
    """A `carried` root is a mocap body, which moves only when told. The `world` link holds all that never moves."""
    links: list[int] = field(default_factory=list)
    """Their indices. Each comes after its parent."""


class Mimic(NamedTuple):
    """follower = offset + ratio * leader, each measured from its reference position."""

    leader: int
    offset: float
    ratio: float
    equality: int


class Loop(NamedTuple):
    """A `connect` or a `weld`: a joint outside the trees."""

    kind: str
    name: str
    ends: tuple[tuple[int, Pose], ...]
    """The two links, of which -1 is the world, each with the joint's pose in its frame."""


class Mechanism:
    """The links of a model. A welded body with no mass is part of its parent's link, since engines would give it one.

    Args:
        model: A `mujoco.MjModel` that uses only `TRANSLATED_FEATURES`.
    """

    def __init__(self, model: Any) -> None:
        self.model = model
        self.rest = mujoco.MjData(model)
        """A `mujoco.MjData` with every joint at its reference position."""
        mujoco.mj_kinematics(model, self.rest)
        self.links: list[Link] = []
        """Tree after tree."""
        self.trees: list[Tree] = []
        """In the order of the model's bodies."""
        self.link_of = np.full(model.nbody, -1)
        """For each body, the link that it is or is part of. -1 is the world, where that has no link."""
        self.colliders = np.array(colliding_geoms(model), dtype=int)
        """The geoms that can touch something."""
        self.can_move = movable_bodies(model)
        """For each body, whether forces move it. Two that cannot never touch."""
        self.is_grounded = ~self.can_move & (model.body_mocapid[model.body_rootid] < 0)
        """For each body, whether it stays where it is for good. A mocap body does not."""
        moving = np.isin(model.body_rootid, model.body_rootid[(model.body_jntnum > 0) | (model.body_mocapid >= 0)])
        if not moving[model.geom_bodyid[self.colliders]].all():
            self.trees.append(Tree("world"))
            self.link_of[~moving] = self._add(Link(0))
        for body in np.flatnonzero(moving).tolist():
            self._add_body(body)
        self.articulations = [tree for tree in self.trees if len(tree.links) > 1]
        """The trees that have several links."""
        self.articulated = {link for tree in self.articulations for link in tree.links}
        """Their links."""
        self.joints = [j for tree in self.articulations for j in self.joints_of(tree)]
        """The D hinges and slides, articulation after articulation. Every array of joints is in this order."""
        self.roots = [tree.links[0] for tree in self.articulations if tree.root == "free"] + self.loose("free")
        """The R links that move freely: the articulations' first, and then the loose ones."""
        self.carried = [tree.links[0] for tree in self.trees if tree.root == "carried"]
        """The C links that are mocap bodies, in the model's order. One with joints below it is a fixed root."""

    def _add(self, link: Link) -> int:
        self.trees[-1].links.append(len(self.links))
        self.links.append(link)
        return len(self.links) - 1

    def _add_body(self, body: int) -> None:
        model = self.model
        joints = list(range(model.body_jntadr[body], model.body_jntadr[body] + model.body_jntnum[body]))
        if parent := model.body_parentid[body]:
            link = int(self.link_of[parent])
            is_part_of_mocap = self.trees[-1].root == "carried" and not self.can_move[body]
            if not joints and model.body_mass[body] and not is_part_of_mocap:
                link = self._add(Link(body, link))
            elif joints and (self._can_hit_its_base(body, link) or self._is_paired_with(body, link)):
                link = self._add(Link(body, link, filler=True))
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

    def _can_hit_its_base(self, body: int, base: int) -> bool:
        """In MJCF a body touches a parent that is welded to the world. Engines keep a joint's two links apart."""
        model = self.model
        if model.body_weldid[model.body_parentid[body]]:
            return False
        owners = np.unique(model.geom_bodyid[self.colliders])
        own = owners[model.body_weldid[owners] == body]
        below = owners[self.link_of[owners] == base]
        return not set(itertools.product(below.tolist(), own.tolist())) <= set(exclusions(model))

    def _is_paired_with(self, body: int, link: int) -> bool:
        """An explicit pair lets it touch any parent, as a drawer does the chest that it is in."""
        model = self.model
        owners = model.geom_bodyid[[model.pair_geom1, model.pair_geom2]]
        is_own = model.body_weldid[owners] == body
        return bool(np.any(is_own & (self.link_of[owners[::-1]] == link)))

    def joints_of(self, tree: Tree) -> list[int]:
        """A tree's hinges and slides.

        Args:
            tree: One of `trees`.
        """
        return [joint for link in tree.links if (joint := self.links[link].joint) is not None]

    def loose(self, root: str) -> list[int]:
        """The links that are trees by themselves.

        Args:
            root: The kind of tree, such as `free`.
        """
        return [tree.links[0] for tree in self.trees if tree.root == root and len(tree.links) == 1]

    def adjoin(self, first: int, second: int) -> bool:
        """Whether one link is the other's parent.

        Args:
            first: A link's index.
            second: Another's.
        """
        return self.links[first].parent == second or self.links[second].parent == first

    def frame(self, link: int) -> Pose:
        """A link's pose in the world, with every joint at its reference position.

        Args:
            link: Its index, or -1 for the world.
        """
        body = self.links[link].body if link >= 0 else 0
        return self.rest.xpos[body], self.rest.xquat[body]

    def frames_at(self, state: State) -> list[Pose]:
        """Every link's pose in the world.

        Args:
            state: One environment's, with no axis for environments.
        """
        model = self.model
        frames: list[Pose] = []
        for index, (body, parent, joint, _) in enumerate(self.links):
            if parent is not None:
                in_parent, own = self.joint_frames(index, (0, 0, 1))
                moved = compose(compose(frames[parent], in_parent), self._travel(joint, state))
                frames.append(compose(moved, relative(own, _ORIGIN)))
            elif index in self.roots:
                pose = state.qpos[model.jnt_qposadr[model.body_jntadr[body]] :]
                frames.append((pose[:3], pose[3:7]))
            elif index in self.carried:
                pose = state.mocap[model.body_mocapid[body]]
                frames.append((pose[:3], pose[3:]))
            else:
                frames.append(self.frame(index))
        return frames

    def joint_position(self, joint: int, state: State) -> float:
        """From its reference position, in radians or metres.

        Args:
            joint: The id of a hinge or a slide.
            state: One environment's, with no axis for environments.
        """
        address = self.model.jnt_qposadr[joint]
        return float(state.qpos[address] - self.model.qpos0[address])

    def _travel(self, joint: int | None, state: State) -> Pose:
        """A joint's motion along or about z."""
        if joint is None:
            return _ORIGIN
        position = self.joint_position(joint, state)
        if joint_kind(self.model, joint) == "slide":
            return np.array([0, 0, position]), IDENTITY
        return np.zeros(3), rotations.from_yaw(position)

    def on_link(self, body: int, pose: Pose) -> tuple[int, Pose]:
        """The link that carries a body, and a pose in that link's frame.

        Args:
            body: The body's id.
            pose: In the body's frame.
        """
        link = int(self.link_of[body])
        in_world = compose((self.rest.xpos[body], self.rest.xquat[body]), pose)
        return link, relative(self.frame(link), in_world)

    def inertial(
        self, link: int, masses: Any = None, inertias: Any = None, centres: Any = None
    ) -> tuple[float, Floats, Pose]:
        """A link's mass in kg, its principal moments in kg m^2, and their frame. None of the numbers is zero.

        Args:
            link: Its index.
            masses: To stand in for the model's `body_mass`.
            inertias: To stand in for its `body_inertia`.
            centres: To stand in for its `body_ipos`.
        """
        model = self.model
        body = self.links[link].body
        mass = float((model.body_mass if masses is None else masses)[body])
        moments = (model.body_inertia if inertias is None else inertias)[body]
        if self.links[link].filler or mass <= 0:
            mass = FILLER_MASS
            moments = np.zeros(3)
        centre = (model.body_ipos if centres is None else centres)[body]
        return mass, np.where(moments > 0, moments, FILLER_INERTIA), (centre, model.body_iquat[body])

    def joint_frames(self, link: int, axis: Any) -> tuple[Pose, Pose]:
        """Where the joint above a link is: in its parent's frame, and in its own.

        Args:
            link: The index of a link that has a parent.
            axis: The axis of those frames along which the engine's joints move, such as (1, 0, 0).
        """
        _, parent, joint, _ = self.links[link]
        assert parent is not None
        own = _ORIGIN
        if joint is not None:
            turn = rotations.multiply(_from_z(self.model.jnt_axis[joint]), rotations.inverse(_from_z(axis)))
            own = (self.model.jnt_pos[joint], turn)
        return relative(self.frame(parent), compose(self.frame(link), own)), own

    def joint_limits(self, joint: int) -> tuple[float, float]:
        """Where a joint stops, from its reference position, in radians or metres. Without limits, infinities.

        Args:
            joint: Its id.
        """
        model = self.model
        if not model.jnt_limited[joint]:
            return -np.inf, np.inf
        low, high = (model.jnt_range[joint] - model.qpos0[model.jnt_qposadr[joint]]).tolist()
        margin = min(float(model.jnt_margin[joint]), (high - low) / 2)
        return low + margin, high - margin

    def loops(self) -> list[Loop]:
        """The joints that close loops."""
        return [self._loop(kind, i) for kind in ("connect", "weld") for i in active_equalities(self.model, kind)]

    def _loop(self, kind: str, equality: int) -> Loop:
        model = self.model
        data = model.eq_data[equality]
        bodies = [model.eq_obj1id[equality], model.eq_obj2id[equality]]
        if keyword(mujoco.mjtObj, model.eq_objtype[equality]) == "site":
            poses = [(model.site_pos[site], model.site_quat[site]) for site in bodies]
            bodies = model.site_bodyid[bodies]
        elif kind == "connect":
            poses = [(data[:3], IDENTITY), (data[3:6], IDENTITY)]
        else:
            poses = [(data[3:6], data[6:10]), (data[:3], IDENTITY)]
        return Loop(kind, model.eq(equality).name or kind, tuple(map(self.on_link, bodies, poses)))


def _from_z(direction: Any) -> Floats:
    turn = np.empty(4)
    mujoco.mju_quatZ2Vec(turn, np.asarray(direction, dtype=float))
    return turn


def mimics(model: Any) -> dict[int, Mimic]:
    """By follower, the joint equalities that are linear and join two hinges, or two slides, of one tree.

    Args:
        model: A `mujoco.MjModel`.
    """
    found: dict[int, Mimic] = {}
    for equality in active_equalities(model, "joint"):
        follower = int(model.eq_obj1id[equality])
        leader = int(model.eq_obj2id[equality])
        offset, ratio, *higher_terms = model.eq_data[equality, :5].tolist()
        trees = model.body_rootid[model.jnt_bodyid[[follower, leader]]]
        are_alike = leader >= 0 and trees[0] == trees[1] and model.jnt_type[follower] == model.jnt_type[leader]
        if are_alike and not any(higher_terms) and follower not in found:
            found[follower] = Mimic(leader, offset, ratio, equality)
    return found
