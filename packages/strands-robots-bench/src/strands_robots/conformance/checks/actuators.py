"""How an actuator turns its control into a force."""

from __future__ import annotations

import math

from strands_robots.conformance.lab import TIMESTEP, G, Lab
from strands_robots.conformance.rig import INERTIA, MASS, Rig, actuators, cart, rig_clause, rotor, weight


def _on_cart(lab: Lab, element: str, attributes: str, joint: str = "") -> Rig:
    """A cart with one actuator, `u`."""
    return Rig(lab, cart(joint=joint), actuators(f'<{element} name="u" joint="x" {attributes}/>'))


@rig_clause(hint="force = gainprm[0] control + biasprm[0] + biasprm[1] length + biasprm[2] speed, before the gear.")
def gain_bias_and_gear(lab: Lab) -> None:
    """A general actuator with a gear settles where its gain and its bias cancel."""
    rig = _on_cart(lab, "general", 'gear="-2" gainprm="30" biastype="affine" biasprm="4 -50 -10"').run(1.5, u=0.2)
    lab.close("where it settles", rig.position("x"), (30 * 0.2 + 4) / 50 / -2)


@rig_clause(hint="A velocity servo is a drive with damping alone, and a velocity target.")
def velocity_servo(lab: Lab) -> None:
    """A velocity servo nears its target with the time constant mass over gain."""
    rig = _on_cart(lab, "velocity", 'kv="4"').run(0.5, u=0.8)
    lab.close("its speed", rig.speed("x"), 0.8 * (1 - math.exp(-4 / MASS * 0.5)))


@rig_clause(hint="Clamp a motor's force to actuator_forcerange, on each side, before the gear.")
def motor_force_range(lab: Lab) -> None:
    """A motor pushes no harder than each end of its force range, times its gear."""
    rig = _on_cart(lab, "motor", 'gear="2" forcerange="-1 3"')
    speeds = [rig.run(0.5, u=control).speed("x") for control in (10.0, -10.0)]
    lab.close("its speed after each push", speeds, [6 / MASS * 0.5, (6 - 2) / MASS * 0.5])


@rig_clause(hint="Several actuators can act on one joint, and their efforts add up.")
def efforts_add_up(lab: Lab) -> None:
    """Two motors and a servo on one joint settle where their sum is zero."""
    elements = ('<motor name="u" joint="x"/>', '<motor name="v" joint="x"/>', '<position joint="x" kp="200" kv="40"/>')
    rig = Rig(lab, cart(), actuators(*elements)).run(1.5, u=30.0, v=-10.0)
    lab.close("where it settles", rig.position("x"), 20 / 200)


@rig_clause("joint_force_limits", hint="jnt_actfrcrange limits the effort on the joint, after the gear.")
def joint_force_limit(lab: Lab) -> None:
    """Neither a motor nor a servo exceeds its joint's `actuatorfrcrange`."""
    for element, attributes in (("motor", 'gear="2"'), ("position", 'gear="2" kp="100"')):
        rig = _on_cart(lab, element, attributes, 'actuatorfrcrange="-3 3"').run(0.5, u=10.0)
        lab.close(f"its speed under a {element}", rig.speed("x"), 3 / MASS * 0.5)


@rig_clause("shared_joints", hint="Each actuator has its own force limit, and a spring has none.")
def shared_joint(lab: Lab) -> None:
    """Two servos, one of them saturated, and a spring settle where their sum is zero."""
    servos = (
        '<position name="u" joint="x" kp="100" forcerange="-5 5"/>',
        '<position name="v" joint="x" kp="100" kv="40"/>',
    )
    rig = Rig(lab, cart(joint='stiffness="100"'), actuators(*servos)).run(1.5, u=1.0, v=0.2)
    lab.close("where it settles", rig.position("x"), (5 + 100 * 0.2) / 200)


@rig_clause("lopsided_servos", hint="A servo's force range can differ on its two sides.")
def lopsided_servo(lab: Lab) -> None:
    """A saturated servo pushes with each end of its force range."""
    rig = _on_cart(lab, "position", 'kp="100" forcerange="-2 6"')
    speeds = [rig.run(0.5, u=control).speed("x") for control in (10.0, -10.0)]
    lab.close("its speed after each push", speeds, [6 / MASS * 0.5, (6 - 2) / MASS * 0.5])


