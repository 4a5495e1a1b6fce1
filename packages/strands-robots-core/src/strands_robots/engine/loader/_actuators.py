"""Reads what each actuator of a compiled model does."""

from __future__ import annotations

from typing import Any, Literal

import mujoco

from strands_robots.core.robots import UNBOUNDED, Actuator
from strands_robots.engine.loader._responses import read_response
from strands_robots.engine.loader.inspection import tendon_shares

_SCALAR_JOINTS = (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE)
_ON_JOINT = (mujoco.mjtTrn.mjTRN_JOINT, mujoco.mjtTrn.mjTRN_JOINTINPARENT)
_SMOOTHING = (mujoco.mjtDyn.mjDYN_NONE, mujoco.mjtDyn.mjDYN_FILTER, mujoco.mjtDyn.mjDYN_FILTEREXACT)


def read_actuators(model: Any) -> dict[int, Actuator]:
    """Actuators by id, ordered by the joint they drive. One with no single joint keeps its place."""
    actuators = [_read(model, i) for i in range(model.nu)]
    on_joints = [i for i, actuator in enumerate(actuators) if actuator.joint]
    in_joint_order = iter(sorted(on_joints, key=lambda i: model.actuator_trnid[i, 0]))
    order = [next(in_joint_order) if actuator.joint else i for i, actuator in enumerate(actuators)]
    return {i: actuators[i] for i in order}


def _among(value: Any, members: tuple[Any, ...]) -> bool:
    return int(value) in map(int, members)


def _read(model: Any, i: int) -> Actuator:
    target = int(model.actuator_trnid[i, 0])
    on_joint = _among(model.actuator_trntype[i], _ON_JOINT) and _among(model.jnt_type[target], _SCALAR_JOINTS)
    gear = float(model.actuator_gear[i, 0])
    gain = float(model.actuator_gainprm[i, 0])
    constant, stiffness = model.actuator_biasprm[i, :2].tolist()
    kind = _kind(model, i)
    shares = {model.joint(target).name: 1.0} if on_joint else _tendon_shares(model, i)
    is_plain = (kind == "servo" and shares) or (kind == "motor" and on_joint)
    response = None if is_plain else read_response(model, i)
    if kind == "servo" and not (shares or response):
        kind = "other"

    control = _range(model.actuator_ctrlrange[i], model.actuator_ctrllimited[i])
    scale = gear if on_joint else 1.0
    limits = [_range(model.actuator_forcerange[i] * scale, model.actuator_forcelimited[i])]
    if kind == "motor":
        limits.append(_range(model.actuator_ctrlrange[i] * gain * scale, model.actuator_ctrllimited[i]))
    if on_joint:
        limits.append(_range(model.jnt_actfrcrange[target], model.jnt_actfrclimited[target]))

    servo = kind == "servo"
    return Actuator(
        key=model.actuator(i).name,
        kind=kind,
        joint=model.joint(target).name if on_joint else None,
        control_range=control,
        effort_range=(max(low for low, _ in limits), min(high for _, high in limits)),
        inertia=1 / float(model.dof_invweight0[model.jnt_dofadr[target]]) if on_joint else 0.0,
        weights={joint: -stiffness * gear * share / gain for joint, share in shares.items()} if servo else {},
        offset=-constant / gain if servo else 0.0,
        stiffness=-stiffness * gear**2 if servo and on_joint else 0.0,
        response=response,
    )


def _kind(model: Any, i: int) -> Literal["servo", "motor", "other"]:
    plain_gain = model.actuator_gaintype[i] == int(mujoco.mjtGain.mjGAIN_FIXED) and model.actuator_gainprm[i, 0]
    if not plain_gain or not model.actuator_gear[i, 0] or not _among(model.actuator_dyntype[i], _SMOOTHING):
        return "other"
    if model.actuator_biastype[i] == int(mujoco.mjtBias.mjBIAS_NONE):
        return "motor"
    affine = model.actuator_biastype[i] == int(mujoco.mjtBias.mjBIAS_AFFINE)
    return "servo" if affine and model.actuator_biasprm[i, 1] < 0 else "other"


def _tendon_shares(model: Any, i: int) -> dict[str, float]:
    """How much each joint adds to the length of a fixed tendon; empty for any other transmission."""
    if model.actuator_trntype[i] != int(mujoco.mjtTrn.mjTRN_TENDON):
        return {}
    shares = tendon_shares(model, model.actuator_trnid[i, 0])
    return {model.joint(joint).name: share for joint, share in shares.items()}


def _range(bounds: Any, limited: Any) -> tuple[float, float]:
    return (float(min(bounds)), float(max(bounds))) if limited else UNBOUNDED
