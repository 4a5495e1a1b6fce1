"""One episode's own values of the port's parameters."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from strands_robots.core.rotations import Floats
from strands_robots.engine._layout import Layout
from strands_robots.simulation.env import EpisodeStart
from strands_robots.simulation.physics import Parameter


class EpisodeModel:
    """`model[name]` is an array to change in place. It begins as the user has set or randomized it for this episode.

    Whatever is asked for is sent to the engine, so a factor at its nominal value asks for nothing.
    """

    def __init__(self, layout: Layout, robot: str, start: EpisodeStart, given: Mapping[Parameter, Floats]) -> None:
        self.layout = layout
        self.robot = robot
        self.start = start
        self.given = given
        """Those that the user has set or randomized, not to be written to."""
        self.changed: dict[Parameter, Floats] = {}

    def present(self, name: Parameter) -> Floats:
        """Its values so far, not to be written to."""
        if name in self.changed:
            return self.changed[name]
        return self.given[name] if name in self.given else self.layout.nominal(name)

    def __getitem__(self, name: Parameter) -> Floats:
        if name not in self.changed:
            self.changed[name] = np.array(self.present(name), dtype=float)
        return self.changed[name]

    def __setitem__(self, name: Parameter, values: Floats) -> None:
        self.changed[name] = values
