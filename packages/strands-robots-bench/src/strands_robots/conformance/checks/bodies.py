"""What every rigid-body engine must get right about bodies, hinges and slides."""

from __future__ import annotations

import math

import numpy as np

from strands_robots.conformance.lab import G, Lab
from strands_robots.conformance.rig import (
    INERTIA,
    INERTIAL,
    MASS,
    Rig,
    actuators,
    cart,
    loose,
    motors,
    rig_clause,
    rotor,
    weight,
)
from strands_robots.simulation.capabilities import FORCES


@rig_clause(hint="The engine wraps a hinge that has no limits. Use its unwrapped kind of joint, or count the turns.")
def angles_are_not_wrapped(lab: Lab) -> None:
    """A hinge's angle goes on growing past a full turn."""
    rig = Rig(lab, rotor(), motors("a"))
    angles = [rig.run(0.5, a=2.0).position("a") for _ in range(3)]
    lab.near("the angle every 0.5 s", angles, 2 / INERTIA * np.array([0.5, 1, 1.5]) ** 2 / 2, 0.06)


@rig_clause(hint="Engines clamp the speeds of joints and of links by default. Raise every clamp.")
def joint_speeds_are_not_clamped(lab: Lab) -> None:
    """A hinge reaches 200 rad/s, and a slide 200 m/s."""
    rig = Rig(lab, rotor() + cart(), motors("a", "x")).run(0.5, a=400 * INERTIA, x=400 * MASS)
    lab.close("their speeds", [rig.speed("a"), rig.speed("x")], [200, 200])


@rig_clause(needs=[FORCES], hint="Engines clamp and damp a free body's speeds by default. Switch both off.")
def body_speeds_are_not_clamped(lab: Lab) -> None:
    """A free body reaches 200 m/s and 150 rad/s."""
    rig = Rig(lab, loose(), gravity=0.0)
    lab.ok(rig.sim.apply_force("bot/b", [400 * MASS, 0, 0], [0, 0, 300 * INERTIA]))
    rig.run(0.5)
    lab.close(
        "its speeds", [rig.body("b", "linear_velocity")[0], rig.body("b", "angular_velocity")[2]], [200, 150], 0.01
    )


@rig_clause(hint="The engine puts slow bodies to sleep. Set its sleep thresholds to zero, for articulations too.")
def nothing_sleeps(lab: Lab) -> None:
    """Under a thousandth of a m/s^2, a free body and a slide go on gathering speed."""
    rig = Rig(lab, loose() + weight(), gravity=-1e-3).run(3)
    lab.close("their speeds after 3 s", [rig.body("b", "linear_velocity")[2], rig.speed("z")], [-3e-3, -3e-3])


@rig_clause(hint="Pass on jnt_pos and jnt_axis, which are in the body's frame, and body_pos and body_quat.")
def joint_anchor_and_axis(lab: Lab) -> None:
    """A hinge turns its body about its own anchor and axis, with the inertia that the body has about them."""
    arm = rotor(joint='pos="-0.3 0 0" axis="0 1 0"', body='pos="0.3 0 1" quat="1 1 0 0"')
    rig = Rig(lab, arm, motors("a"), gravity=0.0).run(0.5, a=2.0)
    angle = rig.position("a")
    lab.close("its angle", angle, 2 / (INERTIA + MASS * 0.3**2) * 0.5**2 / 2)
    lab.near("the body's place", rig.body("a"), [0.3 * math.cos(angle), 0.3 * math.sin(angle), 1], 1e-4)


@rig_clause(hint="A slide's jnt_axis is in its body's frame, and gravity acts along it.")
def slide_axis(lab: Lab) -> None:
    """A cart on a tilted rail speeds up at g times the sine of the tilt."""
    rig = Rig(lab, cart(axis="0 3 4", body='quat="0 1 0 0"')).run(0.5)
    lab.close("its speed", rig.speed("x"), 0.8 * G * 0.5)


@rig_clause(hint="A joint's position and its range count from qpos0, its ref, and not from zero.")
def reference_position(lab: Lab) -> None:
    """A joint with a `ref` starts there, servos to an absolute target, and stops at its absolute limits."""
    servo = actuators('<position name="x" joint="x" kp="200" kv="40"/>')
    rig = Rig(lab, cart(joint='ref="0.4" range="0.3 0.9"'), servo)
    lab.near("where it starts", rig.position("x"), 0.4)
    for target, stop in ((0.6, 0.6), (1.0, 0.9), (0.2, 0.3)):
        rig.run(1, x=target)
        lab.near(
            f"joint and body for the target {target}", [rig.position("x"), rig.body("x")[0]], [stop, stop - 0.4], 3e-3
        )


