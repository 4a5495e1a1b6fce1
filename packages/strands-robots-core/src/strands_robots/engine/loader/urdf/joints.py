"""A URDF's tree of joints: refuses what MuJoCo would drop in silence, and decides how the base is held."""

from __future__ import annotations

import re

from strands_robots.core.errors import ArgumentError, unknown_name
from strands_robots.engine.loader.urdf.document import Element
from strands_robots.engine.loader.urdf.shapes import numbers

MAX_JOINTS = 1000
_SCALAR = ("revolute", "continuous", "prismatic")

_MOBILE_PARTS = re.compile(r"wheel|caster|leg|foot(?!print)|knee|hip|thigh|calf|ankle|rotor|propeller", re.IGNORECASE)
_PLAY = 1e-6  # rad or m, for a locked joint: MuJoCo ignores limits that are equal

Ends = dict[Element, list[str]]
"""Each joint's parent and child."""


def settle_joints(robot: Element, fixed_base: bool | None, notes: list[str]) -> bool:
    """Mend the document in place. Returns whether the root still needs a free joint."""
    joints = robot.findall("joint")
    if len(joints) > MAX_JOINTS:
        raise ArgumentError(f"it has over {MAX_JOINTS:,} joints.")
    ends = {j: [end.get("link", "") for tag in ("parent", "child") for end in j.findall(tag)[:1]] for j in joints}
    if broken := [joint.get("name") for joint, links in ends.items() if len(links) < 2]:
        raise ArgumentError(f"the joint {broken[0]!r} needs a parent and a child.")
    root = _root(robot, ends)
    leaders = dict.fromkeys(joint.get("name", "") for joint in joints if joint.get("type") in _SCALAR)
    for joint in (joint for joint in joints if joint.get("type") in _SCALAR):
        if (mimic := joint.find("mimic")) is not None and mimic.get("joint") not in leaders:
            raise unknown_name(f"moving joint for {joint.get('name')!r} to mimic,", mimic.get("joint"), leaders)
        _keep_locked(joint, notes)
    return _decide_base(root, ends, fixed_base)


def _root(robot: Element, ends: Ends) -> Element:
    children = {child for _, child in ends.values()}
    roots = [link for link in robot.findall("link") if link.get("name") not in children]
    if not roots:
        raise ArgumentError("the file has no link to start from: it has none, or its joints make a loop.")
    if len(roots) > 1:
        first, second = (link.get("name") for link in roots[:2])
        raise ArgumentError(f"the links {first!r} and {second!r} both lack a parent. Join them.")
    return roots[0]


def _keep_locked(joint: Element, notes: list[str]) -> None:
    limit = joint.find("limit")
    if limit is None or joint.get("type") == "continuous" or not {"lower", "upper"} <= limit.attrib.keys():
        return
    if (at := numbers(limit, "lower", 1)) == numbers(limit, "upper", 1):
        limit.attrib.update(lower=str(at[0] - _PLAY), upper=str(at[0] + _PLAY))
        notes.append(f"The joint {joint.get('name')!r} is locked, because its two limits are equal.")


def _decide_base(root: Element, ends: Ends, fixed_base: bool | None) -> bool:
    """The caller's choice overrules the file's."""
    first = [joint for joint, (parent, _) in ends.items() if parent == root.get("name")]
    if not len(root) and [joint.get("type") for joint in first] == ["floating"]:  # the world, by another name
        root.set("name", "world")
        first[0].findall("parent")[0].set("link", "world")
    if root.get("name") == "world" and first:
        if fixed_base is not None and first[0].get("type") in ("fixed", "floating"):
            first[0].set("type", "fixed" if fixed_base else "floating")
        elif fixed_base is False:
            raise ArgumentError("a joint ties the robot to the link 'world', so it cannot have fixed_base=False.")
        return False
    if fixed_base is None and not _is_plain_arm(ends):
        raise ArgumentError(
            "the file does not say whether the base is fixed, and it is not a plain arm. "
            "Pass fixed_base=False for a robot that walks, rolls or flies, or fixed_base=True to bolt it down "
            "(on the command line, --base floating or fixed)."
        )
    return fixed_base is False


def _is_plain_arm(ends: Ends) -> bool:
    """One limb leaves the base, and no part is named like a leg or a wheel."""
    above = {child: (parent, joint) for joint, (parent, child) in ends.items()}

    def hangs_from_the_base(link: str) -> bool:
        for _ in above:  # bounded, because a broken file may loop
            if link not in above:
                break
            link, joint = above[link]
            if joint.get("type") != "fixed":
                return False
        return True

    moving = [joint for joint in ends if joint.get("type") != "fixed"]
    limbs = sum(hangs_from_the_base(ends[joint][0]) for joint in moving)
    return limbs == 1 and not any(_MOBILE_PARTS.search(f"{joint.get('name')} {ends[joint][1]}") for joint in moving)
