"""Adding, moving and removing objects."""

from __future__ import annotations

import random

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import QUARTER_TURN, G, Lab
from strands_robots.simulation.capabilities import (
    BODY_STATE,
    INVENTORY,
    OBJECTS,
    TELEPORT,
)

_EDITS = 30


@clause(OBJECTS, INVENTORY, hint="list_objects reports what was built, and where it is now.")
def listed(lab: Lab) -> None:
    """`list_objects` and `list_bodies` show an object, with its RGB colour made opaque, until it is removed."""
    sim = lab.world()
    lab.ok(sim.add_object("ball", "sphere", [0, 0, 9], mass=0.3, color=[1, 0, 0.5]))
    lab.run(sim, 0.5)
    ball = lab.ok(sim.list_objects())["objects"]["ball"]
    lab.same(
        "its facts",
        [ball[key] for key in ("shape", "is_static", "mass", "color")],
        ["sphere", False, 0.3, [1, 0, 0.5, 1]],
    )
    lab.near("its height", ball["position"][2], 9 - G / 8, 0.02)
    lab.same("it is a body", "ball" in lab.ok(sim.list_bodies())["bodies"], True)
    lab.ok(sim.remove_object("ball"))
    lab.same("the objects afterwards", list(lab.ok(sim.list_objects())["objects"]), [])


@clause(OBJECTS, BODY_STATE, hint="A static object needs a collider and no free joint.")
def static_holds_things_up(lab: Lab) -> None:
    """A static object stays in the air, and carries another."""
    sim = lab.with_cube(0.7)
    lab.ok(sim.add_object("shelf", position=[0, 0, 0.5], size=[0.4, 0.4, 0.1], is_static=True))
    lab.run(sim, 0.8)
    lab.near(
        "the shelf's and the cube's heights", [lab.body(sim, name)[2] for name in ("shelf", "cube")], [0.5, 0.6], 2e-3
    )


@clause(OBJECTS, BODY_STATE, hint="A plane is static by default, and infinite.")
def plane(lab: Lab) -> None:
    """A plane object is static without being told, and carries things far from its centre."""
    sim = lab.with_cube(0.6, ground_plane=False)
    lab.ok(sim.add_object("deck", "plane", position=[30, 0, 0.5]))
    lab.run(sim, 0.6)
    lab.near("the cube's height", lab.body(sim, "cube")[2], 0.55, 2e-3)


@clause(OBJECTS, BODY_STATE, hint="Remove the collider too, not just the name.")
def removal(lab: Lab) -> None:
    """What stood on a removed object falls."""
    sim = lab.with_cube(0.6)
    lab.ok(sim.add_object("shelf", position=[0, 0, 0.5], size=[0.4, 0.4, 0.1], is_static=True))
    lab.run(sim, 0.1)
    lab.ok(sim.remove_object("shelf"))
    lab.run(sim, 0.2)
    lab.near("the cube's height", lab.body(sim, "cube")[2], 0.6 - G * 0.2**2 / 2, 0.01)
    lab.same("the status of get_body_state", sim.get_body_state("shelf")["status"], "error")


@clause(OBJECTS, BODY_STATE, hint="Carry positions and velocities across a rebuild, by name.")
def edits_disturb_nothing(lab: Lab) -> None:
    """Adding and removing objects leaves a falling one, and the clock, as they were."""
    sim = lab.world()
    for x, name in enumerate(("first", "cube")):
        lab.ok(sim.add_object(name, position=[x, 0, 9]))
    lab.run(sim, 0.3)

    def state() -> list[float]:
        return [lab.time(sim), *lab.body(sim, "cube"), *lab.body(sim, "cube", "linear_velocity")]

    before = state()
    lab.ok(sim.remove_object("first"))
    lab.near("the state after a removal", state(), before)
    lab.ok(sim.add_object("last", position=[5, 0, 1]))
    lab.near("the state after an addition", state(), before)
    lab.near("the newcomer's velocity", lab.body(sim, "last", "linear_velocity"), 0)


@clause(OBJECTS, BODY_STATE, hint="Run forward kinematics after a step and a reset; engines lag by one step.")
def poses_are_fresh(lab: Lab) -> None:
    """A pose reflects the last step or reset, with no further step."""
    sim = lab.with_cube(50, timestep=0.05)
    lab.ok(sim.step())
    lab.near("the drop after one 50 ms step", 50 - lab.body(sim, "cube")[2], 0.75 * G * 0.05**2, 0.26 * G * 0.05**2)
    lab.ok(sim.reset())
    lab.near("the position after reset", lab.body(sim, "cube"), [0, 0, 50])


@clause(OBJECTS, BODY_STATE, TELEPORT, hint="Write the pose, zero the velocity, and run forward kinematics.")
def teleport(lab: Lab) -> None:
    """`move_object` takes effect at once, stops the object, keeps what was not given, and is undone by `reset`."""
    sim = lab.with_cube(9)
    lab.run(sim, 0.2)
    lab.ok(sim.move_object("cube", orientation=QUARTER_TURN))
    lab.ok(sim.move_object("cube", [1, 2, 3]))
    state = [x for field in ("position", "quaternion", "linear_velocity") for x in lab.body(sim, "cube", field)]
    lab.near("its pose and velocity", state, [1, 2, 3, *QUARTER_TURN, 0, 0, 0])
    lab.ok(sim.reset())
    lab.near("its position after reset", lab.body(sim, "cube"), [0, 0, 9])


@clause(OBJECTS, BODY_STATE, TELEPORT, hint="A static object's collider must move with its pose.")
def static_teleport(lab: Lab) -> None:
    """A static object that was moved collides where it now is."""
    sim = lab.with_cube(0.65)
    lab.ok(sim.add_object("shelf", position=[3, 0, 0.2], size=[0.4, 0.4, 0.1], is_static=True))
    lab.run(sim, 0.01)
    lab.ok(sim.move_object("shelf", [0, 0, 0.5]))
    lab.near("the shelf's position", lab.body(sim, "shelf"), [0, 0, 0.5])
    lab.run(sim, 0.6)
    lab.near("the cube's height", lab.body(sim, "cube")[2], 0.6, 2e-3)


@clause(OBJECTS, BODY_STATE, TELEPORT, hint="The failing measurement names the edit; an index is probably stale.")
def random_edits(lab: Lab) -> None:
    """After any sequence of adds, moves, removals, steps and resets, every object is where a simple model says."""
    sim = lab.world(gravity=0.0, ground_plane=False)
    rng = random.Random(0)
    added: dict[str, list[float]] = {}
    now: dict[str, list[float]] = {}
    for n in range(_EDITS):
        name = rng.choice(["free_a", "free_b", "fixed_a", "fixed_b"])
        place = [n, rng.uniform(-1, 1), 1]
        edit = rng.choice(["move", "move", "remove", "step", "reset"]) if name in added else "add"
        if edit == "add":
            lab.ok(sim.add_object(name, position=place, is_static=name.startswith("fixed")))
            added[name] = now[name] = place
        elif edit == "move":
            lab.ok(sim.move_object(name, place))
            now[name] = place
        elif edit == "remove":
            lab.ok(sim.remove_object(name))
            del added[name], now[name]
        else:
            lab.ok(sim.step(3) if edit == "step" else sim.reset())
            now = now if edit == "step" else dict(added)
        if now and n % 3 == 2:  # edits in between pile up unread
            lab.near(
                f"the positions after edit {n}, {edit} {name}", [lab.body(sim, key) for key in now], list(now.values())
            )
