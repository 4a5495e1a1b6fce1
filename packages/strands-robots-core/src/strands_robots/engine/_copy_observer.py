"""Observes the copies of a world."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from strands_robots.engine._built_scene import BuiltScene
from strands_robots.engine._entities import ModelEntity
from strands_robots.engine._noise import Noise
from strands_robots.engine._observations import observe, observe_states
from strands_robots.engine._scene_state import SceneState
from strands_robots.engine._world import World
from strands_robots.policies import Observation


class CopyObserver:
    """A robot's sensors in every copy, each with its episode's noise."""

    def __init__(
        self, world: World, robot: ModelEntity, built: BuiltScene, state_of: Callable[[int], SceneState]
    ) -> None:
        self._world = world
        self._robot = robot
        self._built = built
        self._state_of = state_of
        self._cameras = world.cameras_of(robot)
        self._noise: dict[int, Noise] = {}

    def begin(self, env: int, seed: int | None) -> None:
        """An episode with this seed starts in an environment."""
        if self._world.noise:
            self._noise[env] = self._world.noise.for_episode(seed)

    def observe(self, env: int, images: bool) -> Observation:
        """One environment's observation."""
        return observe(self._state_of(env), self._robot, self._cameras if images else {}, self._noise.get(env))

    def observe_batch(self, envs: Any, images: bool) -> dict[str, Any]:
        """The same as arrays, with a row for each of `envs`."""
        if not self._noise and not (images and self._cameras):
            return observe_states(self._built, self._robot, envs)
        each = [self.observe(env, images) for env in envs.tolist()]
        return {key: np.array([observation[key] for observation in each]) for key in each[0]}
