"""The part of a spec that sets the scene: objects, cameras, and how each episode starts."""

from __future__ import annotations

import dataclasses
import functools
import math
import random
from collections.abc import Mapping
from dataclasses import dataclass
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from strands_robots.core import checks, rotations
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import IDENTITY, RobotDescription
from strands_robots.core.rotations import Floats
from strands_robots.simulation.entities import make_camera, make_object
from strands_robots.simulation.models import SimCamera, SimObject
from strands_robots.simulation.results import unwrap

if TYPE_CHECKING:
    from strands_robots.simulation.base import SimEngine

_OBJECT_KEYS = (
    "shape",
    "position",
    "orientation",
    "size",
    "color",
    "mass",
    "is_static",
    "mesh_path",
    "material",
    "collides",
)
_CAMERA_KEYS = ("position", "target", "fov", "width", "height", "parent_body")
_AXES = ("x", "y", "z", "yaw")


def _frame(relative_to: str, robot: RobotDescription) -> tuple[Floats, Floats]:
    """The origin and orientation that a `relative_to` stands for."""
    if relative_to == "world":
        return np.zeros(3), np.array(IDENTITY)
    if robot.roles.workspace is None:
        raise ArgumentError(
            f"The benchmark places things in the robot's workspace, and {robot.name!r} has none. Use an arm "
            "that has roles, such as demo_arm, so100 or panda, or pass roles= to register_urdf."
        )
    x, y, heading = robot.roles.workspace
    origin = rotations.rotate(robot.orientation, [x, y, 0]) + robot.position
    origin[2] = 0  # it lies on the floor, however high the arm is mounted
    return origin, rotations.from_yaw(heading + float(rotations.heading(robot.orientation)))


def _relative_to(fields: dict[str, Any]) -> str:
    return checks.choice("relative_to", fields.pop("relative_to", "world"), ("world", "workspace"))


@dataclass(frozen=True)
class _Prop:
    item: SimObject
    relative_to: str
    ranges: dict[str, tuple[float, float]]
    arguments: dict[str, Any]
    """For `add_object`: only those that the file gives."""

    @classmethod
    def parse(cls, name: str, value: object, folder: Path) -> _Prop:
        fields = checks.mapping("object", value, (*_OBJECT_KEYS, "relative_to", "randomize"))
        relative_to = _relative_to(fields)
        ranges = checks.mapping("randomize", fields.pop("randomize", {}), _AXES)
        checked = {axis: checks.interval(f"randomize.{axis}", ranges[axis]) for axis in _AXES if axis in ranges}
        item = make_object(name, **fields)
        if item.mesh_path:
            fields["mesh_path"] = str(folder / item.mesh_path)
        if item.material and "texture" in item.material:
            fields["material"] = item.material | {"texture": str(folder / item.material["texture"])}
        return cls(item, relative_to, checked, fields)

    def pose(self, robot: RobotDescription, rng: random.Random | None = None) -> dict[str, Any]:
        *shift, yaw = (rng.uniform(*self.ranges[axis]) if rng and axis in self.ranges else 0.0 for axis in _AXES)
        origin, facing = _frame(self.relative_to, robot)
        turned = rotations.multiply(rotations.from_yaw(yaw), self.item.orientation)
        return {
            "position": (origin + rotations.rotate(facing, np.add(self.item.position, shift))).tolist(),
            "orientation": rotations.multiply(facing, turned).tolist(),
        }

    def add(self, sim: SimEngine, robot: RobotDescription) -> None:
        unwrap(sim.add_object(self.item.name, **self.arguments | self.pose(robot)))


@dataclass(frozen=True)
class _View:
    camera: SimCamera
    relative_to: str

    @classmethod
    def parse(cls, name: str, value: object) -> _View:
        fields = checks.mapping("camera", value, (*_CAMERA_KEYS, "relative_to"))
        if "relative_to" in fields and "parent_body" in fields:
            raise ArgumentError("Give relative_to or parent_body, not both.")
        relative_to = _relative_to(fields)
        return cls(make_camera(name, **fields), relative_to)

    def add(self, sim: SimEngine, robot: RobotDescription) -> None:
        origin, facing = _frame(self.relative_to, robot)
        fields = {key: getattr(self.camera, key) or None for key in _CAMERA_KEYS}
        points = {
            key: (origin + rotations.rotate(facing, getattr(self.camera, key))).tolist() for key in _CAMERA_KEYS[:2]
        }
        arguments: dict[str, Any] = fields | points
        unwrap(sim.add_camera(self.camera.name, **arguments))


@dataclass(frozen=True)
class Setting:
    """A spec's `objects`, `cameras` and `start`."""

    props: tuple[_Prop, ...] = ()
    views: tuple[_View, ...] = ()
    keyframe: str | None = None
    joints: Mapping[str, float] = dataclasses.field(default_factory=dict)
    joint_noise: float = 0.0

    @classmethod
    def parse(cls, spec: Mapping[str, Any], folder: Path) -> Setting:
        """Check those keys of a spec, whose paths are relative to `folder`."""

        def each(key: str, parse: Any) -> Any:
            parsed = []
            for name, value in checks.mapping(key, spec.get(key, {})).items():
                with located(f"{key}.{name}"):
                    parsed.append(parse(name, value))
            return tuple(parsed)

        start = checks.mapping("start", spec.get("start", {}), ("keyframe", "joints", "joint_noise"))
        joints = checks.mapping("start.joints", start.get("joints", {}))
        return cls(
            each("objects", functools.partial(_Prop.parse, folder=folder)),
            each("cameras", _View.parse),
            checks.optional(checks.name, "start.keyframe", start.get("keyframe")),
            {name: checks.number(f"start.joints.{name}", value) for name, value in joints.items()},
            checks.number("start.joint_noise", start.get("joint_noise", 0.0), 0, math.pi),
        )

    def add_to(self, sim: SimEngine, robot: RobotDescription) -> None:
        """Add the objects and cameras. They stay until the next benchmark is prepared on this engine."""
        for prop in self.props:
            prop.add(sim, robot)
            sim._benchmark_props[f"object {prop.item.name}"] = methodcaller("remove_object", prop.item.name)
        for view in self.views:
            view.add(sim, robot)
            sim._benchmark_props[f"camera {view.camera.name}"] = methodcaller("remove_camera", view.camera.name)

    def start_episode(self, sim: SimEngine, robot: RobotDescription, rng: random.Random) -> None:
        """Pose the robot and draw the objects' poses. The order of keys in the file does not matter."""
        for prop in sorted(self.props, key=lambda prop: prop.item.name):
            if prop.ranges:
                unwrap(sim.move_object(prop.item.name, **prop.pose(robot, rng)))
        if self.keyframe:
            unwrap(sim.apply_keyframe(self.keyframe, robot.name))
        if self.joints:
            unwrap(sim.set_joint_positions(dict(self.joints), robot.name, hold=True))
        if self.joint_noise:
            state = unwrap(sim.get_robot_state(robot.name))["state"]
            positions = {}
            for joint in dict.fromkeys(actuator.joint for actuator in robot.actuators if actuator.joint):
                low, high = robot.joint_limits.get(joint, (-math.inf, math.inf))
                drawn = state[joint]["position"] + rng.uniform(-self.joint_noise, self.joint_noise)
                positions[joint] = min(max(drawn, low), high)
            unwrap(sim.set_joint_positions(positions, robot.name, hold=True))
