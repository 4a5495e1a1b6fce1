"""Adding, moving, listing and removing objects."""

from __future__ import annotations

from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.simulation.engine.lifecycle import LifecycleMembers
from strands_robots.simulation.entities import make_object
from strands_robots.simulation.models import SimObject
from strands_robots.simulation.results import Result, enveloped, success


def _facts(item: SimObject) -> dict[str, Any]:
    return {
        "shape": item.shape,
        "size": list(item.size),
        "is_static": item.is_static,
        "mass": item.mass,
        "position": list(item.position),
        "color": list(item.color),
    }


class ObjectMembers(LifecycleMembers):
    """The members about objects."""

    @enveloped
    def add_object(
        self,
        name: str,
        shape: str = "box",
        position: list[float] | None = None,
        orientation: list[float] | None = None,
        size: list[float] | None = None,
        color: list[float] | None = None,
        mass: float = 0.1,
        is_static: bool | None = None,
        mesh_path: str | None = None,
        material: dict[str, Any] | None = None,
        *,
        collides: bool = True,
    ) -> Result:
        """With `collides=False` it is only seen, as a marker is."""
        if mesh_path is not None or material is not None:
            raise ArgumentError(f"{type(self).__name__} has only plain primitives: no mesh_path, no material.")
        item = make_object(name, shape, position, orientation, size, color, mass, is_static, collides)
        with self._lock:
            world = self._require_world()
            self._require_free_name(name)
            world.edit("add_object", name)
            world.record.objects[name] = item
        return success(f"Added the {item.shape} {name!r}.", {"name": name, **_facts(item)})

    @enveloped
    def remove_object(self, name: str) -> Result:
        with self._lock:
            world = self._require_world()
            checks.choice("object", name, world.record.objects)
            world.edit("remove_object", name)
            del world.record.objects[name]
            self._benchmark_props.discard(("object", name))
            return success(f"Removed the object {name!r}.", {"removed_cameras": self._drop_cameras_of(name)})

    @enveloped
    def move_object(
        self, name: str, position: list[float] | None = None, orientation: list[float] | None = None
    ) -> Result:
        if position is None and orientation is None:
            raise ArgumentError("move_object needs a position, an orientation or both.")
        place = checks.optional(checks.vector, "position", position, 3)
        turn = checks.optional(checks.quaternion, "orientation", orientation)
        with self._lock:
            world = self._require_world()
            item = world.record.objects[checks.choice("object", name, world.record.objects)]
            live = world.live()
            state, span = live.copy_state(), live.layout.spans[name]
            pose = state.mocap[0, span.mocap.start] if item.is_static else state.qpos[0, span.qpos]
            pose[:3], pose[3:] = place or pose[:3], turn or pose[3:]
            state.qvel[0, span.qvel] = 0.0
            live.write_state(state, [0])
        return success(f"Moved {name!r}.", {"position": pose[:3].tolist(), "orientation": pose[3:].tolist()})

    @enveloped
    def list_objects(self) -> Result:
        with self._lock:
            world = self._require_world()
            positions = world.live().poses()[0][0]
            objects = {
                name: _facts(item) | {"position": positions[item.body_id].tolist()}
                for name, item in world.record.objects.items()
            }
        return success(f"Objects: {', '.join(objects) or 'none'}.", {"objects": objects})
