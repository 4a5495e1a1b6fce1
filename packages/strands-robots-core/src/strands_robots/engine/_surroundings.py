"""Which of a scene's geoms may change their look without making an instruction false."""

from __future__ import annotations

import functools
from collections.abc import Collection
from typing import Any

import numpy as np

from strands_robots.engine._layout import Layout

_TABLE = "table"
_BACKDROPS = ("wall", "backdrop")
"""How the names of such objects begin."""


class Surroundings:
    """Masks of a layout's geoms. `named` are the bodies and the geoms that the task names.

    An object keeps its look even if the task does not name it: a blue cube that turned red would be a second red cube.
    """

    def __init__(self, layout: Layout, named: Collection[str]) -> None:
        self._layout = layout
        self._named = set(named)

    @functools.cached_property
    def table(self) -> Any:
        return self._static_objects([_TABLE])

    @functools.cached_property
    def floor(self) -> Any:
        return self._layout.ground

    @functools.cached_property
    def backdrop(self) -> Any:
        """Walls, and what is fixed in a scene."""
        layout = self._layout
        walls = self._static_objects([name for name in layout.objects if name.startswith(_BACKDROPS)])
        in_scene = ~layout.geoms_owned({None, *layout.robots, *layout.objects})
        return (walls | in_scene) & ~self._can_move & ~self._is_named

    @functools.cached_property
    def robots(self) -> Any:
        return self._layout.geoms_owned(self._layout.robots)

    @property
    def fixed(self) -> Any:
        """The table, the floor and the backdrop."""
        return self.table | self.floor | self.backdrop

    def _static_objects(self, names: Collection[str]) -> Any:
        return self._layout.geoms_owned(names) & ~self._can_move

    @functools.cached_property
    def _can_move(self) -> Any:
        layout = self._layout
        return np.array([layout.can_move(body) for body in layout.geom_bodies], dtype=bool)

    @functools.cached_property
    def _is_named(self) -> Any:
        """A scene's part may be named with or without the scene's name in front."""
        layout = self._layout
        named = self._named - {_TABLE}

        def is_named(full_name: str) -> bool:
            return full_name in named or full_name.partition("/")[2] in named

        parts = zip(layout.geoms, layout.geom_bodies.tolist(), strict=True)
        return np.array([any(map(is_named, (geom, *layout.lineages[body]))) for geom, body in parts], dtype=bool)
