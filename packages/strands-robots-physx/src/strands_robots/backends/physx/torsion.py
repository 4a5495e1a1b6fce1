"""Torsional friction, as torques that are applied before each step.

PhysX's own needs the TGS solver, and acts only on a contact of one point. Here each contact keeps a torque about its
normal. After a step, that is changed by what would stop the spin in the next, and held within the contact's torsional
friction times its normal force.
"""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from strands_robots.backends.physx.actors import Actors
from strands_robots.core import rotations
from strands_robots.engine.translation import Mechanism, torsional_friction

_FORGETTING_S = 0.2
"""How fast a torque fades that nothing calls for. It would use up the sliding friction of a body at rest."""
_SAFETY = 6.0
"""From MuJoCo's mean inverse inertia to a bound on it: 3 for the worst axis, and 2 for another pose."""


class _Touch(NamedTuple):
    """A contact of the last step that has torsional friction."""

    geoms: tuple[int, int]
    sides: list[tuple[Any, float]]
    """The links that can move, each with the sign of its share."""
    normal: list[float]
    most: float
    """In N m."""


class Torsion:
    """One environment's, for the contacts of the `twisting` geoms. `parameters` stand in for fields of the model."""

    def __init__(self, mechanism: Mechanism, actors: Actors, twisting: set[int], parameters: Mapping[str, Any]) -> None:
        model = mechanism.model
        self._timestep = float(model.opt.timestep)
        self._geoms = actors.geoms
        self._shapes = {shape for shape, geom in actors.geoms.items() if geom in twisting}
        self._friction = functools.cache(functools.partial(torsional_friction, model, parameters["geom_friction"]))
        has_mass = model.body_mass > 0
        lightening = (model.body_mass[has_mass] / parameters["body_mass"][has_mass]).max(initial=1)
        self._bounds = {
            actors.links[index]: float(_SAFETY * lightening * model.body_invweight0[link.body, 1])
            for index, link in enumerate(mechanism.links)
            if mechanism.can_move[link.body]
        }
        """For each link that can move, the most inverse inertia that its joints leave it."""
        self._memory: dict[tuple[int, int], tuple[float, float]] = {}
        """For each contact, its torque and the spin that it answered."""
        self._torques: list[tuple[Any, list[float]]] = []

    def forget(self) -> None:
        """Start over, with no contacts."""
        self._memory = {}
        self._torques = []

    def step(self, system: Any) -> None:
        """Take one step under the torques, and work out the next."""
        for link, torque in self._torques:
            link.add_force_torque((0, 0, 0), torque)
        system.step()
        touches = [touch for contact in system.get_contacts() if (touch := self._touch(contact))]
        shares = Counter(link for touch in touches for link, _ in touch.sides)
        self._memory = {touch.geoms: self._resist(touch, shares) for touch in touches}
        self._torques = [
            (link, [sign * self._memory[touch.geoms][0] * part for part in touch.normal])
            for touch in touches
            for link, sign in touch.sides
        ]

    def _touch(self, contact: Any) -> _Touch | None:
        first, second = contact.shapes
        if first not in self._shapes and second not in self._shapes:
            return None
        geoms = (self._geoms[first], self._geoms[second])
        impulse = np.sum([point.impulse for point in contact.points], axis=0, dtype=float)
        size = math.hypot(*impulse) if impulse.ndim else 0.0
        if not size or not self._friction(*geoms):
            return None
        sides = [(link, sign) for link, sign in zip(contact.bodies, (1.0, -1.0), strict=True) if link in self._bounds]
        return _Touch(geoms, sides, (impulse / size).tolist(), self._friction(*geoms) * size / self._timestep)

    def _resist(self, touch: _Touch, shares: Counter[Any]) -> tuple[float, float]:
        """Its next torque, and its spin. The contacts of one link share the work, or together they would overshoot."""
        spin = sum(sign * float(link.angular_velocity @ touch.normal) for link, sign in touch.sides)
        yielding = sum(shares[link] * self._inverse_inertia(link, touch.normal) for link, _ in touch.sides)
        torque, last_spin = self._memory.get(touch.geoms, (0.0, spin))
        next_spin = 2 * spin - last_spin
        torque = torque * math.exp(-self._timestep / _FORGETTING_S) - next_spin / (yielding * self._timestep)
        return min(max(torque, -touch.most), touch.most), spin

    def _inverse_inertia(self, link: Any, axis: list[float]) -> float:
        """Never less than the true one."""
        principal = (link.entity.pose * link.cmass_local_pose).q.tolist()
        parts = rotations.unrotate_parts(principal, axis)
        alone = sum(part**2 / moment for part, moment in zip(parts, link.inertia.tolist(), strict=True))
        return float(min(alone, self._bounds[link] or alone))
