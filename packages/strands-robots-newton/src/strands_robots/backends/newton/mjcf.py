"""Writes a compiled scene as the plain MJCF that Newton imports without guessing.

Every value is explicit and at full precision, there are no classes or files, and each part is named by its kind
and its index in the scene. Only what collides is written; the renderer has a model of its own.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import mujoco
import numpy as np

from strands_robots.backends.newton.floors import floor_geoms, pose_below
from strands_robots.engine.loader.inspection import acting_tendons, exclusions, geom_kind, hull, joint_kind, keyword
from strands_robots.simulation.physics import colliding_geoms

UNLIMITED = 1e10

_APART = np.array([1.001, 1.0, 0.999])
"""Drag acts along a body's principal axes. Newton finds those again, and picks any where two moments are equal."""

_JOINT = {"pos": "jnt_pos", "axis": "jnt_axis", "stiffness": "jnt_stiffness", "margin": "jnt_margin"}
_JOINT |= {"solreflimit": "jnt_solref", "solimplimit": "jnt_solimp"}
_DOF = {"armature": "dof_armature", "damping": "dof_damping", "frictionloss": "dof_frictionloss"}
_DOF |= {"solreffriction": "dof_solref", "solimpfriction": "dof_solimp"}
_CONTACT = ("friction", "solref", "solimp", "margin", "gap")
_TENDON = {name: f"tendon_{name}" for name in ("stiffness", "damping", "frictionloss", "armature", "margin")}
_TENDON |= {"solreflimit": "tendon_solref_lim", "solimplimit": "tendon_solimp_lim"}
_TENDON |= {"solreffriction": "tendon_solref_fri", "solimpfriction": "tendon_solimp_fri"}
_TENDON |= {"springlength": "tendon_lengthspring"}
SIZE_COUNTS = {"plane": 3, "sphere": 1, "capsule": 2, "cylinder": 2, "ellipsoid": 3, "box": 3, "mesh": 0}


def write_mjcf(model: Any) -> str:
    """The XML of a scene that `check_support` accepts."""
    root = Element("mujoco", model="scene")
    _add(root, "compiler", angle="radian", autolimits="true", inertiafromgeom="false")
    bodies = [SubElement(root, "worldbody")]
    for i in range(1, model.nbody):
        bodies.append(_body(model, i, bodies[model.body_parentid[i]]))
    if not model.nv:  # the solver needs something that moves
        idle = _add(bodies[0], "body", name="idle")
        _add(idle, "inertial", pos=[0, 0, 0], mass=1, diaginertia=[1, 1, 1])
        _add(idle, "joint", name="idle", axis=[0, 0, 1])
    _geoms(model, bodies, SubElement(root, "asset"))
    for i in range(model.nsite):
        _add(bodies[model.site_bodyid[i]], "site", name=f"s{i}", pos=model.site_pos[i], quat=model.site_quat[i])
    _contact_rules(model, SubElement(root, "contact"))
    tendons = SubElement(root, "tendon")
    for i in acting_tendons(model):
        _tendon(model, i, tendons)
    equalities = SubElement(root, "equality")
    for i in np.flatnonzero(model.eq_active0).tolist():
        _equality(model, i, equalities)
    actuators = SubElement(root, "actuator")
    for i in range(model.nu):
        _actuator(model, i, actuators)
    return tostring(root, encoding="unicode")


def _add(parent: Element, tag: str, /, **values: Any) -> Element:
    def spell(value: Any) -> str:
        return value if isinstance(value, str) else " ".join(map(repr, np.ravel(value).tolist()))

    return SubElement(parent, tag, {key: spell(value) for key, value in values.items() if value is not None})


def _fields(model: Any, i: int, fields: dict[str, str]) -> dict[str, Any]:
    return {attribute: getattr(model, field)[i] for attribute, field in fields.items()}


def _prefixed(model: Any, i: int, prefix: str, names: Iterable[str]) -> dict[str, Any]:
    return _fields(model, i, {name: f"{prefix}_{name}" for name in names})


def _body(model: Any, i: int, parent: Element) -> Element:
    joints = range(model.body_jntadr[i], model.body_jntadr[i] + model.body_jntnum[i])
    kinds = [joint_kind(model, j) for j in joints]
    body = _add(parent, "body", name=f"b{i}", **_prefixed(model, i, "body", ("pos", "quat", "gravcomp")))
    inertial = {"pos": "body_ipos", "quat": "body_iquat", "mass": "body_mass"}
    moments = model.body_inertia[i] * (_APART if model.opt.density else 1)
    _add(body, "inertial", **_fields(model, i, inertial), diaginertia=moments)
    for j, kind in zip(joints, kinds, strict=True):
        _joint(model, j, kind, body)
    return body


def _joint(model: Any, j: int, kind: str, body: Element) -> None:
    values = _fields(model, j, _JOINT) | _fields(model, model.jnt_dofadr[j], _DOF)
    if kind in ("hinge", "slide"):
        address = model.jnt_qposadr[j]
        values |= {"ref": model.qpos0[address], "springref": model.qpos_spring[address]}
        values["actuatorfrcrange"] = model.jnt_actfrcrange[j] if model.jnt_actfrclimited[j] else [-UNLIMITED, UNLIMITED]
        values["actuatorgravcomp"] = "true" if model.jnt_actgravcomp[j] else None
    values["range"] = model.jnt_range[j] if model.jnt_limited[j] else None
    _add(body, "joint", name=f"j{j}", type=kind, **values)


