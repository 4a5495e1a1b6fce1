"""What predicates read when the engine's arrays are to stay on its device."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any, cast

from strands_robots.core.arrays import Arrays, Value
from strands_robots.engine._built_scene import BuiltScene
from strands_robots.engine._scene_state import SceneState, WatchedColumns
from strands_robots.simulation.physics import State
from strands_robots.simulation.simulator import Simulator


class _DeviceScene:
    """The reads of a `BuiltScene`, as views of the engine's own arrays."""

    def __init__(self, built: BuiltScene, xp: Arrays) -> None:
        self._built = built
        self._xp = xp
        self.layout = built.layout
        self.num_envs = built.num_envs
        self.contacts = built.contacts

    @property
    def derived(self) -> dict[Any, Any]:
        derived: dict[Any, Any] = self._built.derived.setdefault(self._xp, {})
        return derived

    def _views(self, read: Callable[[], Any]) -> Any:
        if read not in self.derived:
            self.derived[read] = [self._xp.view(array) for array in read()]
        return self.derived[read]

    def state(self) -> State:
        return State(*self._views(self._built.physics.read_state))

    def poses(self) -> Any:
        return self._views(self._built.physics.read_poses)

    def velocities(self) -> Any:
        return self._views(self._built.physics.read_velocities)

    def contact_forces(self) -> Any:
        return self._xp.view(self._built.physics.read_contact_forces())


class DeviceState(SceneState):
    """A `StateView` of all environments, whose values are arrays of `xp`.

    The height of a scene's own uneven floor, and contacts that are not watched, are worked out on the host.
    """

    def __init__(self, sim: weakref.ref[Simulator], built: BuiltScene, watched: WatchedColumns, xp: Arrays) -> None:
        super().__init__(sim, cast("BuiltScene", _DeviceScene(built, xp)), None, watched)
        self.xp = xp

    def _take(self, array: Any, index: int | slice) -> Any:
        columns = array[:, index]
        return columns if columns.ndim == 1 else columns.T

    def positions(self, bodies: tuple[str, ...]) -> Any:
        indices = self._resolve("bodies", bodies, self._find_bodies)
        if indices is None:
            return self.xp.stack([self.xp.stack(self.position_of(body)) for body in bodies])
        return self.built.poses()[0][:, self._resolve("on the device", bodies, lambda _: self.xp.asarray(indices))]

    def _uneven_height(self, x: Value, y: Value) -> Value:
        ground = self.layout.elevation
        if ground.floors:
            return super()._uneven_height(*self.xp.to_host([x, y]))
        return ground.terrain.height_on(self.xp, x, y)