@rig_clause("actuator_dynamics", hint="The force follows State.act, which lags the control by actuator_dynprm[0].")
def filtered(lab: Lab) -> None:
    """A filtered motor's force rises with its time constant."""
    for kind in ("filter", "filterexact"):
        rig = _on_cart(lab, "general", f'dyntype="{kind}" dynprm="0.25"').run(0.5, u=4.0)
        lab.close(f"its speed with a {kind}", rig.speed("x"), 4 / MASS * (0.5 - 0.25 * (1 - math.exp(-2))))


@rig_clause("actuator_dynamics", hint="State.act integrates the control, within actuator_actrange.")
def integrated(lab: Lab) -> None:
    """An `intvelocity` actuator's target runs up to the end of its `actrange`."""
    rig = _on_cart(lab, "intvelocity", 'kp="200" kv="40" actrange="-1 0.3"').run(2, u=0.5)
    lab.close("where it stops", rig.position("x"), 0.3)


@rig_clause("actuator_dynamics", hint="With actuator_actearly, the force uses the activation at the end of the step.")
def early_activation(lab: Lab) -> None:
    """With `actearly`, a quick filter acts in the very first step."""
    rig = _on_cart(lab, "general", 'dyntype="filterexact" dynprm="1e-4" actearly="true"').run(TIMESTEP, u=100.0)
    lab.close("its speed", rig.speed("x"), 100 / MASS * TIMESTEP)


@rig_clause("affine_gains", hint="The gain is gainprm[0] + gainprm[1] length + gainprm[2] speed.")
def damper(lab: Lab) -> None:
    """A weight on a `damper` falls at its weight over kv times the control."""
    rig = Rig(lab, weight(), actuators('<damper name="u" joint="z" kv="80" ctrlrange="0 1"/>')).run(0.5, u=0.5)
    lab.close("its speed", rig.speed("z"), -MASS * G / 40)


@rig_clause("muscles", hint="A muscle's length range maps its length to that of its force curve.")
def muscle(lab: Lab) -> None:
    """A fully active muscle at its best length pulls with its peak force, after its activation's lag."""
    rig = _on_cart(lab, "muscle", 'force="0.2" range="0.5 1.5" lengthrange="-0.5 1.5" ctrlrange="0 1"', 'ref="0.5"')
    start = rig.run(0.2, u=1.0).speed("x")
    lab.close("the speed that it gains", rig.run(0.2).speed("x") - start, -0.2 / MASS * 0.2, 0.04)


@rig_clause("dc_motors", hint="A DC motor's torque is K (voltage - K speed) / R.")
def dc_motor(lab: Lab) -> None:
    """A DC motor nears its voltage over its constant, with the time constant I R / K^2."""
    rig = Rig(lab, rotor(), actuators('<dcmotor name="u" joint="a" motorconst="0.5" resistance="2"/>')).run(0.5, u=6.0)
    lab.close("its speed", rig.speed("a"), 6 / 0.5 * (1 - math.exp(-0.5 * 0.5**2 / (INERTIA * 2))))


@rig_clause("pid_actuators", hint="The integral of the error is in State.act.")
def pid(lab: Lab) -> None:
    """A PID servo's integral removes the sag under a weight."""
    rig = Rig(lab, weight(), actuators('<pid name="u" joint="z" input="pos" kp="200" kv="40" ki="400"/>')).run(3, u=0.2)
    lab.near("where it settles", rig.position("z"), 0.2, 2e-3)


@rig_clause("actuator_delays", hint="The control acts actuator_delay later.")
def delay(lab: Lab) -> None:
    """A delayed motor starts late."""
    rig = _on_cart(lab, "motor", 'delay="0.1" nsample="60"').run(0.3, u=4.0)
    lab.close("its speed", rig.speed("x"), 4 / MASS * 0.2)


@rig_clause(
    "reflected_actuators", hint="actuator_damping and actuator_armature reach the joint times the gear squared."
)
def reflected(lab: Lab) -> None:
    """An actuator's own damping and armature act on its joint, times the gear squared."""
    rig = _on_cart(lab, "motor", 'gear="2" damping="1" armature="0.5"').run(0.5, u=2.0)
    lab.close("its speed", rig.speed("x"), 4 / 4 * (1 - math.exp(-4 / (MASS + 2) * 0.5)))


@rig_clause("polynomial_forces", hint="actuator_dampingpoly holds the quadratic and cubic terms.")
def polynomial_damping(lab: Lab) -> None:
    """A motor with quadratic damping settles at the speed at which that takes all its force."""
    rig = _on_cart(lab, "motor", 'damping="0 80 0"').run(0.5, u=20.0)
    lab.close("its speed", rig.speed("x"), math.sqrt(20 / 80))
