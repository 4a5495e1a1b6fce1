"""Checks the arguments that describe a camera, for the API and for spec files alike."""

from __future__ import annotations

import math

import numpy as np

from strands_robots.core import checks, rotations
from strands_robots.core.errors import ArgumentError
from strands_robots.simulation.entities import place
from strands_robots.simulation.models import SimCamera

DEFAULT_CAMERA = "default"
FREE_CAMERA_NAMES = (None, "", DEFAULT_CAMERA, "free")
_LEAST_LENGTH = 1e-9
_LEAST_ANGLE = 1e-6  # rad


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
    if parent and (position is None or (target is None and orientation is None)):
        raise ArgumentError(
            "A camera on a parent_body needs a position and a target (or an orientation), in that body's frame."
        )
    eye = [1.0, 1.0, 1.0] if position is None else place("position", position)
    if orientation is None:
        aim, upward = _aimed(eye, target, up)
    elif target is None and up is None:
        aim, upward = _oriented(eye, orientation)
    else:
        raise ArgumentError("A camera's orientation takes the place of its target and up. Give one or the other.")
    return SimCamera(
        name=name,
        position=eye,
        target=aim,
        fov=checks.number("fov", fov, 0.01, 179),
        width=checks.image_side("width", width),
        height=checks.image_side("height", height),
        parent_body=parent or "",
        up=upward,
    )


def direction(label: str, value: object) -> list[float]:
    """A vector, made of unit length."""
    vector = checks.vector(label, value, 3)
    length = math.hypot(*vector)
    if length < _LEAST_LENGTH:
        raise checks.refuse(label, "a vector that is not zero", value)
    return [part / length for part in vector]


def direction_to(whose: str, position: list[float], target: list[float]) -> list[float]:
    """The unit vector along which a `camera` or a `light` faces its target."""
    distance = math.dist(position, target)
    if distance < _LEAST_LENGTH:
        raise ArgumentError(f"The {whose}'s position and target are the same point, so it faces nowhere.")
    return [(end - start) / distance for start, end in zip(position, target, strict=True)]


def _aimed(position: list[float], target: object, up: object) -> tuple[list[float], list[float] | None]:
    aim = place("target", target)
    forward = direction_to("camera", position, aim)
    upward = checks.optional(direction, "up", up)
    if upward and np.linalg.norm(np.cross(forward, upward)) < _LEAST_ANGLE:
        raise ArgumentError("The camera's up is along its line of sight. Give a direction across it.")
    return aim, upward


def _oriented(position: list[float], orientation: object) -> tuple[list[float], list[float]]:
    """The target and the up that come to the same."""
    _, upward, back = rotations.matrix(checks.quaternion("orientation", orientation)).T
    return (position - back).tolist(), upward.tolist()
