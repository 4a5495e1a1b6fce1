"""All that changes as a world runs, for resets, checkpoints and rebuilds."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from strands_robots.core.rotations import Floats
from strands_robots.engine._env_state import EnvState
from strands_robots.engine._layout import Layout
from strands_robots.simulation.physics import State, repeat_state


class Snapshot:
    """Arrays for every environment, with which entity owns which stretch of them."""

    def __init__(self, layout: Layout, state: State, controls: Floats, wrenches: Floats) -> None:
        self.state = state
        self.controls = controls
        self.wrenches = wrenches
        self._spans = layout.spans
        self._entities = layout.entities
        self._terrain = layout.terrain
        self._gains = [robot.actions.gains for robot in layout.robots.values()]

    @classmethod
    def initial(cls, layout: Layout, num_envs: int, shifts: Mapping[str, Floats]) -> Snapshot:
        """What `reset` restores, with objects moved sideways by each environment's `shifts`."""
        one = EnvState.initial(layout)
        state = repeat_state(one.state, num_envs)
        for name, shift in shifts.items():
            state.qpos[:, layout.spans[name].qpos][:, :2] += shift
        return cls(layout, state, np.tile(one.controls, (num_envs, 1)), np.zeros((num_envs, layout.sizes.bodies, 6)))

    def fits(self, layout: Layout) -> bool:
        """Whether its numbers mean the same in this layout."""
        same_entities = list(self._entities.values()) == list(layout.entities.values())
        same_gains = self._gains == [robot.actions.gains for robot in layout.robots.values()]
        return same_entities and same_gains and self._terrain == layout.terrain

    def take_over(self, old: Snapshot) -> None:
        """Copy the part of every entity that is in both. A later one of the same name is not the same."""
        arrays = list(zip(self._arrays(), old._arrays(), strict=True))
        for name, entity in self._entities.items():
            if old._entities.get(name) is not entity:
                continue
            for (new, before), to, source in zip(arrays, self._spans[name], old._spans[name], strict=False):
                if to.stop > to.start:
                    new[:, to] = before[:, source]

    def _arrays(self) -> tuple[Floats, ...]:
        """In the order of a `Span`."""
        return (*self.state, self.controls, self.wrenches)
