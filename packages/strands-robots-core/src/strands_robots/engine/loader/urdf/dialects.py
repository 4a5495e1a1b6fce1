"""What MuJoCo, Gazebo, PyBullet and Drake add to the format."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import mujoco

from strands_robots.core import checks
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.urdf.joints import Axes, Bodies
from strands_robots.engine.loader.urdf.nodes import Node
from strands_robots.engine.loader.urdf.paths import FOLDER_SETTINGS
from strands_robots.engine.loader.urdf.shapes import Collisions
from strands_robots.engine.loader.urdf.tree import WORLD, Tree

_DEFAULT_FRICTION = 1.0
_MASS_SETTINGS = ("balanceinertia", "boundinertia", "boundmass", "inertiafromgeom", "settotalmass")
_ALWAYS_SO = {"angle": "radian", "autolimits": "true", "discardvisual": "false", "fusestatic": "false"}
_MECHANISMS = re.compile(r"deformable|reduced_deformable|loop_joint|constraint|drake:(joint|linear_\w+|\w+_constraint)")


def refuse_mechanisms(robot: Node) -> None:
    """Soft bodies, closed loops and springs between links: without them it would be another machine."""
    for node in robot.children():
        if _MECHANISMS.fullmatch(node.tag):
            raise ArgumentError(
                f"<{node.tag}> {node.peek('name') or ''!r} cannot be simulated from a URDF. "
                "Remove it, or describe the model in MJCF."
            )


def empty_spec(robot: Node, *, passive: bool) -> Any:
    """A spec with the settings in `<mujoco>`, of which MuJoCo reads three sections."""
    settings = robot.child("mujoco")
    document = ElementTree.Element("mujoco", model=robot.text("name", "robot"))
    ElementTree.SubElement(document, "compiler", _compiler_settings(settings.child("compiler")), angle="radian")
    for section in filter(None, map(settings.child, ("option", "size"))):
        section.mark_read()
        document.append(section.element)
    try:
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(document, encoding="unicode"))
    except ValueError as error:
        cause = re.sub(r", line \d+", "", str(error))  # that is no line of the user's file
        raise ArgumentError(f"<mujoco>: {' '.join(cause.split())}") from None
    if not passive and settings.child("option").peek("integrator") is None:
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    return spec


def _compiler_settings(compiler: Node) -> dict[str, str]:
    """Those about mass. `Assets` obeys those about folders, and one that asks for what is so anyway counts as read."""
    for name in compiler.element.attrib:
        if name in FOLDER_SETTINGS or compiler.peek(name) == _ALWAYS_SO.get(name):
            compiler.text(name)
    return {name: setting for name in _MASS_SETTINGS if (setting := compiler.text(name, ""))}


def is_static(robot: Node) -> bool:
    """Whether `<gazebo><static>` fixes the model in the world."""
    settings = (block.child("static") for block in robot.children("gazebo") if block.peek("reference") is None)
    return any(setting.switch() for setting in settings if setting)


def is_scenery(robot: Node) -> bool:
    """Whether the file gives masses, and all are zero, which PyBullet takes for fixed."""
    masses = [mass for link in robot.children("link") if (mass := link.child("inertial").child("mass"))]
    return bool(masses) and not any(mass.any_number("value", 0) for mass in masses)


def apply_gazebo(robot: Node, tree: Tree, bodies: Bodies, axes: Axes, collisions: Collisions) -> None:
    """A link's friction and weightlessness, and a joint's spring."""
    for block in robot.children("gazebo"):
        name = block.text("reference", "")
        with located(f"<gazebo reference={name!r}>"):
            if link := tree.links.get(name):
                _gazebo_link(block, bodies[link], [geom for _, geoms in collisions[link] for geom in geoms])
            if name in axes and (stiffness := block.child("springStiffness")):
                axes[name].stiffness[0] = stiffness.setting()
                axes[name].springref = rest.setting() if (rest := block.child("springReference")) else 0


def _gazebo_link(block: Node, body: Any, geoms: list[Any]) -> None:
    if mu1 := block.child("mu1"):
        # Gazebo takes the lesser of two surfaces' coefficients, so a huge one only says "as much as the other's".
        friction = min(mu1.setting(), _DEFAULT_FRICTION)
        _set_friction(geoms, friction)
        mu2 = block.child("mu2")
        if mu2 and min(Node(mu2.element).setting(), _DEFAULT_FRICTION) == friction:  # a copy, so that it stays unread
            mu2.mark_read()
    for tag, weightless in (("gravity", False), ("turnGravityOff", True)):
        if (setting := block.child(tag)) and body.name != WORLD:
            body.gravcomp = float(setting.switch() == weightless)


def apply_surfaces(collisions: Collisions) -> None:
    """PyBullet's and Drake's friction, and PyBullet's shapes that collide with nothing."""
    for link, shapes in collisions.items():
        with located(f"link {link.name!r}"):
            lateral = link.node.child("contact").child("lateral_friction")
            for shape, geoms in shapes:
                drake = shape.child("drake:proximity_properties")
                if friction := drake.child("drake:mu_dynamic") or drake.child("drake:mu_static") or lateral:
                    _set_friction(geoms, friction.setting())
                if shape.peek("group") == shape.peek("mask") == "0":
                    for geom in geoms:
                        geom.contype = int(shape.text("group"))
                        geom.conaffinity = int(shape.text("mask"))
            if not shapes:
                link.node.child("contact").mark_read()


def _set_friction(geoms: list[Any], friction: float) -> None:
    """MuJoCo takes the greater of two surfaces' coefficients, unless one has priority."""
    checks.number("friction", friction, 0)
    for geom in geoms:
        geom.friction[0] = friction
        geom.priority = int(friction < _DEFAULT_FRICTION)
        geom.condim = 3 if friction else 1


def apply_rotors(robot: Node, axes: Axes) -> None:
    """Drake's rotor inertia, which the gear reflects to the joint."""
    for transmission in robot.children("transmission"):
        actuator = transmission.child("actuator")
        name = transmission.child("joint").peek("name")
        if name in axes and (rotor := actuator.child("drake:rotor_inertia")):
            with located(f"the transmission of {name!r}"):
                ratio = gear.setting() if (gear := actuator.child("drake:gear_ratio")) else 1
                axes[name].armature = checks.number("<drake:rotor_inertia>", rotor.setting(), 0) * ratio**2
            transmission.mark_read()


def filtered_pairs(robot: Node, tree: Tree) -> Iterator[tuple[str, str]]:
    """The names of the bodies that Drake's filter groups keep from colliding."""
    groups = {}
    for group in robot.children("drake:collision_filter_group"):
        groups[group.text("name")] = [] if group.text("ignore", "") == "true" else [group]
    members = {
        name: [checks.choice("link", m.text("link"), tree.links) for g in found for m in g.children("drake:member")]
        for name, found in groups.items()
    }
    for name, found in groups.items():
        for ignored in (node for group in found for node in group.children("drake:ignored_collision_filter_group")):
            others = members[checks.choice("collision filter group", ignored.text("name"), members)]
            for first, second in itertools.product(members[name], others):
                if first != second:
                    yield tree.links[first].name, tree.links[second].name
