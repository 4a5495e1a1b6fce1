"""What our side has to offer a server: an interface's observation and action, or else the robot's own."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from strands_robots.core.errors import first_few
from strands_robots.core.robots import BASE_KEYS, RobotDescription
from strands_robots.core.rotations import Floats
from strands_robots.interfaces import BoundInterface

Reader = Callable[[Mapping[str, Any]], Floats]
"""Gives a vector from one environment's observation."""

_MOST_NAMED = 24


class Layout:
    """The names of the images, the state's values and the action's."""

    def __init__(self, robot: RobotDescription, action_keys: Sequence[str], bound: BoundInterface | None) -> None:
        self.bound = bound
        self.interface = bound.interface if bound else None
        self.label = f"the interface {bound.interface.name!r}" if bound else f"{robot.name!r} with no interface"
        self._sizes = {key: (c.height, c.width) for key, c in bound.cameras.items()} if bound else robot.cameras
        self.cameras = list(self._sizes)
        self.actions = list(action_keys)
        self.has_own_state = bound is None or bound.interface.state is None
        self.state = bound.state_columns if bound and not self.has_own_state else {j: [j] for j in robot.joints or ()}
        """Each key's columns. Of the robot's own state, these are the joints' positions."""
        self.state_width = sum(map(len, self.state.values()))
        self._places: dict[str, tuple[str, int | slice]] = {
            column: (key, index) for key, columns in self.state.items() for index, column in enumerate(columns)
        }
        self._widths = {key: len(columns) for key, columns in self.state.items()}
        if self.has_own_state:
            self._widths |= {f"{joint}.vel": 1 for joint in self.state}
            self._widths |= {key: 4 if key.endswith("quat") else 3 for key in BASE_KEYS if robot.floating_base}
        self._places |= {key: (key, slice(None)) for key in self._widths}

    @property
    def state_names(self) -> list[str]:
        """What `reader` takes: the observation's keys, and their columns."""
        return list(self._places)

    def reader(self, names: Sequence[str]) -> Reader:
        """For these values of the state, one after the other."""
        places = [self._places[name] for name in names]

        def read(observation: Mapping[str, Any]) -> Floats:
            parts = [np.ravel(np.ravel(observation[key])[index]) for key, index in places]
            return np.concatenate(parts) if parts else np.zeros(0)

        return read

    def made_up_observation(self, random: np.random.Generator) -> dict[str, Any]:
        """Noise, in the shapes of a real one."""
        images = {key: random.integers(0, 256, (*size, 3), dtype=np.uint8) for key, size in self._sizes.items()}
        return images | {key: random.uniform(0, 1, width) for key, width in self._widths.items()}


def find(name: str, ours: Collection[str]) -> str | None:
    """Our key that is called so, with or without a prefix such as `observation/`, if there is just one."""
    if name in ours:
        return name
    found = [key for key in ours if key.endswith((f"/{name}", f".{name}"))]
    return found[0] if len(found) == 1 else None


def listed(names: Collection[str]) -> str:
    """For a message."""
    return first_few(names, _MOST_NAMED) or "none"
