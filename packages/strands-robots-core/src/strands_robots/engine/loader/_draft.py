"""A file between being parsed and being a `FileModel`: the steps that robots, scenes and objects share."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import Actuator, Roles
from strands_robots.engine._description import Coupling, Joint, Keyframe
from strands_robots.engine.loader._actuators import read_actuators
from strands_robots.engine.loader._files import counted, name_parts, read_mjcf
from strands_robots.engine.loader._floors import Footing, give_footing, scene_floors
from strands_robots.engine.loader._looks import take_look
from strands_robots.engine.loader._masses import fix_masses, masses_depend_on_the_file
from strands_robots.engine.loader._model import FileModel
from strands_robots.engine.loader._options import read_options
from strands_robots.engine.loader._trees import robots_bodies
from strands_robots.engine.loader.inspection import active_equalities
from strands_robots.engine.loader.urdf import build_urdf, pose_within_limits

_JOINT_KINDS: tuple[Literal["free", "ball", "scalar"], ...] = ("free", "ball", "scalar", "scalar")
_USER_FIELDS = ("actuator", "body", "cam", "geom", "jnt", "sensor", "site", "tendon")
_WORLD_SETTINGS = ("option", "memory", "nkey", "njmax", "nconmax", "nstack", *(f"nuser_{f}" for f in _USER_FIELDS))


@dataclass
class Draft:
    """Its `spec` may still be changed."""

    path: Path
    spec: Any
    is_urdf: bool
    notes: list[str]
    unused: list[str]

    @classmethod
    def read(
        cls,
        path: Path,
        urdf: Element | None,
        fixed_base: bool | None,
        *,
        passive: bool = False,
        decompose: bool = False,
    ) -> Draft:
        """Make a file's spec and name its parts.

        `urdf` is what `read_urdf` gives for it. The other arguments are `build_urdf`'s, and mean nothing to MJCF.
        """
        notes: list[str] = []
        unused: list[str] = []
        if urdf is None:
            spec = read_mjcf(path)
        else:
            spec = build_urdf(urdf, path, fixed_base, notes, unused, passive=passive, decompose=decompose)
        name_parts(spec)
        return cls(path, spec, urdf is not None, notes, unused)

    def finish(self, roles: Roles, footing: Footing | None, *, is_scene: bool = False) -> FileModel:
        """Compile it, and take out of the spec what belongs to a world."""
        spec = self.spec
        model = spec.compile()
        if model.nu != len(spec.actuators):
            raise ArgumentError("an actuator has several controls or none, so it cannot be an action key.")
        if masses_depend_on_the_file(spec):
            fix_masses(spec)
        floors = scene_floors(spec, model) if is_scene else []
        look = take_look(spec, model, self.notes, self.unused, is_scene=is_scene)
        actuators = read_actuators(model)
        base = _base(model, actuators) if actuators or not is_scene else None
        footing = footing or Footing()
        holds_robot = is_scene and bool(actuators)
        self.unused += counted(model.nsensor, "sensor")
        loaded = FileModel(
            path=self.path,
            roles=roles,
            spec=spec,
            model=model,
            options=read_options(spec),
            joints={joint.name: joint for joint in [_read_joint(model, i) for i in range(model.njnt)]},
            couplings=_read_couplings(model),
            actuators=actuators,
            keyframes=_read_keyframes(model),
            base=base,
            furniture=frozenset(np.flatnonzero(~robots_bodies(model)).tolist() if holds_robot else ()),
            zero_pose=pose_within_limits(model) if self.is_urdf else model.qpos0,
            gravity=tuple(model.opt.gravity.tolist()),
            floors=floors,
            footing=give_footing(model, footing, self.notes) if base and not is_scene else footing,
            look=look,
            notes=self.notes,
            unused=self.unused,
        )
        _strip_settings(spec)
        return loaded


def _strip_settings(spec: Any) -> None:
    """The world has its own, and keyframes would tie the spec to one layout."""
    for key in spec.keys:
        spec.delete(key)
    blank = mujoco.MjSpec()
    for setting in _WORLD_SETTINGS:
        setattr(spec, setting, getattr(blank, setting))


def _read_keyframes(model: Any) -> dict[str, Keyframe]:
    keyframes = {}
    for i in range(model.nkey):
        key = model.key(i)
        keyframes[key.name or str(i)] = Keyframe(
            qpos=key.qpos.copy(),
            ctrl=key.ctrl.copy() if key.ctrl.any() else None,
            act=key.act.copy(),
            qvel=key.qvel.copy(),
            mocap=np.hstack([key.mpos.reshape(-1, 3), key.mquat.reshape(-1, 4)]),
        )
    return keyframes


def _read_joint(model: Any, i: int) -> Joint:
    low, high = model.jnt_range[i].tolist()
    return Joint(
        model.joint(i).name,
        _JOINT_KINDS[model.jnt_type[i]],
        int(model.jnt_qposadr[i]),
        int(model.jnt_dofadr[i]),
        (low, high) if model.jnt_limited[i] else None,
        int(model.jnt_type[i]) == int(mujoco.mjtJoint.mjJNT_HINGE),
    )


def _read_couplings(model: Any) -> list[Coupling]:
    couplings = []
    for i in active_equalities(model, "joint"):
        if model.eq_obj2id[i] >= 0:
            follower = model.joint(model.eq_obj1id[i])
            leader = model.joint(model.eq_obj2id[i])
            references = (float(follower.qpos0[0]), float(leader.qpos0[0]))
            couplings.append(Coupling(follower.name, leader.name, tuple(model.eq_data[i, :5].tolist()), *references))
    return couplings


def _base(model: Any, actuators: dict[int, Actuator]) -> Joint | None:
    """The free joint at the root of the driven tree; a loose prop in the file is not a base."""
    if model.nbody == 1:
        return None
    first = int(robots_bodies(model).argmax()) or 1
    driven = next((model.joint(a.joint).bodyid[0] for a in actuators.values() if a.joint), first)
    root = model.body_rootid[driven]
    joint = _read_joint(model, model.body_jntadr[root]) if model.body_jntnum[root] else None
    return joint if joint and joint.kind == "free" else None
