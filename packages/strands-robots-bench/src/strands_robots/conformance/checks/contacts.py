"""What `get_contacts` reports."""

from __future__ import annotations

import functools
from typing import Any

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import TIMESTEP, G, Lab
from strands_robots.simulation import (
    SimEngine,
    result_text,
)
from strands_robots.simulation.capabilities import (
    CONTACTS,
    MODEL_FILES,
    OBJECTS,
    TELEPORT,
)


def _pressing(lab: Lab, sim: SimEngine) -> list[dict[str, Any]]:
    return [contact for contact in lab.ok(sim.get_contacts())["contacts"] if contact["active"]]


@clause(OBJECTS, CONTACTS, hint="Name the geoms '<object>_geom' and 'ground', and give points in the world frame.")
def records(lab: Lab) -> None:
    """A contact names its geoms and bodies, and lies where they meet."""
    sim = lab.with_cube(0.05)
    lab.run(sim, 0.3)
    contacts = _pressing(lab, sim)
    sides = {(contact[f"geom{i}"], contact[f"bodies{i}"][0]) for contact in contacts for i in (1, 2)}
    lab.same("the geoms and their bodies", sorted(sides), [("cube_geom", "cube"), ("ground", "world")])
    lab.near("the points' heights and the distances", [[c["pos"][2], c["dist"]] for c in contacts], 0, 1.5e-3)
    lab.near("the points' x and y", [contact["pos"][:2] for contact in contacts], 0, 0.051)


@clause(OBJECTS, CONTACTS, hint="Engines list pairs within a margin. Only those with force are active.")
def near_is_not_touching(lab: Lab) -> None:
    """An object 3 mm above the floor has no active contact."""
    sim = lab.with_cube(0.053, gravity=0.0)
    lab.run(sim, 0.01)
    lab.same("the number of active contacts", len(_pressing(lab, sim)), 0)


@clause(OBJECTS, CONTACTS, hint="Filter out pairs of bodies that cannot move.")
def statics_do_not_touch(lab: Lab) -> None:
    """A static object that is sunk in the floor has no active contact."""
    sim = lab.with_cube(9)
    lab.ok(sim.add_object("post", position=[1, 0, 0], is_static=True))
    lab.run(sim, 0.01)
    lab.same("the number of active contacts", len(_pressing(lab, sim)), 0)


@clause(OBJECTS, CONTACTS, TELEPORT, hint="Work the contacts out again after a teleport or a reset.")
def are_fresh(lab: Lab) -> None:
    """Contacts reflect the last teleport or reset, with no further step."""
    sim = lab.with_cube(0.0499)
    touching = []
    lab.run(sim, 0.1)
    for change in (functools.partial(sim.move_object, "cube", [0, 0, 1]), sim.reset):
        lab.ok(change())
        touching.append(bool(_pressing(lab, sim)))
    lab.same("touching after a lift, and after reset", touching, [False, True])


@clause(OBJECTS, CONTACTS, hint="reset must make the engine forget its contacts, and not only move the bodies.")
def do_not_outlive_a_reset(lab: Lab) -> None:
    """An object that had landed touches nothing once `reset` has put it back in the air."""
    sim = lab.with_cube(0.3)
    lab.run(sim, 0.6)
    before = bool(_pressing(lab, sim))
    lab.ok(sim.reset())
    after = bool(_pressing(lab, sim))
    lab.run(sim, TIMESTEP)
    lab.same(
        "touching before, after, and a step later", [before, after, bool(_pressing(lab, sim))], [True, False, False]
    )


@clause(MODEL_FILES, CONTACTS, hint="The contact buffer overflowed in silence. Size it, or return an error.")
def none_are_dropped(lab: Lab) -> None:
    """A body on 144 feet has a contact at each, and together they carry it; or the step is an error."""
    sim = lab.with_robot("brush")
    result = sim.step(150)
    if result["status"] == "error":
        lab.same("the error is about contacts", "contact" in result_text(result).lower(), True)
        return
    contacts = lab.ok(sim.get_contacts())["contacts"]  # a rigid solver need not load them all
    lab.near(
        "the number of feet and their force", [len(contacts), sum(c["force"] for c in contacts)], [144, 3 * G], 0.3
    )
