"""What a spec puts around a robot: its place, its table, objects, cameras and lights."""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from strands_robots.core import checks, rotations
from strands_robots.core.datafile import located
from strands_robots.core.robots import RobotDescription
from strands_robots.simulation.cameras import make_camera
from strands_robots.simulation.entities import make_object
from strands_robots.simulation.env import host_of
from strands_robots.simulation.frames import frame_pose
from strands_robots.simulation.results import unwrap
from strands_robots.simulation.simulator import Simulator
from strands_robots.simulation.views import standard_view

if TYPE_CHECKING:
    from strands_robots.simulation.benchmark_spec._model import BenchmarkSpec
    from strands_robots.simulation.benchmark_spec._parts import CameraSpec, LightSpec, ObjectSpec, TableSpec

TABLE = "table"

_WOOD = [0.62, 0.48, 0.34]
_TABLE_AHEAD = 1 / 3
"""How far a table's middle is in front of the robot, as a share of its length."""


def _with_files_in(folder: Path, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `add_object`, with their paths counted from a folder."""
    paths = {key: str(folder / arguments[key]) for key in ("mesh_path", "model_path") if arguments.get(key)}
    material = arguments.get("material") or {}
    if "texture" in material:
        texture = folder / checks.path("texture", material["texture"])
        return arguments | paths | {"material": material | {"texture": str(texture)}}
    return arguments | paths


def _add_object(sim: Simulator, name: str, arguments: dict[str, Any]) -> None:
    unwrap(sim.add_object(name, **arguments))
    sim._benchmark_props["object", name] = methodcaller("remove_object", name)


class Prop:
    """One of a spec's objects. Its files are relative to `folder`."""

    def __init__(self, name: str, spec: ObjectSpec, folder: Path) -> None:
        self.name = name
        self.ranges = [spec.randomize.x, spec.randomize.y, spec.randomize.z, spec.randomize.yaw]
        """Of x, y, z and yaw. None for one that is not drawn."""
        self.clearance = spec.randomize.clearance
        self.relative_to = spec.relative_to
        self._object = make_object(name, **spec.arguments())
        self._arguments = _with_files_in(folder, spec.arguments())

    def pose(self, robot: RobotDescription, offsets: Sequence[float] = (0.0, 0.0, 0.0, 0.0)) -> list[float]:
        """Its position and quaternion in the world, with these offsets of x, y, z and yaw in its own frame."""
        *shift, yaw = offsets
        origin, facing = frame_pose(self.relative_to, robot)
        position = origin + rotations.rotate(facing, np.add(self._object.position, shift))
        turned = rotations.multiply(rotations.from_yaw(yaw), self._object.orientation)
        return [*position.tolist(), *rotations.multiply(facing, turned).tolist()]

    def add_to(self, sim: Simulator, robot: RobotDescription) -> None:
        """Add it at its nominal pose."""
        pose = self.pose(robot)
        with located(f"objects.{self.name}"):
            _add_object(sim, self.name, self._arguments | {"position": pose[:3], "orientation": pose[3:]})
        if self.relative_to == "workspace":
            host_of(sim).mark_in_workspace(self.name, robot.name)


class _Table:
    """A static block on the ground, whose length runs the way that the arm works."""

    def __init__(self, spec: TableSpec, folder: Path) -> None:
        self._spec = spec
        look = spec.model_dump(exclude_unset=True, include={"color", "material", "friction"})
        plain = {} if {"color", "material"} & look.keys() else {"color": _WOOD}
        self._arguments = _with_files_in(folder, plain | look) | {"size": [*spec.size, spec.height], "is_static": True}

    def add_to(self, sim: Simulator, robot: RobotDescription) -> float:
        """Returns the z of its top."""
        spec = self._spec
        heading = float(rotations.heading(robot.orientation)) + (robot.roles.workspace or (0, 0, 0))[2]
        ahead = _TABLE_AHEAD * spec.size[0] * np.array([math.cos(heading), math.sin(heading)])
        x, y = spec.position or (robot.position[:2] + ahead).tolist()
        ground: float = unwrap(sim.get_ground_height(x, y))["height"]
        pose = {"position": [x, y, ground + spec.height / 2], "orientation": rotations.from_yaw(heading).tolist()}
        with located(TABLE):
            _add_object(sim, TABLE, self._arguments | pose)
        return ground + spec.height


class _Camera:
    def __init__(self, name: str, spec: CameraSpec) -> None:
        self._relative_to = spec.relative_to
        self._view = spec.view
        self._camera = make_camera(name, **spec.model_dump(exclude={"view", "relative_to"}))

    def add_to(self, sim: Simulator, robot: RobotDescription) -> None:
        name = self._camera.name
        with located(f"cameras.{name}"):
            unwrap(sim.add_camera(name, **self._arguments(robot)))
        sim._benchmark_props["camera", name] = methodcaller("remove_camera", name)

    def _arguments(self, robot: RobotDescription) -> dict[str, Any]:
        camera = self._camera
        if self._view:
            return standard_view(self._view, robot, camera.width, camera.height)
        origin, facing = frame_pose(self._relative_to, robot)
        arguments: dict[str, Any] = {
            "position": (origin + rotations.rotate(facing, camera.position)).tolist(),
            "target": (origin + rotations.rotate(facing, camera.target)).tolist(),
            "fov": camera.fov,
            "width": camera.width,
            "height": camera.height,
            "parent_body": camera.parent_body or None,
        }
        if camera.up:
            arguments["up"] = rotations.rotate(facing, camera.up).tolist()
        return arguments


def _light_in_world(spec: LightSpec, robot: RobotDescription) -> dict[str, Any]:
    fields = spec.model_dump(exclude_none=True, exclude={"relative_to"})
    origin, facing = frame_pose(spec.relative_to, robot)
    for key, shift in (("position", origin), ("target", origin), ("direction", 0.0)):
        if key in fields:
            fields[key] = (rotations.rotate(facing, fields[key]) + shift).tolist()
    return fields


class Setting:
    """All that a spec adds to a world that has its robot. Files are relative to `folder`."""

    def __init__(self, spec: BenchmarkSpec, folder: Path) -> None:
        self._spec = spec
        self._table = spec.table and _Table(spec.table, folder)
        self.props: list[Prop] = []
        self._cameras: list[_Camera] = []
        for name, item in spec.objects.items():
            with located(f"objects.{name}"):
                self.props.append(Prop(name, item, folder))
        for name, camera in spec.cameras.items():
            with located(f"cameras.{name}"):
                self._cameras.append(_Camera(name, camera))

    def add_to(self, sim: Simulator, robot_name: str) -> None:
        """Add it all. It stays until the next benchmark is staged on this engine."""
        self._place_robot(sim, robot_name)
        for frame in ("world", "workspace"):  # in this order, since the workspace may lie on one of the objects
            robot = sim.describe_robot(robot_name)
            for prop in self.props:
                if prop.relative_to == frame:
                    prop.add_to(sim, robot)
        for camera in self._cameras:
            camera.add_to(sim, robot)
        self._set_lights(sim, robot)

    def _place_robot(self, sim: Simulator, name: str) -> None:
        """With a table and no position of its own, it stands on the table."""
        host = host_of(sim)
        wanted = self._spec.robot
        if wanted.position or wanted.orientation:
            host.move_robot(name, wanted.position, wanted.orientation)
        if not self._table:
            return
        robot = sim.describe_robot(name)
        top = self._table.add_to(sim, robot)
        if not wanted.position:
            x, y, _ = robot.position
            z_counts_from = unwrap(sim.get_ground_height(x, y))["height"] if robot.floating_base else 0.0
            host.move_robot(name, [x, y, top - z_counts_from], None)

    def _set_lights(self, sim: Simulator, robot: RobotDescription) -> None:
        spec = self._spec
        if spec.lights is None and spec.ambient is None:
            return
        lights = None
        if spec.lights is not None:
            lights = {name: _light_in_world(light, robot) for name, light in spec.lights.items()}
        previous = unwrap(sim.set_lights(lights, spec.ambient))["previous"]
        sim._benchmark_props["lights", ""] = methodcaller("set_lights", **previous)
