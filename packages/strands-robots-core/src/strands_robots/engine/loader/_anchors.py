"""Keeps what a file ties to its own world in place, when the file is put somewhere else."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from mujoco import mjtEq, mjtObj

from strands_robots.core import rotations

WORLD = ("", "world")
"""How a spec's equalities name the world body."""


def ties_between_bodies(spec: Any) -> Iterator[Any]:
    """The connects and the welds that name bodies. Those between sites move with their sites."""
    for equality in spec.equalities:
        if equality.type in (mjtEq.mjEQ_CONNECT, mjtEq.mjEQ_WELD) and equality.objtype != mjtObj.mjOBJ_SITE:
            yield equality


def carry_anchors(spec: Any, position: Any, orientation: Any) -> None:
    """Move the points and the rotations that a spec's equalities give in the world's frame.

    A connect's `anchor` is in its first body's frame. A weld's is in its second's, and its `relpose`, if it has one,
    is the second's pose in the first's.
    """
    for equality in ties_between_bodies(spec):
        data = equality.data
        is_weld = equality.type == mjtEq.mjEQ_WELD
        if (equality.name2 if is_weld else equality.name1) in WORLD:
            data[:3] = rotations.rotate(orientation, data[:3]) + position
        if not is_weld or not data[6:10].any():
            continue
        if equality.name1 in WORLD:
            data[3:6] = rotations.rotate(orientation, data[3:6]) + position
            data[6:10] = rotations.multiply(orientation, data[6:10])
        elif equality.name2 in WORLD:
            data[6:10] = rotations.multiply(data[6:10], rotations.inverse(orientation))
