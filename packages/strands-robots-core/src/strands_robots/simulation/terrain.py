"""The four terrains. Each covers a 10 m square around the origin, on top of flat ground at z = 0."""

from __future__ import annotations

import functools
import math
import random
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from strands_robots.core.rotations import Floats

SUPPORTED_TERRAINS = ("rough", "stairs", "pyramid", "slope")
TERRAIN_ELEVATION = 0.08
"""The peak height in metres, at difficulty 1."""
TERRAIN_RADIUS = 5.0
TERRAIN_LEVELS = 5
MAX_DIFFICULTY = 100.0

DEPTH = 1.0
"""How far the solid reaches below the surface. Fast things pass through a thin one."""
_CELLS = 40  # of the rough terrain, along each side; its noise has a random value on every second node


class Block(NamedTuple):
    """A box of the terrain."""

    centre: tuple[float, float, float]
    half_size: tuple[float, float, float]
    pitch: float = 0.0


@functools.cache
def rough_grid() -> Floats:
    """Value noise from 0 to 1, by row (y) and column (x). It falls to zero at the edges."""
    rng, count = random.Random(0), _CELLS // 2 + 1
    lattice = np.pad([[rng.random() for _ in range(count - 2)] for _ in range(count - 2)], 1)
    grid = np.repeat(np.repeat(lattice / lattice.max(), 2, axis=0), 2, axis=1)
    return np.asarray((grid[:-1, :-1] + grid[1:, :-1] + grid[:-1, 1:] + grid[1:, 1:]) / 4)


@dataclass(frozen=True)
class Terrain:
    """Its surface as a function, and as the solids that engines collide with. No `kind` is flat ground."""

    kind: str | None = None
    difficulty: float = 1.0

    @property
    def peak(self) -> float:
        """The greatest height."""
        return TERRAIN_ELEVATION * self.difficulty if self.kind else 0.0

    def height(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """The surface's z."""
        if self.kind is None:
            return np.zeros(np.shape(x))
        across, along = (np.clip(np.divide(v, TERRAIN_RADIUS), -1, 1) for v in (x, y))
        if self.kind == "rough":
            share = _on_triangles((across + 1) / 2 * _CELLS, (along + 1) / 2 * _CELLS)
        elif self.kind == "slope":
            share = (across + 1) / 2
        else:
            progress = (across + 1) / 2 if self.kind == "stairs" else 1 - np.maximum(abs(across), abs(along))
            share = np.minimum(np.floor(progress * TERRAIN_LEVELS + 1e-9) / (TERRAIN_LEVELS - 1), 1)
        return np.where(np.maximum(np.abs(x), np.abs(y)) <= TERRAIN_RADIUS, self.peak * share, 0.0)

    def blocks(self) -> list[Block]:
        """The boxes of stairs, a pyramid or a slope. They have true edges, which a height field cannot."""
        radius, half_depth = TERRAIN_RADIUS, (DEPTH + self.peak) / 2
        if self.kind == "slope":
            angle = math.atan2(self.peak, 2 * radius)
            centre = (half_depth * math.sin(angle), 0.0, self.peak / 2 - half_depth * math.cos(angle))
            return [Block(centre, (radius / math.cos(angle), radius, half_depth), -angle)]
        blocks = []
        for level in range(1, TERRAIN_LEVELS) if self.kind in ("stairs", "pyramid") else ():
            z, inset = self.peak * level / (TERRAIN_LEVELS - 1) - half_depth, radius * level / TERRAIN_LEVELS
            x, half_width = (inset, radius) if self.kind == "stairs" else (0.0, radius - inset)
            blocks.append(Block((x, 0.0, z), (radius - inset, half_width, half_depth)))
        return blocks


def _on_triangles(column: Floats, row: Floats) -> Floats:
    """The rough grid between its nodes. Engines split each cell along the diagonal from its lowest x and y."""
    grid = rough_grid()
    i, j = (np.minimum(np.floor(v).astype(int), _CELLS - 1) for v in (row, column))
    u, v = column - j, row - i
    corner = np.where(u >= v, grid[i, j + 1], grid[i + 1, j])
    return np.asarray(grid[i, j] * (1 - np.maximum(u, v)) + corner * abs(u - v) + grid[i + 1, j + 1] * np.minimum(u, v))
