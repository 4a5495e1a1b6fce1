"""Features of actuators, beyond a motor or a position or velocity servo on a hinge or a slide."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import mujoco
import numpy as np

from strands_robots.engine.features._registry import Use, feature, label, newer, parts
from strands_robots.engine.loader.inspection import keyword
from strands_robots.engine.translation import biases, force_range, transmission


def _where(model: Any, uses_it: Callable[[int], Any]) -> Iterator[Use]:
    return (Use(label(model, "actuator", i)) for i in range(model.nu) if uses_it(i))


def _target(model: Any, actuator: int) -> str:
    return keyword(mujoco.mjtTrn, model.actuator_trntype[actuator]).removesuffix("inparent")


def laws(model: Any, actuator: int) -> set[str]:
    """The kinds of its dynamics, gain and bias."""
    return {
        keyword(mujoco.mjtDyn, model.actuator_dyntype[actuator]),
        keyword(mujoco.mjtGain, model.actuator_gaintype[actuator]),
        keyword(mujoco.mjtBias, model.actuator_biastype[actuator]),
    }


def _is_servo(model: Any, actuator: int) -> bool:
    is_affine = keyword(mujoco.mjtBias, model.actuator_biastype[actuator]) == "affine"
    return is_affine and bool(model.actuator_biasprm[actuator, 1:3].any())


def _is_on_a_lone_site(model: Any, actuator: int) -> bool:
    return _target(model, actuator) == "site" and bool(model.actuator_trnid[actuator, 1] < 0)


@feature
def joint_force_limits(model: Any) -> Iterator[Use]:
    """A joint's `actuatorfrcrange`. A URDF's effort limit arrives as this."""
    return parts(model, "joint", model.jnt_actfrclimited)


@feature
def shared_joints(model: Any) -> Iterator[Use]:
    """On one joint: two servos, a servo and a spring, or two actuators under one force limit."""
    on_joints = {i: through.joint for i in range(model.nu) if (through := transmission(model, i))}
    servos = Counter(joint for i, joint in on_joints.items() if _is_servo(model, i))
    for joint, count in Counter(on_joints.values()).items():
        if servos[joint] + bool(model.jnt_stiffness[joint]) > 1 or (count > 1 and model.jnt_actfrclimited[joint]):
            yield Use(label(model, "joint", joint))


@feature
def lopsided_servos(model: Any) -> Iterator[Use]:
    """A servo whose force range is not symmetric, or that has a negative gain."""

    def is_lopsided(actuator: int) -> bool:
        low, high = force_range(model, actuator)
        return _is_servo(model, actuator) and bool(low != -high or np.any(biases(model)[actuator, 1:] > 0))

    return _where(model, is_lopsided)


@feature
def gripper_tendons(model: Any) -> Iterator[Use]:
    """An actuator on a fixed tendon over one joint and its mimics, as in the Panda's gripper."""
    return _where(model, lambda i: _target(model, i) == "tendon" and transmission(model, i))


@feature
def tendon_actuators(model: Any) -> Iterator[Use]:
    """An actuator on any other tendon, or a tendon's `actuatorfrcrange`."""
    yield from _where(model, lambda i: _target(model, i) == "tendon" and not transmission(model, i))
    yield from parts(model, "tendon", model.tendon_actfrclimited)


@feature
def multi_axis_actuators(model: Any) -> Iterator[Use]:
    """An actuator on a ball or a free joint."""
    return _where(model, lambda i: _target(model, i) == "joint" and not transmission(model, i))


@feature
def thrusters(model: Any) -> Iterator[Use]:
    """A motor on a site, such as a drone's rotor."""
    return _where(model, lambda i: _is_on_a_lone_site(model, i) and not _is_servo(model, i))


@feature
def site_servos(model: Any) -> Iterator[Use]:
    """A servo on a site."""
    return _where(model, lambda i: _is_on_a_lone_site(model, i) and _is_servo(model, i))


@feature
def reference_sites(model: Any) -> Iterator[Use]:
    """An actuator with a `refsite`."""
    return _where(model, lambda i: _target(model, i) == "site" and not _is_on_a_lone_site(model, i))


@feature
def slider_cranks(model: Any) -> Iterator[Use]:
    """An actuator with a `cranksite`."""
    return _where(model, lambda i: _target(model, i) == "slidercrank")


@feature
def adhesion_actuators(model: Any) -> Iterator[Use]:
    """An `adhesion` actuator, and the `gap` across which it pulls."""
    return _where(model, lambda i: _target(model, i) == "body")


@feature
def actuator_dynamics(model: Any) -> Iterator[Use]:
    """An integrator or a filter: `intvelocity`, `cylinder`, a servo's `timeconst`."""
    return _where(model, lambda i: laws(model, i) & {"integrator", "filter", "filterexact"})


@feature
def affine_gains(model: Any) -> Iterator[Use]:
    """A gain that depends on length or speed, as a `damper`'s does."""
    return _where(model, lambda i: keyword(mujoco.mjtGain, model.actuator_gaintype[i]) == "affine")


@feature
def muscles(model: Any) -> Iterator[Use]:
    """A `muscle`."""
    return _where(model, lambda i: "muscle" in laws(model, i))


@feature
def dc_motors(model: Any) -> Iterator[Use]:
    """A `dcmotor`."""
    return _where(model, lambda i: "dcmotor" in laws(model, i))


@feature
def pid_actuators(model: Any) -> Iterator[Use]:
    """A `pid`."""
    return _where(model, lambda i: "pid" in laws(model, i))


@feature
def actuator_delays(model: Any) -> Iterator[Use]:
    """An actuator's `delay`."""
    return parts(model, "actuator", newer(model, "actuator_delay"))


@feature
def reflected_actuators(model: Any) -> Iterator[Use]:
    """An actuator's own `damping` or `armature`, which its gear reflects to the joint."""
    yield from parts(model, "actuator", newer(model, "actuator_damping"))
    yield from parts(model, "actuator", newer(model, "actuator_armature"))
