"""The same calls give the same states."""

from __future__ import annotations

import random
from collections.abc import Callable

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import Lab
from strands_robots.simulation import (
    SimEngine,
)
from strands_robots.simulation.capabilities import (
    BODY_STATE,
    CONTACTS,
    OBJECTS,
    STEP,
)


def _drive(lab: Lab, sim: SimEngine, between: Callable[[], object] = tuple) -> list[float]:
    action = lab.action(sim)
    rng = random.Random(0)
    for _ in range(10):
        lab.ok(sim.send_action({key: value * rng.random() for key, value in action.items()}, "bot", 10))
        between()
    return lab.numbers(sim)


@clause(STEP, hint="Something draws from an unseeded generator, or depends on the wall clock.")
def across_engines(lab: Lab) -> None:
    """Two engines that get the same calls reach the same state."""
    first, second = (_drive(lab, lab.with_robot(position=[0, 0, 5])) for _ in range(2))
    lab.near("the second engine's state", second, first)


@clause(STEP, hint="reset leaves something behind, such as controls or the solver's warm start.")
def across_resets(lab: Lab) -> None:
    """An episode repeats after `reset`."""
    sim = lab.with_robot(position=[0, 0, 5])
    first = _drive(lab, sim)
    lab.ok(sim.reset())
    lab.near("the second episode's state", _drive(lab, sim), first)


@clause(
    OBJECTS, BODY_STATE, hint="The engine keeps contacts or impulses across a reset. Clear them, or rebuild its scene."
)
def with_contacts_across_resets(lab: Lab) -> None:
    """A cube that topples off another does so in the same way after `reset`, however long the last episode was."""
    sim = lab.with_cube(0.0499)
    lab.ok(sim.add_object("top", position=[0.06, 0.01, 0.1498], size=[0.1] * 3))
    ends = []
    for extra_seconds in (0.0, 0.3, 0.0):
        lab.run(sim, 0.6)
        ends.append([*lab.body(sim, "top"), *lab.body(sim, "top", "quaternion")])
        lab.run(sim, extra_seconds)
        lab.ok(sim.reset())
    lab.near("its pose in the later episodes", ends[1:], ends[:1] * 2)


@clause(STEP, hint="Each step must be the same whatever call it is part of.")
def steps_add_up(lab: Lab) -> None:
    """One call of 1,200 steps gives what many short ones do."""
    whole, pieces = (lab.with_robot("flyer", position=[0, 0, 50]) for _ in range(2))
    lab.ok(whole.step(1200))
    for _ in range(12):
        lab.ok(pieces.step(100))
    lab.near("the time and the state", [lab.time(whole), *lab.numbers(whole)], [2.4, *lab.numbers(pieces)])


@clause(OBJECTS, BODY_STATE, CONTACTS, hint="A read steps the engine to refresh it. Undo that step.")
def reading_changes_nothing(lab: Lab) -> None:
    """Reading states and contacts does not alter what happens next."""
    watched = lab.with_cube(0.1)
    unwatched = lab.with_cube(0.1)
    for _ in range(15):
        lab.run(watched, 0.01)
        lab.ok(watched.get_contacts())
        lab.body(watched, "cube")
    lab.run(unwatched, 0.15)
    for field in ("position", "linear_velocity"):
        lab.near(f"the {field} in mid-bounce", lab.body(watched, "cube", field), lab.body(unwatched, "cube", field))
