"""Ray-traces pinhole cameras with Newton's sensor, which needs no OpenGL."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import mujoco
import numpy as np
import warp as wp

from strands_robots.backends.newton import runtime
from strands_robots.backends.newton.lighting import MjcfLighting, Shot, SunLighting
from strands_robots.backends.newton.tracer import power_of_two_from
from strands_robots.engine.loader.lights import has_default_lights
from strands_robots.engine.patterns import Patterns
from strands_robots.simulation.physics import LOOKS, Frame, State, View

_MOST_RAYS = 2**23
_MOST_VIEWS = 256
"""For one launch. They bound its memory."""
_SAMPLES = 2
"""Along each side of an antialiased pixel."""


class Renderer:
    """A `StateRenderer`. The views of one size take one launch. With `shadows`, colours are antialiased too."""

    def __init__(self, scene_model: Any, device: str, *, shadows: bool) -> None:
        self._scene_model = scene_model
        self._device = device
        self._shadows = shadows

    @functools.cached_property
    def _lighting(self) -> SunLighting | MjcfLighting:
        kind = SunLighting if has_default_lights(self._scene_model) else MjcfLighting
        return kind(self._scene_model, shadows=self._shadows)

    @functools.cached_property
    def _data(self) -> Any:
        return mujoco.MjData(self._scene_model)

    def render_batch(
        self, state: State, views: Sequence[View], *, depth: bool, looks: Mapping[str, Any]
    ) -> list[Frame]:
        """See `StateRenderer`."""
        return self._render(state, views, depth, looks, None)

    def render_patterned(
        self, state: State, views: Sequence[View], *, looks: Mapping[str, Any], patterns: Sequence[Patterns | None]
    ) -> list[Frame]:
        """See `PatternRenderer`."""
        return self._render(state, views, False, looks, patterns)

    def _render(
        self,
        state: State,
        views: Sequence[View],
        depth: bool,
        looks: Mapping[str, Any],
        patterns: Sequence[Patterns | None] | None,
    ) -> list[Frame]:
        with runtime.lock, wp.ScopedDevice(self._device):
            shots = [self._shot(state, view, looks, patterns[view.env] if patterns else None) for view in views]
            if not self._shadows:
                return self._trace(shots, depth=depth)
            finer = self._trace([_finer(shot) for shot in shots], depth=False)
            depths = [metres for _, metres in self._trace(shots, depth=True)] if depth else [None] * len(shots)
            return [(_averaged(rgb), metres) for (rgb, _), metres in zip(finer, depths, strict=True)]

    def _shot(self, state: State, view: View, looks: Mapping[str, Any], patterns: Patterns | None) -> Shot:
        model = self._scene_model
        data = self._data
        data.qpos = state.qpos[view.env]
        data.mocap_pos = state.mocap[view.env, :, :3]
        data.mocap_quat = state.mocap[view.env, :, 3:]
        mujoco.mj_kinematics(model, data)
        own_looks = {name: looks[name][view.env] if name in looks else getattr(model, name) for name in LOOKS}
        return Shot(view.camera, data.xpos.copy(), data.xquat.copy(), own_looks, patterns)

    def _trace(self, shots: Sequence[Shot], *, depth: bool) -> list[Frame]:
        frames: dict[int, Frame] = {}
        for launch in self._launches(shots):
            colors, distances = self._lighting.trace([shots[index] for index in launch])
            metres = distances.numpy() if depth else None
            for row, index in enumerate(launch):
                own_metres = None if metres is None else _within(metres[row], shots[index].camera.zfar)
                frames[index] = colors[row].copy(), own_metres
        return [frames[index] for index in range(len(shots))]

    def _launches(self, shots: Sequence[Shot]) -> Iterator[list[int]]:
        """The indices of the shots that are traced together."""
        groups: dict[tuple[int, int, Hashable], list[int]] = {}
        for index, shot in enumerate(shots):
            key = shot.camera.width, shot.camera.height, self._lighting.shared_by_a_launch(shot)
            groups.setdefault(key, []).append(index)
        for (width, height, _), indices in groups.items():
            most = min(max(_MOST_RAYS // power_of_two_from(width * height), 1), _MOST_VIEWS)
            yield from (indices[first : first + most] for first in range(0, len(indices), most))


def _within(metres: Any, far: float) -> Any:
    return np.where(metres > 0, np.minimum(metres, far), np.float32(far))


def _finer(shot: Shot) -> Shot:
    camera = shot.camera
    intrinsics = camera.K * [[_SAMPLES], [_SAMPLES], [1]]
    width = _SAMPLES * camera.width
    height = _SAMPLES * camera.height
    return shot._replace(camera=dataclasses.replace(camera, K=intrinsics, width=width, height=height))


def _averaged(rgb: Any) -> Any:
    height, width, _ = rgb.shape
    samples = rgb.reshape(height // _SAMPLES, _SAMPLES, width // _SAMPLES, _SAMPLES, 3)
    return np.round(samples.mean(axis=(1, 3))).astype(np.uint8)
