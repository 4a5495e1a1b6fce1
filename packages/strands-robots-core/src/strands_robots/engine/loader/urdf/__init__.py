"""URDF and xacro files. Left alone, MuJoCo would weld the base, merge links, drop visuals and add no actuator."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import mujoco
import numpy as np

from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.urdf.document import Element
from strands_robots.engine.loader.urdf.joints import settle_joints
from strands_robots.engine.loader.urdf.servos import add_servos
from strands_robots.engine.loader.urdf.shapes import LinkShapes

__all__ = ["build_urdf", "pose_within_limits"]

# For a link that moves and is only a frame.
_TOKEN_MASS = 1e-4
_TOKEN_INERTIA = 1e-9


def build_urdf(
    robot: Element,
    path: Path,
    fixed_base: bool | None,
    notes: list[str],
    unused: list[str],
    *,
    passive: bool = False,
    decompose: bool = False,
) -> Any:
    """A spec with the file's links, shapes and masses, and a servo on each joint. `notes` gets what was assumed."""
    floats = settle_joints(robot, fixed_base, notes)
    shapes = LinkShapes(robot, path, notes)
    try:
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, encoding="unicode"))  # links and joints alone
    except ValueError as error:
        raise ValueError(re.sub(r", line \d+", "", str(error))) from None  # that is no line of the user's file
    spec.compiler.fusestatic = spec.compiler.discardvisual = False
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    root = spec.worldbody.first_body()
    if root is None:
        raise ArgumentError("the file has no link, so it is not a robot.")
    if floats:
        root.add_freejoint()
    shapes.add_to(spec)
    _settle_masses(spec, notes)
    model = spec.compile()
    data = mujoco.MjData(model)
    data.qpos = pose_within_limits(model)
    mujoco.mj_forward(model, data)
    _exclude_overlaps(spec, model, data)
    if floats:
        root.pos[2] -= _lowest_point(model, data)
    if not passive:
        add_servos(spec, model, robot)
    return spec


def pose_within_limits(model: Any) -> Any:
    """The zero pose, with each joint whose limits exclude zero at its nearer limit, where it would be flung to."""
    qpos = model.qpos0.copy()
    limited = np.flatnonzero(model.jnt_limited)
    qpos[model.jnt_qposadr[limited]] = np.clip(qpos[model.jnt_qposadr[limited]], *model.jnt_range[limited].T)
    return qpos


def _settle_masses(spec: Any, notes: list[str]) -> None:
    """A link with no inertia has no mass, unless the file gives none at all or nothing else would move with it."""
    bodies = spec.bodies[1:]
    none_given = not any(body.mass for body in bodies)
    groups: dict[str, list[Any]] = {}
    heads: dict[str, str] = {}
    for body in bodies:
        heads[body.name] = body.name if body.joints else heads.get(body.parent.name, "")
        groups.setdefault(heads[body.name], []).append(body)
    guessed = []
    for head, group in groups.items():
        massless = bool(head) and not any(body.mass for body in group)
        for body in group:
            solid = [geom for geom in body.geoms if geom.contype]
            if solid and (none_given or massless):
                body.explicitinertial = False
                guessed.append(body.name)
                for geom in solid:
                    geom.density = 1000
        if massless and not any(geom.contype for body in group for geom in body.geoms):
            group[0].explicitinertial = True
            group[0].mass = _TOKEN_MASS
            group[0].ipos = [0, 0, 0]
        if head and group[0].mass and not np.any(np.nan_to_num(group[0].fullinertia)) and not np.any(group[0].inertia):
            group[0].fullinertia = [np.nan] * 6
            group[0].inertia = [_TOKEN_INERTIA] * 3
    if guessed:
        notes.append(f"Links with no inertia were given that of their shapes in water's density: {', '.join(guessed)}.")


def _exclude_overlaps(spec: Any, model: Any, data: Any) -> None:
    """Links whose hulls overlap at the zero pose would jam, and so would a fixed base and its neighbours."""
    pairs = {tuple(sorted(model.geom_bodyid[contact.geom].tolist())) for contact in data.contact}
    fixed = np.flatnonzero(model.body_weldid == 0).tolist()
    next_to_fixed = np.flatnonzero((model.body_weldid > 0) & np.isin(model.body_parentid[model.body_weldid], fixed))
    pairs |= {tuple(sorted((a, b))) for a in fixed[1:] for b in next_to_fixed.tolist()}
    for first, second in sorted(pairs):
        spec.add_exclude(bodyname1=model.body(first).name, bodyname2=model.body(second).name)


def _lowest_point(model: Any, data: Any) -> float:
    """Of the boxes around the colliding geoms, so that a floating robot starts on the ground and not in it."""
    up = data.geom_xmat[:, 6:]
    (centre, half) = np.split(model.geom_aabb, 2, axis=1)
    bottoms = data.geom_xpos[:, 2] + (up * centre).sum(axis=1) - (np.abs(up) * half).sum(axis=1)
    return float(min(bottoms[model.geom_contype != 0], default=0))
