"""Objects from model files, and robots on floors other than their own."""

from __future__ import annotations

from typing import Any

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import QUARTER_TURN, G, Lab
from strands_robots.conformance.rig import MASS, RADIUS, ball, cart, loose, model_file, rig_clause
from strands_robots.simulation import SimEngine
from strands_robots.simulation.capabilities import (
    BODY_STATE,
    FORCES,
    LOAD_SCENE,
    MODEL_OBJECTS,
    OBJECTS,
    TELEPORT,
)

_HANDLE = '<site name="handle" pos="0.1 0 0"/><geom size="0.02"/>'
_DRAWER = cart("drawer", 'range="0 0.4"', body='pos="0 0 0.5"', inside=_HANDLE)
_CABINET = f'<body name="case">{_DRAWER}</body>'


def _add(lab: Lab, sim: SimEngine, path: str, **arguments: Any) -> None:
    lab.ok(sim.add_object("it", **dict[str, Any](arguments, model_path=path)))


@clause(
    MODEL_OBJECTS,
    OBJECTS,
    BODY_STATE,
    TELEPORT,
    FORCES,
    features=("joints_on_mocap_bodies",),
    hint="An object's joints have no drive, and hang from a body that move_object moves.",
)
def furniture_is_passive(lab: Lab) -> None:
    """A turned cabinet's drawer is set open, yields to a force as its mass says, and moves with the cabinet."""
    sim = lab.world()
    servo = '<actuator><position joint="drawer" kp="1000"/></actuator>'
    _add(lab, sim, model_file(lab, _CABINET, servo), position=[1, 0, 0], orientation=QUARTER_TURN)
    lab.same("the robots", sim.list_robots(), [])
    lab.ok(sim.set_joint_positions({"it/drawer": 0.3}))
    lab.near("the handle", lab.body(sim, "it/handle"), [1, 0.4, 0.5])
    lab.ok(sim.move_object("it", [2, 0, 0]))
    lab.ok(sim.apply_force("it/drawer", [0, -2, 0]))
    lab.run(sim, 0.4)
    lab.near("the drawer", lab.body(sim, "it/drawer"), [2, 0.3 - 2 / MASS * 0.4**2 / 2, 0.5], 2e-3)


@clause(MODEL_OBJECTS, OBJECTS, BODY_STATE, hint="Put the file's one body at the position, and keep its mass.")
def a_loose_model(lab: Lab) -> None:
    """A model with a free joint starts where it is put, weighs what its file says, and comes to rest."""
    sim = lab.world()
    _add(lab, sim, model_file(lab, ball(height=3)), position=[0, 1, 0.5])
    lab.near("its mass", lab.body(sim, "it", "mass"), MASS)
    lab.run(sim, 0.2)
    lab.near("where it is, falling", lab.body(sim, "it"), [0, 1, 0.5 - G * 0.2**2 / 2], 5e-3)
    lab.run(sim, 0.8)
    lab.near("where it rests", lab.body(sim, "it"), [0, 1, RADIUS], 2e-3)


def _stands(lab: Lab, sim: SimEngine, path: str, height: float) -> None:
    lab.ok(sim.add_robot("bot", path))
    for seconds in (0.1, 0.4):
        lab.run(sim, seconds)
        lab.near(f"its height {seconds} s later", lab.body(sim, "bot/ball")[2], height, 2e-3)


@rig_clause(hint="Count a robot's height from the floor of its own file.")
def a_robot_from_a_low_floor(lab: Lab) -> None:
    """A robot whose file has its floor at z = -1 rests on the ground, and is not thrown."""
    floor = '<geom type="plane" size="0 0 1" pos="0 0 -1"/>'
    _stands(lab, lab.world(), model_file(lab, floor + ball(height=RADIUS - 1)), RADIUS)


@rig_clause("collision_masks", hint="The ground must stop what the file's own floor stopped.")
def a_robot_with_masks_of_its_own(lab: Lab) -> None:
    """A robot that meets its file's floor by a bit that the ground lacks rests on the ground."""
    floor = '<geom type="plane" size="0 0 1" contype="4" conaffinity="0"/>'
    _stands(lab, lab.world(), model_file(lab, floor + ball('contype="0" conaffinity="4"')), RADIUS)


@rig_clause("contact_pairs", hint="The ground must take the place of the file's own floor in its pairs.")
def a_robot_paired_with_its_floor(lab: Lab) -> None:
    """A robot that meets its file's floor only through a contact pair rests on the ground."""
    bodies = '<geom name="floor" type="plane" size="0 0 1"/>' + ball('contype="0" conaffinity="0"')
    _stands(lab, lab.world(), model_file(lab, bodies, '<contact><pair geom1="floor" geom2="ball"/></contact>'), RADIUS)


@rig_clause(needs=[LOAD_SCENE], hint="A floating robot's height counts from the scene's floor.")
def a_robot_on_a_scenes_floor(lab: Lab) -> None:
    """A scene's floor at z = -0.3 is the ground, and a robot that is added rests on it."""
    sim = lab.world()
    prop = loose(body='pos="3 0 0"', inside=f'<geom size="{RADIUS}"/>')
    lab.ok(sim.load_scene(model_file(lab, '<geom type="plane" size="0 0 1" pos="0 0 -0.3"/>' + prop)))
    lab.near("the ground's height", lab.ok(sim.get_ground_height(0, 0))["height"], -0.3)
    _stands(lab, sim, model_file(lab, ball()), RADIUS - 0.3)
