"""How large a URDF is by its own numbers, against which a mesh in millimetres stands out."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from strands_robots.core.errors import ArgumentError
from strands_robots.core.rotations import Floats
from strands_robots.engine.loader.urdf.inertia import Inertial
from strands_robots.engine.loader.urdf.tree import Link, Tree

_LARGEST_PART = 3.0  # m: a smaller mesh is never doubted
_MOST_TIMES_THE_REST = 10.0
_LONGEST_LIGHT_LINK = 100.0  # m
_LIGHT = 1000.0  # kg


class _Mesh(NamedTuple):
    across: float
    reference: str
    link: str


class Sizes:
    """Gathers the lengths in one file."""

    def __init__(self, tree: Tree, inertials: dict[Link, Inertial]) -> None:
        self._frames = math.hypot(*np.ptp([link.pose.pos for link in tree.links.values()], axis=0))
        self._masses = max((2 * (math.hypot(*i.centre) + i.spread) for i in inertials.values()), default=0)
        self._shapes = 0.0
        self._unscaled = _Mesh(0, "", "")
        self._is_light = sum(inertial.mass for inertial in inertials.values()) < _LIGHT
        self._moving_lengths = {
            link: max((math.hypot(*joint.origin.pos) for joint in link.below), default=0) for link in tree.moving()
        }

    def add_shape(self, link: Link, position: Floats, across: float, unscaled_mesh: str | None = None) -> None:
        """A shape's place in its link and its diagonal, in metres. A mesh with no `scale` is given by its name."""
        if link in self._moving_lengths:
            self._moving_lengths[link] = max(self._moving_lengths[link], across)
        if unscaled_mesh is not None:
            self._unscaled = max(self._unscaled, _Mesh(across, unscaled_mesh, link.name))
            across = 0
        self._shapes = max(self._shapes, across + 2 * math.hypot(*position))

    @property
    def whole(self) -> float:
        """The most that the model measures, in metres."""
        return self._frames + max(self._shapes, self._unscaled.across)

    def refuse_millimetres(self) -> None:
        """CAD programs write millimetres: in an STL, OBJ or PLY file, which states no unit, or all through."""
        mesh = self._unscaled
        rest = max(self._frames, self._masses, self._shapes)
        if rest and mesh.across > max(_LARGEST_PART, _MOST_TIMES_THE_REST * rest):
            raise ArgumentError(
                f"link {mesh.link!r}: {mesh.reference} is {mesh.across:.4g} m across, but the file's other lengths "
                f'reach {rest:.2g} m. If the mesh is in millimetres, give it scale="0.001 0.001 0.001"; '
                'if it is in metres, scale="1 1 1".'
            )
        for link, length in self._moving_lengths.items():
            if length > _LONGEST_LIGHT_LINK and self._is_light:
                raise ArgumentError(
                    f"link {link.name!r} moves and is {length:.4g} m long, which suggests millimetres. Give the "
                    'lengths in metres and such meshes scale="0.001 0.001 0.001"; or, if it is that large, its mass.'
                )
