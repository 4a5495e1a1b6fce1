"""The cameras that a policy says it reads."""

from __future__ import annotations

from collections.abc import Collection

from strands_robots.core import checks
from strands_robots.core.errors import StateError, unknown_name
from strands_robots.policies import Observation
from strands_robots.simulation.env import LazyImage, draw_together, lazy_images, without


class DeclaredCameras:
    """Making one raises for a name that is not among the `present` keys of the robot's cameras."""

    def __init__(self, declared: object, present: Collection[str]) -> None:
        self.keys = checks.names("The policy's required_cameras", declared)
        for key in self.keys:
            if key not in present:
                raise unknown_name("camera", key, present, "The policy names it in required_cameras.")
        self._others = set(present).difference(self.keys)

    def images_in(self, observation: Observation) -> list[LazyImage]:
        """Those of these cameras that may still have to be drawn."""
        return [image for key, image in lazy_images(observation).items() if key in self.keys]

    def select(self, observation: Observation) -> Observation:
        """A plain dict, which has these cameras' images and no other's."""
        for key in self.keys:
            if key not in observation:
                raise StateError(f"The policy needs the camera {key!r}, which the observation lacks.")
        draw_together(self.images_in(observation))
        return without(observation, self._others | (lazy_images(observation).keys() - self.keys))
