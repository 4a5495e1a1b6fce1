"""Gives a URDF's joints actuators, since the format has none."""

from __future__ import annotations

import math
from typing import Any

import mujoco

from strands_robots.core.datafile import located
from strands_robots.engine.loader.urdf.joints import Axes
from strands_robots.engine.loader.urdf.nodes import Node, Remarks
from strands_robots.engine.loader.urdf.tree import Joint, Tree

_LOAD_RATE = 60.0  # rad/s: the least natural frequency against the inertia that a joint moves
_ROTOR_RATE = 100.0  # rad/s: the rotor's inertia keeps it below this, so that a light link stays stable
_ERROR_AT_FULL_EFFORT = {"revolute": 0.2, "continuous": 0.2, "prismatic": 0.02}  # rad or m
_WHEEL_RATE = 200.0  # 1/s: how quickly a free wheel reaches its speed
_WHEEL_ROTOR = 1e-3  # kg m^2


def add_servos(spec: Any, model: Any, tree: Tree, axes: Axes, remarks: Remarks) -> None:
    """A critically damped position servo on each joint; a velocity servo on a wheel; nothing on a mimic."""
    for joint in tree.joints.values():
        if joint.name in axes:
            with located(f"joint {joint.name!r}"):
                _drive(spec, joint, axes[joint.name], float(model.joint(joint.name).M0[0]))
        elif joint.kind in ("planar", "spherical"):
            remarks.add("Planar and spherical joints get no servo", joint.name)


def _drive(spec: Any, joint: Joint, axis: Any, load: float) -> None:
    """`load` is the inertia that the joint moves."""
    limit = joint.node.child("limit")
    effort = _most(limit, "effort")
    axis.actfrcrange = [-effort, effort]
    is_wheel = joint.kind == "continuous" and "wheel" in f"{joint.name} {joint.child.name}".lower()
    kp = max(load * _LOAD_RATE**2, effort / _ERROR_AT_FULL_EFFORT[joint.kind])
    rotor = _WHEEL_ROTOR if is_wheel else max(kp / _ROTOR_RATE**2 - load, 0)
    axis.armature += rotor
    if joint.node.child("mimic"):
        return
    servo = spec.add_actuator(name=joint.name, target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    if is_wheel:
        servo.set_to_velocity(kv=(load + rotor) * _WHEEL_RATE)
        speed = _most(limit, "velocity")
        servo.ctrlrange = [-speed, speed]
    else:
        servo.set_to_position(kp=kp, kv=2 * math.sqrt(kp * (load + rotor)), inheritrange=any(axis.range))


def _most(limit: Node, attribute: str) -> float:
    """Zero for no limit. Exporters write zero or -1 for "not known"."""
    value = limit.any_number(attribute, 0)
    return value if 0 < value < math.inf else 0.0
