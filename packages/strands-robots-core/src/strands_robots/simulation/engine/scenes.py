"""Terrain, and whole scenes from files."""

from __future__ import annotations

import re

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import Roles
from strands_robots.simulation.engine.placed import PlacedRobot
from strands_robots.simulation.engine.robots import RobotMembers
from strands_robots.simulation.entities import RESERVED_NAMES, make_world
from strands_robots.simulation.models import SimRobot, SimWorld
from strands_robots.simulation.results import Result, enveloped, success
from strands_robots.simulation.terrain import Terrain

_SCENERY = "scene"


class SceneMembers(RobotMembers):
    """The members about what robots stand on and in."""

    def _ground_height_at(self, x: float, y: float) -> float:
        record = self.world
        return float(Terrain(record.terrain, record.terrain_difficulty).height(x, y)) if record else 0.0

    @enveloped
    def set_terrain(self, terrain: str | None, difficulty: float = 1.0) -> Result:
        with self._lock:
            world = self._require_world()
            floor = world.record.ground_plane and not any(placed.model.has_floor for placed in world.models.values())
            wanted = make_world(None, None, floor, terrain, difficulty)
            world.edit("set_terrain", terrain)
            world.record.terrain, world.record.terrain_difficulty = wanted.terrain, wanted.terrain_difficulty
        return success(
            f"The terrain is {terrain or 'flat'}.", {"terrain": terrain, "difficulty": wanted.terrain_difficulty}
        )

    @enveloped
    def load_scene(self, scene_path: str) -> Result:
        """Replace the world with an MJCF file's, keeping the file's floor, gravity, options and cameras.

        If it has actuators it is one robot, named after the file's model. Otherwise its parts are under `scene/`.
        """
        placed = self._read_scene(scene_path)
        with self._lock:
            self._rollout_clock.require_idle("load_scene")
            self._require_no_recording("load_scene")
            self.destroy()
            self._open_world(SimWorld(gravity=list(placed.model.gravity), ground_plane=False), self._timestep)
            return self._add_scene(placed)

    @enveloped
    def _stage_scene(self, scene_path: str) -> Result:
        """A benchmark's scene goes around the robots and objects that are there."""
        placed = self._read_scene(scene_path)
        with self._lock:
            self._require_free_name(placed.record.name)
            if placed.model.has_floor and self._require_world().record.terrain:
                raise ArgumentError("The scene has its own floor, so the world cannot have a terrain too.")
            result = self._add_scene(placed)
            self._benchmark_props[f"scene {placed.record.name}"] = lambda sim: sim._remove_model(placed)
            return result

    def _read_scene(self, scene_path: str) -> PlacedRobot:
        from strands_robots.simulation.loader import load_robot

        path = checks.path("scene_path", scene_path).absolute()
        model = load_robot(path, Roles(), as_scene=True)
        self.check_model(model.model)
        name = re.sub(r"[^\w-]+", "_", model.spec.modelname.removesuffix(" scene")) if model.actuators else _SCENERY
        name = "robot" if name in ("", *RESERVED_NAMES) else name
        record = SimRobot(name, str(path), namespace=f"{name}/")
        return PlacedRobot(record, model, model.keyframe(None), is_scenery=not model.actuators)

    def _add_scene(self, placed: PlacedRobot) -> Result:
        facts = self._add_model("load_scene", placed)
        robots = self.list_robots()
        return success(
            f"Loaded {placed.record.urdf_path}. Robots: {', '.join(robots) or 'none'}.", facts | {"robots": robots}
        )
