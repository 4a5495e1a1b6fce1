"""Planes and height fields. Newton has them only in the world's body."""

from __future__ import annotations

from typing import Any

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.rotations import Floats
from strands_robots.engine.loader.inspection import geom_kind
from strands_robots.simulation.physics import colliding_geoms


def floor_geoms(model: Any) -> list[int]:
    """Those that collide."""
    return [geom for geom in colliding_geoms(model) if geom_kind(model, geom) in ("plane", "hfield")]


def pose_below(model: Any, geom: int, ancestor: int) -> Floats:
    """A geom's position and wxyz quaternion in the frame of a body that it is welded below."""
    position = model.geom_pos[geom]
    orientation = model.geom_quat[geom]
    body = model.geom_bodyid[geom]
    while body != ancestor:
        position = model.body_pos[body] + rotations.rotate(model.body_quat[body], position)
        orientation = rotations.multiply(model.body_quat[body], orientation)
        body = model.body_parentid[body]
    return np.concatenate([position, orientation])
