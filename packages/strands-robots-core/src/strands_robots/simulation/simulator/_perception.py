"""Depth images, and points in the world from pixels, on any backend that gives depth and camera parameters."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError, describe_error
from strands_robots.core.rotations import Floats
from strands_robots.rendering import CameraParams
from strands_robots.simulation.capabilities import CapabilityNotSupported
from strands_robots.simulation.results import Result, success, with_png
from strands_robots.simulation.simulator._optional import OptionalMembers

_FARTHEST_GREY = 40
"""Of 255. It leaves black for where nothing is seen."""


def world_point(
    sim: OptionalMembers, camera_name: str, pixels: object, width: int | None, height: int | None, most_pixels: int
) -> Result:
    """See `Simulator.get_world_point`."""
    listed = checks.sequence("pixels", pixels)
    if not 0 < len(listed) <= most_pixels:
        raise checks.refuse("pixels", f"from 1 to {most_pixels} [u, v] pairs", pixels)
    u, v = np.array([[checks.whole("A pixel", x, 0) for x in checks.vector("A pixel", p, 2)] for p in listed]).T
    depth, camera = _depth_frame(sim, camera_name, width, height)
    if u.max() >= camera.width or v.max() >= camera.height:
        raise ArgumentError(f"A pixel is outside the {camera.width} by {camera.height} image.")
    distances = depth[v, u].astype(float)
    valid = _is_surface(distances, camera)
    if not valid.any():
        raise ArgumentError("None of the pixels sees a surface.")
    points = _unproject(camera, u, v, np.where(valid, distances, 0))
    median = np.median(points[valid], axis=0).tolist()
    facts = {
        "point": median,
        "points": [point if seen else None for point, seen in zip(points.tolist(), valid, strict=True)],
        "n_valid": int(valid.sum()),
        "n_requested": len(listed),
        "camera": camera_name,
        "width": camera.width,
        "height": camera.height,
    }
    return success("The surface is at ({:.4f}, {:.4f}, {:.4f}).".format(*median), facts)


def depth_image(sim: OptionalMembers, camera_name: str, width: int | None, height: int | None) -> Result:
    """See `Simulator.render_depth`."""
    depth, camera = _depth_frame(sim, camera_name, width, height)
    is_seen = _is_surface(depth, camera)
    grey = np.zeros(depth.shape, np.uint8)
    facts = {"camera": camera_name, "width": camera.width, "height": camera.height}
    if not is_seen.any():
        return with_png(success("The camera sees nothing.", facts | {"depth_min": None, "depth_max": None}), grey)
    distances = depth[is_seen]
    nearest = float(distances.min())
    farthest = float(distances.max())
    nearness = 1 / distances  # in proportion to the depth itself, a far floor would leave all else white
    shares = (nearness.max() - nearness) / (np.ptp(nearness) or 1)
    grey[is_seen] = np.rint(255 - shares * (255 - _FARTHEST_GREY))
    text = f"The depth runs from {nearest:.4f} m, in white, to {farthest:.4f} m. Black is where nothing is seen."
    return with_png(success(text, facts | {"depth_min": nearest, "depth_max": farthest}), grey)


def _depth_frame(
    sim: OptionalMembers, camera_name: str, width: int | None, height: int | None
) -> tuple[Floats, CameraParams]:
    with _lock_of(sim):
        with _attempting("render the frame"):
            _, depth = sim.get_frame(camera_name, width, height)
        with _attempting("read the camera's parameters"):
            camera = sim.get_camera_params(camera_name, width, height)
    if depth is None:
        raise StateError(f"{type(sim).__name__} renders no depth.")
    return depth, camera


def _is_surface(distances: Floats, camera: CameraParams) -> Any:
    return (distances > 0) & (distances < 0.999 * camera.zfar)


def _unproject(camera: CameraParams, u: Any, v: Any, distances: Floats) -> Floats:
    rays = np.linalg.solve(camera.K, np.array([u + 0.5, v + 0.5, np.ones(len(u))])).T * [1, -1, -1]
    in_camera = rays * distances[:, None]
    return np.asarray(in_camera @ camera.T_world_cam[:3, :3].T + camera.T_world_cam[:3, 3])


def _lock_of(sim: object) -> Any:
    """The engine's lock if it is reentrant, so that the frame and the camera are of one instant."""
    lock = getattr(sim, "_lock", None)
    return lock if hasattr(lock, "_is_owned") else contextlib.nullcontext()


@contextlib.contextmanager
def _attempting(what: str) -> Iterator[None]:
    try:
        yield
    except CapabilityNotSupported:
        raise
    except Exception as error:
        raise StateError(f"Could not {what}. {describe_error(error)}", **getattr(error, "details", {})) from error
