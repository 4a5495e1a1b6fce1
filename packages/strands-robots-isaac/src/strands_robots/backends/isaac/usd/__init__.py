"""Writes compiled models as USD stages, in metres and kilograms with z up. Here is the one that a driver loads."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from pxr import UsdGeom

from strands_robots.backends.isaac.usd.bodies import Bodies
from strands_robots.backends.isaac.usd.colliders import write_colliders
from strands_robots.backends.isaac.usd.friction import Surface, scene_frictions
from strands_robots.backends.isaac.usd.lights import define_ambient, define_light, shining_lights
from strands_robots.backends.isaac.usd.looks import Looks
from strands_robots.backends.isaac.usd.prims import Names, extend, new_stage, place
from strands_robots.backends.isaac.usd.scene import make_room, write_physics_scene
from strands_robots.backends.isaac.worker.driver import CAMERA, ENVS, SCENE, SOURCE, VIEW
from strands_robots.core.robots import IDENTITY
from strands_robots.engine.translation import Mechanism, Pose, SolverSettings

LIGHTS = "/World/lights"
_LAST_TIME_CODE = 1e9


class Written(NamedTuple):
    """Where a scene's parts are in its stage."""

    bodies: Bodies
    materials: list[Surface]
    tints: dict[int, str]
    puppets: dict[int, str]
    """For each body that is seen, the prim that holds its looks."""
    lights: dict[int, str]


def export_scene(
    mechanism: Mechanism, usd_path: Path, solver: SolverSettings, *, contacts: int, shadows: bool
) -> Written:
    """The stage that a driver loads, with room for that many contacts in all its environments.

    An environment holds physics alone, so cloning it is cheap. What cameras see is there once, apart from physics,
    and is posed for each frame. A frame is therefore never stale, and never shows another environment.
    """
    model = mechanism.model
    names = Names("joints")
    stage = new_stage("/World")
    stage.SetStartTimeCode(0)
    stage.SetEndTimeCode(_LAST_TIME_CODE)  # with no range, Kit's timeline loops over one frame
    make_room(write_physics_scene(stage, SCENE, model.opt, solver), contacts)
    UsdGeom.Scope.Define(stage, ENVS)
    _posable(UsdGeom.Xform.Define(stage, SOURCE))
    bodies = Bodies(stage, SOURCE, mechanism, names, solver)
    materials = write_colliders(bodies, scene_frictions(mechanism))
    for link in bodies.links:
        extend(stage.GetPrimAtPath(link), "PhysxContactReportAPI", "physxContactReport", threshold=0.0)
    for joint in bodies.joints:
        bodies.unwrap(joint)
    UsdGeom.Scope.Define(stage, VIEW)
    puppets: dict[int, str] = {}

    def puppet(body: int, pose: Pose) -> tuple[str, Pose]:
        if body not in puppets:
            puppets[body] = f"{VIEW}/body_{body}"
            _posable(UsdGeom.Xform.Define(stage, puppets[body]))
        return puppets[body], pose

    looks = Looks(stage, model, names, puppet, "textures")
    _posable(UsdGeom.Camera.Define(stage, CAMERA))
    UsdGeom.Scope.Define(stage, LIGHTS)
    lights = {light: f"{LIGHTS}/light_{light}" for light in shining_lights(model)}
    for light, path in lights.items():
        _posable(define_light(stage, path, model, light, shadows=shadows))
    define_ambient(stage, f"{LIGHTS}/ambient", model)
    looks.save_textures(usd_path.parent)
    stage.GetRootLayer().Export(str(usd_path))
    return Written(bodies, materials, looks.tints, puppets, lights)


def _posable(schema: Any) -> None:
    place(schema, ((0, 0, 0), IDENTITY))
