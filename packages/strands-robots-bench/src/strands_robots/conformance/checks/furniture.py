"""Joints below a base that can be moved, as fixed furniture has them, and the floors and parts that it meets."""

from __future__ import annotations

import math

import numpy as np

from strands_robots.conformance.lab import TIMESTEP, G, Lab
from strands_robots.conformance.rig import (
    INERTIAL,
    MASS,
    RADIANS,
    RADIUS,
    Rig,
    ball,
    cart,
    loose,
    model_file,
    rig_clause,
    slope,
    table,
    weight,
)
from strands_robots.simulation import SimEngine
from strands_robots.simulation.capabilities import BATCH, FORCES, LOAD_SCENE, TELEPORT

_NOSE_DOWN = [math.sqrt(0.5), 0, math.sqrt(0.5), 0]
"""A quarter turn about y, which points x at the ground."""
_BOARD = '<geom type="box" size="0.1 0.1 0.02"/>'
_FOLLOWS = "Move the root of the articulation whenever its mocap pose is written."
_PAIRED = "A pair's geoms touch even where their bodies share a joint. `Mechanism` puts a link between those."


def _pair(first: str, second: str) -> str:
    return f'<contact><pair geom1="{first}" geom2="{second}"/></contact>'


def _chest(drawer: str = "") -> str:
    """A mocap body `chest` with a board at its origin, and half a metre along y a `drawer`, which slides along x."""
    sliding = cart("drawer", drawer, body='pos="0 0.5 0"', inside=_BOARD)
    return f'<body name="chest" mocap="true" pos="3 0 2"><body>{INERTIAL}{_BOARD}{sliding}</body></body>'


@rig_clause("joints_on_mocap_bodies", needs=[TELEPORT], hint=_FOLLOWS)
def joints_turn_with_their_base(lab: Lab) -> None:
    """A level drawer stays put, falls out once its chest is tipped over, and stays put again after a reset."""
    rig = Rig(lab, _chest()).run(0.1)
    lab.ok(rig.sim.move_object("bot/chest", [1, 0, 3], _NOSE_DOWN))
    lab.near("the drawer's place", rig.run(0.5).body("drawer"), [1, 0.5, 3 - G * 0.5**2 / 2], 0.01)
    lab.ok(rig.sim.reset())
    lab.near("its place after a reset", rig.run(0.2).body("drawer"), [3, 0.5, 2], 1e-4)


@rig_clause("joints_on_mocap_bodies", needs=[TELEPORT], hint=_FOLLOWS)
def colliders_move_with_their_base(lab: Lab) -> None:
    """A chest that was moved, and its drawer, each carry a ball where they now are."""
    other = loose("other", body='pos="0 0.5 0.6"', inside=f'<geom size="{RADIUS}"/>')
    rig = Rig(lab, _chest() + ball(height=0.6) + other).run(0.01)
    lab.ok(rig.sim.move_object("bot/chest", [0, 0, 0.5]))
    rig.run(0.5)
    lab.near("the balls' heights", [rig.body("ball")[2], rig.body("other")[2]], 0.52 + RADIUS, 2e-3)


@rig_clause("joints_on_mocap_bodies", needs=[TELEPORT, BATCH], hint="Each environment has its own mocap poses.")
def each_environment_has_its_own_base(lab: Lab) -> None:
    """A chest that is tipped over in one environment stays level in the other."""
    rig = Rig(lab, _chest(), num_envs=2)
    lab.ok(rig.sim.move_object("bot/chest", [1, 0, 3], _NOSE_DOWN))
    drawers = rig.run(0.5).sim.get_observation_batch("bot")["drawer"]
    lab.near("how far the drawers are out", drawers, [G * 0.5**2 / 2, 0], 0.01)


@rig_clause("joints_on_mocap_bodies", "joint_friction", needs=[FORCES], hint="A mocap body takes any force unmoved.")
def a_drawer_is_pushed_shut(lab: Lab) -> None:
    """A drawer with dry friction stays open, and a push moves it at the speed that its damping allows, to its stop."""
    rig = Rig(lab, _chest('range="0 0.4" frictionloss="2" damping="40"'))
    lab.ok(rig.sim.set_joint_positions({"drawer": 0.3}, "bot"))
    lab.near("where it stays", rig.run(0.3).position("drawer"), 0.3, 1e-4)
    lab.ok(rig.sim.apply_force("bot/drawer", [-22, 0, 0]))
    lab.close("its speed", rig.run(0.4).speed("drawer"), -(22 - 2) / 40)
    lab.near("where it ends", rig.run(0.6).body("drawer"), [3, 0.5, 2], 2e-3)


@rig_clause("joints_on_mocap_bodies", "contact_pairs", needs=[FORCES], hint=_PAIRED)
def a_drawer_stops_at_its_chest(lab: Lab) -> None:
    """A drawer that is paired with the back of the chest that it hangs from stops there, and not at its joint's end."""
    back = '<geom name="back" type="box" size="0.02 0.1 0.1" pos="-0.22 0 0"/>'
    drawer = cart("drawer", 'range="-0.3 0" damping="40"', inside='<geom name="tray" type="box" size="0.1 0.05 0.05"/>')
    rig = Rig(lab, f'<body mocap="true" pos="0 0 1">{back}{drawer}</body>', _pair("back", "tray"))
    lab.ok(rig.sim.apply_force("bot/drawer", [-10, 0, 0]))
    lab.near("where it ends", rig.run(1.5).position("drawer"), -0.1, 2e-3)


