"""A model's meshes at several levels of detail, each made when it is first drawn."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from strands_robots.core.disk_cache import NamedArrays, remembered
from strands_robots.core.machine import usable_cores
from strands_robots.engine.loader.appearance import texture_of
from strands_robots.engine.renderer._simplify import Simplified, face_normals, simplify
from strands_robots.engine.renderer._threads import share_out

TOLERANCE = 0.06
"""How far a simplified surface may be from the full one, in pixels. Each pixel takes one sample, so an edge that
moves by a tenth of a pixel changes every tenth pixel along it."""

_LEVELS = 2.0 ** np.arange(-13, -5)
"""The tolerance of each simplified level, as a share of the mesh's size. Level 0 is the full mesh."""
_FEWEST_TRIANGLES = 300
"""A mesh with fewer is always drawn in full."""
_METHOD = "1"
"""In the cache's keys. Change it when `simplify` or `_LEVELS` gives other meshes."""
_SMOOTH = 0.8
"""MuJoCo draws a corner with its triangle's normal where the cosine between that and its own is less than this."""


class Level:
    """One mesh at one level of detail. `normals` are those of the full mesh's corners."""

    def __init__(self, mesh: Simplified, normals: Any) -> None:
        self._mesh = mesh
        corners = mesh.vertices[mesh.faces]
        parts = [corners[..., 3:], normals[mesh.sources], corners[..., :3]]
        self.corners = np.ascontiguousarray(np.concatenate(parts, axis=-1))
        """(triangles, 3, 6 or 8): each corner's place in the texture if it has one, its normal and its position."""

    @functools.cached_property
    def points(self) -> Any:
        """(4, vertices), homogeneous."""
        positions = self._mesh.vertices[:, :3].T
        return np.ascontiguousarray([*positions, np.ones_like(positions[0])])

    @functools.cached_property
    def faces(self) -> Any:
        """(3, triangles), indices of `points`."""
        return np.ascontiguousarray(self._mesh.faces.T, dtype=np.intp)

    @functools.cached_property
    def planes(self) -> Any:
        """(4, triangles). Times a homogeneous point, each gives how far that is in front of its triangle."""
        corners = self.corners[..., -3:].transpose(1, 2, 0).astype(float)
        normals = face_normals(*corners)
        return np.ascontiguousarray([*normals, -(normals * corners[0]).sum(axis=0)], dtype=np.float32)


class Meshes:
    """Threads may share it. `geoms` are the mesh geoms that can be drawn."""

    def __init__(self, model: Any, geoms: Any) -> None:
        self._model = model
        self._textured = {model.geom_dataid[geom] for geom in geoms if texture_of(model, geom) is not None}
        self._sizes = np.full(model.ngeom, np.inf)
        """Of each geom's mesh. One that is never simplified is endless, so that no level is fine enough."""
        for geom in geoms:
            mesh = model.geom_dataid[geom]
            if model.mesh_facenum[mesh] >= _FEWEST_TRIANGLES:
                self._sizes[geom] = self._size(mesh)
        self._lock = threading.Lock()
        self._made: dict[int, list[Simplified]] = {}
        """By mesh, the levels that were not on disk. They may not have been written there either."""
        self._levels: dict[tuple[int, int], Level] = {}

    def choose_levels(self, pixel_sizes: Any) -> Any:
        """The coarsest level that each geom may have, where a pixel is this many metres wide."""
        return np.searchsorted(_LEVELS, TOLERANCE * pixel_sizes / self._sizes)

    def levels(self, wanted: Sequence[tuple[int, int]]) -> list[Level]:
        """For each mesh's id and level."""
        with self._lock:
            if missing := set(wanted) - self._levels.keys():
                self._make(missing)
            return [self._levels[key] for key in wanted]

    def _make(self, wanted: set[tuple[int, int]]) -> None:
        def make_each(_: int, meshes: Iterator[int]) -> None:
            for mesh in meshes:
                for level in [level for other, level in wanted if other == mesh]:
                    self._levels[mesh, level] = Level(self._shape(mesh, level), self._normals(mesh))

        share_out({mesh for mesh, _ in wanted}, make_each, usable_cores())

    def _shape(self, mesh: int, level: int) -> Simplified:
        """Each level comes from the one before, so all are made at once. They are kept apart, to be read apart."""
        full = self._full(mesh)
        if level == 0:
            return full

        def kept(index: int, compute: Callable[[], NamedArrays]) -> NamedArrays:
            method = f"{_METHOD} {index} {full.vertices.shape}"
            inputs = [method.encode(), full.vertices.tobytes(), full.faces.tobytes()]
            return remembered("simplified_meshes", inputs, compute)

        def simplify_all() -> NamedArrays:
            if mesh not in self._made:
                self._made[mesh] = list(simplify(full.vertices, full.faces, _LEVELS * self._size(mesh)))
                for index, shape in enumerate(self._made[mesh], start=1):
                    kept(index, shape._asdict)
            return self._made[mesh][level - 1]._asdict()

        return Simplified(**kept(level, simplify_all))

    def _own_faces(self, mesh: int) -> slice:
        first = self._model.mesh_faceadr[mesh]
        return slice(first, first + self._model.mesh_facenum[mesh])

    def _positions(self, mesh: int) -> Any:
        model = self._model
        return model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]

    def _size(self, mesh: int) -> float:
        return float(np.ptp(self._positions(mesh), axis=0).max())

    def _full(self, mesh: int) -> Simplified:
        model = self._model
        own = self._own_faces(mesh)
        vertices = self._positions(mesh)
        faces = model.mesh_face[own]
        if mesh in self._textured and model.mesh_texcoordadr[mesh] >= 0:
            uvs = model.mesh_texcoord[model.mesh_texcoordadr[mesh] + model.mesh_facetexcoord[own].ravel()]
            vertices = np.hstack([vertices[faces.ravel()], uvs])
            faces = np.arange(faces.size, dtype=np.int32).reshape(-1, 3)
        return Simplified(vertices, faces, np.arange(len(faces)))

    def _normals(self, mesh: int) -> Any:
        """Those that MuJoCo's renderer gives the full mesh's corners."""
        model = self._model
        own = self._own_faces(mesh)
        normals = model.mesh_normal[model.mesh_normaladr[mesh] :].take(model.mesh_facenormal[own], axis=0)
        if model.mesh_texcoordadr[mesh] >= 0:
            return normals
        corners = self._positions(mesh).T.astype(float).take(model.mesh_face[own].T, axis=1)
        flat = face_normals(*corners.swapaxes(0, 1)).T.astype(np.float32)
        is_sharp = np.einsum("tcx,tx->tc", normals, flat) < _SMOOTH
        return np.where(is_sharp[..., None], flat[:, None], normals)
