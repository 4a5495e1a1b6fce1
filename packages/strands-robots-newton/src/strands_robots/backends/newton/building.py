"""Builds Newton's model and solver for a scene, and finds where the scene's parts ended up."""

from __future__ import annotations

from typing import Any, NamedTuple

import mujoco
import numpy as np
import warp as wp

import newton
from newton.solvers import SolverMuJoCo
from strands_robots.backends.newton.mjcf import write_mjcf
from strands_robots.backends.newton.room import room_for
from strands_robots.engine.loader.inspection import exclusions, keyword, movable_bodies

_NUMBERS = (
    *("iterations", "ls_iterations", "ccd_iterations", "noslip_iterations"),
    *("tolerance", "ls_tolerance", "ccd_tolerance", "noslip_tolerance"),
    *("impratio", "density", "viscosity"),
)
_WORDS = {"solver": mujoco.mjtSolver, "integrator": mujoco.mjtIntegrator, "cone": mujoco.mjtCone}
_Bit = mujoco.mjtDisableBit
_SPEED_ONLY = sum(map(int, (_Bit.mjDSBL_SENSOR, _Bit.mjDSBL_MIDPHASE, _Bit.mjDSBL_AUTORESET, _Bit.mjDSBL_ISLAND)))


def build_model(scene_model: Any, num_envs: int, device: str) -> Any:
    """`num_envs` worlds. Masses and inertias are the compiler's, and are not corrected again."""
    template = newton.ModelBuilder(gravity=tuple(scene_model.opt.gravity))
    template.rigid_gap = 0.0  # or Newton reports everything within 10 cm as a contact
    SolverMuJoCo.register_custom_attributes(template)
    template.add_mjcf(
        write_mjcf(scene_model), ctrl_direct=True, parse_mujoco_options=False, convert_mjc_equality_constraints=False
    )
    _let_bases_touch(template, scene_model)
    builder = newton.ModelBuilder(gravity=tuple(scene_model.opt.gravity))
    builder.rigid_gap = 0.0
    SolverMuJoCo.register_custom_attributes(builder)
    builder.replicate(template, num_envs)
    return builder.finalize(device, skip_validation_inertia=True)


def _let_bases_touch(template: Any, scene_model: Any) -> None:
    """Newton keeps a body from its parent even where that is welded to the world. MJCF lets those two touch."""
    geoms = [label.rpartition("/")[2] for label in template.shape_label]
    can_move = movable_bodies(scene_model)
    excluded = set(exclusions(scene_model))

    def touches_its_base(shapes: tuple[int, int]) -> bool:
        if not all(geoms[shape].startswith("g") for shape in shapes):
            return False
        pair = [int(geoms[shape][1:]) for shape in shapes]
        upper, lower = sorted(scene_model.geom_bodyid[pair].tolist())
        masks_match = np.any(scene_model.geom_contype[pair] & scene_model.geom_conaffinity[pair[::-1]])
        is_base = scene_model.body_weldid[upper] == 0 and can_move[lower]
        return bool(masks_match and is_base and (upper, lower) not in excluded)

    pairs = template.shape_collision_filter_pairs
    template.shape_collision_filter_pairs = [pair for pair in pairs if not touches_its_base(pair)]


def build_solver(model: Any, scene_model: Any, max_contacts: int | None, *, deterministic: bool) -> Any:
    """A solver with every one of the scene's options, since Newton's defaults are not MuJoCo's."""
    options = scene_model.opt
    room = room_for(scene_model, max_contacts)
    solver = SolverMuJoCo(
        model,
        **{name: getattr(options, name) for name in _NUMBERS},
        **{name: keyword(enum, getattr(options, name)) for name, enum in _WORDS.items()},
        wind=tuple(options.wind),
        enable_multiccd=not options.disableflags & int(_Bit.mjDSBL_MULTICCD),
        disable_sensors=True,
        kinematic_switchable_roots=False,
        nconmax=room.contacts + 1,  # see Pool
        njmax=room.rows,
        deterministic=wp.DeterministicMode.RUN_TO_RUN if deterministic else None,
    )
    solver.mjw_model.opt.disableflags |= options.disableflags & ~_SPEED_ONLY
    return solver


class Indices(NamedTuple):
    """For each of the scene's parts, its index within one of Newton's worlds."""

    bodies: Any
    """-1 for the world."""
    shapes: Any
    """-1 for a geom that does not collide."""
    joints: Any
    """(njnt, 6): the kind, the address in qpos and in qvel, in joint_q and in joint_qd, and the body."""
    anchors: Any
    """The fixed joint that holds each mocap body."""


def find_indices(model: Any, scene_model: Any) -> Indices:
    """Match the parts by the names that `write_mjcf` gave them."""

    def by_name(labels: list[str], prefix: str, count: int) -> Any:
        own = labels[: len(labels) // model.world_count]
        found = {label.rpartition("/")[2]: index for index, label in enumerate(own)}
        return np.array([found.get(f"{prefix}{i}", -1) for i in range(count)], dtype=np.int32)

    bodies = by_name(model.body_label, "b", scene_model.nbody)
    children = model.joint_child.numpy()[: model.joint_count // model.world_count].tolist()
    holder = {child: joint for joint, child in reversed(list(enumerate(children)))}
    q_start = model.joint_q_start.numpy()
    qd_start = model.joint_qd_start.numpy()
    joints = np.zeros((scene_model.njnt, 6), dtype=np.int32)
    for j, body in enumerate(scene_model.jnt_bodyid):
        joint = holder[bodies[body]]
        axis = j - scene_model.body_jntadr[body]  # one body's joints are merged
        scene_side = scene_model.jnt_type[j], scene_model.jnt_qposadr[j], scene_model.jnt_dofadr[j]
        joints[j] = *scene_side, q_start[joint] + axis, qd_start[joint] + axis, bodies[body]
    anchors = [holder[bodies[body]] for body in np.flatnonzero(scene_model.body_mocapid >= 0)]
    return Indices(
        bodies, by_name(model.shape_label, "g", scene_model.ngeom), joints, np.array(anchors, dtype=np.int32)
    )
