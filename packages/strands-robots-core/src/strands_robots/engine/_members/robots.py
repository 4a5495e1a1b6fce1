"""Reading robots' and scenes' files, and adding, describing and removing what they hold."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from strands_robots.core import checks, rotations
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.core.robots import RobotDescription
from strands_robots.engine._entities import ModelEntity
from strands_robots.engine._members.cameras import add_own as add_own_cameras
from strands_robots.engine._placement import seat, workspace_height
from strands_robots.engine._recorder import require_no_recording
from strands_robots.engine._world import World
from strands_robots.simulation import entities
from strands_robots.simulation.model_registry import RobotEntry, find_robot
from strands_robots.simulation.models import SimRobot, SimWorld
from strands_robots.simulation.results import Result, success
from strands_robots.simulation.views import STANDARD_VIEWS, is_standard_view

_SCENE_NAME = "scene"


def read_robot(
    name: str,
    urdf_path: object,
    data_config: object,
    position: object,
    orientation: object,
    keyframe: str | int | None,
    fixed_base: object,
) -> ModelEntity:
    """The robot that the arguments of `add_robot` ask for. It is slow, and needs no lock."""
    from strands_robots.engine.loader import load_robot

    config = checks.optional(checks.name, "data_config", data_config)
    path = checks.optional(checks.path, "urdf_path", urdf_path)
    fixed = checks.optional(checks.flag, "fixed_base", fixed_base)
    place = entities.place("position", position)
    turn = entities.turn("orientation", orientation)
    entry = RobotEntry(path.absolute()) if path else find_robot(config or name)
    fixed = entry.fixed_base if fixed is None else fixed
    model = load_robot(entry.path, entry.roles, fixed_base=fixed, scene=entry.scene)
    record = SimRobot(name, str(entry.path), data_config=config, namespace=f"{name}/")
    robot = ModelEntity("robot", record, model, model.keyframe(keyframe))
    robot.place(place, turn)
    return robot


def read_scene(scene_path: object, robot: str | None = None) -> ModelEntity:
    """A scene that holds a robot is named after the file's model. It is slow, and needs no lock.

    `robot` is a benchmark's, the only one that its scene may hold.
    """
    from strands_robots.engine.loader import load_scene, scene_name

    path = checks.path("scene_path", scene_path).absolute()
    model = load_scene(path, robot)
    name = scene_name(model.spec) if model.actuators else _SCENE_NAME
    if name in ("", *entities.RESERVED_NAMES):
        name = "robot"
    record = SimRobot(name, str(path), namespace=f"{name}/")
    return ModelEntity("robot" if model.actuators else "scene", record, model, model.keyframe(None))


def add_robot(world: World, robot: ModelEntity, *, is_placed: bool) -> Result:
    """See `add_robot`. `is_placed` says whether the caller chose its position."""
    world.require_free_name(robot.name)
    robot.model.notes.extend(seat(world, robot, is_placed=is_placed))
    facts = add_model(world, "add_robot", robot)
    added = f"Added the robot {robot.name!r}. Its action keys: {', '.join(robot.actions.keys) or 'none'}."
    return success(with_remarks(added, facts), facts)


def add_scene(world: World, scene: ModelEntity) -> Result:
    """Put a scene around the robots and the objects that are there. A gravity that it states becomes the world's."""
    world.require_free_name(scene.name)
    if scene.model.floors and world.record.terrain:
        raise ArgumentError("The scene has its own floor, so the world cannot have a terrain too.")
    facts = add_model(world, "load_scene", scene, own_gravity=True)
    robots = list(world.robots)
    text = f"Loaded {scene.record.urdf_path}. Robots: {', '.join(robots) or 'none'}."
    return success(with_remarks(text, facts), facts | {"robots": robots})


def stage_scene(world: World, scene: ModelEntity) -> Callable[[World], None]:
    """Add a benchmark's scene. Returns what takes it out again."""
    gravity = world.record.gravity
    add_scene(world, scene)

    def take_out(world: World) -> None:
        if world.models.get(scene.name) is scene:
            remove(world, scene)
            if _states_gravity(scene):
                world.record.gravity = gravity

    return take_out


def move_robot(
    world: World, name: str, position: Sequence[float] | None, orientation: Sequence[float] | None
) -> Callable[[World], None]:
    """Stand a robot somewhere else from the next reset on. None keeps that part. Returns what puts it back."""
    robot = world.robot(name)
    if robot.model.floors or robot.model.furniture:
        raise ArgumentError(f"The robot {name!r} is a part of its scene, so it stays where that file has it.")
    record = robot.record
    before = record.position, record.orientation
    footing = rotations.rotate(record.orientation, [0, 0, robot.model.footing.height]) + record.position
    world.edit("move_robot", name)
    robot.place(position or footing.tolist(), orientation or record.orientation)

    def put_back(world: World) -> None:
        world.edit("move_robot", name)
        record.position, record.orientation = before

    return put_back


def _states_gravity(entity: ModelEntity) -> bool:
    return list(entity.model.gravity) != SimWorld().gravity


