"""Whole jobs, in which contacts, friction and servos have to work together."""

from __future__ import annotations

import itertools

import numpy as np

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import G, Lab
from strands_robots.conformance.rig import Rig, actuators, cart, loose, rig_clause, weight
from strands_robots.simulation.capabilities import BODY_STATE, OBJECTS

_CUBE_KG = 0.2
_HALF = 0.02
_STICKY = '<option cone="elliptic" impratio="100" integrator="implicitfast"/>'


def _lift(lab: Lab, squeeze: float) -> float:
    """Close two fingers on a cube, each with this force, and raise them by 20 cm. Returns how far the cube rose."""
    pad = '<geom type="box" size="0.005 0.015 0.015" mass="0.1"/>'
    fingers = "".join(
        f'<body pos="{0.03 * side} 0 0"><joint name="{name}" type="slide" axis="{-side} 0 0"/>{pad}</body>'
        for name, side in (("left", -1), ("right", 1))
    )
    servos = [
        f'<position name="{n}" joint="{n}" kp="500" kv="20" forcerange="-{squeeze} {squeeze}"/>'
        for n in ("left", "right")
    ]
    lift = '<position name="z" joint="z" kp="20000" kv="400"/>'
    rig = Rig(
        lab, weight(body=f'pos="0 0 {_HALF + 0.002}"', inside=fingers), actuators(lift, *servos), _STICKY, ground=True
    )
    lab.ok(rig.sim.add_object("cube", position=[0, 0, _HALF], size=[2 * _HALF] * 3, mass=_CUBE_KG))
    rig.run(0.5, left=0.03, right=0.03)
    for height in 0.1 * (1 - np.cos(np.linspace(0, np.pi, 250))):
        rig.run(0.004, z=float(height))
    rig.run(1)
    return float(lab.body(rig.sim, "cube")[2]) - _HALF


@rig_clause(needs=[OBJECTS], hint="The grasp slips: the solver needs more iterations, or its friction drifts.")
def grasp_and_lift(lab: Lab) -> None:
    """Fingers that squeeze with three times the force that is needed lift a cube, and hold it for a second."""
    lab.near("how far the cube rose", _lift(lab, 3 * _CUBE_KG * G / 2), 0.2, 5e-3)


@rig_clause(needs=[OBJECTS], hint="The servo's force limit is not kept, or friction exceeds its coefficient.")
def a_weak_grasp_slips(lab: Lab) -> None:
    """Fingers that squeeze with 70% of the force that is needed leave the cube on the ground."""
    lab.near("how far the cube rose", _lift(lab, 0.7 * _CUBE_KG * G / 2), 0, 2e-3)


@clause(
    OBJECTS, BODY_STATE, hint="The stack creeps or jitters: the solver needs more iterations, or more contact points."
)
def a_stack_stands(lab: Lab) -> None:
    """Four cubes, each set 2 mm aside on the last, stay where they are for two seconds."""
    sim = lab.world()
    places = [[0.002 * i, 0, 0.025 + 0.05 * i] for i in range(4)]
    for i, place in enumerate(places):
        lab.ok(sim.add_object(f"cube{i}", position=place, size=[0.05] * 3))
    lab.run(sim, 2)
    lab.near("their places", [lab.body(sim, f"cube{i}") for i in range(4)], places, 3e-3)


@rig_clause(needs=[OBJECTS], hint="A link must push a loose object, and the ground's friction must stop it.")
def push(lab: Lab) -> None:
    """A blade that advances slowly pushes a slab straight ahead of it, and leaves it there."""
    blade = cart(body='pos="-0.06 0 0.012"', inside='<geom type="box" size="0.01 0.1 0.01"/>')
    rig = Rig(lab, blade, actuators('<position name="x" joint="x" kp="20000" kv="400"/>'), _STICKY, ground=True)
    lab.ok(rig.sim.add_object("slab", position=[0, 0, 0.01], size=[0.1, 0.1, 0.02]))
    for target in np.linspace(0, 0.15, 75):
        rig.run(0.02, x=float(target))
    rig.run(0.2).run(0.3, x=0.1)
    lab.near("the slab's place", lab.body(rig.sim, "slab"), [0.15, 0, 0.01], 4e-3)


def _vehicle(part: str, servo: str) -> tuple[str, str]:
    """A trunk 12 cm up, with this part at each corner, and a servo on each part's joint."""
    corners = list(enumerate(itertools.product((-0.2, 0.2), (-0.15, 0.15))))
    parts = "".join(f'<body pos="{x} {y} 0">{part.format(name=f"j{i}")}</body>' for i, (x, y) in corners)
    trunk = loose(body='pos="0 0 0.12"', inside=f'<geom type="box" size="0.2 0.1 0.02" mass="4"/>{parts}')
    return trunk, actuators(*(servo.format(name=f"j{i}") for i, _ in corners))


@rig_clause(hint="A floating base must rest on its feet, with each servo carrying its share.")
def stand(lab: Lab) -> None:
    """A body on four sprung legs stands level, lower by its weight over their stiffness."""
    leg = '<joint name="{name}" type="slide"/><geom size="0.02" pos="0 0 -0.1" mass="0.5"/>'
    rig = Rig(lab, *_vehicle(leg, '<position joint="{name}" kp="400" kv="30"/>'), _STICKY, ground=True).run(1.5)
    lab.near("its place", rig.body("b"), [0, 0, 0.12 - 4 * G / (4 * 400)], 1.5e-3)


@rig_clause(hint="Wheels must grip the ground and turn without limit.")
def drive(lab: Lab) -> None:
    """A cart on four driven wheels goes straight, by their radius times their angle."""
    wheel = '<joint name="{name}" axis="0 1 0"/><geom size="0.12" mass="0.5"/>'
    rig = Rig(lab, *_vehicle(wheel, '<velocity name="{name}" joint="{name}" kv="0.2"/>'), _STICKY, ground=True)
    rig.run(2, j0=5.0, j1=5.0, j2=5.0, j3=5.0)
    lab.close("its speed", rig.body("b", "linear_velocity")[0], 5 * 0.12)
    lab.near("its place", rig.body("b"), [0.12 * rig.position("j0"), 0, 0.12], 0.01)
