"""Takes pictures of a built scene now, and draws them when they are read."""

from __future__ import annotations

import dataclasses
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from strands_robots.core.errors import StateError, describe_error
from strands_robots.core.rotations import Floats
from strands_robots.engine._built_scene import BuiltScene
from strands_robots.engine._camera_poses import Aim
from strands_robots.rendering import CameraParams
from strands_robots.simulation.env import LazyImage
from strands_robots.simulation.physics import Frame, State, View

if TYPE_CHECKING:
    from strands_robots.engine._appearance import Appearance
    from strands_robots.engine.patterns import PatternRenderer


class Moment:
    """All that cameras see of one environment at one time."""

    __slots__ = ("appearance", "env", "looks", "mocap", "qpos")

    def __init__(self, built: BuiltScene, env: int, looks: Mapping[str, Floats], appearance: Appearance | None) -> None:
        state = built.state()
        self.env = env
        self.qpos: Floats = state.qpos[env].copy()
        self.mocap: Floats = state.mocap[env].copy()
        self.looks = looks
        """Of all environments. The arrays are never written to."""
        self.appearance = appearance
        """None unless its episode has variations of images."""


Shot = tuple[Moment, Aim, Floats | None]
"""What one image shows: when, through which camera, and with what jitter of that camera in pixels.

The `shot` of a `LazyImage` is one of these, or a list of them for images that are stacked.
"""


class _Exposure(NamedTuple):
    moment: Moment
    camera: CameraParams


class Darkroom(ABC):
    """The `ImageSource` of a built scene."""

    def __init__(self, lock: AbstractContextManager[Any]) -> None:
        self._lock = lock

    def moment_of(self, built: BuiltScene, env: int, appearance: Appearance | None = None) -> Moment:
        """The present one, in its own scene or in a copy that shares it."""
        return Moment(built, env, {}, appearance)

    def take(self, shot: Shot | list[Shot]) -> LazyImage:
        """The image of a shot of the present moment."""
        return LazyImage(self, shot)

    def try_out(self, aim: Aim) -> None:  # noqa: B027
        """Raise if this camera's images could not be drawn."""

    def twin_of(self, image: LazyImage) -> LazyImage | None:
        """See `ImageSource`."""
        with self._lock:
            return self.take(image.shot) if image.source else None

    def draw(self, images: Sequence[LazyImage]) -> None:
        """See `ImageSource`."""
        with self._lock:
            waiting = [image for image in dict.fromkeys(images) if image.source]
            exposures = [_expose(*shot) for image in waiting for shot in _shots_of(image)]
            frames = iter(self._render(exposures) if exposures else ())
            for image in waiting:
                own = [_lit(next(frames)[0], moment) for moment, _, _ in _shots_of(image)]
                image.finish(np.stack(own) if isinstance(image.shot, list) else own[0])

    @abstractmethod
    def _render(self, exposures: Sequence[_Exposure]) -> list[Frame]: ...


def _shots_of(image: LazyImage) -> list[Shot]:
    return image.shot if isinstance(image.shot, list) else [image.shot]


def _lit(rgb: Any, moment: Moment) -> Any:
    return moment.appearance.lit(rgb) if moment.appearance else rgb


def _expose(moment: Moment, aim: Aim, jitter: Floats | None) -> _Exposure:
    camera = aim(moment.qpos, moment.mocap)
    intrinsics = camera.K.copy()
    if jitter is not None:  # moving the principal point shifts the picture, and leaves no border
        intrinsics[:2, 2] += jitter
    return _Exposure(moment, dataclasses.replace(camera, K=intrinsics, T_world_cam=camera.T_world_cam.copy()))


