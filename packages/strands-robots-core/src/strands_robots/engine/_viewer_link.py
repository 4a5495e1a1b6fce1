"""Connects an engine to a live viewer."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from strands_robots.core import checks, plugins
from strands_robots.core.errors import StrandsRobotsError, missing_package
from strands_robots.engine._camera_poses import camera_params
from strands_robots.engine._entities import Entity
from strands_robots.engine._observations import observe_state
from strands_robots.engine._scene_state import SceneState
from strands_robots.engine._world import World
from strands_robots.simulation.capabilities import CapabilityNotSupported
from strands_robots.simulation.models import SimCamera
from strands_robots.simulation.viewer import Viewer, WorldSnapshot

logger = logging.getLogger(__name__)


class ViewerLink:
    """It holds the world and not the engine, so a viewer's thread keeps no engine alive."""

    def __init__(self, options: object, lock: threading.RLock) -> None:
        given = {} if options is True else checks.mapping("foxglove (True, False or a mapping)", options)
        self._world: World | None = None
        self._lock = lock
        self._blind_cameras: set[str] = set()
        viewer: Viewer | None = plugins.plugin_manager().hook.strands_robots_viewer(options=given, look=self.snapshot)
        if viewer is None:
            raise missing_package("foxglove", f"{plugins.BENCH}[foxglove]")
        self.viewer = viewer

    def follow(self, world: World | None) -> None:
        """The engine has a new world, or none."""
        self._world = world
        if world and self.viewer.follows_steps:
            world.step_listeners.append(self)

    def announce(self) -> None:
        """Tell the viewer which robots and cameras there are."""
        if self._world:
            self.viewer.offer(list(self._world.robots), list(self._world.record.cameras))

    def before_step(self, n_steps: int) -> None:
        """Nothing is due."""

    def after_step(self, n_steps: int, *, diverged: bool) -> None:
        """Tell the viewer."""
        if self._world and not diverged:
            self.viewer.stepped(n_steps * self._world.record.timestep)

    def snapshot(self, wants_camera: Callable[[str], bool]) -> WorldSnapshot | None:
        """The world now."""
        with self._lock:
            world = self._world
            if world is None or (state := world.state_for_viewer()) is None:
                return None
            positions, orientations = state.built.poses()
            cameras = world.record.cameras.values()
            return WorldSnapshot(
                model=state.layout.model,
                rgba=state.built.parameter("geom_rgba"),
                positions=np.array(positions[0]),
                orientations=np.array(orientations[0]),
                joints={name: _joints(state, robot) for name, robot in world.robots.items()},
                images=self._images(state, [camera for camera in cameras if wants_camera(camera.name)]),
            )

    def _images(self, state: SceneState, cameras: Iterable[SimCamera]) -> Mapping[str, Any]:
        images = {}
        for camera in cameras:
            if camera.name in self._blind_cameras:
                continue
            try:
                params = camera_params(state, camera, camera.width, camera.height)
                images[camera.name] = params, state.built.physics.render(0, params, depth=False)[0]
            except (StrandsRobotsError, CapabilityNotSupported) as error:
                self._blind_cameras.add(camera.name)
                logger.warning("The viewer gets no image from %r. %s", camera.name, error)
        return images


def _joints(state: SceneState, robot: Entity) -> dict[str, tuple[float, float]]:
    observed = observe_state(state.built, robot)
    return {joint.name: (observed[joint.name], observed[f"{joint.name}.vel"]) for joint in robot.scalar_joints}
