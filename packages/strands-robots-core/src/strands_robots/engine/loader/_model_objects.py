"""Loads an object from an MJCF or URDF file: one body that is moved as any object is, with the file's below it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import Roles
from strands_robots.engine.loader import _bounds
from strands_robots.engine.loader._anchors import carry_anchors
from strands_robots.engine.loader._draft import Draft
from strands_robots.engine.loader._files import counted, reading
from strands_robots.engine.loader._floors import Footing, take_out_floor
from strands_robots.engine.loader._masses import fix_masses
from strands_robots.engine.loader._model import FileModel
from strands_robots.engine.loader._objects import set_friction
from strands_robots.engine.loader._options import read_options
from strands_robots.engine.loader._trees import make_passive
from strands_robots.engine.loader.urdf import is_fixed_object
from strands_robots.engine.loader.urdf.document import read_urdf
from strands_robots.simulation.entities import ModelRequest, refuse_millimetres
from strands_robots.simulation.models import SimObject

_SLASH = "/"
"""MuJoCo wants a prefix on all that is attached. The object's name will stand in front of this one."""

MOUNT = f"{_SLASH}world"
"""The object's own body, which takes the place of its file's world. In a world it has the object's name."""

_FREE = mujoco.mjtJoint.mjJNT_FREE
_FREE_JOINT_FIELDS = ("damping", "armature", "frictionloss", "stiffness")
_POSES_TRIED = 400
_CURE_FOR_MILLIMETRES = "Give its lengths in metres, or its meshes scale='0.001 0.001 0.001'; or pass its mass."


def load_object(item: SimObject, request: ModelRequest) -> FileModel:
    """Read the file, and write its size, its mass and whether it is static into the record."""
    path = Path(str(item.model_path))
    with reading(path):
        urdf = read_urdf(path)
        fixed = request.is_static
        if fixed is None and urdf is not None:  # a URDF's masses depend on it, so that cannot wait for `_is_static`
            fixed = is_fixed_object(urdf)
        draft = Draft.read(path, urdf, fixed, passive=True, decompose=not item.convex_hull)
        footing = take_out_floor(draft.spec, draft.notes)
        _leave_world_alone(draft)
        _apply_arguments(draft.spec, item, request)
        model = draft.spec.compile()
        item.is_static = _is_static(draft.spec, model) if fixed is None else fixed
        draft.spec = _mounted(draft.spec, model, is_static=item.is_static, floor=footing.height if footing else 0.0)
        if request.mass:
            _set_mass(draft.spec, request.mass)
        loaded = draft.finish(Roles(), footing and _footing_of_mounted(footing)).without_prefix(_SLASH)
        lowest, highest = loaded.corners(loaded.zero_pose)
        item.size = (highest - lowest).tolist()
        item.mass = float(loaded.model.body_mass.sum())
        if not item.is_static:
            refuse_millimetres(item.size, request.mass, _CURE_FOR_MILLIMETRES)
        return loaded


def _footing_of_mounted(footing: Footing) -> Footing:
    pairs = [(_SLASH + geom, contact) for geom, contact in footing.pairs]
    return Footing(0.0, pairs, frozenset(_SLASH + geom for geom in footing.masked))


def _is_static(spec: Any, model: Any) -> bool:
    """A thing with a free joint is loose, and so is one rigid body that collides.

    Furniture has other joints, or is on the world.
    """
    if any(joint.type == _FREE for joint in spec.joints):
        return False
    collides = (model.geom_contype | model.geom_conaffinity).any()
    return bool(model.njnt or spec.worldbody.geoms or model.nmocap or not collides)


def _leave_world_alone(draft: Draft) -> None:
    """Take out what would drive the object, or change the world that it is put in."""
    spec = draft.spec
    draft.unused += counted(len(spec.keys), "keyframe")
    for key in spec.keys:
        spec.delete(key)
    if spec.actuators:
        make_passive(spec, spec.compile(), (), draft.notes)
    blank = mujoco.MjSpec()
    ordinary = read_options(blank)
    if changed := [name for name, value in read_options(spec).items() if value != ordinary[name]]:
        draft.notes.append(f"The world's solver options apply, and not the file's {', '.join(changed)}.")
    gravity = spec.option.gravity.copy()
    spec.option = blank.option
    spec.option.gravity = gravity


def _apply_arguments(spec: Any, item: SimObject, request: ModelRequest) -> None:
    for geom in spec.geoms:
        if request.color and _is_opaque(spec, geom):
            geom.rgba = request.color
            geom.material = ""
        if not item.collides:
            geom.contype = 0
            geom.conaffinity = 0
        if item.friction is not None and (geom.contype or geom.conaffinity):
            set_friction(geom, item.friction)
    for pair in () if item.collides else spec.pairs:
        spec.delete(pair)


