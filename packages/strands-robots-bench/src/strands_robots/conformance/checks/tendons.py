"""Tendons."""

from __future__ import annotations

import math

from strands_robots.conformance.lab import G, Lab
from strands_robots.conformance.rig import MASS, SAG, SOFT, Rig, rig_clause, weight

_WEIGHT = MASS * G
_HOOK = '<site name="hook"/>'


def _hung(lab: Lab, attributes: str, seconds: float = 1.5) -> Rig:
    """A weight on a fixed tendon, whose length is twice the weight's position."""
    tendon = f'<tendon><fixed {attributes}><joint joint="z" coef="2"/></fixed></tendon>'
    return Rig(lab, weight(), tendon).run(seconds)


@rig_clause("tendon_forces", hint="The spring acts on the tendon's length, outside the band tendon_lengthspring.")
def spring(lab: Lab) -> None:
    """A weight hangs where the tendon's spring, past its slack, carries it."""
    rig = _hung(lab, 'stiffness="100" damping="10" springlength="-0.2 0.3"')
    lab.close("where it hangs", rig.position("z"), (-0.2 - _WEIGHT / 2 / 100) / 2)


@rig_clause("tendon_forces", hint="tendon_damping acts on the rate of the tendon's length.")
def damping(lab: Lab) -> None:
    """A weight on a damped tendon falls at its weight over the damping times the coefficient squared."""
    lab.close("its speed", _hung(lab, 'damping="10"').speed("z"), -_WEIGHT / (10 * 2**2))


@rig_clause("tendon_forces", hint="tendon_frictionloss and tendon_armature act along the tendon.")
def friction_and_armature(lab: Lab) -> None:
    """A tendon's friction takes from the weight, and its armature adds to the mass."""
    rig = _hung(lab, 'frictionloss="3" armature="0.5"', 0.5)
    lab.close("its speed", rig.speed("z"), -(_WEIGHT - 2 * 3) / (MASS + 0.5 * 2**2) * 0.5)


@rig_clause("tendon_forces", hint="tendon_range limits the tendon's length, from tendon_margin inside it.")
def limit(lab: Lab) -> None:
    """A weight stops where its tendon reaches its limit, and sags if that limit is soft."""
    lab.near("where it stops", _hung(lab, 'range="-0.5 1" margin="0.1"').position("z"), -0.2, 2e-3)
    soft = 'range="0 1" solreflimit="{}" solimplimit="{}"'.format(*SOFT)
    lab.close("how far it sags", _hung(lab, soft).position("z"), -SAG, 0.05)


@rig_clause("tendon_forces", "polynomial_forces", hint="tendon_stiffnesspoly and tendon_dampingpoly hold higher terms.")
def polynomial_forces(lab: Lab) -> None:
    """A tendon's cubic spring and its quadratic damping each carry the weight."""
    sag = _hung(lab, 'stiffness="0 0 2000" damping="15"').position("z")
    lab.close("the sag", sag, -((_WEIGHT / 2 / 2000) ** (1 / 3)) / 2)
    lab.close("the speed", _hung(lab, 'damping="0 10 0"').speed("z"), -math.sqrt(_WEIGHT / 2 / 10) / 2)


@rig_clause("tendon_forces", "plastic_springs", hint="Past tendon_springyield, the rest length follows the tendon.")
def plastic_spring(lab: Lab) -> None:
    """A tendon that has yielded pulls with its stiffness times its `springyield`, and no more."""
    rig = _hung(lab, 'stiffness="100" springyield="0.04" damping="10"')
    lab.close("its speed", rig.speed("z"), -(_WEIGHT - 2 * 100 * 0.04) / (10 * 2**2))


@rig_clause("spatial_tendons", hint="A spatial tendon's length is that of the path through its sites.")
def through_sites(lab: Lab) -> None:
    """A weight on a 0.5 m string from a point 0.3 m aside hangs 0.4 m below it."""
    string = '<tendon><spatial range="0 0.5"><site site="nail"/><site site="hook"/></spatial></tendon>'
    rig = Rig(lab, '<site name="nail" pos="0.3 0 0.1"/>' + weight(inside=_HOOK), string).run(1.5)
    lab.near("where it hangs", rig.position("z"), 0.1 - 0.4, 3e-3)


@rig_clause("tendon_wrapping", hint="The tendon runs around the geom, on the side of its side site.")
def around_a_geom(lab: Lab) -> None:
    """A string that runs over a drum lets its weight down by its length less the arc."""
    drum = '<geom name="drum" type="cylinder" size="0.1 0.1" zaxis="0 1 0" contype="0" conaffinity="0"/>'
    sites = '<site name="nail" pos="-0.1 0 -0.2"/><site name="over" pos="0 0 0.2"/>'
    path = '<site site="nail"/><geom geom="drum" sidesite="over"/><site site="hook"/>'
    bodies = drum + sites + weight(body='pos="0.1 0 -0.2"', inside=_HOOK)
    rig = Rig(lab, bodies, f'<tendon><spatial range="0 0.9">{path}</spatial></tendon>').run(1.5)
    lab.near("its height", rig.body("z")[2], -(0.9 - 0.2 - math.pi * 0.1), 3e-3)


@rig_clause("tendon_wrapping", hint="After a pulley, a branch's length is divided by the divisor, in wrap_prm.")
def pulley(lab: Lab) -> None:
    """A branch after a pulley with a divisor of 2 counts for half its length."""
    path = '<pulley divisor="2"/><site site="nail"/><site site="hook"/>'
    bodies = '<site name="nail" pos="0 0 0.1"/>' + weight(inside=_HOOK)
    rig = Rig(lab, bodies, f'<tendon><spatial range="0 0.2">{path}</spatial></tendon>').run(1.5)
    lab.near("where it hangs", rig.position("z"), 0.1 - 0.4, 3e-3)
