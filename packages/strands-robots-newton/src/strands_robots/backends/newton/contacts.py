"""Reads the solver's contacts in the scene's numbering."""

from __future__ import annotations

from typing import Any

import mujoco_warp
import numpy as np
import warp as wp

from strands_robots.backends.newton import kernels
from strands_robots.simulation.physics import Contacts, Part, Scene

_COLUMNS = 8
"""A contact's world, its two geoms, its position, its distance and its normal force."""


class ContactReader:
    """Call it with the device current, after the forces were brought up to date. It writes its sums to `watched`."""

    def __init__(self, scene: Scene, solver: Any, shapes: Any, watched: Any) -> None:
        self._model = solver.mjw_model
        self._data = solver.mjw_data
        geom_of_shape = {shape: geom for geom, shape in enumerate(shapes.tolist())}
        self._geoms = np.array(
            [geom_of_shape[shape] for shape in solver.mjc_geom_to_newton_shape.numpy()[0]], dtype=int
        )
        self._ids = wp.array(np.arange(self._data.naconmax), dtype=int)
        self._wrenches: Any = wp.zeros(self._data.naconmax, dtype=wp.spatial_vector)
        sides = [[self._side(scene, part) for part in pair] for pair in scene.watched]
        self._sides = wp.array(np.reshape(sides, (len(sides), 2, len(self._geoms))), dtype=wp.bool)
        self._net = wp.zeros((self._data.nworld, len(sides), 3), dtype=wp.int64)
        self.watched = watched
        self._table = wp.zeros((self._data.naconmax, _COLUMNS), dtype=float)
        self._rows = np.zeros((0, _COLUMNS), dtype=np.float32)

    def _side(self, scene: Scene, part: Part | None) -> Any:
        if part is None:
            return np.ones(len(self._geoms), dtype=bool)
        return (self._geoms if part.kind == "geom" else scene.model.geom_bodyid[self._geoms]) == part.id

    def sum_watched(self) -> None:
        """Fill `watched`."""
        self._net.zero_()
        self.add_watched()

    def add_watched(self) -> None:
        """Add to `watched` the contacts of worlds that the last sum left out."""
        data = self._data
        mujoco_warp.contact_force(self._model, data, self._ids, True, self._wrenches)
        inputs = [data.nacon, data.contact.worldid, data.contact.geom, self._wrenches, self._sides, self._net]
        wp.launch(kernels.sum_watched, (data.naconmax, self._net.shape[1]), inputs)
        wp.launch(kernels.net_sizes, self.watched.shape, [self._net, self.watched])

    def tabulate(self) -> None:
        """Prepare for `download`."""
        data = self._data
        contact = data.contact
        mujoco_warp.contact_force(self._model, data, self._ids, False, self._wrenches)
        inputs = [data.nacon, contact.worldid, contact.geom, contact.pos, contact.dist, self._wrenches, self._table]
        wp.launch(kernels.tabulate_contacts, data.naconmax, inputs)

    def download(self) -> None:
        """Bring the contacts of all worlds to the host, for `listed`."""
        table = self._table.numpy()
        self._rows = table[table[:, 0] >= 0]

    def listed(self, env: int) -> Contacts:
        """One world's contacts."""
        rows = self._rows[self._rows[:, 0] == env]
        return Contacts(self._geoms[rows[:, 1:3].astype(int)], rows[:, 3:6], rows[:, 6], rows[:, 7])
