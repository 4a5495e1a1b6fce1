"""Observes a robot's joints and base: as a dict for one environment, or as arrays for many."""

from __future__ import annotations

from typing import Any, NamedTuple

from numpy.typing import NDArray

from strands_robots.core.robots import BASE_KEYS
from strands_robots.engine._built_scene import BuiltScene
from strands_robots.engine._entities import Entity
from strands_robots.engine._noise import Noise


class RobotState(NamedTuple):
    """What is observed of an entity, with a row for each environment. With a fixed base, those have no columns."""

    joint_pos: Any
    joint_vel: Any
    base_pos: Any
    base_quat: Any
    base_lin_vel: Any
    """In the world frame."""
    base_ang_vel: Any
    """In the base's own frame."""


class StateSensor:
    """Which of an entity's own coordinates are observed, and under which keys."""

    def __init__(self, entity: Entity) -> None:
        self.joint_qpos = [joint.qpos for joint in entity.scalar_joints]
        self.joint_qvel = [joint.qvel for joint in entity.scalar_joints]
        self.joint_keys = [(joint.name, f"{joint.name}.vel") for joint in entity.scalar_joints]
        self._joints = list(zip(self.joint_keys, self.joint_qpos, self.joint_qvel, strict=True))
        base = entity.base
        self._floats = base is not None
        self.base_qpos = slice(base.qpos, base.qpos + 7) if base else slice(0, 0)
        self.base_qvel = slice(base.qvel, base.qvel + 6) if base else slice(0, 0)

    def _base(self, qpos: Any, qvel: Any) -> tuple[Any, Any, Any, Any]:
        pose = qpos[self.base_qpos]
        velocity = qvel[self.base_qvel]
        return pose[:3], pose[3:], velocity[:3], velocity[3:]

    def by_key(self, qpos: Any, qvel: Any) -> dict[str, Any]:
        """From lists, or from arrays whose first axis is the coordinate."""
        observation = {}
        for (position_key, velocity_key), position, velocity in self._joints:
            observation[position_key] = qpos[position]
            observation[velocity_key] = qvel[velocity]
        if self._floats:
            observation.update(zip(BASE_KEYS, self._base(qpos, qvel), strict=True))
        return observation

    def as_arrays(self, qpos: Any, qvel: Any) -> RobotState:
        """From arrays or tensors whose first axis is the environment."""
        base = (part.T for part in self._base(qpos.T, qvel.T))
        return RobotState(qpos[:, self.joint_qpos], qvel[:, self.joint_qvel], *base)


def sensor_of(built: BuiltScene, entity: Entity) -> StateSensor:
    """It is kept until the next build."""
    sensor: StateSensor | None = built.cache.get(entity)
    if sensor is None:
        sensor = built.cache[entity] = StateSensor(entity)
    return sensor


def observe_state(built: BuiltScene, entity: Entity, env: int = 0, noise: Noise | None = None) -> dict[str, Any]:
    """An entity's joints and base in one environment, as floats and lists."""
    state = built.state()
    span = built.layout.spans[entity.name]
    sensor = sensor_of(built, entity)
    observation = sensor.by_key(state.qpos[env, span.qpos].tolist(), state.qvel[env, span.qvel].tolist())
    if noise:
        noise.disturb_joints(observation, sensor.joint_keys)
    return observation


def observe_states(built: BuiltScene, entity: Entity, envs: Any, noise: Noise | None = None) -> dict[str, NDArray[Any]]:
    """The same as new arrays, with a row for each of `envs`."""
    state = built.state()
    span = built.layout.spans[entity.name]
    sensor = sensor_of(built, entity)
    columns = sensor.by_key(state.qpos[envs, span.qpos].T.astype(float), state.qvel[envs, span.qvel].T.astype(float))
    if noise:
        noise.disturb_joints(columns, sensor.joint_keys)
    return {key: values.T for key, values in columns.items()}
