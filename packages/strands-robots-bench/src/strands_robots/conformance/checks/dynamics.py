"""Setters, forces and checkpoints."""

from __future__ import annotations

import functools
import math

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import QUARTER_TURN, G, Lab
from strands_robots.conformance.rig import Rig, cart, rig_clause
from strands_robots.simulation import SimEngine
from strands_robots.simulation.capabilities import (
    BODY_STATE,
    CHECKPOINTS,
    FORCES,
    JOINT_VELOCITIES,
    OBJECTS,
    PARAMETERS,
)


def _weightless(lab: Lab) -> SimEngine:
    return lab.with_cube(5, gravity=0.0)


def _motion(lab: Lab, sim: SimEngine) -> list[float]:
    return [*lab.body(sim, "cube", "linear_velocity"), *lab.body(sim, "cube", "angular_velocity")]


_INERTIA = 0.5 * 0.1**2 / 6  # of the kit's cube


@clause(PARAMETERS, OBJECTS, BODY_STATE, hint="Write it to the engine and to the record that a rebuild reads.")
def set_gravity(lab: Lab) -> None:
    """New gravity acts at once, and lasts through a reset and an edit."""
    sim = lab.with_cube(5)
    lab.run(sim, 0.1)
    lab.ok(sim.set_gravity([2, 0, 0]))
    lab.run(sim, 0.1)
    lab.near("the velocity", _motion(lab, sim)[:3], [0.2, 0, -0.1 * G], 1e-3)
    lab.ok(sim.add_object("post", position=[3, 0, 1], is_static=True))
    lab.ok(sim.reset())
    lab.run(sim, 0.1)
    lab.near("the velocity after an edit and a reset", _motion(lab, sim)[:3], [0.2, 0, 0], 1e-3)


@clause(PARAMETERS, OBJECTS, BODY_STATE, hint="A captured graph or a cached model still has the old timestep.")
def set_timestep(lab: Lab) -> None:
    """A new timestep applies from the next step, and the state and the time go on."""
    sim = lab.with_cube(5)
    lab.run(sim, 0.1)
    lab.ok(sim.set_timestep(0.01))
    lab.ok(sim.step(10))
    lab.near("the time and the velocity", [lab.time(sim), _motion(lab, sim)[2]], [0.2, -0.2 * G], 1e-3)


@clause(FORCES, OBJECTS, BODY_STATE, hint="Forces are in the world frame, and are not cleared after a step.")
def force_lasts(lab: Lab) -> None:
    """A force gives F / m until it is replaced, also through an edit; `reset` clears it."""
    sim = lab.world(gravity=0.0)
    lab.ok(sim.add_object("cube", position=[0, 0, 5], orientation=QUARTER_TURN, mass=0.5))
    lab.ok(sim.apply_force("cube", [1, 0, 0]))
    lab.run(sim, 0.1)
    lab.ok(sim.add_object("post", position=[3, 0, 1], is_static=True))
    lab.run(sim, 0.1)
    lab.ok(sim.apply_force("cube", [0, 2, 0]))
    lab.run(sim, 0.1)
    lab.near("the velocities", _motion(lab, sim), [0.4, 0.4, 0, 0, 0, 0], 1e-3)
    lab.ok(sim.reset())
    lab.run(sim, 0.1)
    lab.near("the velocities after reset", _motion(lab, sim), 0)


@clause(FORCES, OBJECTS, BODY_STATE, hint="A point is in the world; it adds (point - centre of mass) x force.")
def torque_and_point(lab: Lab) -> None:
    """A torque, and a force away from the centre of mass, spin a body at torque over inertia."""
    sim = _weightless(lab)
    lab.ok(sim.apply_force("cube", [0, 0.1, 0], torque=[0, 0, 0.002], point=[0.03, 0, 5]))
    lab.run(sim, 0.1)
    lab.near("the velocities", _motion(lab, sim), [0, 0.02, 0, 0, 0, 0.005 / _INERTIA * 0.1], 1e-3)


