"""Quaternion order and reference frames, at a quarter turn, where mistakes show."""

from __future__ import annotations

import math

import numpy as np

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import QUARTER_TURN, Lab, NotApplicable
from strands_robots.core import rotations
from strands_robots.simulation import (
    SimEngine,
)
from strands_robots.simulation.capabilities import (
    BODY_STATE,
    FORCES,
    MODEL_FILES,
    OBJECTS,
)

_SPIN = 0.5 / 0.05 * 0.1  # rad/s about the flyer's own x, after 0.1 s of 0.5 N m


def _spinning(lab: Lab) -> SimEngine:
    sim = lab.with_robot("flyer", world={"gravity": 0.0}, position=[0, 0, 1], orientation=QUARTER_TURN)
    if sim.robot_action_keys("bot"):
        lab.ok(sim.send_action({"roll": 0.5}, "bot", 50))
        lab.ok(sim.send_action({"roll": 0.0}, "bot"))
    elif FORCES in sim.capabilities():
        lab.ok(sim.apply_force("bot/hull", [0, 0, 0], [0, 0.5, 0]))
        lab.run(sim, 0.1)
        lab.ok(sim.apply_force("bot/hull", [0, 0, 0], [0, 0, 0]))
    else:
        raise NotApplicable("it has neither thrusters nor forces with which to spin a body")
    return sim


@clause(MODEL_FILES, BODY_STATE, hint="The engine's quaternions are probably xyzw; ours are wxyz.")
def robot_placement(lab: Lab) -> None:
    """A robot's `position` and wxyz `orientation` carry its bodies, fixed or floating."""
    for model, body, expected in (("tree", "upper", [0.9, 2.2, 3.5]), ("flyer", "nose", [1, 2.3, 3])):
        sim = lab.with_robot(model, position=[1, 2, 3], orientation=QUARTER_TURN)
        lab.near(f"a child point of the {model}", lab.body(sim, f"bot/{body}"), expected)


@clause(OBJECTS, BODY_STATE, hint="The engine's quaternions are probably xyzw; ours are wxyz.")
def object_orientation(lab: Lab) -> None:
    """A box that is turned a quarter about x rests on the face that this brings down, and reports that turn."""
    sim = lab.world()
    turn = [math.sqrt(0.5), math.sqrt(0.5), 0, 0]
    lab.ok(sim.add_object("box", position=[0, 0, 0.05], orientation=turn, size=[0.3, 0.08, 0.2]))
    lab.run(sim, 0.5)
    lab.near("its height", lab.body(sim, "box")[2], 0.04, 1.5e-3)
    lab.near("its quaternion", np.abs(lab.body(sim, "box", "quaternion")), turn, 1e-3)
    lab.near("its rotation matrix", lab.body(sim, "box", "rotation_matrix"), [[1, 0, 0], [0, 0, -1], [0, 1, 0]], 1e-3)


@clause(MODEL_FILES, BODY_STATE, hint="position is the body's origin, not its centre of mass.")
def origin_and_centre_of_mass(lab: Lab) -> None:
    """A body's `position` is its origin, and `center_of_mass` and `mass` are its file's."""
    sim = lab.with_robot("flyer", position=[0, 0, 1], orientation=[1, 1, 0, 0])
    state = lab.ok(sim.get_body_state("hull"))
    lab.near(
        "origin, centre and mass",
        [*state["position"], *state["center_of_mass"], state["mass"]],
        [0, 0, 1, 0, -0.1, 1, 2],
    )


@clause(MODEL_FILES, hint="base_ang_vel is in the base's own frame, as a gyroscope reads it.")
def base_angular_velocity(lab: Lab) -> None:
    """`base_ang_vel` is in the body frame, and agrees with differenced orientations."""
    sim = _spinning(lab)
    before = lab.observe(sim)
    lab.near("base_ang_vel", before["base_ang_vel"], [_SPIN, 0, 0], 0.02)
    lab.run(sim, 0.1)
    turned = rotations.multiply(rotations.inverse(before["base_quat"]), lab.observe(sim)["base_quat"])
    lab.near("the rate from two orientations", 2 * turned[1:] * np.sign(turned[0]) / 0.1, [_SPIN, 0, 0], 0.02)


@clause(MODEL_FILES, hint="base_lin_vel is the velocity of the base's origin, not its centre of mass, in the world.")
def base_linear_velocity(lab: Lab) -> None:
    """`base_lin_vel` is in the world frame, and agrees with differenced positions."""
    sim = _spinning(lab)
    before = lab.observe(sim)
    lab.run(sim, 0.02)
    lab.near(
        "base_lin_vel",
        before["base_lin_vel"],
        np.subtract(lab.observe(sim)["base_pos"], before["base_pos"]) / 0.02,
        3e-3,
    )
    lab.near("its size", np.linalg.norm(before["base_lin_vel"]), 0.1 * _SPIN, 3e-3)


@clause(MODEL_FILES, BODY_STATE, hint="get_body_state gives both in the world frame, at the centre of mass.")
def body_velocities(lab: Lab) -> None:
    """A body that only spins has a still centre of mass, and an angular velocity along the world's axis."""
    sim = _spinning(lab)
    lab.near("linear_velocity", lab.body(sim, "bot/hull", "linear_velocity"), [0, 0, 0], 3e-3)
    lab.near("angular_velocity", lab.body(sim, "bot/hull", "angular_velocity"), [0, _SPIN, 0], 0.02)
