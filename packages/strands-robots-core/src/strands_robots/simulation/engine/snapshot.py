"""All that changes as a world runs, for resets, checkpoints and rebuilds."""

from __future__ import annotations

from strands_robots.core.rotations import Floats
from strands_robots.simulation.engine.layout import Layout
from strands_robots.simulation.physics import State


class Snapshot:
    """Arrays for every environment, with which entity owns which stretch of them."""

    def __init__(self, layout: Layout, state: State, controls: Floats, wrenches: Floats) -> None:
        self.state, self.controls, self.wrenches = state, controls, wrenches
        self._spans, self._entities, self._terrain = layout.spans, layout.entities, layout.terrain
        self._gains = [robot.gains for robot in layout.robots.values()]

    def fits(self, layout: Layout) -> bool:
        """Whether its numbers mean the same in this layout."""
        same_entities = list(map(id, self._entities.values())) == list(map(id, layout.entities.values()))
        same_gains = self._gains == [robot.gains for robot in layout.robots.values()]
        return same_entities and same_gains and self._terrain == layout.terrain

    def take_over(self, old: Snapshot) -> None:
        """Copy the part of every entity that is in both. A later one of the same name is not the same."""
        arrays = list(
            zip((*self.state, self.controls, self.wrenches), (*old.state, old.controls, old.wrenches), strict=True)
        )
        for name, entity in self._entities.items():
            if old._entities.get(name) is entity:
                for (new, before), to, at in zip(arrays, self._spans[name], old._spans[name], strict=False):
                    if to.stop > to.start:
                        new[:, to] = before[:, at]
