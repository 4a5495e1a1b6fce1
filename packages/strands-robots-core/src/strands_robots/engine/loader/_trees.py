"""Which of a file's bodies its actuators drive. In a scene, the rest is furniture."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np
from mujoco import mjtEq, mjtObj, mjtTrn, mjtWrap


def driven_trees(model: Any, actuator: int) -> set[int]:
    """The root bodies of the moving trees that an actuator acts on."""
    kind = mjtTrn(model.actuator_trntype[actuator])
    target = int(model.actuator_trnid[actuator, 0])
    if kind in (mjtTrn.mjTRN_JOINT, mjtTrn.mjTRN_JOINTINPARENT):
        bodies = [model.jnt_bodyid[target]]
    elif kind == mjtTrn.mjTRN_TENDON:
        bodies = _bodies_along(model, target)
    elif kind == mjtTrn.mjTRN_BODY:
        bodies = [target]
    else:
        bodies = [model.site_bodyid[target]]
    return set(model.body_rootid[bodies].tolist()) - {0}


def _bodies_along(model: Any, tendon: int) -> list[int]:
    wraps = range(model.tendon_adr[tendon], model.tendon_adr[tendon] + model.tendon_num[tendon])
    owners = {mjtWrap.mjWRAP_JOINT: model.jnt_bodyid, mjtWrap.mjWRAP_SITE: model.site_bodyid}
    kinds = ((mjtWrap(model.wrap_type[wrap]), model.wrap_objid[wrap]) for wrap in wraps)
    return [int(owners[kind][part]) for kind, part in kinds if kind in owners]


def robots_bodies(model: Any) -> Any:
    """A mask of the bodies in the driven trees, and in those that a connect or a weld ties to them."""
    trees = set().union(*(driven_trees(model, actuator) for actuator in range(model.nu)))
    ties = []
    for i in np.flatnonzero(model.eq_active0):
        if mjtEq(model.eq_type[i]) in (mjtEq.mjEQ_CONNECT, mjtEq.mjEQ_WELD):
            ends = [model.eq_obj1id[i], model.eq_obj2id[i]]
            bodies = model.site_bodyid[ends] if mjtObj(model.eq_objtype[i]) == mjtObj.mjOBJ_SITE else ends
            ties.append(set(model.body_rootid[bodies].tolist()) - {0})
    while more := [tie for tie in ties if tie & trees and not tie <= trees]:
        trees = trees.union(*more)
    return np.isin(model.body_rootid, list(trees))


def make_passive(spec: Any, model: Any, kept_trees: Collection[int], notes: list[str]) -> None:
    """Delete the actuators that drive none of these trees."""
    idle = [i for i in range(len(spec.actuators)) if not driven_trees(model, i) & set(kept_trees)]
    if not idle:
        return
    actuators = [spec.actuators[i] for i in idle]
    names = [actuator.name for actuator in actuators]
    activations = [model.actuator_actadr[i] + n for i in idle for n in range(model.actuator_actnum[i])]
    on_actuators = (sensor for sensor in spec.sensors if sensor.objtype == mjtObj.mjOBJ_ACTUATOR)
    sensors = [sensor for sensor in on_actuators if sensor.objname in names]
    keys = [_key_without(model, key, idle, activations) for key in range(model.nkey)]
    for element in (*spec.keys, *sensors, *actuators):
        spec.delete(element)
    for key in keys:
        spec.add_key(**key)
    notes.append(f"Only a robot is driven, so these actuators were left out: {', '.join(names)}.")


def _key_without(model: Any, index: int, controls: list[int], activations: list[int]) -> dict[str, Any]:
    key = model.key(index)
    return {
        "name": key.name,
        "qpos": key.qpos,
        "qvel": key.qvel,
        "mpos": key.mpos,
        "mquat": key.mquat,
        "ctrl": np.delete(key.ctrl, controls),
        "act": np.delete(key.act, activations),
    }
