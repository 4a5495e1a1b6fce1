"""Putting objects, joints and robots somewhere else, in environment 0. `reset` undoes it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.engine._entities import ModelEntity
from strands_robots.engine._world import World
from strands_robots.simulation.results import Result, success


def move_object(
    world: World, name: str, position: Sequence[float] | None, orientation: Sequence[float] | None
) -> Result:
    """See `move_object`."""
    if position is None and orientation is None:
        raise ArgumentError("move_object needs a position, an orientation or both.")
    built = world.built()
    env = built.env_state(0)
    env.move_object(name, position, orientation)
    built.teleport(0, env)
    pose, _ = built.layout.free_coordinates(name, env.state)
    return success(f"Moved {name!r}.", {"position": pose[:3].tolist(), "orientation": pose[3:].tolist()})


def _named_model(world: World, name: object) -> ModelEntity | None:
    return world.models.get(name) if isinstance(name, str) else None


def _by_joint(
    world: World, label: str, values: object, robot_name: str | None
) -> tuple[ModelEntity | None, Mapping[str, float]]:
    """Whose joints bare names stand for, and the values by name. A scene's or an object's name does for a robot's."""
    if robot_name is None and isinstance(values, Mapping) and values:
        return None, values
    entity = _named_model(world, robot_name) or world.robot(robot_name)
    if isinstance(values, Mapping):
        return entity, values
    numbers = checks.vector(f"{label} (a mapping or a list)", values, len(entity.scalar_joints))
    return entity, {joint.name: number for joint, number in zip(entity.scalar_joints, numbers, strict=True)}


def _joints_set(label: str, changed: Mapping[ModelEntity, Mapping[str, float]], entity: ModelEntity | None) -> Result:
    prefixes = {owner: f"{owner.name}/" if len(changed) > 1 else "" for owner in changed}
    values = {prefixes[owner] + joint: value for owner, joints in changed.items() for joint, value in joints.items()}
    owners = " and ".join(repr(owner.name) for owner in changed or filter(None, [entity]))
    return success(f"Set {len(values)} joints of {owners}.", {label: values})


def set_joint_positions(world: World, positions: object, robot_name: str | None, hold: bool) -> Result:
    """See `set_joint_positions`."""
    holds = checks.flag("hold", hold)
    entity, by_joint = _by_joint(world, "positions", positions, robot_name)
    built = world.built()
    env = built.env_state(0, entity.name if entity else None)
    moved = env.move_joints(by_joint)
    if holds:
        env.hold(moved)
    built.teleport(0, env)
    return _joints_set("positions", moved, entity)


def set_joint_velocities(world: World, velocities: object, robot_name: str | None) -> Result:
    """See `set_joint_velocities`."""
    entity, by_joint = _by_joint(world, "velocities", velocities, robot_name)
    built = world.built()
    env = built.env_state(0, entity.name if entity else None)
    changed = env.set_joint_velocities(by_joint)
    built.teleport(0, env)
    return _joints_set("velocities", changed, entity)


def apply_keyframe(world: World, keyframe: str | int, robot_name: str | None) -> Result:
    """See `apply_keyframe`. A scene's name does for a robot's."""
    entity = _named_model(world, robot_name) or world.robot(robot_name)
    built = world.built()
    env = built.env_state(0)
    env.put_in_keyframe(entity, entity.model.keyframe(keyframe))
    built.teleport(0, env)
    return success(f"Put {entity.name!r} at the keyframe {keyframe!r}.")


def reset_envs(world: World, envs: object) -> Result:
    """See `reset_envs`."""
    given = checks.sequence("envs", envs)
    chosen = sorted({checks.integer("An environment", env, 0, world.num_envs - 1) for env in given})
    world.clock.require_alone("reset_envs")
    if chosen:
        world.reset(chosen)
    return success(f"Reset {len(chosen)} environments.", {"envs": chosen})
