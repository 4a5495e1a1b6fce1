"""Adding, finding and removing cameras, and their pictures. They are in the record alone, so none needs a rebuild."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, unknown_name
from strands_robots.core.robots import BASE_KEYS
from strands_robots.engine._camera_poses import SizedCamera, camera_params, own_name
from strands_robots.engine._entities import ModelEntity
from strands_robots.engine._world import World
from strands_robots.rendering import CameraParams
from strands_robots.simulation.cameras import DEFAULT_CAMERA, FREE_CAMERA_NAMES
from strands_robots.simulation.models import DEFAULT_IMAGE_SIZE, SimCamera
from strands_robots.simulation.results import Result, success, with_png


def names(world: World) -> list[str]:
    """Of the free camera and of all the others."""
    return [DEFAULT_CAMERA, *world.record.cameras]


def add(world: World, camera: SimCamera) -> Result:
    """See `add_camera`."""
    name = camera.name
    if name in world.record.cameras:
        raise ArgumentError(f"A camera named {name!r} exists already.")
    if name in BASE_KEYS or any(name.removesuffix(".vel") in robot.joints for robot in world.robots.values()):
        raise ArgumentError(f"A camera named {name!r} would hide the observation of that name.")
    if camera.parent_body:
        camera.parent_body = world.state().full_name(camera.parent_body)
    world.record.cameras[name] = camera
    return success(f"Added the camera {name!r}.", {"name": name, "width": camera.width, "height": camera.height})


def add_own(world: World, entity: ModelEntity) -> list[str]:
    """Record the pinhole cameras that a model's file brings. Returns their names."""
    from strands_robots.engine.loader._cameras import image_size, why_no_pinhole

    model = entity.model.model
    own = {}
    for index, camera in enumerate(entity.model.cameras):
        if not why_no_pinhole(model, index):
            name = f"{entity.name}/{camera}"
            width, height = image_size(model, index)
            fov = float(model.cam_fovy[index])
            own[name] = SimCamera(name, fov=fov, width=width, height=height, origin_robot=entity.name)
    world.record.cameras.update(own)
    return list(own)


def remove(world: World, name: str) -> Result:
    """See `remove_camera`."""
    del world.record.cameras[find(world, name).name]
    return success(f"Removed the camera {name!r}.")


def find(world: World, name: object) -> SimCamera:
    """By its full name, or a robot's camera by its bare name where that is unique."""
    cameras = world.record.cameras
    if isinstance(name, str):
        found = [cameras[name]] if name in cameras else [c for c in cameras.values() if own_name(c) == name]
        if len(found) == 1:
            return found[0]
    raise unknown_name("camera", name, names(world))


def view(world: World, name: object, width: int | None, height: int | None) -> SizedCamera:
    """What the arguments of `get_frame` stand for."""
    is_free = isinstance(name, str | None) and name in FREE_CAMERA_NAMES
    camera = None if is_free else find(world, name)
    own_width, own_height = (camera.width, camera.height) if camera else DEFAULT_IMAGE_SIZE
    columns = own_width if width is None else checks.image_side("width", width)
    rows = own_height if height is None else checks.image_side("height", height)
    return camera, columns, rows


def params(world: World, name: object, width: int | None, height: int | None) -> CameraParams:
    """See `get_camera_params`."""
    return camera_params(world.state(), *view(world, name, width, height))


def frame(
    world: World, name: object, width: int | None, height: int | None, *, depth: bool
) -> tuple[NDArray[np.uint8], NDArray[np.float32] | None]:
    """See `get_frame`."""
    camera = params(world, name, width, height)
    return world.built().physics.render(0, camera, depth=depth)


def as_png(name: str | None, pixels: NDArray[np.uint8]) -> Result:
    """The result of `render`. It needs no lock."""
    height, width, _ = pixels.shape
    facts = {"camera": name or DEFAULT_CAMERA, "width": width, "height": height}
    return with_png(success(f"Rendered {facts['camera']!r} at {width} by {height}.", facts), pixels)
