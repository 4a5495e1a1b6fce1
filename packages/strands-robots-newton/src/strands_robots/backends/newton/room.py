"""How much room each world has for contacts and constraints, and the memory that it takes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from strands_robots.simulation.physics import colliding_geoms

_CONTACT_BYTES = 512
_PART_BYTES = 8192
"""For each body and geom, most of it on the host while the worlds are built."""
_GRAPHS = 2
"""That have scratch of their own: the step, and the trial step that reads forces."""


class Room(NamedTuple):
    """One world's."""

    contacts: int
    """It also bounds the pairs of geoms that are near each other."""
    rows: int
    """Of constraints."""


def room_for(scene_model: Any, max_contacts: int | None) -> Room:
    """By default it follows the number of colliding geoms that can move."""
    bodies = scene_model.geom_bodyid[colliding_geoms(scene_model)]
    moving = int(np.count_nonzero(scene_model.body_weldid[bodies]))
    contacts = max_contacts or _bucket(40 + 4 * moving)
    return Room(contacts, _bucket(3 * contacts + 2 * scene_model.nv))


def _bucket(count: int) -> int:
    """The next power of two, so that scenes of like size share compiled kernels."""
    return 1 << (count - 1).bit_length()


def scratch_bytes(scene_model: Any) -> int:
    """About what the solver needs to collide one pair of convex geoms: a polytope, and the faces that it clips."""
    iterations = max(int(scene_model.opt.ccd_iterations), 16)
    polytope = 16 * (10 + 2 * iterations) + 20 * (6 + 5 * iterations) + 96
    corners = int(scene_model.mesh_polyvertnum.max(initial=16))
    faces_at_a_corner = int(scene_model.mesh_polymapnum.max(initial=3))
    return polytope + 88 * corners + 56 * faces_at_a_corner


def bytes_per_world(scene_model: Any, max_contacts: int | None) -> int:
    """An estimate, for a world whose room is full."""
    room = room_for(scene_model, max_contacts)
    collisions = (room.contacts + 1) * (_CONTACT_BYTES + _GRAPHS * scratch_bytes(scene_model))
    columns = scene_model.nv + 32  # the padding, and each row's own numbers
    matrices = 4 * columns * (2 * room.rows + 8 * scene_model.nv)
    return int(collisions + matrices + _PART_BYTES * (scene_model.nbody + scene_model.ngeom))
