"""Connects an engine to a live viewer."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from strands_robots.core import checks, plugins
from strands_robots.core.errors import StrandsRobotsError, missing_package
from strands_robots.simulation.capabilities import CapabilityNotSupported
from strands_robots.simulation.engine.viewpoints import camera_view
from strands_robots.simulation.engine.world import World
from strands_robots.simulation.viewing import Glimpse, Viewer

logger = logging.getLogger(__name__)


class Watch:
    """It holds the world and not the engine, so a viewer's thread keeps no engine alive."""

    def __init__(self, options: object, lock: threading.RLock) -> None:
        given = {} if options is True else checks.mapping("foxglove (True, False or a mapping)", options)
        self.world: World | None = None
        self._lock, self._blind = lock, set[str]()
        viewer: Viewer | None = plugins.plugin_manager().hook.strands_robots_viewer(options=given, look=self.look)
        if viewer is None:
            raise missing_package("foxglove", f"{plugins.BENCH}[foxglove]")
        self.viewer = viewer

    def before_step(self, n_steps: int) -> None:
        """Nothing is due."""

    def after_step(self, n_steps: int, *, diverged: bool) -> None:
        """Tell the viewer."""
        if self.world and not diverged:
            self.viewer.stepped(n_steps * self.world.record.timestep)

    def look(self, wanted: Callable[[str], bool]) -> Glimpse | None:
        """The world now."""
        with self._lock:
            world = self.world
            if world is None or (live := world.live_in_passing()) is None:
                return None
            state, joints = live.state(), {}
            for name, robot in world.robots.items():
                span = live.layout.spans[name]
                qpos, qvel = state.qpos[0, span.qpos].tolist(), state.qvel[0, span.qvel].tolist()
                joints[name] = {joint.name: (qpos[joint.qpos], qvel[joint.qvel]) for joint in robot.scalar_joints}
            rgba = live.parameters.get("geom_rgba", [live.model.geom_rgba])[0]
            positions, orientations = (np.array(array[0]) for array in live.poses())
            cameras = list(world.record.cameras)
            images = self._render(world, [name for name in cameras if name not in self._blind and wanted(name)])
            return Glimpse(live.model, rgba, positions, orientations, joints, images)

    def _render(self, world: World, names: list[str]) -> Mapping[str, Any]:
        images = {}
        for camera in map(world.record.cameras.__getitem__, names):
            try:
                view = camera_view(world.port_state(), camera, camera.width, camera.height)
                images[camera.name] = view, world.live().physics.render(0, view, depth=False)[0]
            except (StrandsRobotsError, CapabilityNotSupported) as error:
                self._blind.add(camera.name)
                logger.warning("The viewer gets no image from %r. %s", camera.name, error)
        return images
