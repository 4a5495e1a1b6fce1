"""An environment's `cameras`: the free camera, and those of an interface."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import unknown_name
from strands_robots.core.robots import RobotDescription
from strands_robots.interfaces import Interface, load_interface
from strands_robots.simulation.cameras import DEFAULT_CAMERA
from strands_robots.simulation.datasets import IMAGES, image_key
from strands_robots.simulation.env import Copies, EpisodeStart, Host, LazyImage, Worlds
from strands_robots.simulation.views import STANDARD_VIEWS

Size = tuple[int, int]
"""A width and a height."""

_STANDARD_SIZE = (224, 224)


class CameraChoice:
    """The option, checked. `free_size` is None unless it names the free camera."""

    def __init__(self, cameras: object) -> None:
        self._is_made = cameras is not None
        self._sizes = {} if cameras is None else _sizes(cameras)
        self.free_size: Size | None = None
        if DEFAULT_CAMERA in self._sizes:
            self.free_size = self._sizes.pop(DEFAULT_CAMERA) or _STANDARD_SIZE

    def applied_to(self, interface: Interface | None, robot: RobotDescription) -> Interface | None:
        """An interface keeps only the cameras that are named. With none, they are the robot's, or standard views."""
        if not (self._is_made if interface else self._sizes):
            return interface
        views = {name: _plain_view(name, robot) for name in (*robot.cameras, *STANDARD_VIEWS)}
        stated: dict[str, Any] = interface.as_json() if interface else {"name": "cameras", "cameras": views}
        known = stated.get("cameras", {})
        chosen = {}
        for name, size in self._sizes.items():
            if name not in known:
                raise unknown_name("camera", name, [*known, DEFAULT_CAMERA])
            chosen[name] = known[name] | ({"width": size[0], "height": size[1]} if size else {})
        return load_interface(stated | {"cameras": chosen})


def _sizes(cameras: object) -> dict[str, Size | None]:
    if not isinstance(cameras, Mapping):
        return dict.fromkeys(checks.names("cameras", cameras))
    return {name: _size(name, size) for name, size in checks.mapping("cameras", cameras).items()}


def _size(name: str, given: object) -> Size:
    label = f"The size of the camera {name!r}"
    sides = checks.sequence(label, given)
    if len(sides) != 2:
        raise checks.refuse(label, "(width, height)", given)
    return checks.image_side("width", sides[0]), checks.image_side("height", sides[1])


def _plain_view(name: str, robot: RobotDescription) -> dict[str, Any]:
    width, height = robot.cameras[name][::-1] if name in robot.cameras else _STANDARD_SIZE
    return {"view": name, "width": width, "height": height, "name": image_key(name).removeprefix(IMAGES)}


def free_picture(
    host: Host, worlds: Worlds, env: int, start: EpisodeStart | None, size: Size, *, for_policy: bool = False
) -> LazyImage:
    """The free camera's picture of one environment. A copy is shown in the engine's own world for that."""
    if isinstance(worlds, Copies):
        worlds.show(start or EpisodeStart(parameters=worlds.parameters(0)), worlds.state_of(env), 0)
    return host.take_picture(DEFAULT_CAMERA, *size, for_policy=for_policy)
