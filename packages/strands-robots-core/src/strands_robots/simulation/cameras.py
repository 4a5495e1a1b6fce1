"""Checks the arguments that describe a camera, for the API and for spec files alike."""

from __future__ import annotations

import math

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.simulation.entities import place
from strands_robots.simulation.models import SimCamera

DEFAULT_CAMERA = "default"
FREE_CAMERA_NAMES = (None, "", DEFAULT_CAMERA, "free")


def make_camera(
    name: str,
    position: object = None,
    target: object = None,
    fov: object = 60.0,
    width: object = 640,
    height: object = 480,
    parent_body: object = None,
    up: object = None,
    orientation: object = None,
) -> SimCamera:
    """The record of a camera, with every argument inside its domain."""
    if checks.new_name("name", name) in FREE_CAMERA_NAMES:
        raise ArgumentError(f"The name {name!r} belongs to the free camera.")
    parent = checks.optional(checks.name, "parent_body", parent_body)
    if parent and (position is None or target is None):
        raise ArgumentError("A camera on a parent_body needs a position and a target, in that body's frame.")
    camera = SimCamera(
        name=name,
        position=[1.0, 1.0, 1.0] if position is None else place("position", position),
        target=place("target", target),
        fov=checks.number("fov", fov, 0.01, 179),
        width=checks.image_side("width", width),
        height=checks.image_side("height", height),
        parent_body=parent or "",
    )
    if math.dist(camera.position, camera.target) < 1e-9:
        raise ArgumentError("The camera's position and target are the same point, so it faces nowhere.")
    return camera
