"""What all the threads that draw one model share."""

from __future__ import annotations

import contextlib
import copy
import threading
from collections.abc import Iterator, Mapping
from typing import Any

import mujoco
import numpy as np

from strands_robots.engine.loader.appearance import UNSEEN_GROUP, colors, has_scenes_look, texture_of, visible_sites
from strands_robots.engine.renderer._meshes import Meshes

_KINDS = mujoco.mjtGeom
_SAMPLES = 4
"""In each pixel at high quality, unless a scene says how many."""


class Scenery:
    """The facts of a model that no state changes, as arrays over its geoms. `model` is a copy, for `dressed`."""

    def __init__(self, model: Any, *, is_high_quality: bool) -> None:
        self.is_high_quality = is_high_quality
        self.has_scenes_look = has_scenes_look(model)
        kinds = model.geom_type
        self.is_shown = model.geom_group < UNSEEN_GROUP
        self.alphas = colors(model, model.geom_rgba)[:, 3].copy()
        self.is_plane = kinds == int(_KINDS.mjGEOM_PLANE)
        self.is_mesh = np.isin(kinds, [int(_KINDS.mjGEOM_MESH), int(_KINDS.mjGEOM_SDF)]) & (model.geom_dataid >= 0)
        self.is_fixed = model.body_treeid[model.geom_bodyid] < 0
        """No joint moves it. It may still be told to move."""
        self.is_textured = np.array([texture_of(model, geom) is not None for geom in range(model.ngeom)], dtype=bool)
        reflectances = np.append(model.mat_reflectance.astype(float), 0)
        self.reflectances = reflectances[model.geom_matid] * (self.is_plane | (kinds == int(_KINDS.mjGEOM_BOX)))
        self.has_reflecting_sites = reflectances[model.site_matid[visible_sites(model)]].any()
        self.meshes = Meshes(model, np.flatnonzero(self.is_mesh & self.is_shown))
        self.model = self._own_copy(model)
        self._lock = threading.Lock()

    def _own_copy(self, original: Any) -> Any:
        model = copy.copy(original)
        model.mesh_facenum = 0  # so that MuJoCo uploads no mesh, nor its hull
        model.mesh_graphadr = -1
        quality = model.vis.quality
        if not self.is_high_quality:
            quality.offsamples = 0
            quality.shadowsize = 0
        elif not self.has_scenes_look:
            quality.offsamples = _SAMPLES
        return model

    @contextlib.contextmanager
    def dressed(self, fields: Mapping[str, Any]) -> Iterator[Any]:
        """Lend the model to one thread, with these values."""
        model = self.model
        with self._lock:
            nominal = {name: getattr(model, name).copy() for name in fields}
            try:
                for name, value in fields.items():
                    setattr(model, name, value)
                yield model
            finally:
                for name, value in nominal.items():
                    setattr(model, name, value)
