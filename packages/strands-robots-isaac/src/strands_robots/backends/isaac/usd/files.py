"""A robot, or a whole world, as a file for other programs."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pxr import Gf, Tf, UsdGeom, UsdRender

from strands_robots.backends.isaac.limits import FILE_FEATURES, NEAR_FEATURES, refuse_jointed_floors, undrawn_effects
from strands_robots.backends.isaac.usd.bodies import Bodies
from strands_robots.backends.isaac.usd.colliders import write_colliders
from strands_robots.backends.isaac.usd.friction import file_frictions, scene_frictions
from strands_robots.backends.isaac.usd.lights import define_ambient, define_light, light_pose, shining_lights
from strands_robots.backends.isaac.usd.looks import Looks, lens
from strands_robots.backends.isaac.usd.prims import Names, assign, new_stage, place
from strands_robots.backends.isaac.usd.scene import write_physics_scene
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError
from strands_robots.core.files import whole_file
from strands_robots.core.robots import Roles
from strands_robots.engine.features import approximated, refuse_unsupported, used
from strands_robots.engine.frozen import FrozenWorld, MountedCamera, own_cameras
from strands_robots.engine.loader import load_robot
from strands_robots.engine.loader.inspection import quaternion_of
from strands_robots.engine.loader.lights import LightPoses
from strands_robots.engine.translation import Actuation, Mechanism, Pose, SolverSettings, relative

logger = logging.getLogger(__name__)

_CAMERA_SIZES = "/Render"


def _check_path(usd_path: Path) -> None:
    if usd_path.suffix not in (".usd", ".usda", ".usdc"):
        raise ArgumentError(f"usd_path must end in .usd, .usda or .usdc, and {usd_path.name!r} does not.")
    if usd_path.is_dir():
        raise ArgumentError(f"{usd_path} cannot be written: it is a folder.")


def export_robot(model_path: Path, usd_path: Path, fixed_base: bool | None, solver: SolverSettings) -> list[str]:
    """At its reference pose. Returns what the file leaves out."""
    _check_path(usd_path)
    robot = load_robot(model_path, Roles(), fixed_base=fixed_base)
    model = robot.model
    root = f"/{Names('physics', _CAMERA_SIZES[1:])(model_path.name.partition('.')[0])}"
    with located(model_path):
        mechanism = _mechanism(model, FILE_FEATURES)
        bodies = Bodies(new_stage(root), root, mechanism, Names("joints"), solver)
        write_colliders(bodies, file_frictions(mechanism))
        _write_cameras(bodies, (mechanism.rest.xpos, mechanism.rest.xquat), own_cameras(model))
    _save(bodies, usd_path, solver)
    for note in robot.notes:
        logger.warning("%s: %s", model_path.name, note)
    return _logged(usd_path, list(_left_out_of_model(model)))


def export_world(world: FrozenWorld, usd_path: Path, solver: SolverSettings) -> list[str]:
    """Returns what the file leaves out."""
    _check_path(usd_path)
    mechanism = _mechanism(world.model, {*FILE_FEATURES, *NEAR_FEATURES})
    bodies = Bodies(new_stage("/World"), "/World", mechanism, Names("joints"), solver, world)
    write_colliders(bodies, scene_frictions(mechanism))
    _write_cameras(bodies, world.poses, world.cameras)
    _write_lights(bodies, world.poses)
    _save(bodies, usd_path, solver)
    return _logged(usd_path, [*_left_out_of_model(world.model), *_left_out_of_moment(world, bodies.actuation)])


def _logged(usd_path: Path, left_out: list[str]) -> list[str]:
    if left_out:
        logger.warning("%s leaves out %s.", usd_path.name, "; ".join(left_out))
    return left_out


def _mechanism(model: Any, features: Collection[str]) -> Mechanism:
    refuse_unsupported(model, features, "USD physics")
    mechanism = Mechanism(model)
    refuse_jointed_floors(mechanism)
    return mechanism


def _left_out_of_model(model: Any) -> Iterator[str]:
    yield from approximated(model, FILE_FEATURES)
    for feature, words in used(model, NEAR_FEATURES).items():
        yield f"{words} as MJCF has it: {NEAR_FEATURES[feature]}"
    yield from undrawn_effects(model)
    if model.light_mode.any() or model.cam_mode.any():
        yield "the tracking of lights and cameras"


def _left_out_of_moment(world: FrozenWorld, actuation: Actuation) -> Iterator[str]:
    if world.state.qvel.any():
        yield "the velocities"
    if world.wrenches.any():
        yield "the forces of apply_force"
    if np.any(actuation.commands(world.controls[None]).get("effort", 0)):
        yield "the motors' present efforts"


def _save(bodies: Bodies, usd_path: Path, solver: SolverSettings) -> None:
    """With its looks and sites.

    The physics scene is outside the default prim, so a stage that references the file keeps its own.
    """
    stage = bodies.stage
    model = bodies.mechanism.model
    write_physics_scene(stage, "/physics", model.opt, solver)
    looks = Looks(stage, model, bodies.names, bodies.on_link, f"{usd_path.stem}_textures")
    _write_sites(bodies)
    try:
        usd_path.parent.mkdir(parents=True, exist_ok=True)
        looks.save_textures(usd_path.parent)
        with whole_file(usd_path) as partial:
            stage.GetRootLayer().Export(str(partial))
    except (OSError, Tf.ErrorException) as error:
        raise ArgumentError(f"{usd_path} cannot be written: {str(error).strip()}") from None


def _write_sites(bodies: Bodies) -> None:
    model = bodies.mechanism.model
    for site in map(model.site, range(model.nsite)):
        link, pose = bodies.on_link(site.bodyid[0], (site.pos, site.quat))
        place(UsdGeom.Xform.Define(bodies.stage, f"{link}/{bodies.names(site.name or 'site')}"), pose)


def _mount(bodies: Bodies, poses: tuple[Any, Any], body: int, name: str, in_world: Pose) -> tuple[str, Pose]:
    """A new path under the link that carries a body, and a pose in that link's frame. `poses` are the bodies'."""
    positions, orientations = poses
    link, pose = bodies.on_link(body, relative((positions[body], orientations[body]), in_world))
    return f"{link}/{bodies.names(name)}", pose


def _write_cameras(bodies: Bodies, poses: tuple[Any, Any], cameras: Iterable[MountedCamera]) -> None:
    """A USD camera has no size in pixels. That goes in a render product of the same name."""
    for name, body, view in cameras:
        in_world = (view.T_world_cam[:3, 3], quaternion_of(view.T_world_cam[:3, :3]))
        path, pose = _mount(bodies, poses, body, name, in_world)
        camera = UsdGeom.Camera.Define(bodies.stage, path)
        place(camera, pose)
        assign(camera.GetPrim(), lens(view))
        UsdGeom.Scope.Define(bodies.stage, _CAMERA_SIZES)
        product = UsdRender.Product.Define(bodies.stage, f"{_CAMERA_SIZES}/{camera.GetPrim().GetName()}")
        product.CreateCameraRel().SetTargets([path])
        product.CreateResolutionAttr(Gf.Vec2i(view.width, view.height))


def _write_lights(bodies: Bodies, poses: tuple[Any, Any]) -> None:
    model = bodies.mechanism.model
    positions, directions = LightPoses(model).at(*poses, model.light_dir)
    for light in shining_lights(model):
        in_world = light_pose(positions[light], directions[light])
        path, pose = _mount(bodies, poses, model.light_bodyid[light], model.light(light).name or "light", in_world)
        place(define_light(bodies.stage, path, model, light, shadows=True), pose)
    define_ambient(bodies.stage, f"{bodies.root}/{bodies.names('ambient')}", model)