class StateDarkroom(Darkroom):
    """For a `Physics` that draws any state. It holds only the renderer, so an image may outlive the world."""

    def __init__(self, built: BuiltScene) -> None:
        super().__init__(threading.RLock())
        self._renderer = built.physics.state_renderer()
        self._model = built.layout.model

    def moment_of(self, built: BuiltScene, env: int, appearance: Appearance | None = None) -> Moment:
        return Moment(built, env, built.physics.looks.copy(), appearance)

    def _render(self, exposures: Sequence[_Exposure]) -> list[Frame]:
        rows: dict[Moment, int] = {}
        views = [View(rows.setdefault(moment, len(rows)), camera) for moment, camera in exposures]
        unread = np.zeros((len(rows), 0))
        qpos = np.array([moment.qpos for moment in rows])
        mocap = np.array([moment.mocap for moment in rows])
        state = State(qpos, unread, unread, mocap)
        looks = self._looks(list(rows))
        patterns = [moment.appearance.patterns if moment.appearance else None for moment in rows]
        if any(patterns):
            return cast("PatternRenderer", self._renderer).render_patterned(
                state, views, looks=looks, patterns=patterns
            )
        return self._renderer.render_batch(state, views, depth=False, looks=looks)

    def _looks(self, moments: Sequence[Moment]) -> Mapping[str, Floats]:
        def look(moment: Moment, name: str) -> Any:
            own = moment.looks[name][moment.env] if name in moment.looks else getattr(self._model, name)
            return moment.appearance.recolored(own) if moment.appearance and name == "geom_rgba" else own

        names = {name for moment in moments for name in moment.looks}
        if any(moment.appearance and moment.appearance.recolors for moment in moments):
            names.add("geom_rgba")
        return {name: np.array([look(moment, name) for moment in moments]) for name in sorted(names)}


class PresentDarkroom(Darkroom):
    """For a `Physics` that draws only its present state. Images that someone still holds are drawn before that changes.

    `lock` is the engine's.
    """

    def __init__(self, built: BuiltScene, lock: AbstractContextManager[Any]) -> None:
        super().__init__(lock)
        self._built = built
        self._waiting: weakref.WeakKeyDictionary[LazyImage, None] = weakref.WeakKeyDictionary()
        """Those of the present state, in order."""
        self._lost: weakref.WeakKeyDictionary[LazyImage, str] = weakref.WeakKeyDictionary()
        """Those that could not be drawn in time, with the reason."""

    def take(self, shot: Shot | list[Shot]) -> LazyImage:
        image = super().take(shot)
        with self._lock:
            self._waiting[image] = None
            if self._draw_waiting not in self._built.before_change:
                self._built.before_change.append(self._draw_waiting)
        return image

    def try_out(self, aim: Aim) -> None:
        self.take((self.moment_of(self._built, 0), aim, None)).read()

    def twin_of(self, image: LazyImage) -> LazyImage | None:
        with self._lock:
            return None if image in self._lost else super().twin_of(image)

    def draw(self, images: Sequence[LazyImage]) -> None:
        with self._lock:
            for image in images:
                if image in self._lost:
                    raise StateError(f"The image could not be drawn before the world changed. {self._lost[image]}")
            super().draw(images)

    def _draw_waiting(self) -> None:
        """A failure is for whoever reads the image, and not for whoever changes the world."""
        with self._lock:
            images = [image for image in self._waiting if image.source]
            try:
                self.draw(images)
            except BaseException as error:
                self._lost.update(dict.fromkeys(images, describe_error(error)))
                if not isinstance(error, Exception):
                    raise
            finally:
                self._waiting.clear()

    def _render(self, exposures: Sequence[_Exposure]) -> list[Frame]:
        views = [View(moment.env, camera) for moment, camera in exposures]
        return self._built.physics.render_batch(views, depth=False)


def darkroom_of(built: BuiltScene, lock: AbstractContextManager[Any]) -> Darkroom:
    """It is kept until the next build. Raises if the backend, or the machine, is known to draw nothing."""
    darkroom: Darkroom | None = built.cache.get(Darkroom)
    if darkroom is None:
        darkroom = StateDarkroom(built) if built.physics.draws_any_state else PresentDarkroom(built, lock)
        built.cache[Darkroom] = darkroom
    return darkroom
