"""Renders batches of pinhole cameras with MuJoCo's OpenGL renderer."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from strands_robots.engine.patterns import Patterns
from strands_robots.engine.renderer import gl
from strands_robots.engine.renderer._scenery import Scenery
from strands_robots.engine.renderer._threads import share_out
from strands_robots.rendering import CameraParams
from strands_robots.simulation.physics import Frame, State, View

if TYPE_CHECKING:
    from strands_robots.engine.renderer._painter import Painter


class Renderer:
    """Draws one model in any state. Any thread may call it. It allocates nothing until it first draws.

    Args:
        model: A `mujoco.MjModel`.
        shadows: High quality: full meshes, shadows and antialiasing. In software that costs many times the frame.

    Raises:
        UnavailableError: The machine has no OpenGL.
    """

    def __init__(self, model: Any, *, shadows: bool) -> None:
        self._painters: dict[int, Painter] = {}
        """By the index of the OpenGL context that each draws in."""
        self._scenery: Scenery | None = None
        self._model = model
        self._is_high_quality = shadows
        self._lock = threading.Lock()
        gl.require()
        weakref.finalize(self, _free, self._painters).atexit = False  # OpenGL may be gone by then

    def render(self, state: State, env: int, camera: CameraParams, *, depth: bool, looks: Mapping[str, Any]) -> Frame:
        """What `Physics.render` gives.

        Args:
            state: Of every environment, on the host.
            env: The index of the one to draw.
            camera: Its pose, its lens and the image's size.
            depth: Whether to give the depth too.
            looks: Each environment's own values of fields of the model, such as `geom_rgba`.
        """
        return self.render_batch(state, [View(env, camera)], depth=depth, looks=looks)[0]

    def render_batch(
        self, state: State, views: Sequence[View], *, depth: bool, looks: Mapping[str, Any]
    ) -> list[Frame]:
        """What `Physics.render_batch` gives. In software, the views are shared out among the cores.

        Args:
            state: Of every environment, on the host. Only `qpos` and `mocap` are read.
            views: The environments and cameras to draw.
            depth: Whether to give the depths too.
            looks: Each environment's own values of fields of the model, such as `geom_rgba`.
        """
        return self._render(state, views, depth, looks, None)

    def render_patterned(
        self, state: State, views: Sequence[View], *, looks: Mapping[str, Any], patterns: Sequence[Patterns | None]
    ) -> list[Frame]:
        """What `render_batch` gives with no depths, and with patterns printed over surfaces.

        Args:
            state: As for `render_batch`.
            views: Likewise.
            looks: Likewise.
            patterns: Each environment's.
        """
        return self._render(state, views, False, looks, patterns)

    def _render(
        self,
        state: State,
        views: Sequence[View],
        depth: bool,
        looks: Mapping[str, Any],
        patterns: Sequence[Patterns | None] | None,
    ) -> list[Frame]:
        frames: dict[int, Frame] = {}

        def paint(context: int, indices: Iterator[int]) -> None:
            with gl.current(context):
                painter = self._painter(context)
                for index in indices:
                    env, camera = views[index]
                    own_looks = {name: values[env] for name, values in looks.items()}
                    own_patterns = patterns[env] if patterns else None
                    frames[index] = painter.paint(
                        state.qpos[env], state.mocap[env], own_looks, camera, depth=depth, patterns=own_patterns
                    )

        share_out(range(len(views)), paint, gl.useful_contexts())
        return [frames[index] for index in range(len(views))]

    def _painter(self, context: int) -> Painter:
        """PyOpenGL keeps the first platform that it loads, so it is imported only once `gl` has chosen one."""
        from strands_robots.engine.renderer._painter import Painter

        with self._lock:
            scenery = self._scenery or Scenery(self._model, is_high_quality=self._is_high_quality)
            self._scenery = scenery
            painter = self._painters.get(context) or Painter(scenery, is_software=gl.is_software())
            self._painters[context] = painter
            return painter

    def close(self) -> None:
        """Free the device's memory. If it is asked to draw again, it starts afresh."""
        self._scenery = None
        _free(self._painters)


def _free(painters: dict[int, Painter]) -> None:
    for context in list(painters):
        if painter := painters.pop(context, None):
            gl.when_idle(context, painter.free)
