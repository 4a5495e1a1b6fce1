"""A URDF's links and joints as a tree, and how its base is held."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field

from strands_robots.core import checks
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.urdf.nodes import IDENTITY, Node, Pose

MAX_JOINTS = 1000
WORLD = "world"
SCALAR_KINDS = ("revolute", "continuous", "prismatic")
_KINDS = (*SCALAR_KINDS, "fixed", "floating", "planar", "spherical")  # the last is PyBullet's
_MOBILE_PARTS = re.compile(r"wheel|caster|leg|foot(?!print)|knee|hip|thigh|calf|ankle|rotor|propeller", re.IGNORECASE)


@dataclass(eq=False)
class Joint:
    """A `<joint>`."""

    node: Node
    name: str
    kind: str
    parent: Link
    child: Link
    origin: Pose


@dataclass(eq=False)
class Link:
    """A `<link>`."""

    node: Node
    name: str
    above: Joint | None = None
    below: list[Joint] = field(default_factory=list)
    pose: Pose = IDENTITY
    """In the root's frame, with every joint at zero."""

    @property
    def is_a_frame(self) -> bool:
        """Whether it has neither shapes nor mass."""
        has_mass = self.node.child("inertial").child("mass").amount("value", 0) > 0
        return not (has_mass or self.node.child("visual") or self.node.child("collision"))


class Tree:
    """`links` has each parent before its children, and `joints` has the file's order."""

    def __init__(self, robot: Node) -> None:
        if len(robot.children("joint")) > MAX_JOINTS:
            raise ArgumentError(f"it has over {MAX_JOINTS:,} joints.")
        links = {name: Link(node, name) for name, node in _by_name(robot, "link").items()}
        self.joints = {name: _read_joint(node, name, links) for name, node in _by_name(robot, "joint").items()}
        self.root = _root(links)
        self.links = _from_the_root(self.root)
        if stray := [name for name in links if name not in self.links]:
            raise ArgumentError(f"the joints above the link {stray[0]!r} make a loop, and a URDF is a tree.")
        if WORLD in links and self.root.name != WORLD:
            raise ArgumentError(f"the link {WORLD!r} has a parent. That name is for the root: rename the link.")
        self.root_floats = False

    def hold_base(self, fixed_base: bool | None, *, passive: bool) -> None:
        """Fix or free the base. The caller's choice overrules the file's."""
        floating = self._floating_base()
        if floating is not None:
            floating.kind = "fixed" if fixed_base else "floating"
            if floating.parent is self.root and len(self.root.below) == 1:  # the world, by another name
                self.root.name = WORLD
        elif self.root.name == WORLD:
            if fixed_base is False:
                self._cut_from_the_world()
        elif fixed_base is None and not passive and not self._is_plain_arm():
            raise ArgumentError(
                "the file does not say whether the base is fixed, and it is not a plain arm. "
                "Pass fixed_base=False for a robot that walks, rolls or flies, or fixed_base=True to bolt it down "
                "(on the command line, --base floating or fixed)."
            )
        else:
            self.root_floats = fixed_base is False

    def moving(self) -> list[Link]:
        """The links that are not fixed to the world."""
        moving = dict.fromkeys([self.root] if self.root_floats else [])
        for link in self.links.values():
            if link.above and (link.above.kind != "fixed" or link.above.parent in moving):
                moving[link] = None
        return list(moving)

    def _floating_base(self) -> Joint | None:
        """The floating joint that has only frames above it."""
        link = self.root
        while link.below and (link.name == WORLD or (len(link.below) == 1 and link.is_a_frame)):
            joint = link.below[0]
            if joint.kind != "fixed":
                return joint if joint.kind == "floating" else None
            link = joint.child
        return None

    def _cut_from_the_world(self) -> None:
        if not self.root.below or self.root.below[0].kind != "fixed":
            raise ArgumentError(f"a joint ties the robot to the link {WORLD!r}, so it cannot have fixed_base=False.")
        self.root.below[0].kind = "floating"

    def _is_plain_arm(self) -> bool:
        """One limb leaves the base, and no part is named like a leg or a wheel."""
        base = set(self.links.values()) - set(self.moving())
        moving = [joint for joint in self.joints.values() if joint.kind != "fixed"]
        limbs = sum(joint.parent in base for joint in moving)
        return limbs == 1 and not any(_MOBILE_PARTS.search(f"{joint.name} {joint.child.name}") for joint in moving)


def _by_name(robot: Node, tag: str) -> dict[str, Node]:
    nodes = robot.children(tag)
    names = [checks.name(f"a {tag}'s name", node.text("name")) for node in nodes]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ArgumentError(f"two {tag}s are named {repeated[0]!r}. Rename one.")
    return dict(zip(names, nodes, strict=True))


def _read_joint(node: Node, name: str, links: dict[str, Link]) -> Joint:
    ends = [node.child(tag).text("link", "") for tag in ("parent", "child")]
    if not all(ends):
        raise ArgumentError(f"the joint {name!r} needs a parent and a child.")
    with located(f"joint {name!r}"):
        parent, child = (links[checks.choice("link", end, links)] for end in ends)
        joint = Joint(node, name, checks.choice("type", node.text("type"), _KINDS), parent, child, node.origin())
    if child.above is not None:
        raise ArgumentError(
            f"the link {child.name!r} is the child of both {child.above.name!r} and {name!r}, and a URDF is a tree. "
            "MJCF can close a loop."
        )
    child.above = joint
    parent.below.append(joint)
    return joint


def _root(links: dict[str, Link]) -> Link:
    roots = [link for link in links.values() if link.above is None]
    if not roots:
        raise ArgumentError("the file has no link to start from: it has none, or its joints make a loop.")
    if len(roots) > 1:
        raise ArgumentError(f"the links {roots[0].name!r} and {roots[1].name!r} both lack a parent. Join them.")
    return roots[0]


def _from_the_root(root: Link) -> dict[str, Link]:
    """Depth first, and each link gets its pose."""
    links = {}
    pending = [root]
    while pending:
        link = pending.pop()
        links[link.name] = link
        for joint in reversed(link.below):
            joint.child.pose = link.pose.then(joint.origin)
            pending.append(joint.child)
    return links
