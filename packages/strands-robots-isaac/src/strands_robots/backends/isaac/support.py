"""What USD physics cannot express. It is refused by name, and never dropped."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from strands_robots.backends.isaac.actuation import biases, force_range, is_thruster, transmission
from strands_robots.backends.isaac.mechanism import joint_kind
from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.inspection import exotic_features, geom_kind, keyword
from strands_robots.simulation.physics import colliding_geoms

_SHAPES = ("plane", "sphere", "capsule", "cylinder", "ellipsoid", "box", "mesh")
_PHYSICAL_FLAGS = (
    *("constraint", "equality", "frictionloss", "limit", "contact"),
    *("spring", "damper", "gravity", "actuation"),
)
_TENDON_FORCES = ("stiffness", "damping", "frictionloss", "armature", "limited", "actfrclimited")


def check_support(model: Any, *, thrusters: bool = True) -> None:
    """Raise for such features of a compiled model. The backend applies `thrusters` itself, but a file cannot."""
    parts = (
        exotic_features(model),
        _options(model.opt),
        _bodies(model),
        _couplings(model),
        _actuators(model, thrusters),
    )
    if found := [feature for part in parts for feature in part]:
        raise ArgumentError(f"USD physics cannot express {'; '.join(found)}.")


def _options(options: Any) -> Iterator[str]:
    for flag in _PHYSICAL_FLAGS:
        if options.disableflags & int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag.upper()}")):
            yield f"a model that switches off {flag}"
    for name in ("density", "viscosity", "disableactuator", "fricmix"):
        if getattr(options, name, 0):
            yield f"the option {name}"


def _bodies(model: Any) -> Iterator[str]:
    for geom in colliding_geoms(model):
        if (kind := geom_kind(model, geom)) not in _SHAPES:
            yield f"the {kind} geom {model.geom(geom).name!r}"
    for pair in range(model.npair):
        yield f"the contact pair of {model.geom(model.pair_geom1[pair]).name!r}"
    for body in np.flatnonzero(~np.isin(model.body_gravcomp, [0, 1])):
        yield f"the partial gravity compensation of {model.body(body).name!r}"
    for joint in range(model.njnt):
        kind = joint_kind(model, joint)
        name = model.joint(joint).name
        dofs = model.dof_jntid == joint
        passive = (model.dof_damping + model.dof_armature + model.dof_frictionloss)[dofs].any()
        if kind == "ball":
            yield f"the coordinates of the ball joint {name!r}"
        elif kind == "free" and (passive or model.jnt_stiffness[joint]):
            yield f"a spring, damping, friction or armature on the free joint {name!r}"
        elif model.body_mocapid[model.body_rootid[model.jnt_bodyid[joint]]] >= 0:
            yield f"the joint {name!r} on a mocap body"
        elif model.jnt_actgravcomp[joint]:
            yield f"gravity compensation through the actuator of {name!r}"


def _couplings(model: Any) -> Iterator[str]:
    for tendon in range(model.ntendon):
        if used := [field for field in _TENDON_FORCES if getattr(model, f"tendon_{field}")[tendon]]:
            yield f"the tendon {model.tendon(tendon).name!r}, which has {used[0]}"
    followers: set[int] = set()
    for i in np.flatnonzero(model.eq_active0):
        kind = keyword(mujoco.mjtEq, model.eq_type[i])
        follower = model.eq_obj1id[i]
        leader = model.eq_obj2id[i]
        if kind == "joint":
            trees = model.body_rootid[model.jnt_bodyid[[follower, leader]]]
            alike = leader >= 0 and trees[0] == trees[1] and model.jnt_type[follower] == model.jnt_type[leader]
            if not alike or model.eq_data[i, 2:5].any() or follower in followers:
                yield f"the equality on {model.joint(follower).name!r}, which is no linear mimic of a joint of its kind"
            followers.add(follower)
        elif kind not in ("connect", "weld"):
            yield f"a {kind} equality"


def _actuators(model: Any, thrusters: bool) -> Iterator[str]:
    servos = Counter[int]()
    totals = Counter[int]()
    for i, (_, stiffness, damping) in enumerate(biases(model)):
        name = model.actuator(i).name
        through = transmission(model, i)
        servo = bool(stiffness or damping)
        low, high = force_range(model, i, through)
        bias = keyword(mujoco.mjtBias, model.actuator_biastype[i])
        if model.actuator_dyntype[i] or model.actuator_gaintype[i] or bias not in ("none", "affine"):
            yield f"the actuator {name!r}, which has dynamics or is a muscle or a damper"
        elif through is None and not (thrusters and is_thruster(model, i) and not servo):
            yield f"the transmission of the actuator {name!r}"
        elif servo and (low != -high or stiffness > 0 or damping > 0):
            yield f"the servo {name!r}, which has a lopsided force range or a negative gain"
        if through:
            servos[through.joint] += servo
            totals[through.joint] += 1
    for joint, count in totals.items():
        if servos[joint] + bool(model.jnt_stiffness[joint]) > 1:
            yield f"several servos, or a servo and a spring, on {model.joint(joint).name!r}"
        elif count > 1 and model.jnt_actfrclimited[joint]:
            yield f"one force limit for the several actuators of {model.joint(joint).name!r}"
