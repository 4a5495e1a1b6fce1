"""Loads one robot file."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import mujoco
import numpy as np

from strands_robots.core import checks
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError, unknown_name
from strands_robots.core.robots import HOME, Actuator, Roles
from strands_robots.core.rotations import Floats
from strands_robots.engine._description import Joint, Keyframe, Sizes
from strands_robots.engine.loader._actuators import read_actuators
from strands_robots.engine.loader._looks import Look, take_look
from strands_robots.engine.loader._options import Options, read_options
from strands_robots.engine.loader.urdf import build_urdf, pose_within_limits
from strands_robots.engine.loader.urdf.document import read_urdf, referred_files

FREE_JOINT_NAME = "floating_base_joint"
_PAIR_FIELDS = ("condim", "friction", "solref", "solreffriction", "solimp", "margin", "gap", "adhesion")
_JOINT_KINDS: tuple[Literal["free", "ball", "scalar"], ...] = ("free", "ball", "scalar", "scalar")


@dataclass(frozen=True, eq=False)
class RobotModel:
    """A robot alone, with every part named, and with no light, keyframe or option left in `spec`."""

    path: Path
    roles: Roles
    spec: Any
    model: Any
    options: Options
    joints: dict[str, Joint]
    actuators: dict[int, Actuator]
    keyframes: dict[str, Keyframe]
    base: Joint | None
    """The free joint of a floating base."""
    zero_pose: Floats
    gravity: tuple[float, ...]
    has_floor: bool
    floor_pairs: list[tuple[str, dict[str, Any]]]
    """The geoms that the file paired with its own floor, each with that contact's parameters."""
    notes: list[str]
    """What had to be assumed or repaired."""
    unused: list[str]
    """What the file has that the world does not use, such as `2 lights`."""
    look: Look | None

    @property
    def sizes(self) -> Sizes:
        """What it adds to a scene's arrays."""
        model = self.model
        return Sizes(model.nq, model.nv, model.na, model.nmocap, model.nu, model.nbody - 1, model.njnt)

    @property
    def with_floor_pairs(self) -> Any:
        """`model`, with the contact pairs that it will have with the world's ground."""
        if not self.floor_pairs:
            return self.model
        spec = self.spec.copy()
        floor = spec.worldbody.add_geom(name="world/ground", type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
        for geom, contact in self.floor_pairs:
            spec.add_pair(geomname1=floor.name, geomname2=geom, **contact)
        for name, value in self.options.items():
            setattr(spec.option, name, value)
        return spec.compile()

    @functools.cached_property
    def gears(self) -> list[float]:
        """Of each actuator, along its joint or tendon."""
        return list(self.model.actuator_gear[:, 0].tolist())

    @property
    def cameras(self) -> list[str]:
        """Their names."""
        return [self.model.camera(i).name for i in range(self.model.ncam)]

    @property
    def centre(self) -> Floats:
        """The middle of its bounds, in metres in its own frame."""
        return np.array(self.model.stat.center)

    @property
    def extent(self) -> float:
        """Its size, in metres."""
        return float(self.model.stat.extent)

    def footprint(self, qpos: Floats) -> Floats:
        """The x and y of the robot's geoms and bodies at a `qpos` that is in the world frame."""
        data = mujoco.MjData(self.model)
        data.qpos = qpos
        mujoco.mj_kinematics(self.model, data)
        return np.vstack([data.xpos[1:], data.geom_xpos[self.model.geom_bodyid > 0]])[:, :2]

    def keyframe(self, key: str | int | None) -> Keyframe:
        """A keyframe by name or index, `$home` for the home pose, or None for the zero pose."""
        names = list(self.keyframes)
        if key is None:
            return Keyframe(self.zero_pose.copy())
        if not isinstance(key, str):
            index = checks.integer("keyframe (a name or an index)", key, 0)
            if index >= len(names):
                raise unknown_name("keyframe", index, names)
            return self.keyframes[names[index]]
        if key == HOME or (key == "home" and key not in names and self.roles.home):
            return self._home()
        return self.keyframes[checks.choice("keyframe", key, names)]

    def _home(self) -> Keyframe:
        home = self.roles.home
        if not isinstance(home, Mapping):
            name = home or ("home" if "home" in self.keyframes else next(iter(self.keyframes), None))
            return self.keyframes[checks.choice("keyframe", name, self.keyframes)] if name else self.keyframe(None)
        qpos = self.zero_pose.copy()
        for joint, position in home.items():
            qpos[self.joints[checks.choice("joint", joint, self.joints)].qpos] = position
        return Keyframe(qpos)


def load_robot(path: Path, roles: Roles, *, fixed_base: bool | None = None, as_scene: bool = False) -> RobotModel:
    """Read and compile an MJCF, URDF or xacro file. Raises `ArgumentError` with the file and the cause.

    A scene keeps its floor. A robot loses it, to stand on the world's.
    """
    with _reading(path):
        return _load(path, roles, fixed_base, as_scene)


def model_files(path: Path) -> list[Path]:
    """A model's file, with its includes, meshes and textures. Nothing is compiled."""
    with _reading(path):
        includes: list[Path] = []
        if (urdf := read_urdf(path, includes)) is not None:
            files = [*includes, *referred_files(urdf, path)]
        else:
            spec = _read_mjcf(path)
            # The library's list has the wrong folder for an asset that was found beside an include.
            beside = [asset.file for asset in (*spec.meshes, *spec.textures, *spec.hfields) if Path(asset.file).root]
            files = list(map(Path, [*mujoco.mju_getXMLDependencies(str(path)), *beside]))
        return [path, *filter(Path.is_file, files)]


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    with located(path):
        try:
            yield
        except OSError as error:
            raise ArgumentError(f"cannot read the file ({error.strerror}).") from None
        except ArgumentError:
            raise
        except RecursionError:
            raise ArgumentError("its elements are nested too deeply.") from None
        except (ValueError, mujoco.FatalError) as error:
            raise ArgumentError(" ".join(str(error).removeprefix("Error: ").split())) from None


def _load(path: Path, roles: Roles, fixed_base: bool | None, as_scene: bool) -> RobotModel:
    notes: list[str] = []
    unused: list[str] = []
    urdf = read_urdf(path)
    spec = _read_mjcf(path) if urdf is None else build_urdf(urdf, path, fixed_base, notes, unused)
    _name_parts(spec)
    planes = [geom for geom in spec.worldbody.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE]
    floor_pairs = [] if as_scene else _remove_floor(spec, planes, notes)
    model = spec.compile()
    if model.nbody == 1 and not as_scene:
        raise ArgumentError("the file has no body, so it is not a robot.")
    if model.nu != len(spec.actuators):
        raise ArgumentError("an actuator has several controls or none, so it cannot be an action key.")
    actuators = read_actuators(model)
    robot = RobotModel(
        path=path,
        roles=roles,
        spec=spec,
        model=model,
        options=read_options(spec),
        joints={joint.name: joint for joint in [_read_joint(model, i) for i in range(model.njnt)]},
        actuators=actuators,
        keyframes=_read_keyframes(model),
        base=_base(model, actuators) if actuators or not as_scene else None,
        zero_pose=model.qpos0 if urdf is None else pose_within_limits(model),
        gravity=tuple(model.opt.gravity.tolist()),
        has_floor=as_scene and bool(planes),
        floor_pairs=floor_pairs,
        notes=notes,
        unused=unused,
        look=take_look(spec, model, notes, unused, is_scene=as_scene),
    )
    if fixed_base == (robot.base is not None):
        raise ArgumentError(f"its base is {'floating' if robot.base else 'fixed'}; fixed_base changes only a URDF's.")
    _strip_scenery(spec)
    _check_roles(robot)
    return robot


def _remove_floor(spec: Any, planes: list[Any], notes: list[str]) -> list[tuple[str, dict[str, Any]]]:
    names = {plane.name for plane in planes}
    pairs = []
    for pair in spec.pairs:
        if {pair.geomname1, pair.geomname2} & names:
            contact = {field: np.copy(getattr(pair, field)).tolist() for field in _PAIR_FIELDS if hasattr(pair, field)}
            pairs.append((pair.geomname2 if pair.geomname1 in names else pair.geomname1, contact))
            spec.delete(pair)
    for element in [*(sensor for sensor in spec.sensors if {sensor.objname, sensor.refname} & names), *planes]:
        spec.delete(element)
    if planes:
        notes.append("The file's own floor was left out; the world's ground takes its place.")
    return pairs


def _read_mjcf(path: Path) -> Any:
    """MuJoCo picks its parser by the suffix, so the file is handed over under a name that it knows."""
    alias = str(path.with_suffix(".xml"))
    return mujoco.MjSpec.from_file(alias, include=None if alias == str(path) else {alias: path.read_bytes()})


def _name_parts(spec: Any) -> None:
    def fill(elements: list[Any], stem: Any) -> None:
        taken = {element.name for element in elements}
        for element in elements:
            if not element.name:
                numbered = (f"{stem(element)}{n}" for n in itertools.count(2))
                element.name = next(n for n in itertools.chain([stem(element)], numbered) if n not in taken)
                taken.add(element.name)

    free = mujoco.mjtJoint.mjJNT_FREE
    fill(spec.bodies, lambda _: "body")
    fill(spec.joints, lambda joint: FREE_JOINT_NAME if joint.type == free else f"{joint.parent.name}_joint")
    fill(spec.geoms, lambda geom: f"{geom.parent.name}_geom")
    fill(spec.cameras, lambda _: "camera")
    fill(spec.actuators, lambda actuator: actuator.target or "actuator")


def _strip_scenery(spec: Any) -> None:
    """The world has its own lights and settings, and keyframes would tie the spec to one layout."""
    for element in spec.keys:
        spec.delete(element)
    blank = mujoco.MjSpec()
    for setting in ("option", "memory", "nkey", "njmax", "nconmax", "nstack"):
        setattr(spec, setting, getattr(blank, setting))


def _read_keyframes(model: Any) -> dict[str, Keyframe]:
    return {
        model.key(i).name or str(i): Keyframe(
            model.key_qpos[i].copy(),
            model.key_ctrl[i].copy() if np.any(model.key_ctrl[i]) else None,
            model.key_act[i].copy(),
        )
        for i in range(model.nkey)
    }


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


def _base(model: Any, actuators: dict[int, Actuator]) -> Joint | None:
    """The free joint at the root of the driven tree; a loose prop in the file is not a base."""
    driven = next((model.joint(a.joint).bodyid[0] for a in actuators.values() if a.joint), 1)
    root = model.body_rootid[driven]
    joint = _read_joint(model, model.body_jntadr[root]) if model.body_jntnum[root] else None
    return joint if joint and joint.kind == "free" else None


def _check_roles(robot: RobotModel) -> None:
    robot.keyframe(HOME)
    for joint in robot.roles.joint_labels.values():
        checks.choice("labelled joint", joint, robot.joints)
    if gripper := robot.roles.gripper:
        checks.choice("gripper body", gripper.body, [body.name for body in robot.spec.bodies])
        checks.choice("gripper action key", gripper.action_key, [a.key for a in robot.actuators.values()])