@rig_clause("contact_pairs", hint=_PAIRED)
def a_lid_rests_on_a_box_that_can_move(lab: Lab) -> None:
    """A lid that is paired with the body that it slides on comes to rest on it."""
    lid = weight("lid", body='pos="0 0 0.1"', inside='<geom name="lid" type="box" size="0.1 0.1 0.01"/>')
    box = cart("box", inside=f'<geom name="box" type="box" size="0.1 0.1 0.05"/>{lid}')
    lab.near("its height", Rig(lab, box, _pair("box", "lid")).run(0.5).body("lid")[2], 0.06, 1.5e-3)


@rig_clause(needs=[LOAD_SCENE], hint="Compose a geom's pose with those of the bodies above it.")
def a_floor_in_a_fixed_body(lab: Lab) -> None:
    """A ball rolls down a scene's tilted plane, which two fixed bodies have raised and turned."""
    plane = '<geom type="plane" size="1 1 1" pos="0 0 0.1"/>'
    floor = f'<body pos="0 0 0.3" euler="0 0.1 0"><body euler="0 0.1 0">{plane}</body></body>'
    normal = np.array([math.sin(0.2), 0, math.cos(0.2)])
    start = [0, 0, 0.3] + (0.1 + RADIUS) * normal
    x, _, z = start
    solid = loose("ball", body=f'pos="{x} 0 {z}"', inside=f'<geom size="{RADIUS}"/>')
    sim = _scene(lab, floor + solid)
    lab.run(sim, 0.5)
    moved = lab.body(sim, "scene/ball") - start
    lab.near("how far it has left the plane", moved @ normal, 0, 1.5e-3)
    lab.close("how far it has rolled", np.linalg.norm(moved), 5 / 7 * G * math.sin(0.2) * 0.5**2 / 2, 0.05)


@rig_clause("height_fields", hint="The rows of hfield_data run from -y to +y, and a cell is cut from its first corner.")
def a_height_field_in_a_fixed_body(lab: Lab) -> None:
    """Balls rest on a height field that has one raised corner, in a body that is moved and turned."""
    field = '<asset><hfield name="h" nrow="2" ncol="2" size="1 1 0.1 0.5" elevation="0 1 0 0"/></asset>'
    floor = '<body pos="5 0 0.3" quat="0 0 0 1"><geom type="hfield" hfield="h"/></body>'
    places = {"a": (0.5, -0.1), "b": (-0.6, 0.2), "c": (0.7, 0.4)}
    sphere = f'<geom size="{RADIUS}"/>'
    balls = "".join(weight(name, body=f'pos="{5 - x} {-y} 0.45"', inside=sphere) for name, (x, y) in places.items())
    rig = Rig(lab, floor + balls, field).run(0.5)
    heights = [0.3 + RADIUS + 0.1 * (min(place) + 1) / 2 for place in places.values()]
    lab.near("their heights", [rig.body(name)[2] for name in places], heights, 1.5e-3)


@rig_clause("collision_masks", hint="The masks have 31 bits that a world may use.")
def the_highest_bit_of_a_mask(lab: Lab) -> None:
    """A ball lands on a table with which it shares only bit 30, and one with only bit 29 falls through."""
    other = loose("other", body='pos="1 0 0.05"', inside=f'<geom size="{RADIUS}" contype="{2**29}" conaffinity="0"/>')
    rig = Rig(lab, table(f'conaffinity="{2**30 + 1}"') + ball(f'contype="{2**30}" conaffinity="0"') + other).run(0.5)
    lab.near("their heights", [rig.body("ball")[2], rig.body("other")[2]], [RADIUS, RADIUS - G * 0.5**2 / 2], 0.01)


@rig_clause("friction_priority", hint="An engine with few materials or filters must refuse more in check_model.")
def a_dozen_frictions(lab: Lab) -> None:
    """Twelve slabs on one slope each slide with the friction that their own priority imposes."""
    frictions = np.linspace(0.1, 0.65, 12)
    shape = f'type="box" size="0.15 0.15 0.01" mass="{MASS}" priority="1"'
    slabs = [
        loose(f"s{i}", body=f'pos="0 {i / 2 - 3} 0.01"', inside=f'<geom {shape} friction="{friction}"/>')
        for i, friction in enumerate(frictions)
    ]
    gravity = slope(40)
    down, _, normal = gravity
    rig = Rig(lab, table() + "".join(slabs), gravity=gravity).run(0.8)
    accelerations = np.array([2 * rig.body(f"s{i}")[0] / 0.8**2 for i in range(len(slabs))])
    lab.near("their coefficients", (accelerations - down) / normal, frictions, 0.02)


def _scene(lab: Lab, bodies: str) -> SimEngine:
    sim = lab.world()
    lab.ok(sim.load_scene(model_file(lab, bodies, RADIANS, f'<option timestep="{TIMESTEP}"/>')))
    return sim
