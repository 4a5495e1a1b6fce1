"""Loads a robot's file or a scene's."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import mujoco

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import HOME, Roles
from strands_robots.engine.loader._draft import Draft
from strands_robots.engine.loader._files import read_mjcf, reading
from strands_robots.engine.loader._floors import contact_of, footing_in_scene, take_out_floor
from strands_robots.engine.loader._model import FileModel
from strands_robots.engine.loader._trees import make_passive
from strands_robots.engine.loader.urdf.document import read_urdf
from strands_robots.simulation.model_registry import canonical_name, find_robot, list_models, resolve_model


def load_robot(path: Path, roles: Roles, *, fixed_base: bool | None = None, scene: Path | None = None) -> FileModel:
    """Read and compile an MJCF, URDF or xacro file. Raises `ArgumentError` with the file and the cause.

    The robot loses its floor, to stand on the world's. If it has none, `scene` is a file that stands it on one.
    """
    with reading(path):
        draft = Draft.read(path, read_urdf(path), fixed_base)
        footing = take_out_floor(draft.spec, draft.notes)
        if footing is None and scene:
            scene_spec = read_mjcf(scene)
            footing = footing_in_scene(scene_spec, draft.spec)
            _take_own_pairs(draft.spec, scene_spec)
        robot = draft.finish(roles, footing)
        if robot.model.nbody == 1:
            raise ArgumentError("the file has no body, so it is not a robot.")
        if fixed_base == (robot.base is not None):
            base = "floating" if robot.base else "fixed"
            raise ArgumentError(f"its base is {base}; fixed_base changes only a URDF's.")
        _check_roles(robot)
        return robot


def _take_own_pairs(robot: Any, scene: Any) -> None:
    """A robot that meets the floor only through its scene's pairs has those between its own limbs there too."""
    own = {geom.name for geom in robot.geoms}
    present = [{pair.geomname1, pair.geomname2} for pair in robot.pairs]
    for pair in scene.pairs:
        geoms = {pair.geomname1, pair.geomname2}
        if geoms <= own and geoms not in present:
            robot.add_pair(geomname1=pair.geomname1, geomname2=pair.geomname2, **contact_of(pair))


def _check_roles(robot: FileModel) -> None:
    robot.keyframe(HOME)
    for joint in robot.roles.joint_labels.values():
        checks.choice("labelled joint", joint, robot.joints)
    for gripper in filter(None, [robot.roles.gripper, *robot.roles.grippers.values()]):
        checks.choice("gripper body", gripper.body, [body.name for body in robot.spec.bodies])
        checks.choice("gripper action key", gripper.action_key, [a.key for a in robot.actuators.values()])


def load_scene(path: Path, robot: str | None = None) -> FileModel:
    """Read a scene, which keeps its floor and its look. What its actuators drive is a robot.

    With the name of a benchmark's `robot`, only that is one. The scene's other joints are passive.
    """
    with reading(path):
        draft = Draft.read(path, read_urdf(path), None, passive=True)
        if robot and draft.spec.actuators:
            model = draft.spec.compile()
            make_passive(draft.spec, model, _trees_of(robot, draft.spec, model), draft.notes)
        return draft.finish(Roles(), None, is_scene=True)


def scene_name(spec: Any) -> str:
    """Its model's name, without the word `scene`, in characters that an entity's name may have."""
    return re.sub(r"[^\w-]+", "_", spec.modelname.removesuffix(" scene"))


def _trees_of(robot: str, spec: Any, model: Any) -> set[int]:
    """The root bodies of a named robot in a scene. If the name is the scene's, or no model's, that may be any."""
    is_named_so = canonical_name(scene_name(spec) or "scene") == canonical_name(robot)
    is_listed = canonical_name(robot) in map(canonical_name, list_models())
    is_here = resolve_model(robot, prefer_scene=False, allow_download=False) is not None
    if is_here or (is_listed and not is_named_so):
        entry = find_robot(robot)
        own = load_robot(entry.path, entry.roles, fixed_base=entry.fixed_base)
        names = [joint.name for joint in own.joints.values() if joint.kind != "free"]
        joints = [mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_JOINT, name) for name in names]
        if joints and min(joints) >= 0:
            return set(model.body_rootid[model.jnt_bodyid[joints]].tolist())
        if not is_named_so:
            return set()
    return set(model.body_rootid.tolist())
