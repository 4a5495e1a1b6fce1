"""The convex parts that a mesh collides as, since every engine collides only convex shapes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from strands_robots.engine.loader.meshes import decomposition, solids
from strands_robots.engine.loader.meshes.mesh import Indexed, Part, indices_by_label, joined
from strands_robots.engine.loader.meshes.recent import recall

MAX_PARTS = 1024
_LEAST_THICKNESS = 1e-4  # m
_LEAST_THICKNESS_SHARE = 1e-4  # of a part's size
_DEEPEST_DENT = 0.02  # of a part's size
_LEAST_FILL = 0.95  # of its hull
_ROUNDING = 0.002  # of its hull's volume and area; a part that differs by less is convex but for its file's digits
_SAMPLES = 4000


class ConvexParts(NamedTuple):
    """Each hull is a closed surface."""

    hulls: list[Indexed]
    thickened: bool
    """Whether a part of the file was flat."""
    tolerance: float = 0.0
    """How far a decomposition may be from the surface, in metres."""
    has_too_many: bool = False
    """Whether the file's parts were too many to keep."""

    @property
    def is_own_hull(self) -> bool:
        """Whether they are just the hull of the mesh as it is."""
        return len(self.hulls) == 1 and not self.thickened


def one_hull(surface: Indexed) -> ConvexParts:
    """The hull of it all."""
    return _hulls([surface])


def convex_parts(parts: Sequence[Part], *, decompose: bool) -> ConvexParts:
    """The file's own pieces if each is convex. If not, a decomposition of those that are not, or hulls around them."""
    if decompose:  # decompositions are kept on disk
        return _convex_parts(parts, decompose=True)
    shapes = [(part.positions, part.objects) for part in parts]
    return recall((__name__, shapes), lambda: _convex_parts(parts, decompose=False))


def _convex_parts(parts: Sequence[Part], *, decompose: bool) -> ConvexParts:
    surface = solids.surface_of(parts)
    objects = np.concatenate([part.objects for part in parts])
    if not decompose and _is_one_piece(surface, objects):
        return one_hull(surface)
    convex: list[Indexed] = []
    concave: list[Indexed] = []
    for piece, is_convex in _pieces(surface, objects):
        (convex if is_convex else concave).append(piece)
        if concave and not decompose:
            return _hull_of_each_solid(surface, objects)
        if len(convex) + len(concave) > MAX_PARTS:
            return _decomposed([surface], []) if decompose else one_hull(surface)._replace(has_too_many=True)
    flat = [piece for piece in convex if _is_flat(piece)]
    are_faces_of_a_solid = 1 < len(flat) == len(convex) and solids.is_closed(surface)
    if not concave and not are_faces_of_a_solid:
        return _hulls(convex)
    if not decompose:
        return one_hull(surface)
    # Flat pieces may be faces of a concave solid.
    return _decomposed([*concave, *flat], [piece for piece in convex if not _is_flat(piece)])


def _is_one_piece(surface: Indexed, objects: Any) -> bool:
    """That is much quicker to find than whether it is convex."""
    return not (np.ptp(objects) or _closed_runs(surface).any() or _islands(surface).any())


def _hull_of_each_solid(surface: Indexed, objects: Any) -> ConvexParts:
    """Parts that were cut by hand are only roughly convex. Open objects are no parts, but a solid's materials."""
    groups = indices_by_label(objects)
    if len(groups) > MAX_PARTS:
        return one_hull(surface)._replace(has_too_many=True)
    pieces = [surface.select(own) for own in groups]
    return _hulls(pieces) if all(map(solids.is_closed, pieces)) else one_hull(surface)


def _decomposed(concave: list[Indexed], convex: list[Indexed]) -> ConvexParts:
    rest = solids.welded(joined(concave))
    found = [solids.hull(_thickened(points)) for points in decomposition.decompose(rest)]
    return ConvexParts([*_hulls(convex).hulls, *found], False, decomposition.TOLERANCE * solids.size_of(rest.values))


def _hulls(pieces: list[Indexed]) -> ConvexParts:
    return ConvexParts([solids.hull(_thickened(piece.values)) for piece in pieces], any(map(_is_flat, pieces)))


def _pieces(surface: Indexed, objects: Any) -> Iterator[tuple[Indexed, bool]]:
    """Splits it, by each means in turn, until a piece is convex. Says of each piece whether it is."""
    a, b, c = surface.faces.T
    proper = np.flatnonzero((a != b) & (b != c) & (c != a))
    if not len(proper) or _is_convex(surface):
        yield surface, True
        return
    by_object = (surface.select(proper[own]) for own in indices_by_label(objects[proper]))
    for piece in by_object:
        yield from _split(piece, (_closed_runs, _islands), is_known_concave=len(piece.faces) == len(proper))


def _split(piece: Indexed, means: Sequence[Any], *, is_known_concave: bool) -> Iterator[tuple[Indexed, bool]]:
    if not is_known_concave and _is_convex(piece):
        yield piece, True
    elif not means:
        yield piece, False
    else:
        groups = indices_by_label(means[0](piece))
        for own in groups:
            yield from _split(piece.select(own), means[1:], is_known_concave=len(groups) == 1)


def _closed_runs(piece: Indexed) -> Any:
    """Hulls that were saved one after another, without names, may share vertices."""
    return np.concatenate([[0], np.cumsum(solids.closes(piece))[:-1]])


def _islands(piece: Indexed) -> Any:
    from scipy.sparse import coo_array, csgraph

    ends = (piece.faces[:, :2].ravel(), piece.faces[:, 1:].ravel())
    edges = coo_array((np.ones(len(ends[0]), bool), ends), shape=(len(piece.values),) * 2)
    return csgraph.connected_components(edges, directed=False)[1][piece.faces[:, 0]]


def _is_convex(piece: Indexed) -> bool:
    """Whether it fills its hull, and neither of the two is anywhere far from the other."""
    hull = solids.hull(_thickened(piece.values))
    thin_axes, _ = _thin_axes(piece.values)
    if len(thin_axes):
        outline = solids.areas(hull).sum() / 2
        return bool(len(thin_axes) > 1 or solids.areas(piece).sum() >= _LEAST_FILL * outline)
    fill = abs(solids.volume(piece)) / solids.volume(hull)
    if fill < _LEAST_FILL:
        return False
    if np.allclose([fill, solids.areas(piece).sum() / solids.areas(hull).sum()], 1, atol=_ROUNDING):
        return True
    allowed = _DEEPEST_DENT * solids.size_of(piece.values)
    # The first finds a narrow slot, and the second a hole in a thin plate.
    return _farthest(piece, hull) <= allowed and _farthest(hull, piece) <= allowed


def _farthest(surface: Indexed, other: Indexed) -> float:
    """How far one surface gets from another."""
    points, _ = solids.sample(surface, _SAMPLES)
    return float(np.linalg.norm(solids.nearest(other, points) - points, axis=1).max())


def _thin_axes(points: Any) -> tuple[Any, float]:
    """The directions in which they are too thin for an engine to make a hull, and how thick they must be."""
    centred = points - points.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors.T
    least = max(_LEAST_THICKNESS, _LEAST_THICKNESS_SHARE * solids.size_of(points))
    return axes[np.ptp(centred @ axes.T, axis=0) < least / 2], least


def _is_flat(piece: Indexed) -> bool:
    return len(_thin_axes(piece.values)[0]) > 0


def _thickened(points: Any) -> Any:
    axes, thickness = _thin_axes(points)
    for axis in axes:
        points = np.vstack([points + axis * thickness / 2, points - axis * thickness / 2])
    return points
