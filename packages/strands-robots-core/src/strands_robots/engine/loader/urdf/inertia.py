"""Gives a URDF's bodies their masses and inertias, and repairs those that no real body has."""

from __future__ import annotations

import math
from typing import Any

import mujoco
import numpy as np

from strands_robots.core import rotations
from strands_robots.core.datafile import located
from strands_robots.core.rotations import Floats
from strands_robots.engine.loader.inspection import quaternion_of
from strands_robots.engine.loader.urdf.joints import Bodies
from strands_robots.engine.loader.urdf.nodes import Remarks
from strands_robots.engine.loader.urdf.tree import WORLD, Link, Tree

_WATER = 1000.0  # kg/m^3
_TOKEN_MASS = 1e-4  # kg, for a link that moves and is only a frame
_TOKEN_GYRATION = 1e-5  # m^2: moment over mass, as of a ball of 5 mm radius
_LEAST_GYRATION = 1e-12  # m^2: below this a tensor is rounding noise
_LEAST_MASS = 1e-14  # kg: MuJoCo takes less for none
_LEAST_MOMENT = 1e-14  # kg m^2: likewise
_THINNEST = 1e-4  # the least moment of a repaired tensor over its greatest, as of a rod 120 radii long
_ROUNDING = 1e-6


class Inertial:
    """A link's `<inertial>`, with its tensor as principal moments, the least first, and their axes."""

    def __init__(self, link: Link) -> None:
        node = link.node.child("inertial")
        with located(f"link {link.name!r}"):
            mass = node.child("mass").amount("value") if node else 0.0
            self.centre, turn = node.origin()
            entries = [node.child("inertia").any_number(f"i{axes}", 0) for axes in ("xx", "yy", "zz", "xy", "xz", "yz")]
        self.mass = mass if mass >= _LEAST_MASS else 0.0
        xx, yy, zz, xy, xz, yz = entries if all(map(math.isfinite, entries)) else [0] * 6
        self.moments, axes = np.linalg.eigh([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
        axes[:, 0] = rotations.cross(axes[:, 1], axes[:, 2])  # right-handed
        self.quat = rotations.multiply(turn, quaternion_of(axes))

    @property
    def is_a_point(self) -> bool:
        """Whether the tensor says nothing."""
        return bool(self.moments[2] <= max(self.mass * _LEAST_GYRATION, _LEAST_MOMENT))

    @property
    def is_positive(self) -> bool:
        """Whether the tensor is positive definite."""
        return bool(self.moments[0] > max(self.moments[2] * 1e-12, _LEAST_MOMENT))

    @property
    def is_possible(self) -> bool:
        """Whether some body has this tensor."""
        least, middle, most = self.moments
        return self.is_positive and bool(least + middle >= most * (1 - _ROUNDING))

    @property
    def spread(self) -> float:
        """The root mean square of the mass's distance from its centre, in metres."""
        return math.sqrt(max(float(self.moments.sum()), 0) / (2 * self.mass)) if self.mass else 0.0


class Masses:
    """The inertials of one file."""

    def __init__(self, tree: Tree, remarks: Remarks) -> None:
        self.inertials = {link: Inertial(link) for link in tree.links.values() if link.name != WORLD}
        self._tree = tree
        self._remarks = remarks
        self._none_given = not any(link.node.child("inertial") for link in self.inertials)
        self._for_pybullet = any(link.node.child("contact") for link in self.inertials)
        self._reshaped: list[tuple[Any, Inertial]] = []

    def add_to(self, spec: Any, bodies: Bodies, size: float) -> None:
        """The bodies must have their shapes and joints. `size` is the most that the model measures, in metres."""
        carriers = self._carriers()
        for group in self._rigid_groups(bodies):
            for link in group:
                _set(bodies[link], self.inertials[link], np.zeros(3))
            sound = max((self.inertials[link].mass for link in group if not self.inertials[link].is_a_point), default=0)
            for link in group:
                inertial = self.inertials[link]
                is_carried = inertial.is_a_point and inertial.mass <= sound
                if inertial.mass and not is_carried:
                    self._settle_tensor(bodies[link], inertial, size, evens=spec.compiler.balanceinertia)
            if not any(self.inertials[link].mass for link in group):
                self._settle_massless(group, bodies, carries=any(link in carriers for link in group))
        if spec.compiler.inertiafromgeom == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE:
            for body in bodies.values():
                _weigh_shapes(body)
        elif self._reshaped:
            self._take_tensors_from_shapes(spec)

    def _rigid_groups(self, bodies: Bodies) -> list[list[Link]]:
        """The links that move as one, each group with the link first that has its joint."""
        groups: dict[Link, list[Link]] = {}
        heads: dict[Link, Link] = {}
        for link in self.inertials:
            heads[link] = heads.get(link.above.parent, link) if link.above and not bodies[link].joints else link
            groups.setdefault(heads[link], []).append(link)
        return list(groups.values())

    def _carriers(self) -> set[Link]:
        """The links that have mass somewhere below them."""
        carriers = set()
        for link, inertial in reversed(self.inertials.items()):
            if link.above and link.above.kind != "floating" and (inertial.mass or link in carriers):
                carriers.add(link.above.parent)
        return carriers

    def _settle_tensor(self, body: Any, inertial: Inertial, size: float, *, evens: bool) -> None:
        is_oversized = inertial.spread > size and bool(_solids(body))
        if evens and inertial.is_positive and not inertial.is_possible:
            body.inertia = [inertial.moments.mean()] * 3  # as the file's `balanceinertia` asks
        elif inertial.is_possible and not (is_oversized and self._for_pybullet):  # which reads no tensor by default
            body.inertia = _nearest_possible(inertial.moments, floor=0)
            if is_oversized:
                self._remarks.add("Inertias that are too large for a body of this size were kept", body.name)
        elif not (inertial.is_a_point or is_oversized):
            body.inertia = _nearest_possible(inertial.moments, floor=_THINNEST)
            self._remarks.add("Impossible inertias became the nearest possible ones, with the same mass", body.name)
        elif _solids(body):
            _weigh_shapes(body)
            self._reshaped.append((body, inertial))
            self._remarks.add("Placeholder inertias became those of the links' shapes, with the same mass", body.name)
        else:
            body.inertia = [max(inertial.mass * _TOKEN_GYRATION, _LEAST_MOMENT)] * 3
            self._remarks.add("Links with a mass but no inertia or shape got that of a small ball", body.name)

    def _settle_massless(self, group: list[Link], bodies: Bodies, *, carries: bool) -> None:
        head = bodies[group[0]]
        if not head.joints and not self._none_given:
            return
        solid = [bodies[link] for link in group if _solids(bodies[link])]
        floats = any(joint.type == mujoco.mjtJoint.mjJNT_FREE for joint in head.joints)
        is_a_dummy = carries and not floats and all(link.node.child("inertial") for link in group)
        if solid and not is_a_dummy:
            for body in solid:
                _weigh_shapes(body)
                self._remarks.add("Links with no inertia were given that of their shapes in water's density", body.name)
        elif head.joints:
            head.mass = _TOKEN_MASS
            head.inertia = [_TOKEN_MASS * _TOKEN_GYRATION] * 3
            self._remarks.add(f"Moving links with no mass were given {_TOKEN_MASS * 1000:g} g", head.name)

    def _take_tensors_from_shapes(self, spec: Any) -> None:
        """The compiler weighs the shapes. The file's mass and centre of mass stay."""
        model = spec.compile()
        for body, inertial in self._reshaped:
            shapes = model.body(body.name)
            _set(body, inertial, _nearest_possible(shapes.inertia * inertial.mass / shapes.mass[0], floor=0))
            body.iquat = shapes.iquat


def _solids(body: Any) -> list[Any]:
    return [geom for geom in body.geoms if geom.contype]


def _set(body: Any, inertial: Inertial, moments: Floats) -> None:
    body.explicitinertial = True
    body.mass = inertial.mass
    body.ipos = inertial.centre
    body.iquat = inertial.quat
    body.inertia = moments
    for geom in _solids(body):
        geom.density = 0


def _weigh_shapes(body: Any) -> None:
    """Leave the body's mass and inertia to the compiler, if it has collision shapes."""
    for geom in _solids(body):
        geom.density = _WATER
        body.explicitinertial = False
        body.ipos = [np.nan, 0, 0]


def _nearest_possible(moments: Floats, floor: float) -> Floats:
    """Moments of which none is above the sum of the other two, or below `floor` times the greatest."""
    possible = np.maximum(moments, max(floor * float(moments.max()), _LEAST_MOMENT))
    most = possible.argmax()
    excess = 2 * possible[most] * (1 + 1e-9) - possible.sum()  # the margin is for the compiler's own rounding
    if excess > 0:
        possible += np.where(np.arange(3) == most, -excess, excess) / 3
    return np.asarray(possible)
