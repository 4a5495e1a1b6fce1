"""Simplifies a triangle mesh by collapsing edges, within a bound on the error (Garland and Heckbert's quadrics).

A collapse moves a vertex onto a neighbour, and many are made at once. The arithmetic is elementwise and in a fixed
order, so that every machine makes the same ones.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

_LEAST_GAIN = 0.02
"""Passes end when one removes less than this share of the triangles."""
_LEAST_ALIGNMENT = 0.9
"""The cosine of the most that a collapse may turn a triangle."""
_LONGEST_MOVE = 32
"""In tolerances. Light is computed at vertices, so even a flat surface must keep one every few pixels."""
_DAMPING = 0.003
"""Keeps a vertex from sliding along a surface that is nearly flat, as it is fitted."""
_ROUNDS = 3
"""Of choosing collapses that share no triangle."""


class Simplified(NamedTuple):
    """A mesh, and where its triangles came from."""

    vertices: Any
    """(vertices, 3), or 5 with their places in a texture."""
    faces: Any
    """(triangles, 3)"""
    sources: Any
    """Each triangle's index in the full mesh. Its corners are in the same order, so it can keep their normals."""


def simplify(vertices: Any, faces: Any, tolerances: Iterable[float]) -> Iterator[Simplified]:
    """Yields a mesh for each tolerance.

    Args:
        vertices: (vertices, 3), or 5 with their places in a texture. Equal ones count as one.
        faces: (triangles, 3)
        tolerances: In rising order, and in the unit of the positions. No collapse takes a vertex farther than that
            from the plane of any triangle that it stands for, or slides a texture farther.
    """
    mesh = _Mesh(vertices, faces)
    for tolerance in tolerances:
        while mesh.collapse_edges(tolerance) > _LEAST_GAIN:
            pass
        yield mesh.fitted()


def face_normals(a: Any, b: Any, c: Any) -> Any:
    """The unit normals of triangles with these corners, each (3, triangles). One with no area has a zero normal."""
    return _unit(_cross(b - a, c - a))


