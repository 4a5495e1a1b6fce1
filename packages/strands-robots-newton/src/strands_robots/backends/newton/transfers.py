"""Moves many arrays between the host and the device in one transfer. Call these with the device current."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from strands_robots.simulation.physics import Array, Scene, State


def on_device(arrays: Sequence[Array]) -> list[Any]:
    """Warp's arrays of single-precision floats, from NumPy's or from DLPack arrays that are there already."""
    uploaded = iter(_upload([array for array in arrays if isinstance(array, np.ndarray)]))
    return [next(uploaded) if isinstance(array, np.ndarray) else as_warp(array) for array in arrays]


def _upload(arrays: Sequence[NDArray[Any]]) -> list[Any]:
    if not arrays:
        return []
    packed = np.concatenate([array.ravel() for array in arrays], dtype=np.float32)
    return _carved(wp.array(packed, dtype=float), [array.shape for array in arrays])


def as_warp(array: Array) -> Any:
    """A contiguous array with the values of a DLPack array."""
    if not math.prod(array.shape):
        return wp.zeros(tuple(array.shape), dtype=float)
    return (array if isinstance(array, wp.array) else wp.from_dlpack(array)).contiguous()


def _carved(buffer: Any, shapes: Sequence[tuple[int, ...]]) -> list[Any]:
    """Views of a flat array, one after the other."""
    views = []
    start = 0
    for shape in shapes:
        end = start + math.prod(shape)
        views.append(buffer[start:end].reshape(shape) if end > start else wp.zeros(shape, dtype=float))
        start = end
    return views


class Outbox:
    """All that the port's reads return, as views of one buffer. Call `changed` after writing to any."""

    def __init__(self, scene: Scene, num_envs: int) -> None:
        model = scene.model
        shapes = {
            "outcomes": (),
            "qpos": (model.nq,),
            "qvel": (model.nv,),
            "act": (model.na,),
            "mocap": (model.nmocap, 7),
            "positions": (model.nbody, 3),
            "orientations": (model.nbody, 4),
            "linear": (model.nbody, 3),
            "angular": (model.nbody, 3),
            "efforts": (model.nu,),
            "watched": (len(scene.watched),),
        }
        self._buffer = wp.zeros(num_envs * sum(map(math.prod, shapes.values())), dtype=float)
        views = dict(zip(shapes, _carved(self._buffer, [(num_envs, *shape) for shape in shapes.values()]), strict=True))
        self.outcomes = views["outcomes"]
        self.state = State(*(views[field] for field in State._fields))
        self.poses = views["positions"], views["orientations"]
        self.velocities = views["linear"], views["angular"]
        self.efforts = views["efforts"]
        self.watched = views["watched"]
        self._on_host: NDArray[np.float32] | None = None

    @property
    def is_on_host(self) -> bool:
        """Whether `to_numpy` would transfer nothing."""
        return self._on_host is not None

    def changed(self) -> None:
        """The host's copy is out of date."""
        self._on_host = None

    def to_numpy(self, view: Any) -> NDArray[np.float32]:
        """A host copy of one of the views. The first after a change downloads them all."""
        if not view.size:
            return np.zeros(view.shape, dtype=np.float32)
        if self._on_host is None:
            self._on_host = np.asarray(self._buffer.numpy())
        start = (view.ptr - self._buffer.ptr) // self._on_host.itemsize
        return self._on_host[start : start + view.size].reshape(view.shape).copy()
