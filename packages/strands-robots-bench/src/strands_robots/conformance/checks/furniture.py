"""Joints below a base that can be moved, as fixed furniture has them, and the floors and parts that it meets."""

from __future__ import annotations

import math

from strands_robots.conformance.lab import G, Lab
from strands_robots.conformance.rig import INERTIAL, RADIUS, Rig, ball, cart, loose, rig_clause
from strands_robots.simulation.capabilities import BATCH, FORCES, TELEPORT

_NOSE_DOWN = [math.sqrt(0.5), 0, math.sqrt(0.5), 0]
"""A quarter turn about y, which points x at the ground."""
_BOARD = '<geom type="box" size="0.1 0.1 0.02"/>'
_FOLLOWS = "Move the root of the articulation whenever its mocap pose is written."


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
