"""URDF files. Left alone, MuJoCo would weld the base, merge links and add no actuator."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import mujoco

from strands_robots.core.errors import ArgumentError

_SERVO_RATE = 60.0  # rad/s: each servo's natural frequency against the inertia that it moves


def read_urdf(path: Path) -> Any | None:
    """The file's spec with a position servo on every joint; None if the file is MJCF."""
    try:
        root = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        if path.suffix.lower() in (".xml", ".mjcf"):
            return None  # MuJoCo's own parser is more lenient, and explains itself
        raise ArgumentError(f"not an MJCF or URDF file ({error}).") from None
    if root.tag != "robot":
        return None
    if path.suffix == ".xacro" or any(
        "xacro" in element.tag or "${" in element.get("name", "") for element in root.iter()
    ):
        raise ArgumentError("this is a xacro template. Expand it first, with `xacro FILE > robot.urdf`.")
    spec = mujoco.MjSpec.from_file(str(path))
    spec.compiler.fusestatic = False
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    model = spec.compile()
    anchored = any(link.get("name") == "world" for link in root.findall("link"))
    if not anchored and sum(model.dof_parentid == -1) > 1:
        raise ArgumentError(
            "the base carries several legs or wheels, and the file does not say whether it is fixed. "
            "Add a link named 'world', joined to the base by a 'floating' or a 'fixed' joint."
        )
    followers = {equality.name1 for equality in spec.equalities}
    for joint in spec.joints:
        if joint.type in (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE) and joint.name not in followers:
            inertia = float(model.joint(joint.name).M0[0])
            servo = spec.add_actuator(name=joint.name, target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            limited = bool(model.joint(joint.name).limited[0])
            servo.set_to_position(kp=inertia * _SERVO_RATE**2, dampratio=1, inheritrange=limited)
    return spec
