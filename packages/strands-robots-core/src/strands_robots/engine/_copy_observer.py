"""Observes the copies of a world."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from strands_robots.engine._built_scene import BuiltScene
from strands_robots.engine._camera_rig import CameraRig
from strands_robots.engine._darkroom import Shot, darkroom_of
from strands_robots.engine._entities import ModelEntity
from strands_robots.engine._noise import Noise
from strands_robots.engine._observations import observe_state
from strands_robots.engine._scene_state import SceneState
from strands_robots.engine._world import World
from strands_robots.policies import Observation
from strands_robots.simulation.env import EpisodeStart


class CopyObserver:
    """A robot's sensors in every copy, each with its episode's noise."""

    def __init__(
        self, world: World, robot: ModelEntity, built: BuiltScene, state_of: Callable[[int], SceneState]
    ) -> None:
        self._world = world
        self._source = world.built()
        self._robot = robot
        self._built = built
        self._state_of = state_of
        self._cameras = world.cameras_of(robot)
        self._noise: dict[int, Noise] = {}
        self.starts: dict[int, EpisodeStart] = {}
        """Each environment's latest, whose variations its images have."""

    @functools.cached_property
    def _rig(self) -> CameraRig:
        """Where it can, it draws with the world's own renderer, which keeps its meshes from one run to the next."""
        can_share = self._built.physics.draws_any_state and self._source.physics.draws_any_state
        drawn = self._source if can_share else self._built
        lock = self._world.clock.lock
        with lock:
            return CameraRig(self._state_of(0), self._cameras, lambda: darkroom_of(drawn, lock))

    def begin(self, env: int, seed: int | None) -> None:
        """An episode with this seed starts in an environment."""
        if self._world.noise:
            self._noise[env] = self._world.noise.for_episode(seed)

    def observe(self, env: int, images: bool) -> Observation:
        """One environment's observation."""
        noise = self._noise.get(env)
        observation = observe_state(self._built, self._robot, env, noise)
        if not (images and self._cameras):
            return observation
        return self._rig.with_images(observation, self._shots(env))

    def _shots(self, env: int) -> list[Shot]:
        appearance = self._world.dressing.appearance_of(self._built, env, self.starts.get(env))
        return self._rig.shots(self._built, env, self._noise.get(env), appearance)

    @property
    def is_noisy(self) -> bool:
        """Whether any episode has noise, which is drawn for one environment at a time."""
        return bool(self._noise)

    def with_images(self, observations: dict[str, Any], envs: Any) -> dict[str, Any]:
        """Observations that have a row for each of `envs`, with the cameras' images added."""
        if not self._cameras:
            return observations
        by_env = [self._shots(env) for env in envs.tolist()]
        return self._rig.with_images(observations, map(list, zip(*by_env, strict=True)))
