"""Equality constraints."""

from __future__ import annotations

import numpy as np

from strands_robots.conformance.lab import G, Lab
from strands_robots.conformance.rig import (
    INERTIA,
    INERTIAL,
    MASS,
    SAG,
    SOFT,
    Rig,
    cart,
    loose,
    motors,
    rig_clause,
    rotor,
    weight,
)

_STIFF = 'solref="0.005 1" solimp="0.99 0.999 0.001"'
_MIMIC_HINT = "The follower's load must reach its leader times the ratio. A servo that copies the leader does not do."


def _equality(element: str, attributes: str, softness: str = _STIFF) -> str:
    return f"<equality><{element} {attributes} {softness}/></equality>"


def _coupled(follower: str, leader: str, coefficients: str) -> str:
    return _equality("joint", f'joint1="{follower}" joint2="{leader}" polycoef="{coefficients}"')


@rig_clause("mimic_joints", hint=_MIMIC_HINT)
def mimic_gears(lab: Lab) -> None:
    """A follower turns at the ratio, and weighs on its leader with the ratio squared."""
    bodies = "<body>{}{}</body>".format(rotor("a"), rotor("b", body='pos="1 0 0"'))
    rig = Rig(lab, bodies, _coupled("b", "a", "0 -2 0 0 0"), motors("a")).run(0.5, a=1.0)
    speed = 0.5 / (INERTIA * (1 + 2**2))
    lab.close("their speeds", [rig.speed("a"), rig.speed("b")], [speed, -2 * speed])


@rig_clause("mimic_joints", hint=_MIMIC_HINT)
def mimic_in_a_chain(lab: Lab) -> None:
    """A finger's second joint follows its first, and both are driven by the first's motor."""
    rig = Rig(lab, rotor("a", inside=rotor("b")), _coupled("b", "a", "0 0.5 0 0 0"), motors("a")).run(0.5, a=1.0)
    speed = 0.5 / (INERTIA * (1 + 1.5**2))
    lab.close("their speeds", [rig.speed("a"), rig.speed("b")], [speed, 0.5 * speed])


@rig_clause("mimic_joints", hint="The coupling's forces are inside the tree. They must not push or twist their parent.")
def mimic_on_a_moving_hand(lab: Lab) -> None:
    """One motor closes two mirrored fingers, and the wrist that carries them stays still."""
    left = cart("x", body='pos="0 0.2 0"')
    right = cart("y", axis="-1 0 0", body='pos="0 0.2 0"')
    rig = Rig(lab, rotor(inside=left + right), _coupled("y", "x", "0 1 0 0 0"), motors("x")).run(0.3, x=4.0)
    lab.near("their speeds", [rig.speed(joint) for joint in "xya"], [4 / (2 * MASS) * 0.3] * 2 + [0], 0.01)


@rig_clause("mimic_joints", hint="The coupling must pass on the leader's force alone, with no torque on their parent.")
def mimic_with_a_lever_arm(lab: Lab) -> None:
    """A finger is held by its mimic's limit, on the other side of a wrist, and the wrist stays still."""
    left = cart("x", body='pos="0 0.2 0"')
    right = cart("y", 'range="-1 0"', body='pos="0 -0.2 0"')
    rig = Rig(lab, rotor(inside=left + right), _coupled("y", "x", "0 1 0 0 0"), motors("x")).run(0.5, x=10.0)
    lab.near("their positions", [rig.position(joint) for joint in "xya"], 0, 2e-3)


@rig_clause("mimic_joints", hint="follower = polycoef[0] + polycoef[1] leader, each measured from its qpos0.")
def mimic_offset(lab: Lab) -> None:
    """A follower keeps its offset from a leader that rests on its limit."""
    bodies = "<body>{}{}</body>".format(weight("y", 'range="-0.1 1"'), weight("z", 'ref="0.2"'))
    rig = Rig(lab, bodies, _coupled("z", "y", "0.01 0.5 0 0 0")).run(1)
    lab.near("their positions", [rig.position("y"), rig.position("z")], [-0.1, 0.2 + 0.01 - 0.05], 2e-3)


@rig_clause("joint_equalities", hint="eq_data holds five polynomial coefficients. With no second joint, it is a lock.")
def polynomial_and_lock(lab: Lab) -> None:
    """A slide follows the square of a hinge's angle, and a locked joint stays."""
    sections = (
        _coupled("x", "a", "0 0 0.1 0 0"),
        _equality("joint", 'joint1="z" polycoef="-0.02 0 0 0 0"'),
        motors("a"),
    )
    rig = Rig(lab, rotor(joint='range="-1 1.5"') + cart() + weight(), *sections).run(2, a=0.5)
    lab.near("their positions", [rig.position(joint) for joint in "axz"], [1.5, 0.1 * 1.5**2, -0.02], 5e-3)


