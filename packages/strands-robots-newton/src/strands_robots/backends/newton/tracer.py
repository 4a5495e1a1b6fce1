"""Casts the rays of many views in one launch of Newton's sensor."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import warp as wp

import newton
from newton.sensors import SensorCamera
from strands_robots.backends.newton.shapes import add_shape
from strands_robots.engine.loader.appearance import visible_geoms

_SKY = 0xE0CDB8  # BGR
_MOST_SENSORS = 8


def power_of_two_from(count: int) -> int:
    """The least that is no smaller."""
    return 1 << (count - 1).bit_length()


class Tracer:
    """A model of its own, so that stepping never pays for the visible shapes. Each view has a world of it.

    A world's last shape is the site that the sensor is bound to, which is how a view gets rays of its own.
    """

    def __init__(self, scene_model: Any, *, sun_shadows: bool) -> None:
        self.geoms = visible_geoms(scene_model)
        self._world = newton.ModelBuilder()
        for _ in range(scene_model.nbody):
            self._world.add_link(is_kinematic=True)
        for i in self.geoms:
            add_shape(self._world, scene_model, i)
        self._world.add_site(0)
        self._shapes = len(self.geoms) + 1
        self._config = SensorCamera.RenderConfig(enable_textures=True, enable_shadows=sun_shadows)
        self._build(1)

    def _build(self, worlds: int) -> None:
        builder = newton.ModelBuilder()
        builder.replicate(self._world, worlds)
        self._model = builder.finalize(skip_all_validations=True)
        self._state = self._model.state()
        self._sensor_for = functools.lru_cache(_MOST_SENSORS)(functools.partial(_sensor, self._model, self._config))

    def set_up(self, poses: Any, width: int, height: int) -> None:
        """Make ready for views of this size. `poses` has each one's bodies: a position and an xyzw quaternion."""
        self.count = len(poses)
        room = power_of_two_from(self.count)
        if room > self._model.world_count:
            self._build(room)
        self._sites = tuple(range(self._shapes - 1, room * self._shapes, self._shapes))
        self.sensor = self._sensor_for(self._sites, width, height)
        self._state.body_q.assign(self._padded(poses, self._model.world_count).reshape(-1, 7))
        self._model.bvh_refit_shapes(self._state)

    def by_shape(self, values: Any) -> Any:
        """From (views, geoms, 3), an array that the sensor's shape indices index."""
        with_sites = np.pad(values, [(0, 0), (0, 1), (0, 0)])
        return wp.array(self._padded(with_sites, self._model.world_count).reshape(-1, 3), dtype=wp.vec3)

    def geoms_at(self, shapes: Any) -> Any:
        """The geom of each of the sensor's shape indices. Where a ray hit nothing, it means nothing."""
        return np.array([*self.geoms, 0])[shapes % self._shapes]

    def paint(self, colors: Any) -> None:
        """Give the shapes these colours, which are (views, geoms, 3)."""
        self._model.shape_color.assign(self.by_shape(colors))

    def set_rays(self, rays: Any, views: Sequence[int]) -> None:
        """Give these views one (H, W, 1, 2) bundle of origins and directions, each in its own frame."""
        sites = [self._sites[view] for view in views]
        if self.count - 1 in views:  # the sensor wants rays even for those that it skips
            sites += self._sites[self.count :]
        self.sensor.set_camera_rays(rays, sites=sites)

    def cast(self, transforms: Any, **dtypes: Any) -> list[Any]:
        """The sensor's outputs of these names, for views at these poses. Rows past `count` mean nothing."""
        sensor = self.sensor
        room = sensor.view_count
        worlds = np.arange(room, dtype=np.int32)
        worlds[self.count :] = SensorCamera.WorldRenderFlag.DISABLE_PRESERVE
        images = {name: sensor.allocate_image(room, sensor.width, sensor.height, dtypes[name]) for name in dtypes}
        poses = wp.array(self._padded(transforms, room), dtype=wp.transformf)
        sensor.update(self._state, poses, world_indices=wp.array(worlds), **images)
        return list(images.values())

    def _padded(self, rows: Any, length: int) -> Any:
        """With the last row repeated."""
        return np.asarray(rows, dtype=np.float32)[np.minimum(np.arange(length), self.count - 1)]


def _sensor(model: Any, config: Any, sites: Sequence[int], width: int, height: int) -> Any:
    clear = SensorCamera.ClearData(clear_color=_SKY)
    sensor = SensorCamera(
        model, sites=list(sites), width=width, height=height, default_render_config=config, default_clear_data=clear
    )
    sensor.set_ambient_light((0.45,) * 3, (0.2,) * 3)
    return sensor
