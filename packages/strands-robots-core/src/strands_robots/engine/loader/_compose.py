"""Puts a world's robots, objects and ground into one scene."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import mujoco

from strands_robots.engine.loader._anchors import WORLD, carry_anchors, ties_between_bodies
from strands_robots.engine.loader._floors import meet_floors
from strands_robots.engine.loader._looks import add_look
from strands_robots.engine.loader._model import FileModel
from strands_robots.engine.loader._model_objects import MOUNT
from strands_robots.engine.loader._objects import add_object, add_pattern
from strands_robots.engine.loader._options import Options
from strands_robots.engine.loader.distractors import Spare, add_spares
from strands_robots.simulation import terrain
from strands_robots.simulation.models import SimRobot, SimWorld
from strands_robots.simulation.physics import Scene


def compose(
    world: SimWorld, models: Iterable[tuple[SimRobot, FileModel]], options: Options, spares: Sequence[Spare] = ()
) -> Scene:
    """Compile the world: the models, the simple objects and then the spares, each contiguous and in order."""
    spec = mujoco.MjSpec()
    placed = list(models)
    spec.modelname = "world"
    spec.compiler.degree = False
    for record, model in placed:
        _attach(spec, record, model, is_object=record.name in world.objects)
    for item in world.objects.values():
        if not item.model_path:
            add_object(spec, item)
    add_look(spec, world, [(record.namespace, model.look) for record, model in placed if model.look])
    footings = [(_prefix(record, model), model.footing) for record, model in placed]
    scenes = [(record.namespace, model.floors) for record, model in placed if model.floors]
    for prefix, floors in scenes:
        meet_floors(spec, [prefix + floor.geom for floor in floors], footings, prefix)
    if world.ground_plane and not scenes:
        ground = _add_ground(spec, terrain.Terrain(world.terrain, world.terrain_difficulty))
        meet_floors(spec, ground, footings, None)
    for name, value in options.items():
        setattr(spec.option, name, value)
    spec.option.gravity = world.gravity
    if spares:
        add_spares(spec, spares)
    return Scene(spec, spec.compile())


def _prefix(record: SimRobot, model: FileModel) -> str:
    """What the names in a model's spec still need in front, to be in its namespace."""
    return record.namespace.removesuffix(model.prefix)


def _attach(spec: Any, record: SimRobot, model: FileModel, *, is_object: bool) -> None:
    """What an object's file ties to the world is tied to the object's own body, so that it moves with that."""
    part = model.spec.copy()
    if not is_object:
        carry_anchors(part, record.position, record.orientation)
    frame = spec.worldbody.add_frame(pos=record.position, quat=record.orientation)
    spec.attach(part, prefix=_prefix(record, model), frame=frame)
    for aimed in (*spec.cameras, *spec.lights):
        if aimed.targetbody == f"{record.namespace}world":  # attaching gave that name the prefix too
            aimed.targetbody = record.name if is_object else "world"
    if is_object:
        _name_mount(spec, record, _prefix(record, model) + MOUNT)


def _name_mount(spec: Any, record: SimRobot, mount: str) -> None:
    """Give an object's own body its name, also where the file's ties and exclusions refer to their world."""
    spec.body(mount).name = record.name
    ends = [(tie, "name1", "name2") for tie in ties_between_bodies(spec)]
    ends += [(exclude, "bodyname1", "bodyname2") for exclude in spec.excludes]
    for element, first, second in ends:
        for end, other in ((first, second), (second, first)):
            if getattr(element, end) in (*WORLD, mount) and getattr(element, other).startswith(record.namespace):
                setattr(element, end, record.name)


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
