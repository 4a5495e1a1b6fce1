"""Motion against closed-form answers."""

from __future__ import annotations

import math

import numpy as np

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import G, Lab, NotApplicable
from strands_robots.conformance.rig import slope
from strands_robots.policies import PDGains
from strands_robots.simulation import (
    SimEngine,
)
from strands_robots.simulation.capabilities import (
    BODY_STATE,
    CONTACTS,
    JOINT_DRIVES,
    JOINTS,
    MODEL_FILES,
    OBJECTS,
    OBSERVATION,
    STEP,
)


def _step_response(lab: Lab, sim: SimEngine, key: str, target: float, mass: float, kp: float, kd: float) -> None:
    """Compare a joint with an underdamped second-order system."""
    rate = math.sqrt(kp / mass)
    decay = kd / (2 * mass)
    ringing = math.sqrt(rate**2 - decay**2)
    times = 0.05 * np.arange(1, 17)
    measured = []
    for _ in times:
        lab.ok(sim.send_action({key: target}, "bot", 25))
        measured.append(lab.observe(sim)[key])
    exact = target * (
        1 - np.exp(-decay * times) * (np.cos(ringing * times) + decay / ringing * np.sin(ringing * times))
    )
    lab.near("the position every 50 ms", measured, exact, 0.025 * target)


@clause(STEP, OBSERVATION, hint="Default gravity is 9.81 m/s^2 along -z, and lengths are metres.")
def robot_falls(lab: Lab) -> None:
    """An idle floating robot falls g t^2 / 2."""
    sim = lab.with_robot("flyer", position=[0, 0, 10])
    if "base_pos" not in lab.observe(sim):
        raise NotApplicable("its robot has no floating base")
    lab.run(sim, 1)
    observation = lab.observe(sim)
    lab.near(
        "its position and velocity after 1 s",
        [*observation["base_pos"], *observation["base_lin_vel"]],
        [0, 0, 10 - G / 2, 0, 0, -G],
        0.02,
    )


@clause(OBJECTS, BODY_STATE, hint="Check gravity, the timestep, and any default drag on free bodies.")
def free_fall(lab: Lab) -> None:
    """An object falls g t^2 / 2, and through z = 0 if there is no ground plane."""
    sim = lab.with_cube(1, ground_plane=False)
    lab.run(sim, 1)
    lab.near("its height after 1 s", lab.body(sim, "cube")[2], 1 - G / 2, 0.02)
    lab.near("its velocity", lab.body(sim, "cube", "linear_velocity"), [0, 0, -G], 0.01)


@clause(OBJECTS, BODY_STATE, hint="Pass all three components of gravity to the engine; a single number is z.")
def gravity(lab: Lab) -> None:
    """Gravity is the vector, or the z component, that `create_world` was given."""
    for given, vector in (([1.0, -2.0, 3.0], [1, -2, 3]), (-1.62, [0, 0, -1.62])):
        sim = lab.with_cube(5, gravity=given)
        lab.run(sim, 0.5)
        lab.near(f"the acceleration for gravity={given}", lab.body(sim, "cube", "linear_velocity") / 0.5, vector, 0.01)


@clause(OBJECTS, BODY_STATE, hint="size is the full extent; most engines want halves. A capsule's caps are extra.")
def resting_heights(lab: Lab) -> None:
    """Each shape rests with its centre at half its height."""
    shapes = {
        "box": ([0.2, 0.16, 0.1], 0.05),
        "sphere": ([0.12] * 3, 0.06),
        "cylinder": ([0.2, 0.2, 0.08], 0.04),
        "capsule": ([0.06, 0.06, 0.2], 0.03),
        "ellipsoid": ([0.2, 0.2, 0.14], 0.07),
    }
    sim = lab.world()
    for x, (shape, (size, height)) in enumerate(shapes.items()):
        lying = [1.0, 0, 1.0, 0] if shape == "capsule" else None
        lab.ok(sim.add_object(shape, shape, [x, 0, height + 0.02], lying, size))
    lab.run(sim, 1)
    for shape, (_, height) in shapes.items():
        lab.near(f"the height of a {shape}", lab.body(sim, shape)[2], height, 1.5e-3)


@clause(OBJECTS, CONTACTS, hint="Report the normal force in newtons, not an impulse; and use the object's own mass.")
def weight(lab: Lab) -> None:
    """The floor pushes on a resting object with m g."""
    sim = lab.with_cube(0.05)
    lab.run(sim, 0.5)
    lab.near("the sum of the forces", sum(c["force"] for c in lab.ok(sim.get_contacts())["contacts"]), 0.5 * G, 0.05)


@clause(OBJECTS, BODY_STATE, hint="Objects and the floor have a friction coefficient of 1.")
def slides_on_a_steep_incline(lab: Lab) -> None:
    """On a 55 degree slope a slab accelerates at g (sin - cos)."""
    angle = math.radians(55)
    sim = lab.world(gravity=slope(55))
    lab.ok(sim.add_object("slab", position=[0, 0, 0.01], size=[0.3, 0.3, 0.02]))
    lab.run(sim, 1)
    expected = G * (math.sin(angle) - math.cos(angle)) / 2
    lab.near("the distance in 1 s", lab.body(sim, "slab")[0], expected, 0.05 * expected)


@clause(OBJECTS, BODY_STATE, hint="Objects and the floor have a friction coefficient of 1.")
def sticks_on_a_gentle_incline(lab: Lab) -> None:
    """On a 35 degree slope a slab stays."""
    sim = lab.world(gravity=slope(35))
    lab.ok(sim.add_object("slab", position=[0, 0, 0.01], size=[0.3, 0.3, 0.02]))
    lab.run(sim, 1)
    lab.near("the distance in 1 s", lab.body(sim, "slab")[0], 0, 0.01)


