"""What an actuator's force acts on, where that is no hinge or slide."""

from __future__ import annotations

import math

from strands_robots.conformance.lab import G, Lab
from strands_robots.conformance.rig import (
    INERTIA,
    INERTIAL,
    MASS,
    RADIUS,
    Rig,
    actuators,
    ball,
    cart,
    rig_clause,
    rotor,
    table,
)


def _tendon(x: float, y: float, attributes: str = "") -> str:
    shares = f'<joint joint="x" coef="{x}"/><joint joint="y" coef="{y}"/>'
    return f'<tendon><fixed name="t" {attributes}>{shares}</fixed></tendon>'


@rig_clause("gripper_tendons", hint="Drive the leader, with the gains times the square of the tendon's total share.")
def gripper_tendon(lab: Lab) -> None:
    """A servo on a tendon over two mimicking fingers has its target and its force limit along that tendon."""
    fingers = "<body>{}{}</body>".format(cart("x"), cart("y", axis="-1 0 0"))
    mimic = '<equality><joint joint1="y" joint2="x" solref="0.005 1"/></equality>'
    servo = actuators('<position name="u" tendon="t" kp="200" kv="30" forcerange="-4 4"/>')
    rig = Rig(lab, fingers, _tendon(1.5, 0.5), mimic, servo).run(0.2, u=10.0)
    lab.close("their speeds when saturated", [rig.speed("x"), rig.speed("y")], [2 * 4 / (2 * MASS) * 0.2] * 2)
    rig.run(2, u=0.2)
    lab.close("where they settle", [rig.position("x"), rig.position("y")], [0.1, 0.1])


@rig_clause("tendon_actuators", hint="Each joint gets the force times its coefficient, within tendon_actfrcrange.")
def tendon(lab: Lab) -> None:
    """A motor on a tendon pushes each joint by its coefficient, within the tendon's force limit."""
    sections = (_tendon(1, -2, 'actuatorfrcrange="-3 3"'), actuators('<motor name="u" tendon="t"/>'))
    rig = Rig(lab, cart("x") + cart("y"), *sections).run(0.5, u=10.0)
    lab.close("their speeds", [rig.speed("x"), rig.speed("y")], [3 / MASS * 0.5, -6 / MASS * 0.5])


@rig_clause("multi_axis_actuators", hint="On a ball or a free joint, actuator_gear is the direction of the effort.")
def free_joint(lab: Lab) -> None:
    """A motor on a free joint pushes and turns its body along its gear."""
    body = f'<body name="b"><freejoint name="free"/>{INERTIAL}</body>'
    rig = Rig(lab, body, actuators('<motor name="u" joint="free" gear="0 2 0 0 0.1 0"/>'), gravity=0.0).run(0.5, u=1.0)
    speeds = [rig.body("b", field)[1] for field in ("linear_velocity", "angular_velocity")]
    lab.close("its speeds", speeds, [2 / MASS * 0.5, 0.1 / INERTIA * 0.5])


@rig_clause("thrusters", hint="The gear is a force and a torque in the site's frame, which turns with its body.")
def thruster(lab: Lab) -> None:
    """A jet at the end of an arm, along its site's own z, spins the arm up steadily."""
    arm = rotor(inside='<site name="jet" pos="0.2 0 0" zaxis="0 1 0"/>')
    rig = Rig(lab, arm, actuators('<motor name="u" site="jet" gear="0 0 2 0 0 0"/>')).run(1, u=1.5)
    lab.close("its speed", rig.speed("a"), 3 * 0.2 / INERTIA)


@rig_clause("site_servos", hint="A site actuator's speed is the site's velocity along its gear.")
def site_servo(lab: Lab) -> None:
    """A velocity servo on a site brings that site to its target speed."""
    servo = actuators('<velocity name="u" site="tool" gear="1 0 0 0 0 0" kv="40"/>')
    lab.close("its speed", Rig(lab, cart(inside='<site name="tool"/>'), servo).run(0.5, u=0.2).speed("x"), 0.2)


@rig_clause("reference_sites", hint="With a refsite, the length is the site's position in that site's frame.")
def reference_site(lab: Lab) -> None:
    """A servo between two sites holds one at its target from the other."""
    bodies = '<site name="origin" pos="0.1 0 0"/>' + cart(inside='<site name="tool"/>')
    servo = actuators('<position name="u" site="tool" refsite="origin" gear="1 0 0 0 0 0" kp="200" kv="40"/>')
    lab.close("where it settles", Rig(lab, bodies, servo).run(1.5, u=0.2).position("x"), 0.3)


@rig_clause("slider_cranks", hint="The length is where a rod of actuator_cranklength meets the slider's z axis.")
def slider_crank(lab: Lab) -> None:
    """A piston pushes a pin that is aside from its axis with the force times the tangent of the rod's angle."""
    bodies = '<site name="slider"/>' + cart(body='pos="0.3 0 1"', inside='<site name="pin"/>')
    piston = actuators('<motor name="u" cranksite="pin" slidersite="slider" cranklength="0.5"/>')
    lab.close("its speed", Rig(lab, bodies, piston).run(0.1, u=1.0).speed("x"), math.tan(math.asin(0.6)) / MASS * 0.1)


def _sucks(lab: Lab, of_ball: str, *sections: str) -> None:
    cup = actuators('<adhesion name="u" body="ball" ctrlrange="0 1" gain="60"/>')
    rig = Rig(lab, table() + ball(of_ball, RADIUS + 0.01), cup, *sections, gravity=G).run(0.5, u=1.0)
    lab.near("its distance from the ceiling", rig.body("ball")[2], RADIUS, 2e-3)
    lab.close("its speed when let go", rig.run(0.5, u=0.0).body("ball", "linear_velocity")[2], G * 0.5, 0.04)


@rig_clause("adhesion_actuators", hint="The force pulls along the body's contacts, also those within geom_gap.")
def adhesion(lab: Lab) -> None:
    """A suction cup pulls itself to a ceiling across its `gap`, and drops when it is switched off."""
    _sucks(lab, 'gap="0.02"')


@rig_clause("adhesion_actuators", "contact_pairs", hint="pair_gap replaces the geoms' gaps.")
def adhesion_of_a_pair(lab: Lab) -> None:
    """A suction cup pulls itself to a ceiling across the `gap` of their pair."""
    _sucks(lab, "", '<contact><pair geom1="table" geom2="ball" gap="0.02"/></contact>')
