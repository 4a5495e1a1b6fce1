"""Takes the pictures of observations, videos and datasets."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from strands_robots.core.errors import StrandsRobotsError
from strands_robots.engine._built_scene import BuiltScene
from strands_robots.engine._camera_poses import Aim, SizedCamera, aim_of
from strands_robots.engine._darkroom import Darkroom, Shot, darkroom_of
from strands_robots.engine._entities import ModelEntity
from strands_robots.engine._noise import Noise
from strands_robots.engine._scene_state import SceneState
from strands_robots.engine._world import World
from strands_robots.policies import Observation
from strands_robots.simulation.cameras import DEFAULT_CAMERA
from strands_robots.simulation.capabilities import CapabilityNotSupported
from strands_robots.simulation.env import LazyImage, LazyObservation
from strands_robots.simulation.models import SimCamera

if TYPE_CHECKING:
    from strands_robots.engine._appearance import Appearance

logger = logging.getLogger(__name__)


class CameraRig:
    """Cameras in a built scene, by their keys in observations. One that cannot be rendered is left out, with a warning.

    `open_darkroom` may raise for all of them.
    """

    def __init__(
        self, state: SceneState, cameras: Mapping[str, SimCamera], open_darkroom: Callable[[], Darkroom]
    ) -> None:
        self._aims: dict[str, Aim] = {}
        self._cameras = cameras
        for key, camera in cameras.items():
            try:
                aim = aim_of(state, camera, camera.width, camera.height)
                self._darkroom = open_darkroom()
                self._darkroom.try_out(aim)
            except (StrandsRobotsError, CapabilityNotSupported) as error:
                _warn_once(state.built, camera, error)
            else:
                self._aims[key] = aim

    def shots(self, built: BuiltScene, env: int, noise: Noise | None, appearance: Appearance | None) -> list[Shot]:
        """One for each camera. Their jitter is drawn now, so it does not depend on which are read."""
        if not self._aims:
            return []
        moment = self._darkroom.moment_of(built, env, appearance)
        aims: Iterable[Aim] = self._aims.values()
        if appearance:
            aims = (appearance.moved(self._cameras[key].name, aim) for key, aim in self._aims.items())
        return [(moment, aim, noise.draw_jitter() if noise else None) for aim in aims]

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
    return rig.with_images(observation, rig.shots(built, 0, world.noise, _appearance_shown(world, built)))


def _appearance_shown(world: World, built: BuiltScene) -> Appearance | None:
    return world.dressing.appearance_of(built, 0, world.varied_start)


def take_pictures(world: World, views: Sequence[SizedCamera], *, moves_free_camera: bool = False) -> list[LazyImage]:
    """Of the world's own environment 0 as it is now, with its episode's variations and with no noise."""
    if not views:
        return []
    state = world.state()
    darkroom = darkroom_of(state.built, world.clock.lock)
    appearance = _appearance_shown(world, state.built)
    moment = darkroom.moment_of(state.built, 0, appearance)
    pictures = []
    for camera, width, height in views:
        aim = aim_of(state, camera, width, height)
        if appearance and (camera or moves_free_camera):
            aim = appearance.moved(camera.name if camera else DEFAULT_CAMERA, aim)
        pictures.append(darkroom.take((moment, aim, None)))
    return pictures
