"""Takes the pictures of observations, videos and datasets."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from strands_robots.core.errors import StrandsRobotsError
from strands_robots.engine._built_scene import BuiltScene
from strands_robots.engine._camera_poses import Aim, SizedCamera, aim_of
from strands_robots.engine._darkroom import Darkroom, Shot, darkroom_of
from strands_robots.engine._entities import ModelEntity
from strands_robots.engine._noise import Noise
from strands_robots.engine._scene_state import SceneState
from strands_robots.engine._world import World
from strands_robots.policies import Observation
from strands_robots.simulation.capabilities import CapabilityNotSupported
from strands_robots.simulation.env import LazyImage, LazyObservation
from strands_robots.simulation.models import SimCamera

logger = logging.getLogger(__name__)


class CameraRig:
    """Cameras in a built scene, by their keys in observations. One that cannot be rendered is left out, with a warning.

    `open_darkroom` may raise for all of them.
    """

    def __init__(
        self, state: SceneState, cameras: Mapping[str, SimCamera], open_darkroom: Callable[[], Darkroom]
    ) -> None:
        self._aims: dict[str, Aim] = {}
        for key, camera in cameras.items():
            try:
                aim = aim_of(state, camera, camera.width, camera.height)
                self._darkroom = open_darkroom()
                self._darkroom.try_out(aim)
            except (StrandsRobotsError, CapabilityNotSupported) as error:
                _warn_once(state.built, camera, error)
            else:
                self._aims[key] = aim

    def shots(self, built: BuiltScene, env: int, noise: Noise | None) -> list[Shot]:
        """One for each camera. Their jitter is drawn now, so it does not depend on which are read."""
        if not self._aims:
            return []
        moment = self._darkroom.moment_of(built, env)
        return [(moment, aim, noise.draw_jitter() if noise else None) for aim in self._aims.values()]

    def with_images(self, observation: Observation, shots: Iterable[Shot | list[Shot]]) -> Observation:
        """An observation with each camera's image. That of a list of shots has a row for each."""
        if not self._aims:
            return observation
        lazy = LazyObservation(observation)
        lazy.update(zip(self._aims, map(self._darkroom.take, shots), strict=True))
        return lazy


def _warn_once(built: BuiltScene, camera: SimCamera, error: Exception) -> None:
    warned = built.cache.setdefault("cameras that were left out", set())
    if camera.name not in warned:
        warned.add(camera.name)
        logger.warning("The camera %r is left out of observations. %s", camera.name, error)


def add_images(world: World, robot: ModelEntity, observation: Observation) -> Observation:
    """A robot's observation of the world's own environment 0, with its cameras' images."""
    if not world.record.cameras:
        return observation
    state = world.state()
    built = state.built
    kept: tuple[dict[str, SimCamera], Any] | None = built.cache.get((CameraRig, robot))
    if kept is None or kept[0] != world.record.cameras:
        rig = CameraRig(state, world.cameras_of(robot), lambda: darkroom_of(built, world.clock.lock))
        built.cache[CameraRig, robot] = dict(world.record.cameras), rig
    else:
        _, rig = kept
    return rig.with_images(observation, rig.shots(built, 0, world.noise))


def take_pictures(world: World, views: Sequence[SizedCamera]) -> list[LazyImage]:
    """Of the world's own environment 0 as it is now, with no noise."""
    if not views:
        return []
    state = world.state()
    darkroom = darkroom_of(state.built, world.clock.lock)
    moment = darkroom.moment_of(state.built, 0)
    return [darkroom.take((moment, aim_of(state, *view), None)) for view in views]