def with_remarks(text: str, facts: Mapping[str, Any]) -> str:
    """A result's text, followed by a file's notes and what of it is unused."""
    return " ".join([text, *remarks(facts["notes"], facts["unused"])])


def remarks(notes: Sequence[str], unused: Sequence[str]) -> list[str]:
    """The notes, and a sentence on what is unused."""
    return [*notes, f"Not used: {', '.join(unused)}."] if unused else list(notes)


def add_model(world: World, call: str, entity: ModelEntity, *, own_gravity: bool = False) -> dict[str, Any]:
    """Add what a file brought, and return the facts of it. With `own_gravity`, one that it states is the world's."""
    world.require_free_name(entity.name)
    observed = entity.joints if entity.kind == "robot" else {}
    if clash := next((camera for camera in world.record.cameras if camera in observed), None):
        raise ArgumentError(f"The camera {clash!r} would hide this robot's joint of that name. Rename it.")
    _require_changeable(world, call, entity, [*world.models.values(), entity])
    world.add(call, entity)
    cameras = add_own_cameras(world, entity)
    notes = list(entity.model.notes)
    if _states_gravity(entity) and own_gravity:
        world.record.gravity = list(entity.model.gravity)
    elif _states_gravity(entity) and not np.allclose(entity.model.gravity, world.record.gravity, rtol=0.01):
        notes.append(
            f"The file's gravity is {list(entity.model.gravity)}, and the world's {world.record.gravity} applies. "
            "If the file is in other units, call set_gravity, or use load_scene."
        )
    if world.conflicts and entity.kind != "object":
        differences = (f"{option} is {c['used']}, of {c['wanted']}" for option, c in world.conflicts.items())
        notes.append(f"The robots' solver options differ: {'; '.join(differences)}.")
    # Nobody sees the result for what a spec adds. Nearly every robot has an unused light, so that is not logged.
    world.log_notes(entity.name, notes if call == "add_robot" else remarks(notes, entity.model.unused))
    return {
        "name": entity.name,
        "model_path": entity.record.urdf_path,
        "position": list(entity.record.position),
        "joints": list(entity.record.joint_names),
        "action_keys": list(entity.actions.keys),
        "floating_base": entity.base is not None,
        "cameras": cameras,
        "timestep": world.record.timestep,
        "option_conflicts": dict(world.conflicts),
        "notes": notes,
        "unused": list(entity.model.unused),
    }


def remove(world: World, entity: ModelEntity) -> list[str]:
    """Remove a robot or a scene, if it is still there, and end its rollout. Returns its cameras' names."""
    if world.models.get(entity.name) is not entity:
        return []
    others = [other for other in world.models.values() if other is not entity]
    _require_changeable(world, "remove_robot", entity, others)
    cameras = world.remove("remove_robot", entity.name)
    world.clock.abort(StateError(f"The robot {entity.name!r} was removed."), entity.name)
    return cameras


def _require_changeable(world: World, call: str, entity: ModelEntity, models_after: list[ModelEntity]) -> None:
    if entity.kind == "robot":
        require_no_recording(world, call)
    running = [claim.robot.name for claim in world.clock.claims if claim.robot.name != entity.name]
    if running and world.solver_options(models_after)[0]["timestep"] != world.record.timestep:
        raise StateError(
            f"{call}({entity.name!r}) would change the timestep under the rollout on {running[0]!r}. "
            "Stop that first, or give create_world a timestep."
        )


def describe(world: World, robot: ModelEntity) -> RobotDescription:
    """See `describe_robot`."""
    x, y, z = robot.record.position
    qw, qx, qy, qz = robot.record.orientation
    gx, gy, gz = world.record.gravity
    description = RobotDescription(
        name=robot.name,
        actuators=tuple(robot.actions.actuators.values()),
        joint_limits={joint.name: joint.limits for joint in robot.scalar_joints if joint.limits},
        joints=tuple(joint.name for joint in robot.scalar_joints),
        slide_joints=frozenset(joint.name for joint in robot.scalar_joints if not joint.turns),
        ball_joints=robot.ball_positions(robot.start.qpos),
        floating_base=robot.base is not None,
        cameras={key: (camera.height, camera.width) for key, camera in world.cameras_of(robot).items()},
        drives=dict(robot.actions.gains),
        timestep=world.record.timestep,
        gravity=(gx, gy, gz),
        data_config=robot.record.data_config,
        model_path=robot.record.urdf_path,
        position=(x, y, z),
        orientation=(qw, qx, qy, qz),
        roles=robot.model.roles,
        tool_chain=robot.model.tool_chain,
        tool_chains=robot.model.tool_chains,
        hand=robot.model.hand,
        workspace_height=workspace_height(world, robot),
        ground=world.elevation if world.elevation.exists else None,
    )
    named = [world.record.cameras[name] for name in STANDARD_VIEWS if name in world.record.cameras]
    standard = frozenset(camera.name for camera in named if is_standard_view(camera, description))
    return dataclasses.replace(description, standard_cameras=standard) if standard else description
