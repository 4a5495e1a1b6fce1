"""Puts a world's robots and objects into one scene."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import mujoco

from strands_robots.simulation.loader.options import Options
from strands_robots.simulation.loader.robot import RobotModel
from strands_robots.simulation.models import SimObject, SimWorld
from strands_robots.simulation.physics import Scene


def compose(world: SimWorld, models: Mapping[str, RobotModel], options: Options) -> Scene:
    """Compile the world. Robots come first and then objects, each contiguous and in the record's order."""
    spec = mujoco.MjSpec()
    spec.modelname = "world"
    spec.compiler.degree = False
    for name, robot in world.robots.items():
        frame = spec.worldbody.add_frame(pos=robot.position, quat=robot.orientation)
        spec.attach(models[name].spec.copy(), prefix=robot.namespace, frame=frame)
    for item in world.objects.values():
        _add_object(spec, item)
    _add_scenery(spec, world)
    for name, value in options.items():
        setattr(spec.option, name, value)
    spec.option.gravity = world.gravity
    return Scene(spec, spec.compile())


def _add_object(spec: Any, item: SimObject) -> None:
    # A static object is a mocap body, so that moving it needs no rebuild.
    body = spec.worldbody.add_body(name=item.name, pos=item.position, quat=item.orientation, mocap=item.is_static)
    if not item.is_static:
        body.add_freejoint(name=f"{item.name}_joint")
    x, y, z = (extent / 2 for extent in item.size)
    half_sizes = {"sphere": [x, 0, 0], "cylinder": [x, z, 0], "capsule": [x, z, 0], "plane": [x, y, 0.1]}
    body.add_geom(
        name=f"{item.name}_geom",
        type=getattr(mujoco.mjtGeom, f"mjGEOM_{item.shape.upper()}"),
        size=half_sizes.get(item.shape, [x, y, z]),
        rgba=item.color,
        mass=item.mass,
        contype=int(item.collides),
        conaffinity=int(item.collides),
    )


def _add_scenery(spec: Any, world: SimWorld) -> None:
    spec.add_texture(
        name="sky",
        type=mujoco.mjtTexture.mjTEXTURE_SKYBOX,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_GRADIENT,
        rgb1=[0.55, 0.68, 0.82],
        rgb2=[0.88, 0.9, 0.93],
        width=16,
        height=96,
    )
    spec.worldbody.add_light(
        name="sun",
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
        pos=[0, 0, 3],
        dir=[-0.3, 0.2, -1],
        diffuse=[0.5, 0.5, 0.5],
        specular=[0.1, 0.1, 0.1],
    )
    spec.visual.headlight.ambient = [0.3, 0.3, 0.3]
    spec.visual.headlight.diffuse = [0.35, 0.35, 0.35]
    spec.visual.headlight.specular = [0, 0, 0]
    if world.ground_plane:
        spec.add_texture(
            name="ground",
            type=mujoco.mjtTexture.mjTEXTURE_2D,
            builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER,
            rgb1=[0.42, 0.46, 0.5],
            rgb2=[0.5, 0.54, 0.58],
            width=128,
            height=128,
        )
        material = spec.add_material(name="ground", texuniform=True, texrepeat=[5, 5])
        material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "ground"
        spec.worldbody.add_geom(name="ground", type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], material="ground")
