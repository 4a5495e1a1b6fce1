"""URDF and xacro files. Left alone, MuJoCo would weld the base, merge links, drop visuals and add no actuator."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from strands_robots.engine.loader._bounds import farthest, posed
from strands_robots.engine.loader.urdf import dialects
from strands_robots.engine.loader.urdf.inertia import Masses
from strands_robots.engine.loader.urdf.joints import add_bodies, add_joints
from strands_robots.engine.loader.urdf.leftovers import report_unread
from strands_robots.engine.loader.urdf.mimics import add_mimics, pose_within_limits
from strands_robots.engine.loader.urdf.nodes import Node, Remarks
from strands_robots.engine.loader.urdf.overlaps import jamming_pairs
from strands_robots.engine.loader.urdf.servos import add_servos
from strands_robots.engine.loader.urdf.shapes import LinkShapes
from strands_robots.engine.loader.urdf.sizes import Sizes
from strands_robots.engine.loader.urdf.tree import WORLD, Tree

__all__ = ["build_urdf", "is_fixed_object", "pose_within_limits"]

_FURNITURE_CLEARANCE = 1e-3  # m: doors and drawers that are drawn flush would catch on each other


def build_urdf(
    robot: Element,
    path: Path,
    fixed_base: bool | None,
    notes: list[str],
    unused: list[str],
    *,
    passive: bool = False,
    decompose: bool = False,
) -> Any:
    """A spec with the file's links, shapes and masses.

    Args:
        robot: The document, from `read_urdf`.
        path: Its file.
        fixed_base: Overrules the file. With None, a robot that leaves it in doubt is refused; a passive model is fixed.
        notes: Gets what was assumed or repaired.
        unused: Gets what the file has and the spec has not.
        passive: For furniture, objects and scenes. They get no servos, and their root stays at the origin.
        decompose: Whether concave meshes collide as they look, and not as their hulls.
    """
    document = Node(robot)
    remarks = Remarks(notes, unused)
    dialects.refuse_mechanisms(document)
    tree = Tree(document)
    tree.hold_base(True if fixed_base is None and dialects.is_static(document) else fixed_base, passive=passive)
    spec = dialects.empty_spec(document, passive=passive)
    bodies = add_bodies(spec, tree)
    axes = add_joints(tree, bodies, remarks)
    add_mimics(spec, tree, axes, remarks)
    masses = Masses(tree, remarks)
    sizes = Sizes(tree, masses.inertials)
    collisions = LinkShapes(spec, document, path, sizes, remarks, decompose=decompose).add_to(bodies)
    sizes.refuse_millimetres()
    masses.add_to(spec, bodies, sizes.whole)
    dialects.apply_surfaces(collisions)
    dialects.apply_gazebo(document, tree, bodies, axes, collisions)
    dialects.apply_rotors(document, axes)

    model = _compiled_without_visuals(spec)
    start = pose_within_limits(model)
    jamming = jamming_pairs(model, start, _FURNITURE_CLEARANCE if passive else 0, remarks)
    named = [(model.body(first).name, model.body(second).name) for first, second in jamming]
    for first, second in sorted({tuple(sorted(pair)) for pair in (*named, *dialects.filtered_pairs(document, tree))}):
        spec.add_exclude(bodyname1=first, bodyname2=second)
    if not passive:
        add_servos(spec, model, tree, axes, remarks)
        if tree.root_floats:
            _stand_on_the_ground(spec, model, start)
    if not spec.geoms and any(model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE)):
        notes.append("The file has no shapes, so what floats falls through the ground.")
    report_unread(document, remarks)
    remarks.write_notes()
    return spec


def is_fixed_object(robot: Element) -> bool:
    """Whether an object stays where it is put: it is furniture with joints, or the file fixes it."""
    document = Node(robot)
    kinds = {joint.peek("type") for joint in document.children("joint")}
    if "floating" in kinds:
        return False
    is_tied = any(link.peek("name") == WORLD for link in document.children("link"))
    return is_tied or bool(kinds - {"fixed"}) or dialects.is_static(document) or dialects.is_scenery(document)


def _compiled_without_visuals(spec: Any) -> Any:
    """Their meshes take most of the compiler's time."""
    plain = spec.copy()
    plain.compiler.discardvisual = True
    return plain.compile()


def _stand_on_the_ground(spec: Any, model: Any, qpos: Any) -> None:
    """So that a floating robot starts with its lowest point at z = 0."""
    if solid := np.flatnonzero(model.geom_contype).tolist():
        depth = farthest(model, posed(model, qpos), solid, np.array([0, 0, -1.0])).max()
        for body in spec.worldbody.bodies:
            body.pos[2] += depth
