"""Reads a compiled model's physics, for engines that rebuild it in their own terms."""

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np

_TENDON_FORCES = ("stiffness", "damping", "frictionloss", "armature", "limited")


def keyword(enum: Any, value: Any) -> str:
    """MJCF's word for a value of one of MuJoCo's enums."""
    return str(enum(int(value)).name).split("_", 1)[1].lower()


def geom_kind(model: Any, geom: int) -> str:
    """`box`, `mesh` and so on."""
    return keyword(mujoco.mjtGeom, model.geom_type[geom])


def joint_kind(model: Any, joint: int) -> str:
    """`free`, `ball`, `slide` or `hinge`."""
    return keyword(mujoco.mjtJoint, model.jnt_type[joint])


def quaternion_of(rotation: Any) -> Any:
    """A rotation matrix as wxyz."""
    quaternion = np.empty(4)
    mujoco.mju_mat2Quat(quaternion, np.ravel(rotation).astype(float))
    return quaternion


def movable_bodies(model: Any) -> Any:
    """For each body, whether forces move it. A mocap body moves only when told."""
    return model.body_dofnum[model.body_weldid] > 0


def exclusions(model: Any) -> list[tuple[int, int]]:
    """The two bodies of each `exclude`. The lower id comes first."""
    return [(signature >> 16, signature & 0xFFFF) for signature in model.exclude_signature.tolist()]


def active_equalities(model: Any, kind: str) -> list[int]:
    """The equalities of one kind, such as `weld`, that are switched on."""
    return [i for i in np.flatnonzero(model.eq_active0).tolist() if keyword(mujoco.mjtEq, model.eq_type[i]) == kind]


def tendon_shares(model: Any, tendon: int) -> dict[int, float]:
    """How much each joint adds to the length of a fixed tendon. It is empty for a spatial one."""
    wraps = range(model.tendon_adr[tendon], model.tendon_adr[tendon] + model.tendon_num[tendon])
    on_joints = [wrap for wrap in wraps if model.wrap_type[wrap] == int(mujoco.mjtWrap.mjWRAP_JOINT)]
    return {int(model.wrap_objid[wrap]): float(model.wrap_prm[wrap]) for wrap in on_joints}


def passive_tendons(model: Any) -> list[int]:
    """The tendons with a force or a limit of their own."""
    has_force = np.any([getattr(model, f"tendon_{field}") for field in _TENDON_FORCES], axis=0)
    return list(np.flatnonzero(has_force).tolist())


def acting_tendons(model: Any) -> list[int]:
    """The tendons that can exert a force. The rest are only drawn or measured."""
    driven = model.actuator_trnid[model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_TENDON), 0]
    equalities = active_equalities(model, "tendon")
    tied = np.concatenate([model.eq_obj1id[equalities], model.eq_obj2id[equalities]])
    return sorted({*passive_tendons(model), *driven.tolist(), *tied[tied >= 0].tolist()})


def hull(model: Any, mesh: int) -> tuple[Any, Any]:
    """The vertices and triangles of the convex hull that the compiler found, which is what collides."""
    start = model.mesh_vertadr[mesh]
    graph = model.mesh_graphadr[mesh]
    faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    if graph >= 0:
        vertex_count, face_count = model.mesh_graph[graph : graph + 2]
        faces = model.mesh_graph[graph + 2 + 3 * vertex_count + 3 * face_count :][: 3 * face_count]
    used, renumbered = np.unique(faces, return_inverse=True)
    return model.mesh_vert[start + used], renumbered.reshape(-1, 3)


def height_field_mesh(model: Any, geom: int) -> tuple[Any, Any]:
    """The vertices and triangles of an `hfield` geom's top and its four sides, in its frame. They face outwards."""
    field = model.hfield(model.geom_dataid[geom])
    half_x, half_y, height, depth = field.size
    rows, columns = field.data.shape
    x, y = np.meshgrid(np.linspace(-half_x, half_x, columns), np.linspace(-half_y, half_y, rows))
    top = np.column_stack([x.ravel(), y.ravel(), height * field.data.ravel()])
    index = np.arange(len(top)).reshape(rows, columns)
    rim = np.concatenate([index[0, :-1], index[:-1, -1], index[-1, :0:-1], index[:0:-1, 0]])  # anticlockwise
    feet = len(top) + np.arange(len(rim))
    cells = _halves(index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1])
    sides = _halves(feet, np.roll(feet, -1), np.roll(rim, -1), rim)
    return np.vstack([top, top[rim] * [1, 1, 0] - [0, 0, depth]]), np.vstack([cells, sides])


def _halves(a: Any, b: Any, c: Any, d: Any) -> Any:
    """Of quadrilaterals, cut from a to c as MuJoCo cuts a height field's cell."""
    return np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)


def set_coordinates(data: Any, qpos: Any, mocap: Any) -> None:
    """Give a `mujoco.MjData` one environment's `qpos` and `mocap`, as the port's `State` has them."""
    data.qpos = qpos
    data.mocap_pos = mocap[:, :3]
    data.mocap_quat = mocap[:, 3:]