@rig_clause(hint="Leave out an equality whose eq_active0 is false.")
def inactive(lab: Lab) -> None:
    """An equality that is switched off holds nothing."""
    rig = Rig(lab, loose(), _equality("weld", 'body1="b" active="false"')).run(0.5)
    lab.close("its speed", rig.body("b", "linear_velocity")[2], -G * 0.5)


@rig_clause(
    "connect_equalities", hint="A connect is a ball joint outside the tree. eq_data has its anchor in each body."
)
def connect_to_the_world(lab: Lab) -> None:
    """A free body that is connected to a point, by an anchor or by two sites, swings about it."""
    bodies = '<site name="nail"/>' + loose(body='pos="0.5 0 0"', inside=INERTIAL + '<site name="eye" pos="-0.5 0 0"/>')
    for ends in ('body1="b" anchor="-0.5 0 0"', 'site1="eye" site2="nail"'):
        rig = Rig(lab, bodies, _equality("connect", ends)).run(0.3)
        place = rig.body("b")
        lab.near("its distance from the point", np.linalg.norm(place), 0.5, 2e-3)
        energy = (INERTIA + MASS * 0.5**2) * rig.body("b", "angular_velocity")[1] ** 2 / 2
        lab.close("its kinetic energy", energy, MASS * G * max(-place[2], 0.1), 0.04)


@rig_clause("connect_equalities", hint="A connect can close a loop within one articulation.")
def four_bar_linkage(lab: Lab) -> None:
    """In a parallelogram, the rocker follows the crank, and the coupler stays parallel."""
    crank = rotor("a", inside=rotor("b", body='pos="0 0.2 0"'))
    bodies = "<body>{}{}</body>".format(crank, rotor("c", body='pos="0.4 0 0"'))
    rig = Rig(lab, bodies, _equality("connect", 'body1="c" body2="b" anchor="0 0.2 0"'), motors("a")).run(0.5, a=1.0)
    angle = 0.5**2 / 2 / (2 * INERTIA + MASS * 0.2**2)
    lab.close("the three angles", [rig.position(joint) for joint in "abc"], [angle, -angle, angle], 0.03)


@rig_clause("connect_equalities", hint="Most engines switch off contacts between two bodies that share a joint.")
def connected_bodies_still_touch(lab: Lab) -> None:
    """A body that is connected to the world, and another that is connected to a cart, swing down onto those."""
    bob = f'{INERTIAL}<geom size="0.05"/>'
    shelf = '<geom type="box" size="1 0.1 0.05" pos="0 0 -0.2"/>'
    bodies = shelf + cart(axis="0 1 0", body='pos="0 1 0"', inside=shelf)
    bodies += loose("b", body='pos="0.5 0 0"', inside=bob) + loose("c", body='pos="0.5 1 0"', inside=bob)
    connects = [_equality("connect", f'{ends} anchor="-0.5 0 0"') for ends in ('body1="b"', 'body1="c" body2="x"')]
    rig = Rig(lab, bodies, *connects).run(0.6)
    lab.near("their heights", [rig.body("b")[2], rig.body("c")[2]], -0.1, 3e-3)


@rig_clause("weld_equalities", hint="A weld is a fixed joint outside the tree. It keeps the pose in eq_data.")
def weld(lab: Lab) -> None:
    """A free body that is welded to a rotor goes round with it, level, and adds its inertia."""
    bodies = rotor() + loose(body='pos="0.3 0 0.1" quat="1 1 0 0"')
    rig = Rig(lab, bodies, _equality("weld", 'body1="b" body2="a"'), motors("a")).run(0.5, a=1.0)
    lab.close("the rotor's speed", rig.speed("a"), 0.5 / (2 * INERTIA + MASS * 0.3**2))
    angle = rig.position("a")
    lab.near("the body's place", rig.body("b"), [0.3 * np.cos(angle), 0.3 * np.sin(angle), 0.1], 2e-3)


@rig_clause("tendon_equalities", hint="The first tendon's length follows a polynomial of the second's.")
def between_tendons(lab: Lab) -> None:
    """A falling weight drags a cart through two tendons that keep the same length."""
    tendons = "".join(f'<fixed name="{joint}"><joint joint="{joint}" coef="1"/></fixed>' for joint in "xz")
    rig = Rig(lab, cart() + weight(), f"<tendon>{tendons}</tendon>", _equality("tendon", 'tendon1="x" tendon2="z"'))
    rig.run(0.5)
    lab.close("their speeds", [rig.speed("x"), rig.speed("z")], [-G / 2 * 0.5] * 2)


@rig_clause("soft_equalities", hint="The equality is a spring and a damper that eq_solref and eq_solimp define.")
def soft(lab: Lab) -> None:
    """A soft connect sags by g (1 - impedance) times its time constant squared."""
    equality = _equality("connect", 'body1="b" anchor="0 0 0"', 'solref="{}" solimp="{}"'.format(*SOFT))
    lab.close("its height", Rig(lab, loose(), equality).run(1.5).body("b")[2], -SAG, 0.05)
