"""The optional features of joints."""

from __future__ import annotations

import math

import numpy as np

from strands_robots.conformance.lab import G, Lab
from strands_robots.conformance.rig import (
    INERTIA,
    INERTIAL,
    MASS,
    SAG,
    SOFT,
    Rig,
    actuators,
    cart,
    motors,
    rig_clause,
    rotor,
    weight,
)
from strands_robots.simulation.capabilities import FORCES

_EACH_DOF = "Armature, damping, friction and springs act on every dof of a ball or a free joint."
_BOB = f'<inertial pos="0.3 0.4 0" mass="{MASS}" diaginertia="{INERTIA} {INERTIA} {INERTIA}"/>'


@rig_clause(hint="Add dof_armature to the joint's own inertia.")
def armature(lab: Lab) -> None:
    """Armature adds to a hinge's inertia and to a slide's mass, but not to its weight."""
    rig = Rig(lab, rotor(joint='armature="0.3"') + weight(joint='armature="2"'), motors("a")).run(0.5, a=1.0)
    lab.close("their speeds", [rig.speed("a"), rig.speed("z")], [0.5 / (INERTIA + 0.3), -G / 2 * 0.5])


@rig_clause(hint="dof_damping is per radian or metre a second, and acts with or without an actuator.")
def damping(lab: Lab) -> None:
    """A damped joint settles at its load over its damping."""
    rig = Rig(lab, rotor(joint='damping="2"') + weight(joint='damping="40"'), motors("a")).run(0.5, a=1.0)
    lab.close("their speeds", [rig.speed("a"), rig.speed("z")], [1 / 2, -MASS * G / 40])


@rig_clause("joint_friction", hint="dof_frictionloss is a constant effort against motion. It is no coefficient.")
def friction(lab: Lab) -> None:
    """Dry friction holds a joint under a smaller load, and takes its own size off a larger one."""
    rig = Rig(lab, rotor(joint='frictionloss="0.5"') + cart(joint='frictionloss="4"'), motors("a", "x"))
    rig.run(0.5, a=0.3, x=3.0)
    lab.near("how far they creep", [rig.position("a"), rig.position("x")], 0, 5e-3)
    rig.run(0.5, a=-1.0, x=10.0)
    lab.close("their speeds", [rig.speed("a"), rig.speed("x")], [-0.5 / INERTIA * 0.5, 6 / MASS * 0.5])


@rig_clause("joint_friction", hint="Friction and damping lie outside the servo's force limit.")
def friction_under_a_servo(lab: Lab) -> None:
    """A saturated servo settles at its limit, less the friction, over the damping."""
    servo = actuators('<position name="a" joint="a" kp="10" forcerange="-3 3"/>')
    rig = Rig(lab, rotor(joint='frictionloss="1" damping="2"'), servo).run(0.5, a=100.0)
    lab.close("its speed", rig.speed("a"), (3 - 1) / 2)


@rig_clause("joint_springs", hint="jnt_stiffness is per radian or metre, and pulls towards qpos_spring.")
def springs(lab: Lab) -> None:
    """A sprung joint swings about its `springref` at the square root of stiffness over inertia."""
    bodies = rotor(joint='stiffness="0.9" springref="0.5"') + cart(joint='stiffness="18" springref="0.6" ref="0.1"')
    rig = Rig(lab, bodies)
    for step in range(1, 5):
        rig.run(0.25)
        swing = 0.5 * (1 - math.cos(3 * 0.25 * step))
        lab.near(
            f"their positions after {step / 4} s", [rig.position("a"), rig.position("x")], [swing, 0.1 + swing], 0.012
        )


@rig_clause("free_joint_damping", needs=[FORCES], hint="It is in N s/m and N m s/rad, and acts at the body's origin.")
def free_joint_damping(lab: Lab) -> None:
    """A damped body settles at its load over its damping, and its weight turns it about its origin."""
    rig = Rig(lab, f'<body name="b"><joint type="free" damping="20"/>{INERTIAL}</body>')
    lab.ok(rig.sim.apply_force("bot/b", [10, 0, 0], [0, 4, 3]))
    lab.close("its velocity", rig.run(0.6).body("b", "linear_velocity")[::2], [10 / 20, -MASS * G / 20])
    lab.close("its spin", rig.body("b", "angular_velocity")[1:], [4 / 20, 3 / 20])
    rig = Rig(lab, f'<body name="b"><joint type="free" damping="200"/>{_BOB}</body>').run(0.2)
    lab.close(
        "the spin of a lopsided one", rig.body("b", "angular_velocity")[:2], MASS * G / 200 * np.array([-0.4, 0.3])
    )


@rig_clause("free_joint_damping", "free_joint_forces", hint=_EACH_DOF)
def free_joint_forces(lab: Lab) -> None:
    """A free joint with damping and armature falls towards m g over the damping."""
    rig = Rig(lab, f'<body name="b"><joint type="free" damping="8" armature="2"/>{INERTIAL}</body>').run(0.5)
    speed = MASS * G / 8 * (1 - math.exp(-8 / (MASS + 2) * 0.5))
    lab.close("its speed", rig.body("b", "linear_velocity")[2], -speed)


@rig_clause("free_joint_forces", hint=_EACH_DOF)
def free_joint_spring_and_friction(lab: Lab) -> None:
    """A free joint's spring and its dry friction each resist the body's weight."""
    speeds = {'stiffness="18"': G / 3 * math.sin(3 * 0.5), 'frictionloss="8"': (G - 8 / MASS) * 0.5}
    for attribute, speed in speeds.items():
        rig = Rig(lab, f'<body name="b"><joint type="free" {attribute}/>{INERTIAL}</body>').run(0.5)
        lab.close(f"its speed with {attribute}", rig.body("b", "linear_velocity")[2], -speed)


