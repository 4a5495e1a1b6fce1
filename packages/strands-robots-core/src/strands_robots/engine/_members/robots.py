"""Reading robots' and scenes' files, and adding, describing and removing what they hold."""

from __future__ import annotations

import logging
import re
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.core.robots import RobotDescription, Roles
from strands_robots.engine._entities import ModelEntity
from strands_robots.engine._members.cameras import add_own as add_own_cameras
from strands_robots.engine._recorder import require_no_recording
from strands_robots.engine._world import World
from strands_robots.simulation import entities
from strands_robots.simulation.model_registry import RobotEntry, find_robot
from strands_robots.simulation.models import SimRobot
from strands_robots.simulation.results import Result, success

logger = logging.getLogger(__name__)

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
    model = load_robot(entry.path, entry.roles, fixed_base=entry.fixed_base if fixed is None else fixed)
    record = SimRobot(name, str(entry.path), place, turn, data_config=config, namespace=f"{name}/")
    return ModelEntity("robot", record, model, model.keyframe(keyframe))


def read_scene(scene_path: object) -> ModelEntity:
    """A scene with actuators is a robot, named after the file's model. It is slow, and needs no lock."""
    from strands_robots.engine.loader import load_robot

    path = checks.path("scene_path", scene_path).absolute()
    model = load_robot(path, Roles(), as_scene=True)
    name = re.sub(r"[^\w-]+", "_", model.spec.modelname.removesuffix(" scene")) if model.actuators else _SCENE_NAME
    if name in ("", *entities.RESERVED_NAMES):
        name = "robot"
    record = SimRobot(name, str(path), namespace=f"{name}/")
    return ModelEntity("robot" if model.actuators else "scene", record, model, model.keyframe(None))


def add_robot(world: World, robot: ModelEntity) -> Result:
    """See `add_robot`."""
    facts = _add(world, "add_robot", robot)
    added = f"Added the robot {robot.name!r}. Its action keys: {', '.join(robot.actions.keys) or 'none'}."
    return success(" ".join([added, *facts["notes"]]), facts)


def add_scene(world: World, scene: ModelEntity) -> Result:
    """Put a scene around the robots and the objects that are there."""
    world.require_free_name(scene.name)
    if scene.model.has_floor and world.record.terrain:
        raise ArgumentError("The scene has its own floor, so the world cannot have a terrain too.")
    facts = _add(world, "load_scene", scene)
    robots = list(world.robots)
    text = f"Loaded {scene.record.urdf_path}. Robots: {', '.join(robots) or 'none'}."
    return success(text, facts | {"robots": robots})


def _add(world: World, call: str, entity: ModelEntity) -> dict[str, Any]:
    world.require_free_name(entity.name)
    if clash := next((camera for camera in world.record.cameras if camera in entity.joints), None):
        raise ArgumentError(f"The camera {clash!r} would hide this robot's joint of that name. Rename it.")
    _require_changeable(world, call, entity, [*world.models.values(), entity])
    world.add(call, entity)
    cameras = add_own_cameras(world, entity)
    notes = list(entity.model.notes)
    if world.conflicts:
        differences = (f"{option} is {c['used']}, of {c['wanted']}" for option, c in world.conflicts.items())
        notes.append(f"The robots' solver options differ: {'; '.join(differences)}.")
    for note in notes:
        logger.warning("%s: %s", entity.name, note)
    return {
        "name": entity.name,
        "model_path": entity.record.urdf_path,
        "joints": list(entity.joints),
        "action_keys": list(entity.actions.keys),
        "floating_base": entity.base is not None,
        "cameras": cameras,
        "timestep": world.record.timestep,
        "option_conflicts": dict(world.conflicts),
        "notes": notes,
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
    return RobotDescription(
        name=robot.name,
        actuators=tuple(robot.actions.actuators.values()),
        joint_limits={joint.name: joint.limits for joint in robot.scalar_joints if joint.limits},
        joints=tuple(joint.name for joint in robot.scalar_joints),
        ball_joints=robot.ball_positions(robot.start.qpos),
        floating_base=robot.base is not None,
        cameras={key: (camera.height, camera.width) for key, camera in world.cameras_of(robot).items()},
        drives=dict(robot.actions.gains),
        timestep=world.record.timestep,
        data_config=robot.record.data_config,
        model_path=robot.record.urdf_path,
        position=(x, y, z),
        orientation=(qw, qx, qy, qz),
        roles=robot.model.roles,
    )
