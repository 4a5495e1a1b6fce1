"""A recording's rows in the terms of an interface."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from strands_robots.core.errors import ArgumentError, StateError, unknown_name
from strands_robots.engine._observations import observe_states
from strands_robots.engine._world import World
from strands_robots.simulation import datasets

if TYPE_CHECKING:
    from strands_robots.interfaces import BoundInterface, Interface, InterfaceCamera


def chosen_cameras(interface: BoundInterface, names: list[str] | None) -> list[InterfaceCamera]:
    """All, or those with these views or dataset names."""
    cameras = list(interface.cameras.values())
    known = [name for camera in cameras for name in (camera.view, camera.name)]
    for name in names or ():
        if name not in known:
            raise unknown_name("camera of the interface", name, dict.fromkeys(known))
    return [camera for camera in cameras if names is None or camera.view in names or camera.name in names]


class InterfaceRows:
    """The features that an interface defines, for a world's only robot. Those that it leaves out stay the robot's."""

    def __init__(self, world: World, interface: Interface, fps: int, cameras: list[str] | None) -> None:
        from strands_robots.interfaces import BoundInterface

        if len(world.robots) != 1:
            raise ArgumentError(f"An interface describes one robot, and the world has {len(world.robots)}.")
        [self._robot] = world.robots.values()
        self._world = world
        sim = world.sim()
        assert sim
        self._interface = BoundInterface(interface, sim.describe_robot(self._robot.name), fps)
        self.cameras = {datasets.image_key(camera.name): camera for camera in chosen_cameras(self._interface, cameras)}
        """By feature."""
        self.columns: dict[str, list[str]] = {}
        if state_columns := self._interface.state_columns:
            self.columns[datasets.STATE] = [name for names in state_columns.values() for name in names]
        if interface.action:
            self.columns[datasets.ACTION] = self._interface.action_columns

    def sources(self) -> dict[str, Any]:
        """By feature, the world's camera. A rollout has added the standard views."""
        present = self._world.cameras_of(self._robot)
        return {key: present[camera.source] for key, camera in self.cameras.items()}

    def vectors(self, action: Any) -> dict[str, Any]:
        """The state now, and this action."""
        vectors = {}
        if datasets.STATE in self.columns:
            [vectors[datasets.STATE]] = self._interface.state(observe_states(self._world.built(), self._robot, [0]))
        if datasets.ACTION in self.columns:
            if action is None:
                raise StateError("The world was stepped with no action of the interface.")
            vectors[datasets.ACTION] = np.array(action, dtype=np.float32)
        return vectors

    def fitted(self, frames: Mapping[str, Any]) -> dict[str, Any]:
        """The sources' frames as a policy would get them."""
        return {key: self.cameras[key].fit(frame[None])[0] for key, frame in frames.items()}
