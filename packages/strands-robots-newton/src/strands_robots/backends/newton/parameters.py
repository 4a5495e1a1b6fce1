"""Changes a built model's numbers in place, so that captured graphs stay valid."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import warp as wp

from newton import ModelFlags
from strands_robots.backends.newton.building import Indices
from strands_robots.backends.newton.floors import floor_geoms, pose_below
from strands_robots.backends.newton.mjcf import UNLIMITED, force_ranges
from strands_robots.core import rotations
from strands_robots.simulation.physics import Drive, Parameter


def _scatter(array: Any, indices: Any, values: Any) -> None:
    """Write (N, parts, ...) values to a flat array of Newton's, skipping the parts that it does not have."""
    host = array.numpy()
    worlds = host.reshape(len(values), -1, *host.shape[1:]).copy()
    worlds[:, indices[indices >= 0]] = values[:, indices >= 0]
    array.assign(worlds.reshape(host.shape))


def set_actuators(model: Any, scene_model: Any, drives: Mapping[int, Drive], scales: Any) -> None:
    """Set every actuator's gains: the drive's where there is one, or else the scene's, times its (N, nu) scale."""
    gain = scene_model.actuator_gainprm.copy()
    limits = force_ranges(scene_model)
    bias = scene_model.actuator_biasprm * (scene_model.actuator_biastype != 0)[:, None]
    for i, drive in drives.items():
        gain[i, 0], bias[i, :3], limits[i] = drive.before_gear(scene_model.actuator_gear[i, 0], UNLIMITED)
    for name, values in (("gainprm", gain), ("biasprm", bias), ("forcerange", limits)):
        array = getattr(model.mujoco, f"actuator_{name}")
        worlds = np.tile(values[:, : array.numpy().shape[1]], (model.world_count, 1))
        if name != "forcerange":
            worlds[:, :3] *= scales.reshape(-1, 1)
        array.assign(worlds.astype(np.float32))


def carried_floors(scene_model: Any, indices: Indices) -> list[Any]:
    """The floors below mocap bodies, on the device: their shapes, mocap ids, and poses in those bodies' frames."""
    roots = {geom: scene_model.body_rootid[scene_model.geom_bodyid[geom]] for geom in floor_geoms(scene_model)}
    carried = {geom: root for geom, root in roots.items() if scene_model.body_mocapid[root] >= 0}
    if not carried:
        return []
    return [
        wp.array(indices.shapes[list(carried)], dtype=int),
        wp.array(scene_model.body_mocapid[list(carried.values())], dtype=int),
        wp.array(np.array([pose_below(scene_model, geom, root) for geom, root in carried.items()]), dtype=float),
    ]


def set_parameter(model: Any, scene_model: Any, indices: Indices, name: Parameter, values: Any) -> Any:
    """Write one of the port's parameters, and return what the solver has to be told."""
    if name == "gravity":
        for world, gravity in enumerate(values):
            model.set_gravity(tuple(gravity), world=world)
        return ModelFlags.MODEL_PROPERTIES
    if name == "geom_friction":
        for k, field in enumerate(("mu", "mu_torsional", "mu_rolling")):
            _scatter(getattr(model, f"shape_material_{field}"), indices.shapes, values[..., k])
        return ModelFlags.SHAPE_PROPERTIES
    if name == "pair_friction":
        model.mujoco.pair_friction.assign(values.reshape(-1, 5).astype(np.float32))
        return ModelFlags.SHAPE_PROPERTIES
    if name == "body_ipos":
        _scatter(model.body_com, indices.bodies, values)
        return ModelFlags.BODY_INERTIAL_PROPERTIES
    inverses = np.divide(1, values, out=np.zeros(values.shape), where=values > 0)
    if name == "body_inertia":
        axes = np.array([rotations.matrix(quaternion) for quaternion in scene_model.body_iquat])
        values, inverses = (np.einsum("bij,nbj,bkj->nbik", axes, moments, axes) for moments in (values, inverses))
    _scatter(getattr(model, name), indices.bodies, values)
    _scatter(getattr(model, name.replace("_", "_inv_")), indices.bodies, inverses)
    return ModelFlags.BODY_INERTIAL_PROPERTIES
