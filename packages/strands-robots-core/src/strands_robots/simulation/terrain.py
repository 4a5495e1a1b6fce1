"""The four terrains. Each covers a 10 m square around the origin, on top of flat ground at z = 0."""

from __future__ import annotations

import functools
import math
import random
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from strands_robots.core.arrays import NUMPY, Arrays, Value
from strands_robots.core.rotations import Floats

SUPPORTED_TERRAINS = ("rough", "stairs", "pyramid", "slope")
TERRAIN_ELEVATION = 0.08
"""The peak height in metres, at difficulty 1."""
TERRAIN_RADIUS = 5.0
TERRAIN_LEVELS = 5
MAX_DIFFICULTY = 100.0

DEPTH = 1.0
"""How far the solid reaches below the surface. Fast things pass through a thin one."""
_MOUNDS = 11  # of the rough terrain, along each side
_SPACING = 2 * TERRAIN_RADIUS / (_MOUNDS + 1)


class Block(NamedTuple):
    """A box of the terrain."""

    centre: tuple[float, float, float]
    half_size: tuple[float, float, float]
    pitch: float = 0.0


@functools.cache
def _summits() -> Floats:
    """Rows of x, y and a share of the peak height: seeded random values on a lattice."""
    rng = random.Random(0)
    places = (np.arange(_MOUNDS) - _MOUNDS // 2) * _SPACING
    summits = np.array([[x, y, rng.uniform(0.3, 1)] for y in places for x in places])
    return np.asarray(summits / [1, 1, summits[:, 2].max()])


@functools.lru_cache(maxsize=8)
def _summits_as(xp: Arrays) -> Value:
    """Their columns, which are sent to a device once."""
    return xp.asarray(_summits().T.copy())


def _rough_share(xp: Arrays, x: Value, y: Value) -> Value:
    """Of the peak height: that of the highest mound there."""
    if xp is not NUMPY:  # on a device, a few large operations are quicker than picking summits
        at_x, at_y, tops = _summits_as(xp)
        return xp.greatest(_mound(xp, x[..., None] - at_x, y[..., None] - at_y, tops)).clip(0, None)
    corners = np.add.outer([0, 1, _MOUNDS, _MOUNDS + 1], _cell(y) * _MOUNDS + _cell(x))
    at_x, at_y, tops = _summits_as(xp).take(corners, axis=1)
    return _mound(xp, x - at_x, y - at_y, tops).max(axis=0, initial=0)


def _mound(xp: Arrays, dx: Value, dy: Value, top: Value) -> Value:
    """Its height this far from its summit. It meets the ground within one spacing."""
    return top - xp.maximum(abs(dx), abs(dy)) / _SPACING


def _cell(place: Value) -> Value:
    """Along one side of the lattice, the index of the first of the two summits that can reach a place."""
    return np.fmin(np.fmax(place / _SPACING + _MOUNDS // 2, 0), _MOUNDS - 2).astype(int)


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
        return np.asarray(self.height_on(NUMPY, np.asarray(x), np.asarray(y)))

    def height_on(self, xp: Arrays, x: Value, y: Value) -> Value:
        """The same for a terrain that has a `kind`, on arrays of `xp`, which may be a device's."""
        across, along = ((v / TERRAIN_RADIUS).clip(-1, 1) for v in (x, y))
        if self.kind == "rough":
            share = _rough_share(xp, x, y)
        elif self.kind == "slope":
            share = (across + 1) / 2
        else:
            progress = (across + 1) / 2 if self.kind == "stairs" else 1 - xp.maximum(abs(across), abs(along))
            share = (xp.apply(np.floor, progress * TERRAIN_LEVELS + 1e-9) / (TERRAIN_LEVELS - 1)).clip(None, 1)
        return xp.where(xp.maximum(abs(x), abs(y)) <= TERRAIN_RADIUS, self.peak * share, 0.0)

    def blocks(self) -> list[Block]:
        """The boxes of stairs, a pyramid or a slope. They have true edges, which a height field cannot."""
        radius = TERRAIN_RADIUS
        half_depth = (DEPTH + self.peak) / 2
        if self.kind == "slope":
            angle = math.atan2(self.peak, 2 * radius)
            centre = (half_depth * math.sin(angle), 0.0, self.peak / 2 - half_depth * math.cos(angle))
            return [Block(centre, (radius / math.cos(angle), radius, half_depth), -angle)]
        blocks = []
        for level in range(1, TERRAIN_LEVELS) if self.kind in ("stairs", "pyramid") else ():
            z = self.peak * level / (TERRAIN_LEVELS - 1) - half_depth
            inset = radius * level / TERRAIN_LEVELS
            x, half_width = (inset, radius) if self.kind == "stairs" else (0.0, radius - inset)
            blocks.append(Block((x, 0.0, z), (radius - inset, half_width, half_depth)))
        return blocks

    def mounds(self) -> tuple[Floats, Floats]:
        """The rough terrain: the vertices of one convex mound from its summit, and where each summit is.

        On a height field, which has one contact to a triangle, boxes rock for ever in both MuJoCo and Newton.
        """
        corners = [[x, y] for x in (-_SPACING, _SPACING) for y in (-_SPACING, _SPACING)]
        vertices = [[0, 0, 0], *([*xy, z] for xy in corners for z in (-self.peak, -self.peak - DEPTH))]
        return np.array(vertices), _summits() * [1, 1, self.peak]
