"""Entities' states as a dataset stores them for the start of each episode, and putting them back for a replay."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from strands_robots.engine._built_scene import BuiltScene
from strands_robots.engine._entities import Entity
from strands_robots.engine._env_state import EnvState
from strands_robots.simulation.datasets import BASE_COLUMNS, POSE_COLUMNS, columns_of
from strands_robots.simulation.physics import State, stack_states

EntityState = dict[str, Any]
"""An entity's own part of each field of a `State`."""


def _parts(env: EnvState, entity: str) -> list[Any]:
    return [array[part] for array, part in zip(env.state, env.layout.spans[entity], strict=False)]


def object_columns(entity: Entity) -> list[str]:
    """An object's columns in a dataset's environment state: its pose, and then its joints."""
    pose = [f"{entity.name}.{part}" for part in columns_of(POSE_COLUMNS)]
    return [*pose, *(f"{entity.name}/{joint.name}" for joint in entity.scalar_joints)]


def entity_states(built: BuiltScene) -> dict[str, EntityState]:
    """Environment 0's state by entity, as JSON values."""
    env = built.env_state(0)
    return {
        name: {field: part.tolist() for field, part in zip(State._fields, _parts(env, name), strict=True)}
        for name in built.layout.entities
    }


def restore_entities(built: BuiltScene, states: Mapping[str, EntityState]) -> list[str]:
    """Put back, in environment 0, those that are here with the same shape. Returns their names."""
    env = built.env_state(0)
    restored = []
    for name in sorted(states.keys() & built.layout.entities.keys()):
        parts = _parts(env, name)
        values = [np.ravel(states[name][field]) for field in State._fields]
        if [part.size for part in parts] == [value.size for value in values]:
            restored.append(name)
            for part, value in zip(parts, values, strict=True):
                part[...] = value.reshape(part.shape)
    built.restart([0], stack_states([env.state]), env.controls, built.wrenches[0].copy())
    return restored


def states_in_row(built: BuiltScene, robot: Entity, row: Mapping[str, float]) -> dict[str, EntityState]:
    """Those of the robot and the objects that a dataset's row gives in full. It has no joint velocities."""
    present = entity_states(built)
    states = {name: _object_in(row, built.layout.entities[name], present[name]) for name in built.layout.objects}
    states[robot.name] = _robot_in(row, robot, present[robot.name])
    return {name: state for name, state in states.items() if state}


def _values(row: Mapping[str, float], columns: Iterable[str]) -> list[float] | None:
    names = list(columns)
    return [row[name] for name in names] if all(name in row for name in names) else None


def _object_in(row: Mapping[str, float], entity: Entity, present: EntityState) -> EntityState | None:
    values = _values(row, object_columns(entity))
    if values is None:
        return None
    pose = values[:7]
    qpos = np.array(present["qpos"])
    qpos[[joint.qpos for joint in entity.scalar_joints]] = values[7:]
    if entity.base:
        qpos[:7] = pose
    mocap = present["mocap"] if entity.base else pose
    return present | {"qpos": qpos, "qvel": np.zeros(len(present["qvel"])), "mocap": mocap}


def _robot_in(row: Mapping[str, float], robot: Entity, present: EntityState) -> EntityState | None:
    positions = _values(row, (joint.name for joint in robot.scalar_joints))
    motion = _values(row, columns_of(BASE_COLUMNS) if robot.base else ())
    if not row or positions is None or motion is None:
        return None
    qpos = np.array(present["qpos"])
    qvel = np.zeros(len(present["qvel"]))
    qpos[[joint.qpos for joint in robot.scalar_joints]] = positions
    if base := robot.base:
        qpos[base.qpos : base.qpos + 7] = motion[:7]
        qvel[base.qvel : base.qvel + 6] = motion[7:]
    return present | {"qpos": qpos, "qvel": qvel}
