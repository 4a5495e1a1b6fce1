"""Where each robot, object, body and geom is in a compiled scene."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from strands_robots.core.errors import ArgumentError, unknown_name
from strands_robots.simulation.engine.placed import PlacedRobot
from strands_robots.simulation.models import SimWorld
from strands_robots.simulation.terrain import Terrain


class Span(NamedTuple):
    """One entity's stretch of each of the scene's arrays."""

    qpos: slice
    qvel: slice
    act: slice
    mocap: slice
    ctrl: slice
    bodies: slice
    joints: slice


_PLANE = 0  # of mjtGeom
_POSE = (".x", ".y", ".z", ".qw", ".qx", ".qy", ".qz")
_STATIC_OBJECT, _FREE_OBJECT = (0, 0, 0, 1, 0, 1, 0), (7, 6, 0, 0, 0, 1, 1)


class Layout:
    """Names and indices. It holds for one build."""

    def __init__(self, model: Any, models: Mapping[str, PlacedRobot], record: SimWorld) -> None:
        self.model, self.models, self.objects = model, dict(models), dict(record.objects)
        self.robots = {name: placed for name, placed in models.items() if not placed.is_scenery}
        self.entities: dict[str, object] = {**self.models, **self.objects}
        self.terrain = Terrain(record.terrain, record.terrain_difficulty)
        self.spans: dict[str, Span] = {}
        self._starts = [0, 0, 0, 0, 0, 1, 0]  # body 0 is the world
        for name, robot in models.items():
            own = robot.model.model
            span = self._take(name, (own.nq, own.nv, own.na, own.nmocap, own.nu, own.nbody - 1, own.njnt))
            robot.record.body_id = span.bodies.start
            robot.record.joint_ids = list(range(span.joints.start, span.joints.stop))
            robot.record.actuator_ids = [span.ctrl.start + i for i in robot.actuators]
        for name, item in self.objects.items():
            item.body_id = self._take(name, _STATIC_OBJECT if item.is_static else _FREE_OBJECT).bodies.start

    def _take(self, name: str, sizes: tuple[int, ...]) -> Span:
        stops = [start + size for start, size in zip(self._starts, sizes, strict=True)]
        self.spans[name] = Span(*map(slice, self._starts, stops))
        self._starts = stops
        return self.spans[name]

    @functools.cached_property
    def ground(self) -> Any:
        """A mask of the geoms that `ground` stands for: the floor, the terrain's parts, and a scene's own floor."""
        own = np.array([name.partition("/")[0] == "ground" for name in self.geoms], dtype=bool)
        return own | ((self.model.geom_bodyid == 0) & (self.model.geom_type == _PLANE))

    @functools.cached_property
    def bodies(self) -> dict[str, int]:
        """Body ids by full name, in order."""
        return {self.model.body(i).name: i for i in range(self.model.nbody)}

    @functools.cached_property
    def geoms(self) -> dict[str, int]:
        """Geom ids by full name, in order."""
        return {self.model.geom(i).name: i for i in range(self.model.ngeom)}

    @functools.cached_property
    def lineages(self) -> list[list[str]]:
        """For each body, the names from it up to its root. Only the world's own holds `world`."""
        names, parents = list(self.bodies), self.model.body_parentid.tolist()
        lineages = [["world"]]
        for name, parent in zip(names[1:], parents[1:], strict=True):
            lineages.append([name, *(lineages[parent] if parent else ())])
        return lineages

    @functools.cached_property
    def coordinates(self) -> list[str]:
        """A name for each number of `qpos`, and then of `mocap`."""
        model, bodies, names = self.model, list(self.bodies), list[str]()
        for i, kind in enumerate(model.jnt_type.tolist()):  # free, ball, slide, hinge
            name = model.joint(i).name if kind else bodies[model.jnt_bodyid[i]]
            names += [name + part for part in (_POSE, _POSE[3:], ("",), ("",))[kind]]
        return names + [bodies[i] + part for i in np.flatnonzero(model.body_mocapid >= 0) for part in _POSE]

    def full_name(self, name: str, driven: str | None, *tables: Mapping[str, int]) -> str | None:
        """A name as it is, or the driven robot's part of that name, or the one robot's that has it."""
        for spelling in (name, f"{driven}/{name}"):
            if any(spelling in table for table in tables):
                return spelling
        found = [f"{robot}/{name}" for robot in self.models if any(f"{robot}/{name}" in t for t in tables)]
        if len(found) > 1:
            raise ArgumentError(f"The name {name!r} is ambiguous. Use one of: {', '.join(found)}.")
        return found[0] if found else None

    def body(self, name: str, driven: str | None = None) -> int:
        """A body's id."""
        full = self.full_name(name, driven, self.bodies)
        if full is None:
            raise unknown_name("body", name, self.bodies)
        return self.bodies[full]

    def geoms_of(self, bodies: list[int] | range) -> Any:
        """A mask of the geoms on these bodies."""
        return np.isin(self.model.geom_bodyid, bodies)
