"""Adding, moving, listing and removing objects."""

from __future__ import annotations

from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, unknown_name
from strands_robots.simulation.capabilities import GLOSS, MESHES, TEXTURES
from strands_robots.simulation.engine.layout import Layout
from strands_robots.simulation.engine.lifecycle import LifecycleMembers
from strands_robots.simulation.entities import GLOSS_KEYS, make_object
from strands_robots.simulation.models import SimObject
from strands_robots.simulation.physics import State
from strands_robots.simulation.results import Result, enveloped, success

_FREE = 0  # of mjtJoint


def _facts(item: SimObject) -> dict[str, Any]:
    return {
        "shape": item.shape,
        "size": list(item.size),
        "is_static": item.is_static,
        "mass": item.mass,
        "position": list(item.position),
        "color": list(item.color),
    }


def _free_coordinates(layout: Layout, state: State, name: str) -> tuple[Any, Any]:
    """Views of the pose and the velocity, in environment 0, of an object or any other free or mocap body."""
    model, item = layout.model, layout.objects.get(name)
    body = item.body_id if item else layout.bodies.get(layout.full_name(name, None, layout.bodies) or "", 0)
    joint = model.body_jntadr[body]
    if model.body_mocapid[body] >= 0:
        return state.mocap[0, model.body_mocapid[body]], np.zeros(0)
    if joint < 0 or model.jnt_type[joint] != _FREE:
        raise unknown_name("object", name, layout.objects)
    return state.qpos[0, model.jnt_qposadr[joint] :][:7], state.qvel[0, model.jnt_dofadr[joint] :][:6]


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
        """With `collides=False` it is only seen, as a marker is.

        A mesh collides as its convex hull, and is stretched to `size` if that is given.
        """
        item = make_object(
            name, shape, position, orientation, size, color, mass, is_static, mesh_path, material, collides
        )
        if item.mesh_path or item.material:
            from strands_robots.simulation.loader import load_object_files

            keys = set(item.material or ())
            for capability, wanted in (
                (MESHES, item.mesh_path),
                (TEXTURES, keys - {*GLOSS_KEYS}),
                (GLOSS, keys & {*GLOSS_KEYS}),
            ):
                self._require_capability(capability, "add_object", wanted=bool(wanted))
            load_object_files(item, keep_size=size is None)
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
            self._benchmark_props.pop(f"object {name}", None)
            return success(f"Removed the object {name!r}.", {"removed_cameras": world.forget(name)})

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
            live = world.live()
            state = live.copy_state()
            pose, velocity = _free_coordinates(live.layout, state, checks.name("name", name))
            pose[:3], pose[3:], velocity[:] = place or pose[:3], turn or pose[3:], 0.0
            live.write_state(state, [0])
        return success(f"Moved {name!r}.", {"position": pose[:3].tolist(), "orientation": pose[3:].tolist()})

    @enveloped
    def list_objects(self) -> Result:
        with self._lock:
            world = self._require_world()
            live = world.live()
            positions, masses = live.poses()[0][0], live.parameters.get("body_mass")
            objects = {}
            for name, item in world.record.objects.items():
                objects[name] = _facts(item) | {"position": positions[item.body_id].tolist()}
                if masses is not None:
                    objects[name]["mass"] = float(masses[0, item.body_id])
                if (color := world.tuning.colors.get(f"{name}_geom")) is not None:
                    objects[name]["color"][:3] = color[0].tolist()
        return success(f"Objects: {', '.join(objects) or 'none'}.", {"objects": objects})
