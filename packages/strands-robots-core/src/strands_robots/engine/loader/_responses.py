"""Reads how an actuator pushes, where it is no plain servo or motor: muscles, velocity servos, spatial tendons."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np
from mujoco import mjtBias, mjtDyn, mjtGain, mjtJoint, mjtTrn

from strands_robots.core.robots import Response

_ASIDE = 0.1
"""Radians or metres. A joint may change a length everywhere but at the zero pose, so a second pose is tried too."""
_NO_MOMENT = 1e-9


class _Length:
    """An actuator's length at a pose. A joint that is not given is at the model's zero."""

    def __init__(self, model: Any, actuator: int, joints: Mapping[str, int]) -> None:
        self._model = model
        self._actuator = actuator
        self._joints = joints

    def __deepcopy__(self, memo: object) -> _Length:
        return self  # it never changes, and the model is large

    def __call__(self, positions: Mapping[str, Any]) -> float:
        data = mujoco.MjData(self._model)
        for name, address in self._joints.items():
            values = np.atleast_1d(positions.get(name, ()))
            data.qpos[address : address + len(values)] = values
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_tendon, mujoco.mj_transmission):
            stage(self._model, data)
        return float(data.actuator_length[self._actuator])


def read_response(model: Any, i: int) -> Response | None:
    """None for an actuator that has no length, such as a thruster, or that pushes only in motion, as a damper does."""
    law = _read_law(model, i)
    if law["gain"] == 0 or not _has_length(model, i):
        return None
    data = mujoco.MjData(model)
    moment = _moment(model, data, i)
    acceleration = np.zeros_like(moment)
    mujoco.mj_solveM(model, data, acceleration, moment)
    mobility = float(np.sum(moment * acceleration))
    mujoco.mj_integratePos(model, data.qpos, np.sin(np.arange(1.0, model.nv + 1)), _ASIDE)
    dofs = np.flatnonzero(np.maximum(np.abs(moment), np.abs(_moment(model, data, i))) > _NO_MOMENT)
    joints = {model.joint(j).name: int(model.jnt_qposadr[j]) for j in model.dof_jntid[dofs].tolist()}
    inertia = 1 / mobility if mobility else 0.0
    return Response(length=_Length(model, i, joints), joints=frozenset(joints), inertia=inertia, **law)


def _moment(model: Any, data: Any, i: int) -> Any:
    """How the length changes with each degree of freedom, as one row."""
    mujoco.mj_fwdPosition(model, data)
    row = slice(data.moment_rowadr[i], data.moment_rowadr[i] + data.moment_rownnz[i])
    moment = np.zeros((1, model.nv))
    moment[0, data.moment_colind[row]] = data.actuator_moment[row]
    return moment


def _read_law(model: Any, i: int) -> dict[str, Any]:
    """The fields of a `Response` that give its force."""
    if mjtGain(model.actuator_gaintype[i]).name in (
        "mjGAIN_PID",
        "mjGAIN_DCMOTOR",
    ):  # by name: not every MuJoCo has them
        return _read_controllers_law(model, i)
    dynamics = mjtDyn(model.actuator_dyntype[i])
    lags = {
        mjtDyn.mjDYN_NONE: 0.0,
        mjtDyn.mjDYN_INTEGRATOR: 0.0,
        mjtDyn.mjDYN_FILTER: float(model.actuator_dynprm[i, 0]),
        mjtDyn.mjDYN_FILTEREXACT: float(model.actuator_dynprm[i, 0]),
        mjtDyn.mjDYN_MUSCLE: float(model.actuator_dynprm[i, :2].mean()),  # of activation and deactivation
    }
    if dynamics not in lags:
        return {"gain": None}
    law = {"gain": _gain(model, i), "lag": lags[dynamics], "integrates": dynamics == mjtDyn.mjDYN_INTEGRATOR}
    if mjtBias(model.actuator_biastype[i]) == mjtBias.mjBIAS_AFFINE:
        law["stiffness"], law["damping"] = (-model.actuator_biasprm[i, 1:3]).tolist()
    return law


def _read_controllers_law(model: Any, i: int) -> dict[str, Any]:
    """Of MuJoCo's `pid` and `dcmotor`, by the one input that it takes."""
    if not hasattr(mujoco, "mjtCtrlInput"):  # older versions do not say which that is
        return {"gain": None}
    inputs = mujoco.mjtCtrlInput
    given = int(model.actuator_ctrlspec[i])
    if given == int(inputs.mjINPUT_POS):  # only the ratio counts: the control is the length
        return {"gain": 1.0, "stiffness": 1.0}
    if given == int(inputs.mjINPUT_VOLTAGE):
        resistance, motor_constant = model.actuator_gainprm[i, :2].tolist()
        return {"gain": motor_constant / resistance, "damping": motor_constant**2 / resistance}
    return {"gain": None}


def _has_length(model: Any, i: int) -> bool:
    transmission = mjtTrn(model.actuator_trntype[i])
    target, reference = model.actuator_trnid[i].tolist()
    if transmission in (mjtTrn.mjTRN_JOINT, mjtTrn.mjTRN_JOINTINPARENT):
        return bool(mjtJoint(model.jnt_type[target]) != mjtJoint.mjJNT_FREE)
    if transmission == mjtTrn.mjTRN_SITE:
        return bool(reference >= 0)
    return bool(transmission != mjtTrn.mjTRN_BODY)


def _gain(model: Any, i: int) -> float | None:
    """The force of one unit of activation, at rest."""
    kind = mjtGain(model.actuator_gaintype[i])
    parameters = model.actuator_gainprm[i]
    if kind == mjtGain.mjGAIN_MUSCLE:
        lengths = model.actuator_lengthrange[i]
        return float(mujoco.mju_muscleGain(lengths.mean(), 0, lengths, model.actuator_acc0[i], parameters[:9]))
    if kind == mjtGain.mjGAIN_FIXED or (kind == mjtGain.mjGAIN_AFFINE and not parameters[1]):
        return float(parameters[0])
    return None
