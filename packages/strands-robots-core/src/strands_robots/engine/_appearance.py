"""What one episode's variations do to its images. Nothing is worked out until an image is read."""

from __future__ import annotations

import colorsys
import dataclasses
import functools
import hashlib
import random
from typing import TYPE_CHECKING, Any

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.rotations import Floats
from strands_robots.engine._layout import Layout
from strands_robots.engine._surroundings import Surroundings
from strands_robots.engine.loader.appearance import colors, texture_of
from strands_robots.engine.patterns import Patterns, draw_pattern
from strands_robots.rendering import CameraParams
from strands_robots.simulation.env import EpisodeStart, keys

if TYPE_CHECKING:
    from strands_robots.engine._camera_poses import Aim

_TILE_SIZES = {"table": 0.18, "floor": 0.4, "backdrop": 0.3}
_SKY_TILE_SIZE = 0.4
"""Those are in metres, and this is in radians."""
_SATURATIONS = (0.3, 0.95)
_BRIGHTNESSES = (0.25, 0.95)


class Appearance:
    """It holds no world, so an image may outlive that."""

    def __init__(self, start: EpisodeStart, layout: Layout, surroundings: Surroundings) -> None:
        self.start = start
        self._layout = layout
        self._surroundings = surroundings
        self._light = start.variations.get(keys.LIGHT, 1.0)
        self._colors = start.variations.get(keys.COLORS, 0.0)
        self._textures = start.variations.get(keys.TEXTURES, 0.0)
        self._shift = start.variations.get(keys.CAMERA_POSITION, 0.0)
        self._turn = start.variations.get(keys.CAMERA_ROTATION, 0.0)
        self._mounts: dict[str, Floats] = {}
        self.recolors = bool(self._colors or layout.distractors)

    # Cameras

    def moved(self, camera: str, aim: Aim) -> Aim:
        """The aim of the camera of this name."""
        if not (self._shift or self._turn):
            return aim

        def moved_aim(qpos: Floats, mocap: Floats) -> CameraParams:
            nominal = aim(qpos, mocap)
            return dataclasses.replace(nominal, T_world_cam=nominal.T_world_cam @ self._mount(camera))

        return moved_aim

    def _mount(self, camera: str) -> Floats:
        """Its pose in the frame of its nominal pose. So a wrist camera stays rigid on its wrist."""
        if camera not in self._mounts:
            direction = _draw_direction(self.start.generator(f"{keys.CAMERA_POSITION} of {camera}"))
            axis = _draw_direction(self.start.generator(f"{keys.CAMERA_ROTATION} of {camera}"))
            mount = np.eye(4)
            mount[:3, 3] = self._shift * direction
            mount[:3, :3] = rotations.matrix(rotations.from_turn(axis.tolist(), self._turn))
            self._mounts[camera] = mount
        return self._mounts[camera]

    # Light

    def lit(self, rgb: Any) -> Any:
        """A frame is linear in the light, so this scales every source of it: lamps, ambient light and the sky."""
        return rgb if self._light == 1 else self._levels.take(rgb)

    @functools.cached_property
    def _levels(self) -> Any:
        return np.minimum(np.round(self._light * np.arange(256)), 255).astype(np.uint8)

    # Colours

    def recolored(self, geom_rgba: Floats) -> Floats:
        """The field `geom_rgba`, from the one that the episode would have without variations."""
        rgba = np.array(geom_rgba)
        if self._colors:
            geoms, targets = self._color_targets
            worn = colors(self._layout.model, geom_rgba)[geoms]
            worn[:, :3] += self._colors * (targets - worn[:, :3])
            rgba[geoms] = worn
        for name, geom in self._layout.distractors.items():
            placed = self.start.distractors.get(name)
            rgba[geom] = (*placed.color, 1.0) if placed else 0.0
        return rgba

    @functools.cached_property
    def _color_targets(self) -> tuple[Any, Floats]:
        """The geoms that change, and the colour that each moves towards. An entity's parts of one colour stay alike."""
        layout = self._layout
        geoms = np.flatnonzero(self._surroundings.fixed | self._surroundings.robots)
        nominal = colors(layout.model, layout.nominal("geom_rgba"))[geoms, :3].round(3).tolist()
        materials = layout.model.geom_matid[geoms].tolist()
        groups = [
            f"{layout.geom_owners[geom]} {color} {layout.model.material(material).name if material >= 0 else ''}"
            for geom, color, material in zip(geoms, nominal, materials, strict=True)
        ]
        drawn = {group: _draw_color(self.start.generator(f"{keys.COLORS} of {group}")) for group in set(groups)}
        targets = np.reshape([drawn[group] for group in groups], (-1, 3))
        textured = [row for row, geom in enumerate(geoms.tolist()) if texture_of(layout.model, geom) is not None]
        targets[textured] /= targets[textured].max(axis=1, keepdims=True)  # its texture darkens it already
        return geoms, targets

    # Textures

    @functools.cached_property
    def patterns(self) -> Patterns | None:
        if not self._textures:
            return None
        surfaces = [
            (draw_pattern(self._pattern_generator(name), self._textures, size), getattr(self._surroundings, name))
            for name, size in _TILE_SIZES.items()
        ]
        sky = draw_pattern(self._pattern_generator("sky"), self._textures, _SKY_TILE_SIZE)
        digest = hashlib.blake2b(digest_size=16)
        for pattern, geoms in surfaces:
            digest.update(pattern.tile.tobytes() + pattern.mapping.tobytes() + geoms.tobytes())
        digest.update(sky.tile.tobytes() + sky.mapping.tobytes())
        return Patterns(surfaces, sky, digest.digest())

    def _pattern_generator(self, surface: str) -> random.Random:
        return self.start.generator(f"{keys.TEXTURES} of {surface}")


def _draw_direction(rng: random.Random) -> Floats:
    vector = np.array([rng.gauss() for _ in range(3)])
    return np.asarray(vector / np.linalg.norm(vector))


def _draw_color(rng: random.Random) -> tuple[float, float, float]:
    return colorsys.hsv_to_rgb(rng.random(), rng.uniform(*_SATURATIONS), rng.uniform(*_BRIGHTNESSES))
