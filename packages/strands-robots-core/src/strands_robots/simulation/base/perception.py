"""From pixels to points in the world, on any backend that gives depth and camera parameters."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import SupportsFloat, TypeVar

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError, describe_error
from strands_robots.simulation.base.optional import OptionalMembers
from strands_robots.simulation.capabilities import CapabilityNotSupported
from strands_robots.simulation.results import Result, enveloped, success

T = TypeVar("T")


def _attempt(what: str, read: Callable[[], T]) -> T:
    try:
        return read()
    except CapabilityNotSupported:
        raise
    except Exception as error:
        raise StateError(f"Could not {what}. {describe_error(error)}", **getattr(error, "details", {})) from error


class PerceptionMembers(OptionalMembers):
    """`get_world_point`."""

    _WORLD_POINT_MAX_PIXELS = 1024

    @enveloped
    def get_world_point(
        self,
        camera_name: str = "default",
        pixels: Sequence[Sequence[SupportsFloat]] | None = None,
        width: int | None = None,
        height: int | None = None,
    ) -> Result:
        """The world points that `[u, v]` pixels see, and their median as `point`. Pixels that see nothing are None."""
        listed = checks.sequence("pixels", pixels)
        if not 0 < len(listed) <= self._WORLD_POINT_MAX_PIXELS:
            raise checks.refuse("pixels", f"from 1 to {self._WORLD_POINT_MAX_PIXELS} [u, v] pairs", pixels)
        u, v = np.array([[checks.whole("A pixel", x, 0) for x in checks.vector("A pixel", p, 2)] for p in listed]).T
        lock = getattr(self, "_lock", None)
        with lock if lock is not None and hasattr(lock, "_is_owned") else contextlib.nullcontext():  # only if reentrant
            depth = _attempt("render the frame", lambda: self.get_frame(camera_name, width, height))[1]
            camera = _attempt(
                "read the camera's parameters", lambda: self.get_camera_params(camera_name, width, height)
            )
        if depth is None:
            raise StateError(f"{type(self).__name__} renders no depth.")
        if u.max() >= camera.width or v.max() >= camera.height:
            raise ArgumentError(f"A pixel is outside the {camera.width} by {camera.height} image.")
        z = depth[v, u].astype(float)
        valid = (z > 0) & (z < 0.999 * camera.zfar)
        if not valid.any():
            raise ArgumentError("None of the pixels sees a surface.")
        rays = np.linalg.solve(camera.K, np.array([u + 0.5, v + 0.5, np.ones(len(u))])).T * [1, -1, -1]
        points = (rays * np.where(valid, z, 0)[:, None]) @ camera.T_world_cam[:3, :3].T + camera.T_world_cam[:3, 3]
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