class _Mesh:
    """Arrays have the vertex or the triangle as their last axis."""

    def __init__(self, vertices: Any, faces: Any) -> None:
        different, indices = _welded(vertices)
        self._count = len(different)
        self._points = np.ascontiguousarray(different.T, dtype=float)
        self._sources = np.arange(len(faces))
        self._keep_with_area(indices[faces.T])
        self._is_free = ~self._on_borders()
        self._passes = 0

        homogeneous = np.vstack([self._points, np.ones(self._count)])
        self._terms = list(itertools.combinations_with_replacement(range(len(homogeneous)), 2))
        self._monomials = np.array([homogeneous[i] * homogeneous[j] * (1 if i == j else 2) for i, j in self._terms])
        self._quadrics = np.zeros_like(self._monomials)
        for plane in self._planes():
            for quadric, (i, j) in zip(self._quadrics, self._terms, strict=True):
                quadric += np.bincount(self._faces.ravel(), np.tile(plane[i] * plane[j], 3), self._count)

    def _keep_with_area(self, faces: Any) -> None:
        a, b, c = faces
        is_kept = (a != b) & (b != c) & (c != a)
        self._faces = faces.compress(is_kept, axis=1)
        self._sources = self._sources[is_kept]

    def _normals(self, faces: Any) -> Any:
        return face_normals(*(self._points[:3].take(corner, axis=1) for corner in faces))

    def _on_borders(self) -> Any:
        """Which vertices are on an edge that has not just two triangles. A texture's seams are such edges."""
        starts = self._faces.ravel()
        ends = np.roll(self._faces, -1, axis=0).ravel()
        edges, uses = np.unique(np.minimum(starts, ends) * self._count + np.maximum(starts, ends), return_counts=True)
        is_on_border = np.zeros(self._count, dtype=bool)
        for vertices in np.divmod(edges[uses != 2], self._count):
            is_on_border[vertices] = True
        return is_on_border

    def _planes(self) -> Iterator[Any]:
        """For each triangle, linear functions of a point that are zero on it and measure a distance from it.

        The first is the height above it. With a texture, two more are how far that has slid along u and along v.
        """
        a, b, c = (self._points.take(corner, axis=1) for corner in self._faces)
        normal = face_normals(a[:3], b[:3], c[:3])
        slopes = [np.vstack([normal, np.zeros_like(a[3:])])]
        area = _dot(_cross(b - a, c - a), normal)
        for axis in range(3, len(a)):
            slope = np.zeros_like(a)
            slope[:3] = _cross(normal, (a - c)[:3] * (b - a)[axis] + (b - a)[:3] * (c - a)[axis])
            slope[axis] = -area
            slopes.append(slope / np.maximum(_length(slope), 1e-3 * area + 1e-300))
        for slope in slopes:
            yield np.vstack([slope, -_dot(slope, a)])

    def collapse_edges(self, tolerance: float) -> float:
        """Make one pass of collapses that share no triangle. Returns the share of the triangles that went."""
        faces = self._faces
        if not faces.size:
            return 0
        self._passes += 1
        targets = self._targets(tolerance)
        self._refuse_turns(targets)
        removed = self._apart(targets != np.arange(self._count))
        for quadric in self._quadrics:
            np.add.at(quadric, targets[removed], quadric[removed])
        self._keep_with_area(np.where(removed[faces], targets[faces], faces))
        return float(1 - self._faces.size / faces.size)

    def _targets(self, tolerance: float) -> Any:
        """For each vertex, a neighbour that it can move onto within the tolerance, or else itself."""
        starts = self._faces.ravel()
        ends = np.roll(self._faces, -1, axis=0).ravel()
        errors = np.zeros(len(starts))
        for quadric, monomial in zip(self._quadrics, self._monomials, strict=True):
            errors += quadric.take(starts) * monomial.take(ends)
        allowed = np.flatnonzero((errors <= tolerance**2) & self._is_free[starts])
        moves = self._points[:3].take(ends[allowed], axis=1) - self._points[:3].take(starts[allowed], axis=1)
        allowed = allowed[_length(moves) <= _LONGEST_MOVE * tolerance]
        starts = starts[allowed]
        ends = ends[allowed]
        # The cheapest first, but not always: that one may turn a triangle, pass after pass.
        costs = np.floor(errors[allowed].clip(0) / tolerance**2 * 1024).astype(np.int64) + 64
        ranks = costs * (1024 + self._shuffled(allowed) % 4096)
        best = np.full(self._count, np.iinfo(np.int64).max)
        np.minimum.at(best, starts, ranks * self._count + ends)
        targets = np.arange(self._count)
        targets[starts] = best[starts] % self._count
        return targets

    def _refuse_turns(self, targets: Any) -> None:
        """A vertex stays if its move would fold a triangle over, or turn it far."""
        normals = self._normals(self._faces)
        refused = []
        for turn in range(3):
            moving, second, third = np.roll(self._faces, -turn, axis=0)
            target = targets[moving]
            changed = np.flatnonzero((target != moving) & (target != second) & (target != third))
            before = normals.take(changed, axis=1)
            after = self._normals([target[changed], second[changed], third[changed]])
            is_turned = _dot(before, after) < _LEAST_ALIGNMENT * _dot(before, before)
            refused.append(moving[changed[is_turned]])
        stay = np.concatenate(refused)
        targets[stay] = stay

    def _apart(self, is_candidate: Any) -> Any:
        """Which of the candidates go, so that no two are corners of one triangle (Luby's algorithm)."""
        faces = self._faces
        indices = np.arange(self._count)
        priorities = self._shuffled(indices) * self._count + indices + 1
        is_chosen = np.zeros(self._count, dtype=bool)
        for _ in range(_ROUNDS):
            at_corners = (priorities * is_candidate)[faces]
            is_beaten = np.zeros(self._count, dtype=bool)
            is_beaten[faces[at_corners < at_corners.max(axis=0)]] = True
            is_chosen |= is_candidate & ~is_beaten
            is_taken = is_chosen[faces].any(axis=0)
            is_candidate[faces.compress(is_taken, axis=1)] = False
            faces = faces.compress(is_candidate[faces].any(axis=0), axis=1)
        return is_chosen

    def _shuffled(self, indices: Any) -> Any:
        """A 24-bit hash of each, which differs from pass to pass."""
        mixed = (indices + 40503 * self._passes) * 2654435761 & 0xFFFFFFFF
        return (mixed ^ mixed >> 15) * 73244475 >> 8 & 0xFFFFFF

    def fitted(self) -> Simplified:
        """What is left. Collapses only shrink a round shape, so each vertex moves to where its error is least."""
        used, faces = np.unique(self._faces, return_inverse=True)
        points = self._points.take(used, axis=1)
        quadric = dict(zip(self._terms, self._quadrics.take(used, axis=1), strict=True))
        rows = np.array([[quadric[min(i, j), max(i, j)] for j in range(len(points) + 1)] for i in range(3)])
        slope = np.array([_dot(row, [*points, 1]) for row in rows])
        stiffness = _DAMPING * (rows[0, 0] + rows[1, 1] + rows[2, 2]) + 1e-30
        points[:3] -= self._is_free[used] * _solved(rows[:, :3] + np.eye(3)[..., None] * stiffness, slope)
        faces = faces.reshape(3, -1).T.astype(np.int32)
        return Simplified(points.T.astype(np.float32), faces, self._sources.astype(np.int32))


def _welded(rows: Any) -> tuple[Any, Any]:
    """The different rows, and the index of each row among them."""
    order = np.lexsort(rows.T)
    in_order = rows[order]
    is_new = np.concatenate([[True], (in_order[1:] != in_order[:-1]).any(axis=1)])
    indices = np.empty(len(rows), dtype=np.int64)
    indices[order] = np.cumsum(is_new) - 1
    return in_order[is_new], indices


def _solved(matrix: Any, vector: Any) -> Any:
    """Cramer's rule, for symmetric 3 by 3 systems."""
    a, b, c = matrix
    cofactors = [_cross(b, c), _cross(c, a), _cross(a, b)]
    return np.array([_dot(row, vector) for row in cofactors]) / _dot(a, cofactors[0])


def _cross(a: Any, b: Any) -> Any:
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


def _dot(a: Any, b: Any) -> Any:
    return sum(x * y for x, y in zip(a, b, strict=True))


def _length(vectors: Any) -> Any:
    return np.sqrt(_dot(vectors[:3], vectors[:3]))


def _unit(vectors: Any) -> Any:
    return vectors / np.maximum(_length(vectors), 1e-300)
