"""A world as it is at one moment, for writing it in another format."""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

import numpy as np

from strands_robots.core.errors import ArgumentError
from strands_robots.core.rotations import Floats
from strands_robots.engine._engine import PhysicsEngine
from strands_robots.engine._layout import Layout
from strands_robots.engine._members import cameras
from strands_robots.engine._world import World
from strands_robots.engine.loader._cameras import ModelCameras, image_size, why_no_pinhole
from strands_robots.rendering import CameraParams
from strands_robots.simulation.physics import Drive, State, default_state


class MountedCamera(NamedTuple):
    """A camera, and what carries it."""

    name: str
    body: int
    """Its id. 0 is the world."""
    view: CameraParams


class FrozenWorld(NamedTuple):
    """A copy of environment 0. No array has an axis for environments."""

    model: Any
    """A `mujoco.MjModel`, with the masses, frictions, colours, lights and gravity that were set or randomized."""
    state: State
    poses: tuple[Floats, Floats]
    """Every body's position and orientation."""
    controls: Floats
    drives: dict[int, Drive]
    """As `Physics.write_drives` gets them."""
    wrenches: Floats
    """(nbody, 6): what `apply_force` has put on each body."""
    cameras: list[MountedCamera]


def freeze(sim: PhysicsEngine) -> FrozenWorld:
    """Copy an engine's world. Raises `StateError` if it has none.

    Args:
        sim: Any engine that is built on the toolkit.
    """
    with sim._lock:
        world = sim._require_world()
        built = world.built()
        model = copy.copy(built.layout.model)
        for name, values in built.parameters.items():
            setattr(model.opt if name == "gravity" else model, name, values[0])
        positions, orientations = (np.array(array[0], dtype=float) for array in built.poses())
        return FrozenWorld(
            model=model,
            state=built.env_state(0).state,
            poses=(positions, orientations),
            controls=built.controls[0].copy(),
            drives=_drives(built.layout),
            wrenches=built.wrenches[0].copy(),
            cameras=[_mounted(world, name) for name in cameras.names(world)],
        )


def own_cameras(model: Any) -> list[MountedCamera]:
    """Those of a file that is in no world, at its reference pose. Raises `ArgumentError` for one that is no pinhole.

    Args:
        model: A `mujoco.MjModel`.
    """
    start = default_state(model, 1)
    views = ModelCameras(model)
    found = []
    for camera, body in enumerate(model.cam_bodyid.tolist()):
        name = model.camera(camera).name
        if why := why_no_pinhole(model, camera):
            raise ArgumentError(f"The camera {name!r} {why}; it is no pinhole.")
        view = views.view(name, slice(None), start.qpos[0], start.mocap[0], *image_size(model, camera))
        found.append(MountedCamera(name, body, view))
    return found


def _drives(layout: Layout) -> dict[int, Drive]:
    return {
        layout.spans[name].ctrl.start + index: drive
        for name, robot in layout.robots.items()
        for index, drive in robot.actions.drives().items()
    }


def _mounted(world: World, name: str) -> MountedCamera:
    state = world.state()
    camera = world.record.cameras.get(name)
    body = 0
    if camera and camera.origin_robot:
        body = int(state.layout.model.camera(name).bodyid[0])
    elif camera and camera.parent_body:
        body = state.frame(camera.parent_body).body
    return MountedCamera(name, body, cameras.params(world, name, None, None))
