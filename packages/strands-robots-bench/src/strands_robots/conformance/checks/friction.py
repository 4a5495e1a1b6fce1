"""The friction of contacts."""

from __future__ import annotations

from strands_robots.conformance.lab import G, Lab
from strands_robots.conformance.rig import MASS, RADIUS, Rig, ball, loose, rig_clause, slope, table
from strands_robots.simulation.capabilities import FORCES

_DEGREES = 40
_DOWN, _, _NORMAL = slope(_DEGREES)
_ELLIPTIC = '<option cone="elliptic" impratio="10"/>'


def _slab(geom: str = "") -> str:
    inside = f'<geom name="slab" type="box" size="0.15 0.15 0.01" mass="{MASS}" {geom}/>'
    return loose("slab", body='pos="0 0 0.01"', inside=inside)


def _pair(attributes: str, geom: str = "slab") -> str:
    return f'<contact><pair geom1="table" geom2="{geom}" {attributes}/></contact>'


def _coefficient(rig: Rig, axis: int = 0) -> float:
    """From how far the slab slides down the slope."""
    acceleration = 2 * rig.run(0.8).body("slab")[axis] / 0.8**2
    return float((acceleration - _DOWN) / _NORMAL)


def _slides_with(lab: Lab, expected: float, of_table: str, of_slab: str, *sections: str) -> None:
    rig = Rig(lab, table(of_table) + _slab(of_slab), *sections, gravity=slope(_DEGREES))
    lab.near(
        f"the coefficient between a table with [{of_table}] and a slab with [{of_slab}]",
        _coefficient(rig),
        expected,
        0.03,
    )


@rig_clause(hint="A contact takes the larger of its geoms' frictions. Most engines average or multiply them.")
def the_larger_wins(lab: Lab) -> None:
    """A slab slides with the larger of its own coefficient and the table's."""
    _slides_with(lab, 0.6, 'friction="0.2"', 'friction="0.6"')
    _slides_with(lab, 0.4, 'friction="0.4"', 'friction="0.1"')


@rig_clause(hint="With an elliptic opt.cone, friction must not depend on the direction of sliding.")
def the_same_in_every_direction(lab: Lab) -> None:
    """A slab slides down a slope that runs diagonally with the same coefficient as along an axis."""
    gravity = [_DOWN * 0.8, _DOWN * 0.6, _NORMAL]
    rig = Rig(lab, table('friction="0.6"') + _slab('friction="0.6"'), _ELLIPTIC, gravity=gravity).run(0.8)
    distance = (_DOWN + 0.6 * _NORMAL) * 0.8**2 / 2
    lab.close("its place", rig.body("slab")[:2], [0.8 * distance, 0.6 * distance], 0.1)


@rig_clause("friction_priority", hint="The geom with the higher geom_priority alone decides a contact's friction.")
def priority(lab: Lab) -> None:
    """A geom with `priority` imposes its friction, also when that is the smaller."""
    _slides_with(lab, 0.3, 'friction="1"', 'friction="0.3" priority="1"')
    _slides_with(lab, 0.5, 'friction="0.5" priority="2"', 'friction="0.7" priority="1"')


@rig_clause("frictionless_contacts", hint="A contact has no friction if both of its geoms have a geom_condim of 1.")
def frictionless(lab: Lab) -> None:
    """Two geoms with `condim` 1 slide freely. One alone changes nothing."""
    _slides_with(lab, 0.0, 'condim="1"', 'condim="1"')
    _slides_with(lab, 0.5, 'friction="0.5"', 'friction="0.5" condim="1"')


@rig_clause("contact_pairs", hint="A pair's pair_friction and pair_dim replace those of its geoms.")
def of_a_pair(lab: Lab) -> None:
    """An explicit pair slides with its own friction."""
    _slides_with(lab, 0.3, "", "", _pair('friction="0.3 0.3"'))
    _slides_with(lab, 0.0, "", "", _pair('condim="1"'))


@rig_clause("anisotropic_friction", hint="The first two numbers of pair_friction are for the two tangents.")
def anisotropic(lab: Lab) -> None:
    """A pair with two sliding frictions has one along x and the other along y."""
    sections = (_pair('friction="0.2 0.6"'), _ELLIPTIC)
    gravities = ([_DOWN, 0, _NORMAL], [0, _DOWN, _NORMAL])
    found = [_coefficient(Rig(lab, table() + _slab(), *sections, gravity=g), axis) for axis, g in enumerate(gravities)]
    lab.near("the two coefficients", sorted(found), [0.2, 0.6], 0.03)


