"""Writes compiled models as USD stages, in metres and kilograms with z up."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pxr import Gf, Tf, Usd, UsdGeom, UsdLux, UsdPhysics

from strands_robots.backends.isaac.limits import FILE_FEATURES, refuse_jointed_planes
from strands_robots.backends.isaac.usd.bodies import Bodies
from strands_robots.backends.isaac.usd.colliders import write_colliders
from strands_robots.backends.isaac.usd.friction import Surface, file_frictions, scene_frictions
from strands_robots.backends.isaac.usd.looks import Looks, lens
from strands_robots.backends.isaac.usd.prims import Names, assign, extend, place, quaternion_of
from strands_robots.backends.isaac.usd.scene import make_room, write_physics_scene
from strands_robots.backends.isaac.worker.driver import CAMERA, ENVS, SCENE, SOURCE, VIEW
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError
from strands_robots.core.files import whole_file
from strands_robots.core.robots import IDENTITY, Roles
from strands_robots.engine.features import refuse_unsupported
from strands_robots.engine.loader import ModelCameras, load_robot
from strands_robots.engine.translation import Mechanism, Pose, SolverSettings, relative
from strands_robots.simulation.models import DEFAULT_IMAGE_SIZE

SUN = "/World/sun"
_LAST_TIME_CODE = 1e9


def _new_stage(root: str) -> Any:
    stage = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.z)
    UsdGeom.SetStageMetersPerUnit(stage, 1.0)
    UsdPhysics.SetStageKilogramsPerUnit(stage, 1.0)
    stage.SetDefaultPrim(UsdGeom.Xform.Define(stage, root).GetPrim())
    return stage


def export_robot(model_path: Path, usd_path: Path, fixed_base: bool | None, solver: SolverSettings) -> None:
    """The physics scene is outside the default prim, so a stage that references the robot keeps its own."""
    if usd_path.suffix not in (".usd", ".usda", ".usdc"):
        raise ArgumentError(f"usd_path must end in .usd, .usda or .usdc, and {usd_path.name!r} does not.")
    if usd_path.is_dir():
        raise ArgumentError(f"{usd_path} cannot be written: it is a folder.")
    model = load_robot(model_path, Roles(), fixed_base=fixed_base).model
    root = f"/{Names('physics')(model_path.name.partition('.')[0])}"
    names = Names("joints")
    stage = _new_stage(root)
    with located(model_path):
        refuse_unsupported(model, FILE_FEATURES, "USD physics")
        mechanism = Mechanism(model)
        refuse_jointed_planes(mechanism)
        bodies = Bodies(stage, root, mechanism, names, solver)
        write_colliders(bodies, file_frictions(mechanism))
        _write_cameras(bodies)
    write_physics_scene(stage, "/physics", model.opt, solver)
    looks = Looks(stage, model, names, bodies.on_link, f"{usd_path.stem}_textures")
    try:
        usd_path.parent.mkdir(parents=True, exist_ok=True)
        looks.save_textures(usd_path.parent)
        with whole_file(usd_path) as partial:
            stage.GetRootLayer().Export(str(partial))
    except (OSError, Tf.ErrorException) as error:
        raise ArgumentError(f"{usd_path} cannot be written: {str(error).strip()}") from None


def _write_cameras(bodies: Bodies) -> None:
    """Each is fixed to its link, where it is at the reference pose."""
    model = bodies.mechanism.model
    rest = bodies.mechanism.rest
    cameras = ModelCameras(model)
    mocap = np.hstack([rest.mocap_pos, rest.mocap_quat])
    for i, body in enumerate(model.cam_bodyid):
        size = model.cam_resolution[i].tolist() if model.cam_resolution[i].min() > 1 else DEFAULT_IMAGE_SIZE
        view = cameras.view(model.camera(i).name, model.qpos0, mocap, *size)
        in_world = (view.T_world_cam[:3, 3], quaternion_of(view.T_world_cam[:3, :3]))
        link, pose = bodies.on_link(body, relative((rest.xpos[body], rest.xquat[body]), in_world))
        camera = UsdGeom.Camera.Define(bodies.stage, f"{link}/{bodies.names(model.camera(i).name)}")
        place(camera, pose)
        assign(camera.GetPrim(), lens(view))


class Written(NamedTuple):
    """Where a scene's parts are in its stage."""

    bodies: Bodies
    materials: list[Surface]
    tints: dict[int, str]
    puppets: dict[int, str]
    """For each body that is seen, the prim that holds its looks."""


def export_scene(
    mechanism: Mechanism, usd_path: Path, solver: SolverSettings, *, contacts: int, shadows: bool
) -> Written:
    """The stage that a driver loads, with room for that many contacts in all its environments.

    An environment holds physics alone, so cloning it is cheap. What cameras see is there once, apart from physics,
    and is posed for each frame. A frame is therefore never stale, and never shows another environment.
    """
    model = mechanism.model
    names = Names("joints")
    stage = _new_stage("/World")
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
    sun = UsdLux.DistantLight.Define(stage, SUN)
    _posable(sun)
    sun.CreateIntensityAttr(3000.0)
    UsdLux.ShadowAPI.Apply(sun.GetPrim()).CreateShadowEnableAttr(shadows)
    sky = UsdLux.DomeLight.Define(stage, "/World/sky")
    sky.CreateIntensityAttr(600.0)
    sky.CreateColorAttr(Gf.Vec3f(0.72, 0.8, 0.88))
    looks.save_textures(usd_path.parent)
    stage.GetRootLayer().Export(str(usd_path))
    return Written(bodies, materials, looks.tints, puppets)


def _posable(schema: Any) -> None:
    place(schema, ((0, 0, 0), IDENTITY))