@clause(PARAMETERS, FORCES, OBJECTS, BODY_STATE, hint="Scale the inertia too, from the nominal value.")
def set_mass(lab: Lab) -> None:
    """A new mass scales the inertia with it, and lasts through a reset and an edit."""
    sim = _weightless(lab)
    for mass in (9, 2):
        lab.ok(sim.set_body_properties("cube", mass=mass))
    for when in ("at once", "after an edit and a reset"):
        lab.ok(sim.apply_force("cube", [1, 0, 0], [0, 0, 0.01]))
        lab.run(sim, 0.1)
        lab.near(f"the velocities {when}", _motion(lab, sim), [0.05, 0, 0, 0, 0, 0.001 / (4 * _INERTIA)], 1e-3)
        lab.ok(sim.add_object(when, position=[3, 0, 1], is_static=True))
        lab.ok(sim.reset())
    lab.near("the mass that it reports", lab.body(sim, "cube", "mass"), 2)


@clause(CHECKPOINTS, hint="Save the controls and the clock with the state, as copies.")
def checkpoint(lab: Lab) -> None:
    """Loading a checkpoint, any number of times, repeats what followed it."""
    sim = lab.with_robot(position=[0, 0, 5])
    lab.ok(sim.send_action(lab.action(sim), "bot", 20))
    lab.ok(sim.save_state("here"))
    lab.run(sim, 0.1)
    followed = [lab.time(sim), *lab.numbers(sim)]
    for _ in range(2):
        lab.ok(sim.send_action(dict.fromkeys(lab.action(sim), 0.0), "bot", 30))
        lab.ok(sim.load_state("here"))
        lab.run(sim, 0.1)
        lab.near("the time and the state", [lab.time(sim), *lab.numbers(sim)], followed)


@clause(CHECKPOINTS, OBJECTS, hint="Equal array sizes do not mean the same scene.")
def stale_checkpoint(lab: Lab) -> None:
    """A checkpoint is refused after an edit, even one that leaves the same number of things."""
    sim = lab.with_cube()
    lab.ok(sim.save_state())
    lab.ok(sim.remove_object("cube"))
    lab.ok(sim.add_object("cube", "sphere", [0, 0, 3]))
    lab.refuses(sim, sim.load_state, name=("default", "never saved", None))


@clause(PARAMETERS, FORCES, OBJECTS, hint="The setters have the same domains as create_world and add_object.")
def arguments(lab: Lab) -> None:
    """Setters and forces take known bodies and finite values, and a force on what cannot move is refused."""
    sim = lab.with_cube()
    not_positive = (0, -1, math.nan, math.inf, "1", True, None)
    lab.ok(sim.add_object("post", position=[3, 0, 1], is_static=True))
    lab.refuses(sim, sim.set_timestep, timestep=not_positive)
    lab.refuses(sim, sim.set_gravity, gravity=([0, 0], [0, 0, math.nan], "down", None))
    lab.refuses(
        sim,
        functools.partial(sim.set_body_properties, body_name="cube", mass=1),
        mass=not_positive,
        body_name=["nothing"],
    )
    push = functools.partial(sim.apply_force, body_name="cube", force=[1, 0, 0])
    lab.refuses(sim, push, body_name=("nothing", "post"), force=([1, 0], None), torque=[[math.inf] * 3], point=["here"])


@rig_clause(needs=[JOINT_VELOCITIES], hint="Write only the named joints' velocities, in the model's numbering.")
def set_joint_velocities(lab: Lab) -> None:
    """A free cart that is given a velocity coasts by that times the time. A bad value changes nothing."""
    rig = Rig(lab, cart("a") + cart("b", body='pos="0 1 0"'))
    lab.ok(rig.sim.set_joint_velocities([0.2, 9.0], "bot"))
    lab.ok(rig.sim.set_joint_velocities({"b": -0.5}, "bot"))
    rig.run(0.4)
    lab.near("their positions", [rig.position("a"), rig.position("b")], [0.08, -0.2], 2e-3)
    wrong = [None, [1.0], {"a": 1.0, "c": 1.0}, {"a": 1.0, "b": float("nan")}]
    lab.refuses(rig.sim, lambda velocities: rig.sim.set_joint_velocities(velocities, "bot"), velocities=wrong)
