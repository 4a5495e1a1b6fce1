"""Cameras, and observations, which hold their images."""

from __future__ import annotations

import io
import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StrandsRobotsError, unknown_name
from strands_robots.core.robots import TOOL
from strands_robots.rendering import CameraParams
from strands_robots.simulation.engine.lifecycle import LifecycleMembers
from strands_robots.simulation.engine.observing import observe
from strands_robots.simulation.engine.viewpoints import camera_view, own_name
from strands_robots.simulation.entities import DEFAULT_CAMERA, FREE_CAMERA_NAMES, make_camera
from strands_robots.simulation.models import DEFAULT_IMAGE_SIZE, SimCamera
from strands_robots.simulation.predicates.api_state import BASE_KEYS
from strands_robots.simulation.results import Result, enveloped, success

logger = logging.getLogger(__name__)


class CameraMembers(LifecycleMembers):
    """The members that see. Cameras live in the record alone, so adding one rebuilds nothing."""

    def _camera_names(self) -> list[str]:
        with self._lock:
            return [DEFAULT_CAMERA, *self._world.record.cameras] if self._world else []

    @enveloped
    def add_camera(
        self,
        name: str,
        position: list[float] | None = None,
        target: list[float] | None = None,
        fov: float = 60.0,
        width: int = 640,
        height: int = 480,
        parent_body: str | None = None,
    ) -> Result:
        camera = make_camera(name, position, target, fov, width, height, parent_body)
        with self._lock:
            world = self._require_world()
            if name in world.record.cameras:
                raise ArgumentError(f"A camera named {name!r} exists already.")
            joint = name.removesuffix(".vel")
            if name in BASE_KEYS or any(joint in robot.model.joints for robot in world.robots.values()):
                raise ArgumentError(f"A camera named {name!r} would hide the observation of that name.")
            if camera.parent_body:
                view = self._view()
                body, tool = view.frame(camera.parent_body)
                full = view.layout.lineages[body][0]
                camera.parent_body = f"{full.partition('/')[0]}/{TOOL}" if tool else full
            world.record.cameras[name] = camera
            self._tell_viewer()
        return success(f"Added the camera {name!r}.", {"name": name, "width": camera.width, "height": camera.height})

    @enveloped
    def remove_camera(self, name: str) -> Result:
        with self._lock:
            cameras = self._require_world().record.cameras
            del cameras[self._find_camera(name).name]
            self._benchmark_props.pop(f"camera {name}", None)
        return success(f"Removed the camera {name!r}.")

    def _find_camera(self, name: object) -> SimCamera:
        """By its full name, or a robot's camera by its bare name where that is unique."""
        cameras = self._require_world().record.cameras
        if isinstance(name, str):
            found = [cameras[name]] if name in cameras else [c for c in cameras.values() if own_name(c) == name]
            if len(found) == 1:
                return found[0]
        raise unknown_name("camera", name, self._camera_names())

    def get_camera_params(
        self, camera_name: str = "default", width: int | None = None, height: int | None = None
    ) -> CameraParams:
        return self._camera_view(camera_name, width, height)

    def _camera_view(self, camera_name: str, width: int | None, height: int | None) -> CameraParams:
        with self._lock:
            view = self._view()
            free = isinstance(camera_name, str | None) and camera_name in FREE_CAMERA_NAMES
            camera = None if free else self._find_camera(camera_name)
            own_width, own_height = (camera.width, camera.height) if camera else DEFAULT_IMAGE_SIZE
            columns = own_width if width is None else checks.image_side("width", width)
            return camera_view(
                view, camera, columns, own_height if height is None else checks.image_side("height", height)
            )

    def _shoot(
        self, camera_name: str, width: int | None = None, height: int | None = None, *, depth: bool = False
    ) -> tuple[NDArray[np.uint8], NDArray[np.float32] | None]:
        with self._lock:
            camera = self._camera_view(camera_name, width, height)
            return self._view().live.physics.render(0, camera, depth=depth)

    def get_frame(
        self, camera_name: str = "default", width: int | None = None, height: int | None = None
    ) -> tuple[NDArray[np.uint8], NDArray[np.float32] | None]:
        return self._shoot(camera_name, width, height, depth=True)

    @enveloped
    def render(self, camera_name: str = "default", width: int | None = None, height: int | None = None) -> Result:
        from PIL import Image

        pixels, png = self._shoot(camera_name, width, height)[0], io.BytesIO()
        Image.fromarray(pixels).save(png, format="png")
        facts = {"camera": camera_name or DEFAULT_CAMERA, "width": pixels.shape[1], "height": pixels.shape[0]}
        result = success("Rendered {camera!r} at {width} by {height}.".format(**facts), facts)
        result["content"].insert(1, {"image": {"format": "png", "source": {"bytes": png.getvalue()}}})
        return result

    def get_observation(self, robot_name: str | None = None, *, skip_images: bool = False) -> dict[str, Any]:
        """It holds the robot's own cameras, and all that are no other robot's, but never the free one."""
        with self._lock:
            try:
                checks.flag("skip_images", skip_images)
                world = self._require_world()
                robot, view = world.robot(robot_name), world.view or world.port_state()
            except StrandsRobotsError as error:
                logger.warning("No observation. %s", error)
                return {}
            cameras = {} if skip_images else world.cameras_of(robot)
            return observe(view, robot, cameras, world.noise)
