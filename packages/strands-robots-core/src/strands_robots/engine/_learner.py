"""Copies of a world as a learner steps them: all at once, on arrays that may stay on the engine's device."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from strands_robots.engine._built_scene import BuiltScene
from strands_robots.engine._entities import ModelEntity
from strands_robots.engine._observations import RobotState, sensor_of
from strands_robots.engine._scene_state import SceneState
from strands_robots.simulation.env import ActionBatch


class Learner:
    """Every step has finite actions for all environments, and nothing is counted of them.

    `state` reads the scene as arrays of its `xp`, which the actions are too. A step does not wait for the engine: bring
    its `outcomes` to the host, and hand them to `built.finish_step`.
    """

    def __init__(self, built: BuiltScene, robot: ModelEntity, state: SceneState, controls: Any) -> None:
        self._built = built
        self._robot = robot
        self._span = built.layout.spans[robot.name]
        self.state = state
        self.controls = state.xp.asarray(np.tile(controls, (built.num_envs, 1)))
        self.outcomes: Any = None
        self._sensor = sensor = copy.copy(sensor_of(built, robot))
        # An index that is a list would be sent to the device each time.
        sensor.joint_qpos = state.xp.asarray(np.array(sensor.joint_qpos, dtype=int))
        sensor.joint_qvel = state.xp.asarray(np.array(sensor.joint_qvel, dtype=int))

    def start_step(self, actions: ActionBatch, substeps: int) -> None:
        """Write the actions, and advance every environment by this many physics steps."""
        xp = self.state.xp
        command = self._robot.actions.command(actions.keys)
        command.write_rows(self.controls[:, self._span.ctrl], command.clamp(actions.values, xp))
        self._built.physics.write_controls(self.controls)
        self.outcomes = self._built.start_step(substeps, xp)

    def observe(self) -> RobotState:
        """The robot in every environment, in new arrays."""
        qpos, qvel, _, _ = self.state.built.state()
        xp = self.state.xp
        return self._sensor.as_arrays(xp.copy(qpos[:, self._span.qpos]), xp.copy(qvel[:, self._span.qvel]))
