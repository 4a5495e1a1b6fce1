"""A height field as triangles, for engines that collide with those."""

from __future__ import annotations

from typing import Any

import numpy as np


def height_field_mesh(model: Any, geom: int) -> tuple[Any, Any]:
    """The vertices and triangles of its top and its four sides, in the geom's frame. They face outwards.

    Args:
        model: A `mujoco.MjModel`.
        geom: The id of an `hfield` geom.
    """
    field = model.hfield(model.geom_dataid[geom])
    half_x, half_y, height, depth = field.size
    rows, columns = field.data.shape
    x, y = np.meshgrid(np.linspace(-half_x, half_x, columns), np.linspace(-half_y, half_y, rows))
    top = np.column_stack([x.ravel(), y.ravel(), height * field.data.ravel()])
    index = np.arange(len(top)).reshape(rows, columns)
    rim = np.concatenate([index[0, :-1], index[:-1, -1], index[-1, :0:-1], index[:0:-1, 0]])  # anticlockwise
    feet = len(top) + np.arange(len(rim))
    cells = _halves(index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1])
    sides = _halves(feet, np.roll(feet, -1), np.roll(rim, -1), rim)
    return np.vstack([top, top[rim] * [1, 1, 0] - [0, 0, depth]]), np.vstack([cells, sides])


def _halves(a: Any, b: Any, c: Any, d: Any) -> Any:
    """Of quadrilaterals, cut from a to c as MuJoCo cuts a cell."""
    return np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
