"""Gives a URDF's joints actuators, since the format has none."""

from __future__ import annotations

import math
from typing import Any

import mujoco

from strands_robots.engine.loader.urdf.document import Element
from strands_robots.engine.loader.urdf.shapes import numbers

_LOAD_RATE = 60.0  # rad/s: the least natural frequency against the inertia that a joint moves
_ROTOR_RATE = 100.0  # rad/s: the rotor's inertia keeps it below this, so that a light link stays stable
_ERROR_AT_FULL_EFFORT = {"revolute": 0.2, "continuous": 0.2, "prismatic": 0.02}  # rad or m
_WHEEL_RATE = 200.0  # 1/s: how quickly a free wheel reaches its speed
_WHEEL_ROTOR = 1e-3  # kg m^2


def add_servos(spec: Any, model: Any, robot: Element) -> None:
    """A critically damped position servo on each joint; a velocity servo on a wheel; nothing on a mimic."""
    for element in robot.findall("joint"):
        name = element.get("name", "")
        kind = element.get("type", "")
        if kind not in _ERROR_AT_FULL_EFFORT:
            continue
        joint = spec.joint(name)
        load = float(model.joint(name).M0[0])
        [effort] = numbers(element.find("limit"), "effort", 1, [0])
        if effort <= 0:  # exporters write zero for "not known"
            joint.actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE
        wheel = kind == "continuous" and "wheel" in name.lower() + model.body(model.joint(name).bodyid[0]).name.lower()
        kp = max(load * _LOAD_RATE**2, effort / _ERROR_AT_FULL_EFFORT[kind])
        joint.armature = _WHEEL_ROTOR if wheel else max(kp / _ROTOR_RATE**2 - load, 0)
        if element.find("mimic") is not None:
            continue
        servo = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        if wheel:
            servo.set_to_velocity(kv=(load + joint.armature) * _WHEEL_RATE)
        else:
            limited = bool(model.joint(name).limited[0])
            servo.set_to_position(kp=kp, kv=2 * math.sqrt(kp * (load + joint.armature)), inheritrange=limited)
    for coupling in spec.equalities:  # mimic joints: as stiff as the timestep allows
        coupling.solref = [0.005, 1]
        coupling.solimp[:3] = [0.95, 0.99, 0.001]