@rig_clause("elastic_friction", hint="pair_solreffriction replaces pair_solref for the contact's friction.")
def elastic(lab: Lab) -> None:
    """A slab that sticks creeps in proportion to the time constant of its friction."""
    speeds = []
    for seconds in (0.02, 0.08):
        rig = Rig(lab, table() + _slab(), _pair(f'solreffriction="{seconds} 1"'), _ELLIPTIC, gravity=slope(20))
        speeds.append(rig.run(0.5).body("slab", "linear_velocity")[0])
    lab.close("the faster speed", speeds[1], 4 * speeds[0], 0.1)


@rig_clause("contact_mixing", hint="opt.fricmix chooses the rule that combines two frictions.")
def other_rules(lab: Lab) -> None:
    """`fricmix` makes a contact take the smaller friction, or the geometric mean."""
    for rule, expected in (("min", 0.2), ("geometric", 0.4)):
        _slides_with(lab, expected, 'friction="0.2"', 'friction="0.8"', f'<option fricmix="{rule}"/>')


@rig_clause("contact_override", hint="With the flag override, opt.o_friction replaces every contact's.")
def overridden(lab: Lab) -> None:
    """`o_friction` overrides the geoms'."""
    _slides_with(
        lab, 0.3, "", "", '<option o_friction="0.3 0.3 0.005 0.0001 0.0001"><flag override="enable"/></option>'
    )


@rig_clause("torsional_friction", needs=[FORCES], hint="geom_friction[1] times the normal force resists spinning.")
def torsional(lab: Lab) -> None:
    """A ball with `condim` 4 resists spinning with its torsional friction times its weight."""
    rig = Rig(lab, table() + ball('condim="4" friction="1 0.01"'), _ELLIPTIC).run(0.1)
    most = 0.01 * MASS * G
    lab.ok(rig.sim.apply_force("bot/ball", [0, 0, 0], [0, 0, 1.2 * most]))
    spin = 0.2 * most / (0.4 * MASS * RADIUS**2) * 0.5
    lab.close("its spin", rig.run(0.5).body("ball", "angular_velocity")[2], spin, 0.15)


@rig_clause("rolling_friction", hint="geom_friction[2] times the normal force resists rolling.")
def rolling(lab: Lab) -> None:
    """A ball with `condim` 6 rolls down a slope at 5/7 g (sin - friction / radius cos)."""
    down, _, normal = gravity = slope(10)
    rig = Rig(lab, table() + ball('condim="6" friction="1 0.005 0.005"'), _ELLIPTIC, gravity=gravity).run(1)
    lab.close("its speed", rig.body("ball", "linear_velocity")[0], 5 / 7 * (down + 0.005 / RADIUS * normal), 0.08)


def _rolls(lab: Lab, half_length: float) -> None:
    cylinder = f'<geom type="cylinder" size="{RADIUS} {half_length}" zaxis="0 1 0" mass="{MASS}"/>'
    gravity = slope(5)
    rig = Rig(lab, loose(body=f'pos="0 0 {RADIUS}"', inside=cylinder), gravity=gravity, ground=True).run(1)
    lab.close("its speed", rig.body("b", "linear_velocity")[0], 2 / 3 * gravity[0], 0.05)


@rig_clause(hint="Keep a cylinder round. A convex hull loses speed at each of its edges.")
def a_can_rolls(lab: Lab) -> None:
    """A long solid cylinder rolls down a slope at 2/3 g sin."""
    _rolls(lab, 2 * RADIUS)


@rig_clause(hint="Keep a cylinder round. A convex hull loses speed at each of its edges.")
def a_wheel_rolls(lab: Lab) -> None:
    """A short solid cylinder rolls down a slope at 2/3 g sin."""
    _rolls(lab, RADIUS / 2)


@rig_clause("surface_velocity", hint="geom_surfacevel moves a geom's surface, as its contacts see it.")
def conveyor(lab: Lab) -> None:
    """A conveyor carries a slab at its own speed."""
    rig = Rig(lab, table('surfacevel="0.3 0 0 0 0 0"') + _slab()).run(1)
    lab.close("its speed", rig.body("slab", "linear_velocity")[0], 0.3)
