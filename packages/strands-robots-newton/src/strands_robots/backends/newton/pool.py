"""The solver keeps all worlds' contacts in one pool, and drops anyone's when it is full. This finds who filled it."""

from __future__ import annotations

import contextlib
import dataclasses
import types
from collections.abc import Iterator
from typing import Any

import mujoco_warp
import numpy as np
import warp as wp
from mujoco_warp import OverflowType
from numpy.typing import NDArray

from strands_robots.backends.newton import kernels

Mask = NDArray[np.bool_]
"""A value for each world."""

SHARED_ROOM = OverflowType.BROADPHASE | OverflowType.NARROWPHASE | OverflowType.CCD
"""The overflows that say nothing of the world which is flagged with them."""
OWN_ROOM = OverflowType.NEFC | OverflowType.NJMAX_NNZ

_FIRST_SCRATCH = 8
"""One slot of the pool in this many has scratch at first."""


class Pool:
    """Call it with the device current.

    It has one slot more for each world than the world's room, so a full pool always shows a world with too many.
    """

    def __init__(self, solver: Any) -> None:
        self._model = solver.mjw_model
        self._data = data = solver.mjw_data
        slots = data.naconmax // data.nworld
        self._room = slots - 1
        data.naccdmax = max(slots, data.naconmax // _FIRST_SCRATCH)
        self._counts = wp.zeros(data.nworld, dtype=int)
        self._crowded = wp.zeros(data.nworld, dtype=wp.bool)

    def overflow(self) -> int:
        """Which of `SHARED_ROOM` ran out in the last step."""
        return int(np.bitwise_or.reduce(self._data.overflow.numpy()) & SHARED_ROOM)

    def grow_scratch(self) -> bool:
        """Double the scratch for convex pairs, unless every slot has some. Graphs must then be captured again."""
        data = self._data
        if data.naccdmax == data.naconmax:
            return False
        data.naccdmax = min(2 * data.naccdmax, data.naconmax)
        return True

    @contextlib.contextmanager
    def counting(self) -> Iterator[None]:
        """A step inside this also finds what `crowded` gives."""
        self._crowded.zero_()
        self._model.callback.contactfilter = self._count
        try:
            yield
        finally:
            self._model.callback.contactfilter = None

    def _count(self, model: Any, data: Any) -> None:
        """The solver does not keep the pairs that are near, so they are found again."""
        near = types.SimpleNamespace(
            collision_pair=wp.empty(data.naconmax, dtype=wp.vec2i),
            collision_pairid=wp.empty(data.naconmax, dtype=wp.vec2i),
            collision_worldid=wp.empty(data.naconmax, dtype=int),
        )
        pairs = wp.zeros(1, dtype=int)
        mujoco_warp.nxn_broadphase(model, dataclasses.replace(data, ncollision=pairs), near)
        for total, worlds in ((pairs, near.collision_worldid), (data.nacon, data.contact.worldid)):
            self._counts.zero_()
            wp.launch(kernels.find_crowded, data.naconmax, [total, worlds, self._room, self._counts, self._crowded])

    def crowded(self) -> Mask:
        """The worlds that were seen to exceed their room. A pool that overflowed may hide more."""
        return np.array(self._crowded.numpy())

    @contextlib.contextmanager
    def without(self, worlds: Mask) -> Iterator[None]:
        """Inside this, nothing collides in these worlds: no distance is within a bounding radius of NaN."""
        radii = self._model.geom_rbound
        kept = np.array(radii.numpy())
        radii.assign(np.where(worlds[:, None], np.float32("nan"), kept))
        try:
            yield
        finally:
            radii.assign(kept)