@rig_clause(hint="A hinge's jnt_range is in radians. Some engines want degrees.")
def hinge_limits(lab: Lab) -> None:
    """A hinge stops at each of its limits, also past half a turn."""
    rig = Rig(lab, rotor(joint='range="-0.5 4"'), motors("a"))
    stops = [rig.run(2, a=torque).position("a") for torque in (1.0, -1.0)]
    lab.near("where it stops", stops, [4, -0.5], 5e-3)


@rig_clause(hint="A body with no joint is fixed to its parent, and keeps its mass. Give none to a massless one.")
def welded_bodies(lab: Lab) -> None:
    """A body that is welded on, through a massless frame, adds its inertia."""
    load = f'<body pos="0.1 0 0"><body pos="0.2 0 0">{INERTIAL}</body></body>'
    rig = Rig(lab, rotor(inside=load), motors("a")).run(0.5, a=1.0)
    lab.close("its speed", rig.speed("a"), 0.5 / (2 * INERTIA + MASS * 0.3**2))


@rig_clause(hint="A joint's effort acts on both of its links, and a free joint's base must not be fixed.")
def reaction_wheel(lab: Lab) -> None:
    """A motor that spins a wheel spins its floating base the other way."""
    rig = Rig(lab, loose(inside=INERTIAL + rotor()), motors("a"), gravity=0.0).run(0.5, a=1.0)
    spins = [rig.body(name, "angular_velocity")[2] for name in ("a", "b")]
    lab.close("their spins", spins, [0.5 / INERTIA, -0.5 / INERTIA])


@rig_clause(hint="The engine leaves out Coriolis and centrifugal forces, or damps its links.")
def coriolis(lab: Lab) -> None:
    """A cart that slides out along a turning arm keeps the arm's angular momentum."""
    rig = Rig(lab, rotor(inside=cart(body='pos="0.2 0 0"')), motors("a")).run(0.1, a=5.0).run(1, a=0.0)
    radius = 0.2 + rig.position("x")
    lab.close("the angular momentum", (2 * INERTIA + MASS * radius**2) * rig.speed("a"), 0.5)
    lab.same("the cart has been flung outwards", radius > 0.4, True)


@rig_clause(needs=[FORCES], hint="Switch gyroscopic forces on, and pass on body_iquat with the principal moments.")
def gyroscopic_forces(lab: Lab) -> None:
    """A tumbling body's angular momentum is the torque times the time."""
    inertial = '<inertial pos="0.1 0 0" quat="1 0 0 1" mass="2" diaginertia="0.1 0.2 0.25"/>'
    rig = Rig(lab, loose(inside=inertial), gravity=0.0)
    torque = np.array([0.3, 0.4, 0.5])
    lab.ok(rig.sim.apply_force("bot/b", [0, 0, 0], torque.tolist()))
    turn = rig.run(1.5).body("b", "rotation_matrix")
    momentum = turn @ np.diag([0.2, 0.1, 0.25]) @ turn.T @ rig.body("b", "angular_velocity")
    lab.near("its angular momentum", momentum, 1.5 * torque, 0.02)


@rig_clause("gravity_compensation", hint="Switch gravity off for the bodies whose body_gravcomp is 1, and no others.")
def gravity_compensation(lab: Lab) -> None:
    """A body with `gravcomp` 1 floats, but still has to carry a child that has none."""
    carrier = weight(body='gravcomp="1"', inside=f"<body>{INERTIAL}</body>")
    rig = Rig(lab, loose(body='gravcomp="1"') + carrier).run(0.5)
    lab.near("their speeds", [rig.body("b", "linear_velocity")[2], rig.speed("z")], [0, -G / 2 * 0.5], 0.02)


@rig_clause("partial_gravity_compensation", hint="Push up on the body with body_gravcomp times its weight.")
def partial_gravity_compensation(lab: Lab) -> None:
    """A body with `gravcomp` 0.75 falls at a quarter of g."""
    lab.close("its speed", Rig(lab, weight(body='gravcomp="0.75"')).run(0.5).speed("z"), -G / 4 * 0.5)


@rig_clause("actuator_gravity_compensation", hint="With jnt_actgravcomp, it counts against jnt_actfrcrange.")
def actuator_gravity_compensation(lab: Lab) -> None:
    """Compensation that goes through a joint's actuators stays within their force limit."""
    load = weight(joint='actuatorgravcomp="true" actuatorfrcrange="-10 10"', body='gravcomp="1"')
    lab.close("its speed", Rig(lab, load, motors("z")).run(0.5).speed("z"), (10 / MASS - G) * 0.5)
