"""The inertia of the solid inside closed surfaces. Space that several of them enclose counts once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from strands_robots.engine.loader.meshes import solids
from strands_robots.engine.loader.meshes.mesh import Indexed, joined

_RAYS = 128  # along each side of the grid that looks for overlaps
_ASKEW = np.linalg.qr([[3.0, 1.1, 0.7], [-1.3, 2.3, 1.9], [0.9, -1.7, 2.9]]).Q
"""The grid's axes. No wall that is square to a file's own axes can lie between two rays."""


class Inertia(NamedTuple):
    """Of one kilogram, spread evenly."""

    centre: Any
    moments: Any
    """The principal ones, about the centre."""
    axes: Any
    """A rotation matrix whose columns are the principal axes."""


def inertia_of(surfaces: Sequence[Indexed]) -> Inertia | None:
    """None if they enclose nothing, as the two sides of a sheet do."""
    surface = joined(surfaces)
    origin = surface.values.mean(axis=0)
    size = solids.size_of(surface.values)
    triangles = (surface.corners() - origin) / size
    integrals = _enclosed(triangles) - _counted_twice(triangles)
    volume = integrals[3, 3]
    if volume < 1e-11:
        return None
    centre = integrals[3, :3] / volume
    variances, axes = np.linalg.eigh(integrals[:3, :3] / volume - np.outer(centre, centre))
    if variances[0] <= 0:
        return None
    moments = (variances.sum() - variances) * size**2
    return Inertia(origin + size * centre, moments, axes * np.sign(np.linalg.det(axes)))


def _enclosed(triangles: Any) -> Any:
    """The integral of the outer square of (x, y, z, 1), over a tetrahedron from the origin to each triangle."""
    volumes = np.linalg.det(triangles) / 6
    corners = [*np.moveaxis(triangles, 1, 0), np.zeros((len(triangles), 3))]
    return (sum(_squares(corner, volumes) for corner in corners) + 16 * _squares(sum(corners) / 4, volumes)) / 20


def _squares(points: Any, weights: Any) -> Any:
    rows = np.column_stack([points, np.ones(len(points))])
    return (rows.T * weights) @ rows


def _counted_twice(triangles: Any) -> Any:
    """The same integral over what `_enclosed` counts too often. It is exactly zero where no two solids overlap."""
    turned = triangles @ _ASKEW
    corner = turned.min(axis=(0, 1))
    cell = np.ptp(turned, axis=(0, 1)) / _RAYS
    hits, entries = _hits((turned - corner) / cell - 0.5)
    order = np.lexsort((hits[:, 2], hits[:, 1], hits[:, 0]))
    hits = (hits[order] + 0.5) * cell + corner
    depths = np.cumsum(entries[order])[:-1]  # how many solids the ray is in; none, where the next ray begins
    volumes = (depths - (depths != 0)) * np.diff(hits[:, 2]) * cell[0] * cell[1]
    starts = hits[:-1] @ _ASKEW.T
    ends = hits[1:] @ _ASKEW.T
    by_simpson = _squares(starts, volumes) + 4 * _squares((starts + ends) / 2, volumes) + _squares(ends, volumes)
    return by_simpson / 6


def _hits(triangles: Any) -> tuple[Any, Any]:
    """Where rays along z, at whole x and y, meet the triangles; and for each hit 1 if it enters, or else -1."""
    owners, rows = _whole_numbers(triangles[..., 1].min(axis=1), triangles[..., 1].max(axis=1))
    tails = triangles[owners]
    heads = np.roll(tails, -1, axis=1)
    rising = _at_rows(tails, heads, rows)
    falling = _at_rows(heads, tails, rows)
    spans, columns = _whole_numbers(*np.sort([rising[:, 0], falling[:, 0]], axis=0))
    starts = rising[spans]
    across = (falling - rising)[spans]
    heights = starts[:, 2] + across[:, 2] * (columns - starts[:, 0]) / across[:, 0]
    return np.column_stack([columns, rows[spans], heights]), np.sign(across[:, 0]) * np.linalg.det(_ASKEW).round()


def _at_rows(lows: Any, highs: Any, rows: Any) -> Any:
    """Where the one edge of each triangle that goes up through its row meets it."""
    crosses = (lows[..., 1] <= rows[:, None]) & (rows[:, None] < highs[..., 1])
    low = lows[crosses]
    edge = highs[crosses] - low
    return low + edge * ((rows - low[:, 1]) / edge[:, 1])[:, None]


def _whole_numbers(lows: Any, highs: Any) -> tuple[Any, Any]:
    """Each whole number in each half-open interval: the interval's index, and the number."""
    counts = (np.ceil(highs) - np.ceil(lows)).astype(int)
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.ceil(lows)[owners] + np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
