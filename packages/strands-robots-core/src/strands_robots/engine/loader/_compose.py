"""Puts a world's robots, objects and ground into one scene."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import mujoco

from strands_robots.engine.loader._looks import add_look
from strands_robots.engine.loader._objects import add_object, add_pattern
from strands_robots.engine.loader._options import Options
from strands_robots.engine.loader._robot import RobotModel
from strands_robots.simulation import terrain
from strands_robots.simulation.models import SimRobot, SimWorld
from strands_robots.simulation.physics import Scene


def compose(world: SimWorld, models: Iterable[tuple[SimRobot, RobotModel]], options: Options) -> Scene:
    """Compile the world. The models come first and then the objects, each contiguous and in order."""
    spec = mujoco.MjSpec()
    placed = list(models)
    spec.modelname = "world"
    spec.compiler.degree = False
    for robot, model in placed:
        frame = spec.worldbody.add_frame(pos=robot.position, quat=robot.orientation)
        spec.attach(model.spec.copy(), prefix=robot.namespace, frame=frame)
    for item in world.objects.values():
        add_object(spec, item)
    add_look(spec, world, [(robot.namespace, model.look) for robot, model in placed if model.look])
    if world.ground_plane and not any(model.has_floor for _, model in placed):
        ground = _add_ground(spec, terrain.Terrain(world.terrain, world.terrain_difficulty))
        for robot, model in placed:
            for geom, contact in model.floor_pairs:
                for part in ground:
                    spec.add_pair(geomname1=part, geomname2=robot.namespace + geom, **contact)
    for name, value in options.items():
        setattr(spec.option, name, value)
    spec.option.gravity = world.gravity
    return Scene(spec, spec.compile())


def _add_ground(spec: Any, surface: terrain.Terrain) -> list[str]:
    """Returns its geoms' names: `ground`, and `ground/<n>` for the terrain's parts."""
    add_pattern(spec, "ground", "2D", "CHECKER", [[0.42, 0.46, 0.5], [0.5, 0.54, 0.58]], (128, 128))
    material = spec.add_material(name="ground", texuniform=True, texrepeat=[5, 5])
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "ground"
    add = spec.worldbody.add_geom
    kinds = mujoco.mjtGeom
    parts = [add(name="ground", type=kinds.mjGEOM_PLANE, size=[0, 0, 1], material="ground")]
    for n, block in enumerate(surface.blocks(), 1):
        quaternion = [math.cos(block.pitch / 2), 0, math.sin(block.pitch / 2), 0]
        shade = 0.45 + 0.05 * n
        shape = {"type": kinds.mjGEOM_BOX, "size": block.half_size, "pos": block.centre, "quat": quaternion}
        parts.append(add(name=f"ground/{n}", rgba=[shade, 0.93 * shade, 0.8 * shade, 1], **shape))
    if surface.kind == "rough":
        vertices, summits = surface.mounds()
        spec.add_mesh(name="ground", uservert=vertices.ravel())
        shape = {"type": kinds.mjGEOM_MESH, "meshname": "ground", "rgba": [0.55, 0.51, 0.44, 1]}
        parts += [add(name=f"ground/{n}", pos=summit, **shape) for n, summit in enumerate(summits, 1)]
    return [part.name for part in parts]
