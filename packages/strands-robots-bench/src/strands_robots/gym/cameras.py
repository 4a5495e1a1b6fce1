"""An environment's `cameras`, as those of an interface."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from strands_robots.core import checks
from strands_robots.core.robots import RobotDescription
from strands_robots.interfaces import Interface, load_interface
from strands_robots.simulation.datasets import IMAGES, image_key
from strands_robots.simulation.views import STANDARD_VIEWS

STANDARD_SIZE = (224, 224)
"""The width and the height of a standard view that is given none."""


def interface_with_cameras(interface: Interface | None, cameras: object, robot: RobotDescription) -> Interface | None:
    """An interface keeps only the cameras that are named. With none, they are the robot's, or standard views."""
    if cameras is None:
        return interface
    sizes = _sizes(cameras)
    if interface is None:
        if not sizes:
            return None
        stated: dict[str, Any] = {"name": "cameras"}
        known = {name: _own_camera(name, robot) for name in (*robot.cameras, *STANDARD_VIEWS)}
    else:
        stated = interface.as_json()
        known = stated.get("cameras", {})
    chosen = {name: known[checks.choice("camera", name, known)] | size for name, size in sizes.items()}
    return load_interface(stated | {"cameras": chosen})


def _sizes(cameras: object) -> dict[str, dict[str, Any]]:
    if not isinstance(cameras, Mapping):
        return {name: {} for name in checks.names("cameras", cameras)}
    sizes = {}
    for name, size in checks.mapping("cameras", cameras).items():
        sides = checks.sequence(f"The size of the camera {name!r}", size)
        if len(sides) != 2:
            raise checks.refuse(f"The size of the camera {name!r}", "(width, height)", size)
        sizes[name] = dict(zip(("width", "height"), sides, strict=True))
    return sizes


def _own_camera(name: str, robot: RobotDescription) -> dict[str, Any]:
    width, height = robot.cameras[name][::-1] if name in robot.cameras else STANDARD_SIZE
    return {"view": name, "width": width, "height": height, "name": image_key(name).removeprefix(IMAGES)}