@rig_clause("ball_joints", hint="A ball joint has a quaternion in qpos, and its body's own angular velocity in qvel.")
def ball_joint(lab: Lab) -> None:
    """A level arm on a ball joint starts to fall about the axis across it."""
    rig = Rig(lab, f'<body name="b"><joint type="ball"/>{_BOB}</body>').run(0.05)
    spin = MASS * G * 0.5 / (INERTIA + MASS * 0.5**2) * 0.05
    lab.near("its spin", rig.body("b", "angular_velocity"), [-0.8 * spin, 0.6 * spin, 0], 0.02 * spin)


@rig_clause("ball_joints", "joint_friction", "joint_springs", hint=_EACH_DOF)
def ball_joint_forces(lab: Lab) -> None:
    """A ball joint's armature, damping, friction and spring each resist a level arm's weight."""
    torque = MASS * G * 0.3
    inertia = INERTIA + MASS * 0.3**2
    arm = f'<inertial pos="0.3 0 0" mass="{MASS}" diaginertia="{INERTIA} {INERTIA} {INERTIA}"/>'
    spins = {
        'armature="0.5"': torque / (inertia + 0.5) * 0.1,
        'damping="30"': torque / 30,
        'frictionloss="4"': (torque - 4) / inertia * 0.1,
        'stiffness="28"': torque / math.sqrt(28 * inertia) * math.sin(math.sqrt(28 / inertia) * 0.1),
    }
    for attribute, spin in spins.items():
        rig = Rig(lab, f'<body name="b"><joint type="ball" {attribute}/>{arm}</body>').run(0.1)
        lab.close(f"its spin with {attribute}", rig.body("b", "angular_velocity")[1], spin)


@rig_clause(
    "ball_joints", "ball_joint_limits", hint="A ball joint's range is the largest angle from its rest, about any axis."
)
def ball_joint_limit(lab: Lab) -> None:
    """A ball joint stops at its limit."""
    rig = Rig(lab, f'<body name="b"><joint type="ball" range="0 0.3"/>{_BOB}</body>').run(0.6)
    lab.near("its angle", 2 * np.arccos(abs(rig.body("b", "quaternion")[0])), 0.3, 0.01)


@rig_clause("compound_joints", hint="One body's joints act in the order of the file. Chain them with massless links.")
def compound_joints(lab: Lab) -> None:
    """A body with two slides and a hinge moves along and about each, with its own mass alone."""
    joints = '<joint name="x" type="slide" axis="1 0 0"/><joint name="z" type="slide"/><joint name="a" axis="0 1 0"/>'
    rig = Rig(lab, f"<body>{joints}{INERTIAL}</body>", motors("x", "a")).run(0.5, x=4.0, a=1.0)
    lab.close("their speeds", [rig.speed(joint) for joint in "xza"], [4 / MASS * 0.5, -G * 0.5, 0.5 / INERTIA])


@rig_clause("joints_on_mocap_bodies", hint="A mocap body is a fixed base for the joints below it.")
def joints_on_mocap_bodies(lab: Lab) -> None:
    """A slide below a mocap body falls, and the mocap body stays."""
    rig = Rig(lab, f'<body name="mount" mocap="true" pos="0 0 2">{weight()}</body>').run(0.5)
    lab.near("their heights", [rig.body("mount")[2], rig.body("z")[2]], [2, 2 - G * 0.5**2 / 2], 0.01)


@rig_clause("limit_margins", hint="A limit begins jnt_margin inside the joint's range.")
def limit_margin(lab: Lab) -> None:
    """A joint stops its `margin` short of its limit."""
    lab.near("where it stops", Rig(lab, weight(joint='range="-0.3 1" margin="0.1"')).run(1).position("z"), -0.2, 2e-3)


@rig_clause("soft_limits", hint="The limit is a spring and a damper that jnt_solref and jnt_solimp define.")
def soft_limit(lab: Lab) -> None:
    """A soft limit gives by g (1 - impedance) times its time constant squared."""
    load = weight(joint='range="0 1" solreflimit="{}" solimplimit="{}"'.format(*SOFT))
    lab.close("how far it gives", Rig(lab, load).run(1.5).position("z"), -SAG, 0.05)


@rig_clause("polynomial_forces", hint="jnt_stiffnesspoly and dof_dampingpoly hold the quadratic and cubic terms.")
def polynomial_forces(lab: Lab) -> None:
    """A weight hangs where a cubic spring carries it, and falls at the speed at which quadratic damping does."""
    rig = Rig(lab, weight("y", 'stiffness="0 0 20000" damping="60"') + weight("z", 'damping="0 80 0"')).run(1)
    expected = [-((MASS * G / 20000) ** (1 / 3)), -math.sqrt(MASS * G / 80)]
    lab.close("the sag and the speed", [rig.position("y"), rig.speed("z")], expected)


@rig_clause("plastic_springs", hint="Past jnt_springyield, the spring's rest position follows the joint.")
def plastic_spring(lab: Lab) -> None:
    """A spring that has yielded pulls with its stiffness times its `springyield`, and no more."""
    rig = Rig(lab, weight(joint='stiffness="100" springyield="0.05" damping="40"')).run(1)
    lab.close("its speed", rig.speed("z"), -(MASS * G - 100 * 0.05) / 40)
