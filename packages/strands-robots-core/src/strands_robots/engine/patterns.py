"""Patterns that are printed over surfaces, as a renderer gets them."""

from __future__ import annotations

import math
import random
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from strands_robots.core.rotations import Floats
from strands_robots.simulation.physics import Frame, State, View

NEUTRAL = 127.5
"""The value in a tile that leaves a surface as it is."""

_SIDE = 128  # pixels
_CLOUD_SIZE = 4
"""The blots of a tile of clouds are about this many to a side."""
_GAINS = ((0.15, 0.8), (0.9, 1.7))
"""The range of each channel of a pattern's darker colour, and of its lighter one."""


class Pattern(NamedTuple):
    """A tile that repeats without end. Each pixel of a surface is multiplied by the tile's, over `NEUTRAL`."""

    tile: Any
    """(side, side, 3) bytes."""
    mapping: Floats
    """(2, 3): from a point in the world to its place across and down the tile, counted in tiles."""


class Patterns(NamedTuple):
    """Those of one environment."""

    surfaces: Sequence[tuple[Pattern, Any]]
    """Each with a mask of the geoms that wear it. No joint moves those."""
    sky: Pattern
    """Its points are directions from the camera, 1 m long."""
    key: bytes
    """Patterns with equal keys are the same."""


@runtime_checkable
class PatternRenderer(Protocol):
    """A `StateRenderer` that can print patterns, which the variation `textures` needs."""

    def render_patterned(
        self, state: State, views: Sequence[View], *, looks: Mapping[str, Any], patterns: Sequence[Patterns | None]
    ) -> list[Frame]:
        """What `render_batch` gives, with no depths.

        Args:
            state: As for `render_batch`.
            views: Likewise.
            looks: Likewise.
            patterns: For each row of the state.
        """


def draw_pattern(rng: random.Random, strength: float, size: float) -> Pattern:
    """Stripes, checks, dots or clouds, in two colours.

    Args:
        rng: What it is drawn from. The draws do not depend on the strength.
        strength: From 0, which changes nothing, to 1.
        size: The usual width of a tile, in metres.
    """
    darker, lighter = (np.array([rng.uniform(*gains) for _ in range(3)]) for gains in _GAINS)
    mapping = _draw_mapping(rng) / (size * 2 ** rng.uniform(-1, 1))
    shares = rng.choice([_stripes, _checks, _dots, _clouds])(rng)
    gains = darker + shares[..., None] * (lighter - darker)
    return Pattern(np.round(NEUTRAL * (1 + strength * (gains - 1))).astype(np.uint8), mapping)


def _draw_mapping(rng: random.Random) -> Floats:
    """It projects from above and a little aside, so that walls are patterned too."""
    turn = rng.uniform(0, math.tau)
    flat = np.array([[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]])
    slant = [rng.choice([-1, 1]) * rng.uniform(0.6, 1.0) for _ in range(2)]
    return np.column_stack([flat, flat @ slant])


def _places() -> tuple[Any, Any]:
    """Of a tile's pixels, across and down, from 0 to 1."""
    steps = (np.arange(_SIDE) + 0.5) / _SIDE
    across, down = np.meshgrid(steps, steps)
    return across, down


def _stripes(rng: random.Random) -> Any:
    across, _ = _places()
    return 2 * across % 1 < rng.uniform(0.3, 0.7)


def _checks(rng: random.Random) -> Any:
    across, down = _places()
    edge = rng.uniform(0.3, 0.7)
    return (across < edge) ^ (down < edge)


def _dots(rng: random.Random) -> Any:
    across, down = _places()
    return np.hypot(2 * across % 1 - 0.5, 2 * down % 1 - 0.5) > rng.uniform(0.25, 0.42)


def _clouds(rng: random.Random) -> Any:
    """Noise without its fine detail, which meets itself at the edges."""
    noise = np.random.default_rng(rng.getrandbits(64)).standard_normal((_SIDE, _SIDE))
    waves = np.fft.fftfreq(_SIDE, 1 / _SIDE)
    damping = np.exp(-((np.hypot(waves, waves[:, None]) / _CLOUD_SIZE) ** 2))
    smooth = np.fft.ifft2(np.fft.fft2(noise) * damping).real
    return 0.5 + 0.5 * np.tanh(2 * (smooth - smooth.mean()) / smooth.std())