def _geoms(model: Any, bodies: list[Element], assets: Element) -> None:
    meshes = set()
    floors = floor_geoms(model)
    for i in colliding_geoms(model):
        kind = geom_kind(model, i)
        values = _prefixed(model, i, "geom", ("pos", "quat", "contype", "conaffinity", "condim", "priority", *_CONTACT))
        owner = model.geom_bodyid[i]
        if i in floors:  # `place_floors` moves those of mocap bodies
            owner = 0
            values["pos"], values["quat"] = np.split(pose_below(model, i, owner), [3])
        if kind == "mesh":
            values["mesh"] = f"m{model.geom_dataid[i]}"
            meshes.add(int(model.geom_dataid[i]))
        elif kind == "hfield":
            values["hfield"] = _height_field(model, i, assets)
        else:
            values["size"] = [0, 0, 1] if kind == "plane" else model.geom_size[i, : SIZE_COUNTS[kind]]
        _add(bodies[owner], "geom", name=f"g{i}", type=kind, **values)
    for mesh in sorted(meshes):
        vertices, faces = hull(model, mesh)
        _add(assets, "mesh", name=f"m{mesh}", vertex=vertices, face=faces, maxhullvert=max(len(vertices), 4))


def _height_field(model: Any, geom: int, assets: Element) -> str:
    """Returns its name. MJCF lists the rows from the largest y down."""
    field = model.hfield(model.geom_dataid[geom])
    rows, columns = field.data.shape
    _add(assets, "hfield", name=f"h{geom}", nrow=rows, ncol=columns, size=field.size, elevation=field.data[::-1])
    return f"h{geom}"


def _contact_rules(model: Any, section: Element) -> None:
    for first, second in exclusions(model):
        _add(section, "exclude", body1=_body_name(first), body2=_body_name(second))
    for i in range(model.npair):
        values = _prefixed(model, i, "pair", (*_CONTACT, "solreffriction")) | {"condim": model.pair_dim[i]}
        _add(section, "pair", geom1=f"g{model.pair_geom1[i]}", geom2=f"g{model.pair_geom2[i]}", **values)


def _body_name(i: int) -> str:
    return f"b{i}" if i else "world"


def _tendon(model: Any, i: int, section: Element) -> None:
    wraps = range(model.tendon_adr[i], model.tendon_adr[i] + model.tendon_num[i])
    kinds = {keyword(mujoco.mjtWrap, model.wrap_type[w]) for w in wraps}
    limits = {
        "range": model.tendon_range[i] if model.tendon_limited[i] else None,
        "actuatorfrcrange": model.tendon_actfrcrange[i] if model.tendon_actfrclimited[i] else None,
    }
    tendon = _add(
        section, "fixed" if "joint" in kinds else "spatial", name=f"t{i}", **_fields(model, i, _TENDON), **limits
    )
    for w in wraps:
        if "joint" in kinds:
            _add(tendon, "joint", joint=f"j{model.wrap_objid[w]}", coef=model.wrap_prm[w])
        else:
            _add(tendon, "site", site=f"s{model.wrap_objid[w]}")


def _equality(model: Any, i: int, section: Element) -> None:
    kind = keyword(mujoco.mjtEq, model.eq_type[i])
    data = model.eq_data[i]
    first = int(model.eq_obj1id[i])
    second = int(model.eq_obj2id[i])
    values = _prefixed(model, i, "eq", ("solref", "solimp"))
    if kind == "joint":
        values |= {"joint1": f"j{first}", "joint2": f"j{second}" if second >= 0 else None, "polycoef": data[:5]}
    elif keyword(mujoco.mjtObj, model.eq_objtype[i]) == "site":
        values |= {"site1": f"s{first}", "site2": f"s{second}"}
    else:
        values |= {"body1": _body_name(first), "body2": _body_name(second) if second else None, "anchor": data[:3]}
        values |= {"relpose": data[3:10]} if kind == "weld" else {}
    _add(section, kind, name=f"e{i}", torquescale=data[10] if kind == "weld" else None, **values)


def force_ranges(model: Any) -> Any:
    """Each actuator's force range, with a huge one standing for none."""
    return np.where(model.actuator_forcelimited[:, None], model.actuator_forcerange, [-UNLIMITED, UNLIMITED])


def _actuator(model: Any, i: int, section: Element) -> None:
    """A plain motor is written as a servo with no stiffness, so that a joint drive only has to change numbers.

    Control ranges are left out, because controls arrive clamped.
    """
    transmission = keyword(mujoco.mjtTrn, model.actuator_trntype[i])
    target = model.actuator_trnid[i]
    bias = keyword(mujoco.mjtBias, model.actuator_biastype[i])
    _add(
        section,
        "general",
        name=f"a{i}",
        **{transmission: f"{transmission[0]}{target[0]}"},
        **_prefixed(model, i, "actuator", ("gear", "dynprm", "gainprm")),
        dyntype=keyword(mujoco.mjtDyn, model.actuator_dyntype[i]),
        gaintype=keyword(mujoco.mjtGain, model.actuator_gaintype[i]),
        biastype="affine" if bias == "none" else bias,
        biasprm=model.actuator_biasprm[i] * (bias != "none"),
        forcerange=force_ranges(model)[i],
        actrange=model.actuator_actrange[i] if model.actuator_actlimited[i] else None,
        actearly="true" if model.actuator_actearly[i] else None,
        lengthrange=model.actuator_lengthrange[i] if model.actuator_lengthrange[i].any() else None,
    )
