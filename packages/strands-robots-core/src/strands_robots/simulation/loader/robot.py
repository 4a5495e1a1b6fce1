"""Loads one robot file."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import mujoco
import numpy as np

from strands_robots.core import checks
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError, unknown_name
from strands_robots.core.robots import HOME, Actuator, Roles
from strands_robots.core.rotations import Floats
from strands_robots.simulation.loader.actuators import read_actuators
from strands_robots.simulation.loader.options import Options, read_options
from strands_robots.simulation.loader.urdf import read_urdf

FREE_JOINT_NAME = "floating_base_joint"
_JOINT_KINDS: tuple[Literal["free", "ball", "scalar"], ...] = ("free", "ball", "scalar", "scalar")


class Joint(NamedTuple):
    """A joint, and where its coordinates start in the robot's own `qpos` and `qvel`."""

    name: str
    kind: Literal["free", "ball", "scalar"]
    qpos: int
    qvel: int
    limits: tuple[float, float] | None


class Keyframe(NamedTuple):
    """A pose in the robot's own frame. `ctrl` is None where the servos should just hold it."""

    qpos: Floats
    ctrl: Floats | None = None
    act: Floats | None = None


@dataclass(frozen=True, eq=False)
class RobotModel:
    """A robot alone, with every part named, and with no floor, light, keyframe or option left in `spec`."""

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

    def keyframe(self, key: str | int | None) -> Keyframe:
        """A keyframe by name or index, `$home` for the home pose, or None for the zero pose."""
        names = list(self.keyframes)
        if key is None:
            return Keyframe(self.model.qpos0.copy())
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
        qpos = self.model.qpos0.copy()
        for joint, position in home.items():
            qpos[self.joints[checks.choice("joint", joint, self.joints)].qpos] = position
        return Keyframe(qpos)


def load_robot(path: Path, roles: Roles) -> RobotModel:
    """Read and compile an MJCF or URDF file. Raises `ArgumentError` with the file and the cause."""
    with located(path):
        try:
            return _load(path, roles)
        except OSError as error:
            raise ArgumentError(f"cannot read the file ({error.strerror}).") from None
        except ArgumentError:
            raise
        except ValueError as error:
            raise ArgumentError(" ".join(str(error).removeprefix("Error: ").split())) from None


def _load(path: Path, roles: Roles) -> RobotModel:
    spec = read_urdf(path) or _read_mjcf(path)
    _name_parts(spec)
    model = spec.compile()
    if model.nbody == 1:
        raise ArgumentError("the file has no body, so it is not a robot.")
    if model.nu != len(spec.actuators):
        raise ArgumentError("an actuator has several controls or none, so it cannot be an action key.")
    options, keyframes = read_options(spec), _read_keyframes(model)
    _strip_scenery(spec)
    joints = {joint.name: joint for joint in [_read_joint(model, i) for i in range(model.njnt)]}
    actuators = read_actuators(model)
    robot = RobotModel(path, roles, spec, model, options, joints, actuators, keyframes, _base(model, actuators))
    _check_roles(robot)
    return robot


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
    """The world has its own floor, lights and settings, and keyframes would tie the spec to one layout."""
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    planes = [g for g in spec.worldbody.geoms if g.type == mujoco.mjtGeom.mjGEOM_PLANE and g.name not in paired]
    skies = [texture for texture in spec.textures if texture.type == mujoco.mjtTexture.mjTEXTURE_SKYBOX]
    for element in [*spec.keys, *spec.lights, *planes, *skies]:
        spec.delete(element)
    blank = mujoco.MjSpec()
    for setting in ("option", "visual", "stat", "memory", "nkey", "njmax", "nconmax", "nstack"):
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
