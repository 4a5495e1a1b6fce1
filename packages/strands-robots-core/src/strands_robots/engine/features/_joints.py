"""Features of joints and bodies."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from strands_robots.engine.features._registry import Use, feature, label, newer, parts
from strands_robots.engine.features._softness import RIGID_WITHIN_M, RIGID_WITHIN_RAD, is_soft
from strands_robots.engine.loader.inspection import joint_kind


def _is_free(model: Any) -> Any:
    return model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE)


def rigid_within(model: Any, joint: int) -> float:
    """How far a rigid constraint on this joint may give."""
    return RIGID_WITHIN_M if joint_kind(model, joint) == "slide" else RIGID_WITHIN_RAD


@feature
def ball_joints(model: Any) -> Iterator[Use]:
    """A `ball` joint."""
    return parts(model, "joint", model.jnt_type == int(mujoco.mjtJoint.mjJNT_BALL))


@feature
def ball_joint_limits(model: Any) -> Iterator[Use]:
    """A ball joint's `range`."""
    return parts(model, "joint", (model.jnt_type == int(mujoco.mjtJoint.mjJNT_BALL)) & (model.jnt_limited != 0))


@feature
def compound_joints(model: Any) -> Iterator[Use]:
    """Several joints on one body."""
    return parts(model, "body", model.body_jntnum > 1)


@feature
def joints_on_mocap_bodies(model: Any) -> Iterator[Use]:
    """A joint below a `mocap` body."""
    return parts(model, "joint", model.body_mocapid[model.body_rootid[model.jnt_bodyid]] >= 0)


@feature
def joint_friction(model: Any) -> Iterator[Use]:
    """A joint's `frictionloss`."""
    return parts(model, "joint", model.dof_frictionloss[model.jnt_dofadr])


@feature
def joint_springs(model: Any) -> Iterator[Use]:
    """A joint's `stiffness` and `springref`."""
    return parts(model, "joint", model.jnt_stiffness)


@feature
def free_joint_damping(model: Any) -> Iterator[Use]:
    """A `free` joint's `damping`."""
    return parts(model, "joint", _is_free(model) * model.dof_damping[model.jnt_dofadr])


@feature
def free_joint_forces(model: Any) -> Iterator[Use]:
    """Armature, friction or a spring on a `free` joint."""
    passive = (model.dof_armature + model.dof_frictionloss)[model.jnt_dofadr]
    return parts(model, "joint", _is_free(model) * (passive + model.jnt_stiffness))


@feature
def polynomial_forces(model: Any) -> Iterator[Use]:
    """A `stiffness` or a `damping` with quadratic or cubic terms."""
    yield from parts(model, "joint", newer(model, "jnt_stiffnesspoly"))
    damped = np.nonzero(newer(model, "dof_dampingpoly"))[0]
    yield from parts(model, "joint", np.isin(np.arange(model.njnt), model.dof_jntid[damped]))
    yield from parts(model, "tendon", newer(model, "tendon_stiffnesspoly"))
    yield from parts(model, "tendon", newer(model, "tendon_dampingpoly"))
    yield from parts(model, "actuator", newer(model, "actuator_dampingpoly"))


@feature
def plastic_springs(model: Any) -> Iterator[Use]:
    """A joint's or a tendon's `springyield`."""
    yield from parts(model, "joint", newer(model, "jnt_springyield"))
    yield from parts(model, "tendon", newer(model, "tendon_springyield"))


@feature
def limit_margins(model: Any) -> Iterator[Use]:
    """The `margin` of a joint's limit."""
    return parts(model, "joint", model.jnt_margin * model.jnt_limited)


@feature
def soft_limits(model: Any) -> Iterator[Use]:
    """A `solreflimit` or `solimplimit` with which a joint's limit gives or bounces."""
    for joint in np.flatnonzero(model.jnt_limited).tolist():
        if is_soft(model.jnt_solref[joint], model.jnt_solimp[joint], rigid_within(model, joint)):
            yield Use(label(model, "joint", joint))


@feature
def gravity_compensation(model: Any) -> Iterator[Use]:
    """A body's `gravcomp` of 1."""
    return parts(model, "body", model.body_gravcomp)


@feature
def partial_gravity_compensation(model: Any) -> Iterator[Use]:
    """Any other `gravcomp`."""
    return parts(model, "body", ~np.isin(model.body_gravcomp, [0, 1]))


@feature
def actuator_gravity_compensation(model: Any) -> Iterator[Use]:
    """A joint's `actuatorgravcomp`."""
    return parts(model, "joint", model.jnt_actgravcomp)
