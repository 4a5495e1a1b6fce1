"""The forces that variations put on a robot: pushes, and a payload's weight under gravity compensation."""

from __future__ import annotations

import math

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.rotations import Floats
from strands_robots.engine._built_scene import BuiltScene
from strands_robots.engine._load_point import LoadPoint
from strands_robots.simulation.env import EpisodeStart, keys

_PUSH_SECONDS = 0.1
_PUSH_PERIOD = 2.0
_PUSH_BEGINS = (0.5, 1.5)
"""In seconds: each period has one push, which begins between these two times."""


class Pushes:
    """One episode's. Each has the same impulse, and a level direction of its own. Times are in physics steps."""

    def __init__(self, start: EpisodeStart, timestep: float) -> None:
        self._rng = start.generator(keys.PUSH)
        self._timestep = timestep
        self._length = max(round(_PUSH_SECONDS / timestep), 1)
        self._newtons = start.variations[keys.PUSH] / (self._length * timestep)
        self._count = 0
        self._draw_next()

    def _draw_next(self) -> None:
        self._begins = round((self._count * _PUSH_PERIOD + self._rng.uniform(*_PUSH_BEGINS)) / self._timestep)
        heading = self._rng.uniform(0, math.tau)
        self._force = self._newtons * np.array([math.cos(heading), math.sin(heading), 0.0])
        self._count += 1

    def force_at(self, now: int) -> tuple[Floats | None, int]:
        """The force, if a push is under way, and when that next changes. Time must not go back."""
        while now >= self._begins + self._length:
            self._draw_next()
        if now < self._begins:
            return None, self._begins
        return self._force, self._begins + self._length


def compensated_weight(built: BuiltScene, env: int, point: LoadPoint, kilograms: float) -> Floats:
    """The wrench that gives a payload its weight back, on a body whose `gravcomp` would carry that too."""
    model = built.layout.model
    gravity = built.parameters["gravity"][env] if "gravity" in built.parameters else model.opt.gravity
    centres = built.parameters["body_ipos"][env] if "body_ipos" in built.parameters else model.body_ipos
    force = model.body_gravcomp[point.body] * kilograms * gravity
    lever = rotations.rotate(built.poses()[1][env, point.body], point.position - centres[point.body])
    return np.append(force, np.cross(lever, force))
