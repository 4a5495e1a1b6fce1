"""A spec's objects and cameras, placed around a robot."""

from __future__ import annotations

from collections.abc import Sequence
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import IDENTITY, RobotDescription
from strands_robots.core.rotations import Floats
from strands_robots.simulation.cameras import make_camera
from strands_robots.simulation.entities import make_object
from strands_robots.simulation.results import unwrap
from strands_robots.simulation.simulator import Simulator

if TYPE_CHECKING:
    from strands_robots.simulation.benchmark_spec._model import BenchmarkSpec, CameraSpec, ObjectSpec


def _frame(relative_to: str, robot: RobotDescription) -> tuple[Floats, Floats]:
    """The origin and the orientation that a `relative_to` stands for."""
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


class Prop:
    """One of a spec's objects. Its files are relative to `folder`."""

    def __init__(self, name: str, spec: ObjectSpec, folder: Path) -> None:
        self.name = name
        self.ranges = [spec.randomize.x, spec.randomize.y, spec.randomize.z, spec.randomize.yaw]
        """Of x, y, z and yaw. None for one that is not drawn."""
        self._relative_to = spec.relative_to
        self._arguments = spec.arguments()
        self._object = make_object(name, **self._arguments)
        if self._object.mesh_path:
            self._arguments["mesh_path"] = str(folder / self._object.mesh_path)
        material = self._object.material
        if material and "texture" in material:
            self._arguments["material"] = material | {"texture": str(folder / material["texture"])}

    def pose(self, robot: RobotDescription, offsets: Sequence[float] = (0.0, 0.0, 0.0, 0.0)) -> list[float]:
        """Its position and quaternion in the world, with these offsets of x, y, z and yaw in its own frame."""
        *shift, yaw = offsets
        origin, facing = _frame(self._relative_to, robot)
        position = origin + rotations.rotate(facing, np.add(self._object.position, shift))
        turned = rotations.multiply(rotations.from_yaw(yaw), self._object.orientation)
        return [*position.tolist(), *rotations.multiply(facing, turned).tolist()]

    def add_to(self, sim: Simulator, robot: RobotDescription) -> None:
        """Add it at its nominal pose."""
        pose = self.pose(robot)
        arguments: dict[str, Any] = self._arguments | {"position": pose[:3], "orientation": pose[3:]}
        unwrap(sim.add_object(self.name, **arguments))
        sim._benchmark_props["object", self.name] = methodcaller("remove_object", self.name)


class _Camera:
    def __init__(self, name: str, spec: CameraSpec) -> None:
        self._relative_to = spec.relative_to
        self._camera = make_camera(name, **spec.model_dump(exclude={"relative_to"}))

    def add_to(self, sim: Simulator, robot: RobotDescription) -> None:
        camera = self._camera
        origin, facing = _frame(self._relative_to, robot)
        arguments: dict[str, Any] = {
            "position": (origin + rotations.rotate(facing, camera.position)).tolist(),
            "target": (origin + rotations.rotate(facing, camera.target)).tolist(),
            "fov": camera.fov,
            "width": camera.width,
            "height": camera.height,
            "parent_body": camera.parent_body or None,
        }
        unwrap(sim.add_camera(camera.name, **arguments))
        sim._benchmark_props["camera", camera.name] = methodcaller("remove_camera", camera.name)


class Setting:
    """A spec's objects and cameras. Their files are relative to `folder`."""

    def __init__(self, spec: BenchmarkSpec, folder: Path) -> None:
        self.props: list[Prop] = []
        self._cameras: list[_Camera] = []
        for name, item in spec.objects.items():
            with located(f"objects.{name}"):
                self.props.append(Prop(name, item, folder))
        for name, camera in spec.cameras.items():
            with located(f"cameras.{name}"):
                self._cameras.append(_Camera(name, camera))

    def add_to(self, sim: Simulator, robot: RobotDescription) -> None:
        """Add them. They stay until the next benchmark is staged on this engine."""
        for prop in self.props:
            prop.add_to(sim, robot)
        for camera in self._cameras:
            camera.add_to(sim, robot)