def _is_opaque(spec: Any, geom: Any) -> bool:
    """At all. Files hide collision shapes by making them wholly clear."""
    material = spec.material(geom.material)
    return bool(geom.rgba[3] and (material is None or material.rgba[3]))


def _set_mass(spec: Any, mass: float) -> None:
    own = spec.compile().body_mass.sum()
    if not own:
        raise ArgumentError("it has no mass to scale. Leave mass out, or give its parts a density.")
    fix_masses(spec, mass / own)


def _mounted(spec: Any, model: Any, *, is_static: bool, floor: float) -> Any:
    """A new spec, whose one root is a mocap body or a free one."""
    roots = spec.worldbody.bodies
    if not model.ngeom:
        raise ArgumentError("the file has no geom, so it is not an object.")
    is_one_body = len(roots) == 1 and not spec.worldbody.geoms
    free_joints = [joint for joint in spec.joints if joint.type == _FREE]
    if not is_one_body and (free_joints or model.nmocap):
        names = ", ".join(body.name for body in roots)
        raise ArgumentError(f"it holds things that move apart from each other ({names}). Load it as a scene.")
    origin = np.array([0.0, 0.0, floor])
    if is_one_body:
        x, y, z = model.body(roots[0].name).pos
        origin = np.array([x, y, floor if is_static and not free_joints else z])
        roots[0].mocap = False
    if is_static:
        _keep_contacts_with_fixed_parts(spec, model)
    mounted = mujoco.MjSpec()
    mounted.modelname = spec.modelname
    mounted.option = spec.option
    mount = mounted.worldbody.add_body(name=MOUNT, mocap=is_static)
    if not is_static:
        own = {field: np.copy(getattr(joint, field)).tolist() for joint in free_joints for field in _FREE_JOINT_FIELDS}
        name = free_joints[0].name if free_joints else "$joint"
        mount.add_joint(name=_SLASH + name, type=_FREE, align=0, **own)
    if spec.compiler.settotalmass > 0:
        fix_masses(spec)
    for joint in free_joints:
        spec.delete(joint)
    carry_anchors(spec, -origin, [1.0, 0, 0, 0])
    mounted.attach(spec, prefix=_SLASH, frame=mount.add_frame(pos=-origin))
    return mounted


def _keep_contacts_with_fixed_parts(spec: Any, model: Any) -> None:
    """MuJoCo lets a drawer touch a cabinet that is fixed to the world, and not one that is on a mocap body.

    So each such contact that the joints' ranges allow becomes a pair, with the parameters that it has in the file.
    """
    fixed = model.body_weldid[model.geom_bodyid] == 0
    hung_on_fixed = ~fixed & (model.body_weldid[model.body_parentid[model.body_weldid[model.geom_bodyid]]] == 0)
    joints = np.flatnonzero(model.jnt_type >= int(mujoco.mjtJoint.mjJNT_SLIDE))
    if not (fixed.any() and hung_on_fixed.any()):
        return
    data = _bounds.posed(model, model.qpos0)
    sweeps = [_sweep(model, joint) for joint in joints.tolist()]
    paired = list(zip(model.pair_geom1.tolist(), model.pair_geom2.tolist(), strict=True))
    seen = {*paired, *((second, first) for first, second in paired)}
    coordinates = model.jnt_qposadr[joints]
    for positions in np.transpose(sweeps):
        data.qpos[coordinates] = positions
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        for index, (first, second) in enumerate(data.contact.geom.tolist()):
            if (first, second) in seen:
                continue
            seen.update([(first, second), (second, first)])
            if min(first, second) >= 0 and fixed[[first, second]].any() and hung_on_fixed[[first, second]].any():
                _add_pair(spec, model, data.contact[index])


def _sweep(model: Any, joint: int) -> Any:
    """Positions all through a joint's range, in an order of its own so that a body's several joints are mixed."""
    reach = np.pi if model.jnt_type[joint] == int(mujoco.mjtJoint.mjJNT_HINGE) else model.stat.extent
    low, high = model.jnt_range[joint] if model.jnt_limited[joint] else (-reach, reach)
    return np.random.default_rng(joint).permutation(np.linspace(low, high, _POSES_TRIED))


def _add_pair(spec: Any, model: Any, contact: Any) -> None:
    first, second = (model.geom(geom).name for geom in contact.geom)
    spec.add_pair(
        geomname1=first,
        geomname2=second,
        condim=contact.dim,
        friction=contact.friction,
        solref=contact.solref,
        solimp=contact.solimp,
        margin=contact.includemargin,
    )
