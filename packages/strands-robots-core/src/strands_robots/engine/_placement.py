"""Where a robot stands: out of the ground, clear of other things, and with its workspace on what is there."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.errors import ArgumentError
from strands_robots.core.rotations import Floats
from strands_robots.engine._elevation import Elevation
from strands_robots.engine._entities import Entity, ModelEntity, ModelObjectEntity
from strands_robots.engine._env_state import EnvState

if TYPE_CHECKING:
    from strands_robots.engine._world import World

_ABOVE_BASE = 0.05
"""In metres. A table whose top is higher than this above an arm's base is in its way, and is not its workspace."""


def seat(world: World, robot: ModelEntity, *, is_placed: bool) -> list[str]:
    """Before a robot is added, move it where that is plainly meant, and refuse it where it would be inside something.

    `is_placed` says whether the caller chose its position. Returns notes.
    """
    notes = _raise_out_of_ground(world, robot)
    neighbours = [entity for entity in world.entities.values() if _may_touch(entity, robot)]
    other_robots = [entity for entity in neighbours if entity.kind == "robot"]
    if other_robots and not is_placed and (found := _deepest(world, robot, other_robots)):
        edge = max(other.record.position[1] + other.radius for other in world.robots.values())
        robot.record.position[1] = round(edge + robot.radius, 2)
        notes.append(f"At the origin it would be inside {found[0]!r}, so it was put at y = {robot.record.position[1]}.")
        neighbours = [entity for entity in world.entities.values() if _may_touch(entity, robot)]
    if neighbours and (found := _deepest(world, robot, neighbours)):
        raise _inside(robot, *found, "Give it another position or keyframe.")
    return notes


def _raise_out_of_ground(world: World, robot: ModelEntity) -> list[str]:
    ground = world.elevation
    depth = robot.posture(robot.start, ground).buried
    if not robot.base:
        depth = _depth_in_ground(robot, robot.start.qpos, ground)
        if not robot.is_too_deep(depth):
            return []
        if abs(robot.record.position[2] + robot.model.footing.height) > 1e-9:
            raise _inside(robot, "ground", depth, "Give it another position or keyframe.")
        robot.record.position[2] += depth
    return [f"It would start {depth:.3g} m deep in the ground, so it was raised by that."] if depth else []


def seat_object(world: World, loose: ModelObjectEntity, *, is_placed: bool) -> list[str]:
    """A file's origin may be anywhere in it. Put an object with no position on the ground, and say if one is in it."""
    if not (loose.base and world.elevation.exists):
        return []
    depth = _depth_in_ground(loose, loose.start.qpos, world.elevation)
    resting = loose.record.position[2] + depth
    if not is_placed and np.isfinite(depth):
        loose.record.position[2] = resting
    elif loose.is_too_deep(depth):
        return [f"It starts {depth:.3g} m deep in the ground, which will throw it out. At z = {resting:.4g} it rests."]
    return []


def _depth_in_ground(entity: ModelEntity, qpos: Floats, ground: Elevation) -> float:
    """How deep a fixed robot or an object is in the ground under its origin, in metres."""
    if not ground.exists or entity.model.floors:
        return 0.0
    x, y, z = entity.record.position
    down = rotations.unrotate(entity.record.orientation, [0, 0, -1])
    return float(ground.height(x, y)) - z + entity.model.depth(qpos, down)


def require_clear(robot: ModelEntity, env: EnvState, ignored: Collection[str], cure: str) -> None:
    """Raise if in this state a part of the robot that can move is deep in the ground or in another entity."""
    qpos = env.state.qpos[env.layout.spans[robot.name].qpos]
    if not robot.base and robot.is_too_deep(depth := _depth_in_ground(robot, qpos, env.layout.elevation)):
        raise _inside(robot, "ground", depth, cure)
    if found := _deepest_in(robot, env, ignored):
        raise _inside(robot, *found, cure)


def _inside(robot: ModelEntity, other: str, depth: float, cure: str) -> ArgumentError:
    return ArgumentError(f"The robot {robot.name!r} would start {1e3 * depth:.0f} mm inside {other!r}. {cure}")


def _may_touch(entity: Entity, robot: ModelEntity) -> bool:
    """Compiling a model is slow, so those that are plainly too far are left out. The ground moves things only in z."""
    if not isinstance(entity, ModelEntity):
        return True
    apart = np.linalg.norm(np.subtract(entity.record.position, robot.record.position)[:2])
    return bool(apart < entity.radius + robot.radius)


def _deepest(world: World, robot: ModelEntity, others: list[Entity]) -> tuple[str, float] | None:
    _, layout = world.compile([*others, robot])
    return _deepest_in(robot, EnvState.initial(layout))


def _deepest_in(robot: ModelEntity, env: EnvState, ignored: Collection[str] = ()) -> tuple[str, float] | None:
    from strands_robots.engine.loader import PenetrationFinder

    layout = env.layout
    owners = [
        None if owner in ignored or (owner == robot.name and not layout.can_move(body)) else owner
        for owner, body in zip(layout.geom_owners, layout.geom_bodies, strict=True)
    ]
    finder = PenetrationFinder(layout.model, owners)
    found = finder.find(env.state.qpos, env.state.mocap, [robot.name], robot.slack)
    overlaps = [(str(owners[other]), depth) for (_, other), depth in found]
    return max(overlaps, key=lambda overlap: overlap[1], default=None)


def workspace_height(world: World, robot: ModelEntity) -> float:
    """The z of the fixed surface that the middle of an arm's workspace lies on."""
    if robot.name not in world.workspace_heights:
        world.workspace_heights[robot.name] = _find_workspace_height(world, robot)
    return world.workspace_heights[robot.name]


def require_workspace_in_reach(world: World, robot: ModelEntity) -> None:
    """Raise if an arm is so far above what its workspace lies on that no pose could touch that."""
    drop = robot.record.position[2] - workspace_height(world, robot)
    if not robot.base and drop > robot.model.reach:
        raise ArgumentError(
            f"The workspace of {robot.name!r} lies {drop:.3g} m below its base, which is out of its reach. "
            "Give it a table, or a position on the floor."
        )


def _find_workspace_height(world: World, robot: ModelEntity) -> float:
    from strands_robots.engine.loader import surface_below

    ahead, aside, _ = robot.model.roles.workspace or (0.0, 0.0, 0.0)
    x, y, z = rotations.rotate(robot.record.orientation, [ahead, aside, 0]) + robot.record.position
    ground = float(world.elevation.height(x, y))
    supports = [entity for entity in world.entities.values() if _may_support(entity)]
    if not (supports and robot.model.roles.workspace):
        return ground
    scene, layout = world.compile(supports)
    top = surface_below(scene.model, ~layout.ground, [x, y, z + _ABOVE_BASE])
    return ground if top is None or (world.elevation.exists and top < ground) else top


def _may_support(entity: Entity) -> bool:
    if entity.item:
        return entity.item.is_static and entity.item.collides and not entity.is_in_workspace
    return entity.kind == "scene"
