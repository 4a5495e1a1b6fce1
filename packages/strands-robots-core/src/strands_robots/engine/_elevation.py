"""How high the ground is: the world's own, a terrain, or a scene's floors."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from strands_robots.core.rotations import Floats
from strands_robots.simulation.terrain import Terrain


@dataclass(frozen=True, eq=False)
class Floor:
    """One geom of a scene's floor: a plane, the top of a box, or a height field."""

    geom: str
    origin: Floats
    axes: Floats
    """As columns. The third is the normal."""
    half_size: Floats | None = None
    """Along the first two axes, in metres. A plane has none."""
    bumps: Floats | None = None
    """A height field's rows along y and columns along x, in metres above the origin."""

    @property
    def is_level(self) -> bool:
        """Whether it has one height everywhere."""
        return self.bumps is None and bool(self.axes[2, 2] > 1 - 1e-12)

    def height(self, x: Any, y: Any) -> Any:
        """Its z at these points, as if it had no edge."""
        x0, y0, z0 = self.origin
        nx, ny, nz = self.axes[:, 2]
        z = z0 - (nx * (x - x0) + ny * (y - y0)) / nz
        return z if self.bumps is None else z + _interpolate(self.bumps, *self._across(x, y))

    def covers(self, x: Any, y: Any) -> Any:
        """Whether these points are inside its edges."""
        if self.half_size is None:
            return True
        u, v = self._across(x, y)
        return (np.abs(u) <= 1) & (np.abs(v) <= 1)

    def _across(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Along its own two axes, from -1 at one edge to 1 at the other."""
        assert self.half_size is not None
        (a, b), (c, d) = np.linalg.inv(self.axes[:2, :2] * self.half_size)
        dx = x - self.origin[0]
        dy = y - self.origin[1]
        return a * dx + b * dy, c * dx + d * dy


def _interpolate(grid: Floats, u: Any, v: Any) -> Any:
    """Bilinearly, where u and v run from -1 to 1 over the columns and the rows."""
    row, up = _cell(v, grid.shape[0])
    column, right = _cell(u, grid.shape[1])
    below = (1 - right) * grid[row, column] + right * grid[row, column + 1]
    above = (1 - right) * grid[row + 1, column] + right * grid[row + 1, column + 1]
    return (1 - up) * below + up * above


def _cell(across: Any, points: int) -> tuple[Any, Any]:
    """A cell's index, and how far through it the place is."""
    place = (np.clip(across, -1, 1) + 1) / 2 * (points - 1)
    index = np.minimum(np.floor(place), points - 2).astype(int)
    return index, place - index


@dataclass(frozen=True)
class Elevation:
    """The ground of one world. With `floors`, a scene has replaced the world's own."""

    terrain: Terrain
    floors: tuple[Floor, ...] = ()
    exists: bool = True
    """False if there is nothing to stand on. Heights are then zero."""

    @functools.cached_property
    def level(self) -> float | None:
        """Its z, if that is the same everywhere."""
        heights = {float(floor.origin[2]) for floor in self.floors} or {0.0}
        is_level = not self.terrain.kind and all(floor.is_level for floor in self.floors)
        return heights.pop() if is_level and len(heights) == 1 else None

    def height(self, x: Any, y: Any) -> Any:
        """Its z at these points: that of the highest floor that is there, and beyond them all, of the lowest."""
        if not self.floors:
            return self.terrain.height(x, y)
        x = np.asarray(x, dtype=float)
        y = np.asarray(y, dtype=float)
        heights = np.array([floor.height(x, y) for floor in self.floors])
        covered = np.array([np.broadcast_to(floor.covers(x, y), x.shape) for floor in self.floors])
        return np.where(covered, heights, heights.min(axis=0)).max(axis=0)
