"""Chooses a world's distractors, and scatters some of them over an arm's workspace for each episode."""

from __future__ import annotations

import colorsys
import itertools
import math
import random
from typing import Any

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import IDENTITY, RobotDescription
from strands_robots.core.rotations import Floats
from strands_robots.engine._env_state import EnvState
from strands_robots.engine._layout import Layout
from strands_robots.engine._surroundings import Surroundings
from strands_robots.engine.loader import surface_below
from strands_robots.engine.loader.appearance import colors, texture_of, texture_pixels, visible_geoms
from strands_robots.engine.loader.distractors import LOOKALIKES, Spare, Surface
from strands_robots.engine.loader.inspection import geom_kind
from strands_robots.simulation.env import Distractor, EpisodeStart, keys
from strands_robots.simulation.frames import frame_pose

_CHOICES = 4
"""Each of an episode's distractors is one of this many, whatever the count. So a higher count only adds to them."""
_USUAL_REACH = 0.35
_SCALES = (0.7, 1.25)
"""All lengths here are in metres for an arm of that reach, and are scaled with its reach within these bounds."""
_HALF_LENGTHS = (0.019, 0.030)
_HALF_WIDTHS = (0.014, 0.019)
_HALF_HEIGHTS = (0.012, 0.020)
_HALF_AREA = (0.10, 0.17)
"""Its depth and its width. It grows, to twice that, while no room is found."""
_CLEARANCE = 0.045
"""From all that is not a distractor. It leaves room for fingers."""
_GAP = 0.004
"""Between distractors."""
_MOST_DRAWS = 1000
_HUES = np.arange(72) / 72
_HUE_GAP = 0.14
"""Of a whole turn. So beside something red, nothing is orange or pink."""
_LEAST_SATURATION = 0.25
"""What has less is white, grey or black, which no distractor is."""


class Distractors:
    """Those for one arm in one scene. `layout` is of that scene before they are added."""

    def __init__(self, layout: Layout, surroundings: Surroundings, robot: RobotDescription, most: int) -> None:
        self._robot = robot.name
        workspace = robot.roles.workspace
        self._origin, self._facing = frame_pose("workspace", robot) if workspace else _under_objects(layout)
        self._scale = float(np.clip(math.hypot(*workspace[:2]) / _USUAL_REACH, *_SCALES)) if workspace else 1.0
        is_setting = surroundings.fixed | surroundings.robots
        things = [geom for geom in visible_geoms(layout.model) if not is_setting[geom]]
        self._hues = _free_hues(layout.model, things)
        kinds = {geom_kind(layout.model, geom) for geom in things}
        shapes = itertools.cycle(shape for shape, lookalikes in LOOKALIKES.items() if kinds.isdisjoint(lookalikes))
        self.spares = [self._make_spare(index, next(shapes)) for index in range(most + _CHOICES - 1)]
        self._scene: tuple[EnvState, Surface] | None = None

    def _make_spare(self, index: int, shape: str) -> Spare:
        rng = random.Random(index)
        x, y, z = (self._scale * rng.uniform(*bounds) for bounds in (_HALF_LENGTHS, _HALF_WIDTHS, _HALF_HEIGHTS))
        if shape in ("ellipsoid", "capsule"):  # so that it lies still
            z = min(z, 0.75 * y)
        return Spare(f"(distractor {index})", shape, (x, y, z), self._draw_color(rng))

    def _draw_color(self, rng: random.Random) -> tuple[float, float, float]:
        return colorsys.hsv_to_rgb(rng.choice(self._hues), rng.uniform(0.55, 0.9), rng.uniform(0.55, 0.95))

    def scatter(self, layout: Layout, surroundings: Surroundings, start: EpisodeStart) -> dict[str, Distractor]:
        """An episode's, by name. `layout` is of the scene that has the spares."""
        count = int(start.variations[keys.DISTRACTORS])
        if not count:
            return {}
        initial, surface = self._scene_of(layout, surroundings)
        state = initial.at_start(self._robot, start).state
        surface.pose(state.qpos, state.mocap)
        placed: dict[Spare, Distractor] = {}
        for index in range(count):
            rng = start.generator(f"{keys.DISTRACTORS} {index}")
            spare = rng.choice([spare for spare in self.spares[: index + _CHOICES] if spare not in placed])
            color = self._draw_color(rng)
            pose = self._find_place(spare, surface, placed, rng)
            if pose is None:
                cure = f"Ask for at most {index}." if index else "They need a clear and level surface to lie on."
                raise ArgumentError(f"The workspace has no room for {count} distractors. {cure}")
            placed[spare] = Distractor(pose, color)
        return {spare.name: distractor for spare, distractor in placed.items()}

    def _scene_of(self, layout: Layout, surroundings: Surroundings) -> tuple[EnvState, Surface]:
        if self._scene is None or self._scene[0].layout is not layout:
            model = layout.model
            is_obstacle = np.zeros(model.ngeom, dtype=bool)
            is_obstacle[visible_geoms(model)] = True
            is_obstacle &= ~surroundings.fixed  # the look of a room may be one mesh around it all
            is_obstacle[layout.colliding_geoms] = True
            is_obstacle[list(layout.distractors.values())] = False
            surface = Surface(model, float(self._origin[2]), is_obstacle, surroundings.fixed)
            self._scene = EnvState.initial(layout), surface
        return self._scene

    def _find_place(
        self, spare: Spare, surface: Surface, placed: dict[Spare, Distractor], rng: random.Random
    ) -> list[float] | None:
        for draw in range(_MOST_DRAWS):
            spread = self._scale * (1 + draw / _MOST_DRAWS)
            offset = [spread * rng.uniform(-half, half) for half in _HALF_AREA]
            position = (self._origin + rotations.rotate(self._facing, [*offset, 0.0])).tolist()
            pose = [*position, *rotations.from_yaw(rng.uniform(-math.pi, math.pi)).tolist()]
            gaps = (math.dist(position, there.pose[:3]) - other.radius for other, there in placed.items())
            is_apart = all(gap > spare.radius + _GAP for gap in gaps)
            if is_apart and surface.has_room(spare, pose, self._scale * _CLEARANCE):
                return pose
        return None


def _under_objects(layout: Layout) -> tuple[Floats, Floats]:
    """For a robot with no workspace role: a frame on the surface under the middle one of the loose objects."""
    roots = [bodies[0] for bodies in layout.free_objects.values()]
    positions = layout.model.body_pos[roots]
    x, y, z = positions[np.linalg.norm(positions - positions.mean(axis=0), axis=1).argmin()]
    top = surface_below(layout.model, ~layout.geoms_owned(layout.robots), [x, y, z])
    return np.array([x, y, float(layout.elevation.height(x, y)) if top is None else top]), np.array(IDENTITY)


def _free_hues(model: Any, geoms: list[int]) -> list[float]:
    """Those that are well away from the hues of these geoms, or else as far as any is."""
    gaps = np.ones(len(_HUES))
    for geom, color in zip(geoms, colors(model, model.geom_rgba)[geoms, :3], strict=True):
        texture = texture_of(model, geom)
        tint = 1.0 if texture is None else texture_pixels(model, texture).mean(axis=(0, 1)) / 255
        hue, saturation, _ = colorsys.rgb_to_hsv(*(color * tint))
        if saturation >= _LEAST_SATURATION:
            gaps = np.minimum(gaps, np.abs((_HUES - hue + 0.5) % 1 - 0.5))
    return list(_HUES[gaps >= min(_HUE_GAP, gaps.max())].tolist())