@clause(OBJECTS, BODY_STATE, hint="Work out an object's inertia from its shape and its mass, as a uniform solid.")
def rolls(lab: Lab) -> None:
    """A ball rolls down a 20 degree slope at 5/7 g sin, without slipping."""
    angle = math.radians(20)
    sim = lab.world(gravity=slope(20))
    lab.ok(sim.add_object("ball", "sphere", [0, 0, 0.05], size=[0.1] * 3))
    lab.run(sim, 0.5)
    speed = 5 / 7 * G * math.sin(angle) * 0.5
    lab.near("its speed", lab.body(sim, "ball", "linear_velocity")[0], speed, 0.02 * speed)
    lab.near("its rim's speed", 0.05 * lab.body(sim, "ball", "angular_velocity"), [0, speed, 0], 0.03 * speed)


@clause(JOINTS, MODEL_FILES, hint="Check the link's centre of mass, and that no damping or armature was added.")
def pendulum(lab: Lab) -> None:
    """A pendulum's period is 2 pi sqrt(I / m g l), and it keeps its amplitude."""
    sim = lab.with_robot("rig", keyframe="raised")
    angles = []
    for _ in range(150):
        lab.run(sim, 0.02)
        angles.append(lab.observe(sim)["swing"])
    crossings = [
        0.02 * (i + angles[i] / (angles[i] - angles[i + 1])) for i in range(149) if angles[i] * angles[i + 1] < 0
    ]
    period = math.tau * math.sqrt((0.5**2 + 0.4 * 0.02**2) / (G * 0.5)) * (1 + 0.1**2 / 16)
    lab.near("the period", 2 * np.diff(crossings), period, 0.003 * period)
    lab.near("the amplitude in the second swing", max(angles[100:]), 0.1, 0.003)


@clause(JOINTS, MODEL_FILES, hint="Gains are per radian. The joint's armature and damping add to the servo's.")
def servo_step_response(lab: Lab) -> None:
    """A position servo answers a step as the second-order system in its file does."""
    _step_response(lab, lab.with_robot("rig"), "servo", 0.5, mass=0.05, kp=5, kd=0.3)


@clause(JOINTS, MODEL_FILES, hint="Apply the actuator's forcerange.")
def servo_force_limit(lab: Lab) -> None:
    """A saturated servo accelerates at its force limit, less the joint's damping."""
    sim = lab.with_robot("rig")
    lab.ok(sim.send_action({"servo": 50.0}, "bot", 50))
    lab.near("its speed after 0.1 s", lab.observe(sim)["servo.vel"], 4 / 0.1 * (1 - math.exp(-0.1 * 0.1 / 0.05)), 0.1)


@clause(JOINTS, MODEL_FILES, hint="A motor's control is an effort, times its gear; it is not a position.")
def motor(lab: Lab) -> None:
    """A motor accelerates its load at gear times control over mass."""
    sim = lab.with_robot("rig")
    lab.ok(sim.send_action({"motor": 3.0}, "bot", 250))
    lab.near("its speed after 0.5 s", lab.observe(sim)["motor.vel"], 2 * 3 / 2 * 0.5, 0.01)


@clause(JOINTS, MODEL_FILES, hint="Import the joint's range.")
def joint_limit(lab: Lab) -> None:
    """A joint stops at its limit."""
    sim = lab.with_robot("rig")
    lab.ok(sim.send_action({"motor": -2.0}, "bot", 1000))
    lab.near("where it stops", lab.observe(sim)["motor"], -0.5, 5e-3)


@clause(JOINT_DRIVES, MODEL_FILES, hint="Gains are in the joint's units, whatever the gear, and act at every step.")
def drive_on_a_motor(lab: Lab) -> None:
    """A joint drive makes a torque motor a second-order servo."""
    sim = lab.with_robot("rig")
    lab.ok(sim.set_joint_drives({"motor": PDGains(80, 8)}, "bot"))
    _step_response(lab, sim, "motor", 0.1, mass=2, kp=80, kd=8)


@clause(JOINT_DRIVES, MODEL_FILES, hint="The drive replaces the servo's gains, and adds to the joint's damping.")
def drive_on_a_servo(lab: Lab) -> None:
    """A joint drive replaces a servo's gains, lasts through `reset`, and can be taken off again."""
    sim = lab.with_robot("rig")
    lab.ok(sim.set_joint_drives({"servo": PDGains(2, 0.3)}, "bot"))
    lab.ok(sim.reset())
    _step_response(lab, sim, "servo", 0.5, mass=0.05, kp=2, kd=0.4)
    lab.ok(sim.set_joint_drives(None, "bot"))
    lab.ok(sim.reset())
    _step_response(lab, sim, "servo", 0.5, mass=0.05, kp=5, kd=0.3)


@clause(JOINT_DRIVES, MODEL_FILES, hint="A motor's control range, times its gear, is the drive's effort limit.")
def drive_effort_limit(lab: Lab) -> None:
    """A drive cannot exceed its motor's effort, nor a limit of its own."""
    sim = lab.with_robot("rig")
    for limit, force in ((None, 10), (4, 4)):
        lab.ok(sim.set_joint_drives({"motor": PDGains(1000, 0, limit)}, "bot"))
        lab.ok(sim.reset())
        lab.ok(sim.send_action({"motor": 1.5}, "bot", 100))
        lab.near(
            f"its speed after 0.2 s with effort_limit={limit}", lab.observe(sim)["motor.vel"], force / 2 * 0.2, 0.01
        )
