"""Torsional and rolling friction, as torques that are applied before each step.

PhysX has no rolling friction. Its torsional friction needs the TGS solver, and acts only on a contact of one point.
Here each contact keeps a torque. After a step, that is changed by what would stop the turning in the next, and held
within the contact's friction times its normal force.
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
from strands_robots.core.rotations import Floats
from strands_robots.engine.translation import Mechanism, turning_friction

_FORGETTING_S = 0.2
"""How fast a torque fades that nothing calls for. It would use up the sliding friction of a body at rest."""
_SAFETY = 6.0
"""From MuJoCo's mean inverse inertia to a bound on it: 3 for the worst axis, and 2 for another pose."""


class _Touch(NamedTuple):
    """A contact of the last step that resists turning."""

    shapes: tuple[Any, Any]
    sides: list[tuple[Any, float]]
    """The links that can turn, each with the sign of its share."""
    normal: Floats
    most_torsional: float
    most_rolling: float
    """Both in N m."""


class _Resistance(NamedTuple):
    """A contact's torque on its first side, and the spin against the second that it answers."""

    torque: Floats
    spin: Floats


class TurningFriction:
    """One environment's, for the contacts of some `geoms`. `parameters` stand in for fields of the model."""

    def __init__(self, mechanism: Mechanism, actors: Actors, geoms: set[int], parameters: Mapping[str, Any]) -> None:
        model = mechanism.model
        self._timestep = float(model.opt.timestep)
        self._geoms = actors.geoms
        self._shapes = {shape for shape, geom in actors.geoms.items() if geom in geoms}
        self._friction = functools.cache(
            functools.partial(
                turning_friction, model, parameters["geom_friction"], of_pairs=parameters["pair_friction"]
            )
        )
        has_mass = model.body_mass > 0
        lightening = (model.body_mass[has_mass] / parameters["body_mass"][has_mass]).max(initial=1)
        self._bounds = {
            actors.links[index]: float(_SAFETY * lightening * model.body_invweight0[link.body, 1])
            for index, link in enumerate(mechanism.links)
            if mechanism.can_move[link.body] and model.body_invweight0[link.body, 1]
        }
        """For each link that can turn, the most inverse inertia that its joints leave it."""
        self.forget()

    def forget(self) -> None:
        """Start over, with no contacts."""
        self._touches: list[_Touch] = []
        self._resistances: dict[tuple[Any, Any], _Resistance] = {}

    def step(self, system: Any) -> None:
        """Take one step under the torques, and work out the next."""
        for touch in self._touches:
            for link, sign in touch.sides:
                link.add_force_torque((0, 0, 0), sign * self._resistances[touch.shapes].torque)
        system.step()
        self._touches = list(filter(None, map(self._touch, system.get_contacts())))
        shares = Counter(link for touch in self._touches for link, _ in touch.sides)
        self._resistances = {touch.shapes: self._resist(touch, shares) for touch in self._touches}

    def _touch(self, contact: Any) -> _Touch | None:
        first, second = contact.shapes
        if first not in self._shapes and second not in self._shapes:
            return None
        torsional, rolling = self._friction(self._geoms[first], self._geoms[second])
        force = sum((point.impulse for point in contact.points), np.zeros(3)) / self._timestep
        size = math.hypot(*force)
        if not size or not (torsional or rolling):
            return None
        sides = [(link, sign) for link, sign in zip(contact.bodies, (1.0, -1.0), strict=True) if link in self._bounds]
        return _Touch((first, second), sides, force / size, torsional * size, rolling * size) if sides else None

    def _resist(self, touch: _Touch, shares: Counter[Any]) -> _Resistance:
        """The contacts of one link share the work, or together they would overshoot."""
        spin = sum((sign * link.angular_velocity for link, sign in touch.sides), np.zeros(3))
        last = self._resistances.get(touch.shapes) or _Resistance(np.zeros(3), spin)
        kept = last.torque * math.exp(-self._timestep / _FORGETTING_S)
        braking = (last.spin - 2 * spin) / self._timestep  # it stops the spin that the next step would end with
        normal = touch.normal
        yielding = sum(shares[link] * self._inverse_inertia_about(link, normal) for link, _ in touch.sides)
        twist = float((kept + braking / yielding) @ normal)
        torque = min(max(twist, -touch.most_torsional), touch.most_torsional) * normal
        if touch.most_rolling:
            yielding = sum(shares[link] * self._most_inverse_inertia(link) for link, _ in touch.sides)
            roll = kept + braking / yielding
            roll -= (roll @ normal) * normal
            torque += roll * touch.most_rolling / max(math.hypot(*roll), touch.most_rolling)
        return _Resistance(torque, spin)

    def _inverse_inertia_about(self, link: Any, axis: Floats) -> float:
        """Never less than the true one."""
        principal = (link.entity.pose * link.cmass_local_pose).q.tolist()
        parts = rotations.unrotate_parts(principal, axis.tolist())
        alone = sum(part**2 / moment for part, moment in zip(parts, link.inertia.tolist(), strict=True))
        return min(float(alone), self._bounds[link])

    def _most_inverse_inertia(self, link: Any) -> float:
        return min(1 / float(link.inertia.min()), self._bounds[link])
