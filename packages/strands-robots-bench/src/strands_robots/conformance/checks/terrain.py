"""The four terrains."""

from __future__ import annotations

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import Lab
from strands_robots.simulation import SimEngine, make_predicate
from strands_robots.simulation.capabilities import (
    BODY_STATE,
    CONTACTS,
    MODEL_FILES,
    OBJECTS,
    TELEPORT,
    TERRAIN,
)

_SPOTS = [(0.3, 0.4), (-1.6, 2.45), (2.7, -0.85), (4.35, 3.35), (6.0, 0.0)]  # none is in a valley or on an edge


def _height(lab: Lab, sim: SimEngine, x: float, y: float) -> float:
    return float(lab.ok(sim.get_ground_height(x, y))["height"])


@clause(TERRAIN, hint="Use strands_robots.simulation.terrain, so that every engine has the same ground.")
def heights(lab: Lab) -> None:
    """Stairs and the pyramid have five levels up to 0.08 m times the difficulty, and outside it is flat."""
    expected = {"stairs": [0, 0.08, 0.16, 0], "pyramid": [0, 0.16, 0, 0], "slope": [0.008, 0.08, 0.152, 0]}
    for kind, profile in expected.items():
        sim = lab.world(terrain=kind, difficulty=2)
        lab.near(f"{kind} at x = -4.5, 0, 4.5 and 6", [_height(lab, sim, x, 0) for x in (-4.5, 0, 4.5, 6)], profile)
    rough = lab.world(terrain="rough", difficulty=2)
    bumps = [_height(lab, rough, x / 1.2, y / 1.2) for x in range(-6, 7) for y in range(-6, 7)]
    lab.near("the lowest and the highest bump", [min(bumps), max(bumps)], [0, 0.16])


@clause(TERRAIN, OBJECTS, BODY_STATE, TELEPORT, hint="The ground is flipped or too thin, or boxes rock on it.")
def boxes_rest_on_it(lab: Lab) -> None:
    """On every terrain, a dropped box comes to rest at `get_ground_height`."""
    for kind in ("rough", "stairs", "pyramid", "slope"):
        sim = lab.with_cube(1, terrain=kind, difficulty=1.5)
        for x, y in _SPOTS:
            lab.ok(sim.move_object("cube", [x, y, _height(lab, sim, x, y) + 0.15], [1, 0, 0, 0]))
            lab.run(sim, 1.2)
            at = lab.body(sim, "cube")
            lab.near(
                f"on {kind} at ({x}, {y}), its height above the ground", at[2] - _height(lab, sim, *at[:2]), 0.05, 4e-3
            )
            lab.near("its speed", lab.body(sim, "cube", "linear_velocity"), 0, 0.02)


@clause(TERRAIN, MODEL_FILES, hint="Raise a floating base by the ground under it, in add_robot and in reset.")
def robots_are_seated(lab: Lab) -> None:
    """A floating robot starts on the terrain, also after `reset` and after the terrain changes."""
    sim = lab.with_robot("sled", world={"terrain": "stairs"}, position=[1.5, 0, 0])
    lab.near("its height", lab.observe(sim)["base_pos"][2], 0.06 + 0.02)
    lab.ok(sim.set_terrain("pyramid", 3))
    lab.ok(sim.reset())
    lab.near("its height on the pyramid", lab.observe(sim)["base_pos"][2], 0.18 + 0.02)
    lab.run(sim, 0.1)
    lab.near("its speed", lab.observe(sim)["base_lin_vel"], 0, 0.01)


@clause(TERRAIN, MODEL_FILES, CONTACTS, hint="Subtract the ground's height, and call all of the terrain 'ground'.")
def predicates_follow_it(lab: Lab) -> None:
    """`base_below_z` measures from the terrain, and `ground` stands for the terrain too."""
    sim = lab.with_robot("sled", world={"terrain": "stairs", "difficulty": 5}, position=[2, 0, 0])
    lab.run(sim, 0.1)
    lab.same(
        "below 3 cm and below 1 cm", [make_predicate("base_below_z", z=z)(sim) for z in (0.03, 0.01)], [True, False]
    )
    lab.same("it touches the ground", make_predicate("contact_between", geom_a="bot/block", geom_b="ground")(sim), True)
