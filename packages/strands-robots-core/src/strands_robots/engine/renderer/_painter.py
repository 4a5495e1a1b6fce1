"""Makes one frame out of layers, in one OpenGL context.

The layers are the backdrop, which is whatever is fixed; what moves; a mirror's reflection; and what is see-through.
They are drawn in that order whether or not the backdrop was kept, so a frame never depends on earlier ones.
"""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from strands_robots.engine.patterns import Patterns
from strands_robots.engine.renderer import _canvas
from strands_robots.engine.renderer._backdrops import Backdrops, Picture
from strands_robots.engine.renderer._layers import Layers
from strands_robots.engine.renderer._scenery import Scenery
from strands_robots.engine.renderer._shots import Shot
from strands_robots.engine.renderer._stage import BEYOND, SKY_DISTANCE, Sight, Stage
from strands_robots.rendering import CameraParams
from strands_robots.simulation.physics import Frame

_SKY_FLATS = 0.95
"""The sky is made of flat faces, none of which is nearer than this share of its distance."""


class Painter:
    """Its context must be current for every call."""

    def __init__(self, scenery: Scenery, *, is_software: bool) -> None:
        self._scenery = scenery
        self._stage = Stage(scenery)
        self._canvas = _canvas.Canvas(scenery.model)
        self._backdrops = Backdrops(self._canvas)
        self._layers = Layers(scenery, self._stage, self._canvas, sieves=is_software)

    def paint(
        self,
        qpos: Any,
        mocap: Any,
        looks: Mapping[str, Any],
        camera: CameraParams,
        *,
        depth: bool,
        patterns: Patterns | None = None,
    ) -> Frame:
        """One environment through one camera."""
        scenery = self._scenery
        self._stage.pose(qpos, mocap, looks, patterns)
        self._canvas.begin(camera.width, camera.height)
        whole_range = Shot(camera, BEYOND * camera.zfar)
        self._draw(Shot(camera, self._stage.scenes_far_plane(camera)) if scenery.has_scenes_look else whole_range)
        rgb = self._canvas.read_colours()[::-1].copy()
        if not depth:
            return rgb, None
        # A scene's sky and haze are in the camera's range, and at high quality edges are blended.
        if scenery.has_scenes_look or scenery.is_high_quality:
            self._draw(dataclasses.replace(whole_range, is_depth_only=True))
        far = whole_range.far
        metres = 1 / (1 / far + self._canvas.read_nearness()[::-1] * (1 / camera.znear - 1 / far))
        return rgb, _without_sky(np.minimum(metres, camera.zfar, dtype=np.float32), camera)

    def _draw(self, shot: Shot) -> None:
        sight = self._stage.look(shot)
        if not sight.has_layers:
            self._layers.begin(sight)
            self._layers.draw_whole(sight)
            self._layers.print_patterns(sight, sight.is_drawn & ~sight.is_see_through)
        elif sight.mirror:
            with _canvas.tracking_mirror():
                self._draw_solids(sight)
            self._add_reflection(sight)
            self._draw_see_through(sight)
        else:
            with _canvas.clipped_by_mirror(shot):
                self._draw_solids(sight)
                self._draw_see_through(sight)

    def _draw_solids(self, sight: Sight) -> None:
        is_solid = sight.is_drawn & ~sight.is_see_through
        is_in_backdrop = is_solid & self._scenery.is_fixed
        key = self._stage.backdrop_key(sight.shot, np.flatnonzero(is_in_backdrop))
        self._layers.begin(sight)
        if not self._backdrops.restore(key):
            self._layers.draw(sight, is_in_backdrop & ~self._scenery.is_plane, clears=True)
            self._layers.draw_planes_and_sky(sight, is_in_backdrop & self._scenery.is_plane)
            self._layers.print_patterns(sight, is_in_backdrop)
            self._backdrops.offer(key)
        self._layers.draw(sight, is_solid & ~is_in_backdrop)

    def _add_reflection(self, sight: Sight) -> None:
        """Often a table hides most of the floor, and with it all that the floor reflects."""
        window = self._canvas.mirror_window()
        if window is None:
            return
        with contextlib.closing(Picture(self._canvas)) as direct:
            direct.save()
            self._draw(dataclasses.replace(sight.shot, mirror=sight.mirror, window=window))
            reflection = self._canvas.read_colours()
            direct.restore()
        _canvas.add_reflection(reflection)
        self._layers.begin(sight)

    def _draw_see_through(self, sight: Sight) -> None:
        is_in_layer = sight.is_drawn & sight.is_see_through
        if is_in_layer.any() or self._layers.left_out_ornaments:
            self._layers.draw(sight, is_in_layer, with_ornaments=True)

    def free(self) -> None:
        """Release what it has in its context."""
        self._backdrops.free()
        self._layers.printer.free()
        self._canvas.free()


def _without_sky(depth: Any, camera: CameraParams) -> Any:
    """Give the sky the far plane's depth. It is beyond that straight ahead, but not at the edges of a wide lens."""
    sky_distance = _SKY_FLATS * SKY_DISTANCE * BEYOND * camera.zfar
    (fx, _, cx), (_, fy, cy), _ = camera.K
    across = ((np.arange(camera.width) + 0.5 - cx) / fx) ** 2
    down = ((np.arange(camera.height) + 0.5 - cy) / fy) ** 2
    could_be_sky = (depth > sky_distance / np.sqrt(1 + across.max() + down.max())) & (depth < camera.zfar)
    rows, columns = np.divmod(np.flatnonzero(could_be_sky), camera.width)
    is_sky = depth[rows, columns] * np.sqrt(1 + across[columns] + down[rows]) > sky_distance
    depth[rows[is_sky], columns[is_sky]] = camera.zfar
    return depth
