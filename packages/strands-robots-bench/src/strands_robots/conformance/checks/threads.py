"""An engine may be called from several threads."""

from __future__ import annotations

import threading
import time

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import TIMESTEP, Lab
from strands_robots.simulation.capabilities import (
    OBSERVATION,
    STEP,
)


@clause(STEP, hint="Hold one lock around every member.")
def no_step_is_lost(lab: Lab) -> None:
    """Steps from four threads add up."""
    sim, alone = (lab.with_robot("flyer", position=[0, 0, 50]) for _ in range(2))
    lab.run(alone, 400 * TIMESTEP)
    lab.together(*[lambda: [lab.ok(sim.step(4)) for _ in range(25)]] * 4)
    lab.near("the time and the state", [lab.time(sim), *lab.numbers(sim)], [400 * TIMESTEP, *lab.numbers(alone)])


@clause(OBSERVATION, hint="Take the lock in get_observation, and around a rebuild.")
def reads_during_edits(lab: Lab) -> None:
    """A robot can be observed while another thread adds, steps and removes a second one."""
    sim = lab.with_robot()
    done = threading.Event()
    seen = set[tuple[str, ...]]()
    keys = tuple(lab.observe(sim))

    def edit() -> None:
        try:
            for _ in range(2):
                for result in (lab.add(sim, "twin", position=[2, 0, 0]), sim.step(5), sim.remove_robot("twin")):
                    lab.ok(result)
        finally:
            done.set()

    def read() -> None:
        while not seen or not done.wait(0.001):
            seen.add(tuple(lab.observe(sim)))

    lab.together(read, edit)
    lab.same("every observation had the robot's keys", seen == {keys}, True)


@clause(STEP, hint="Release the lock every _STEPS_PER_BATCH steps, and check that the world is still there.")
def destroy_interrupts_a_step(lab: Lab) -> None:
    """A long `step` lets other threads in, and ends as an error once its world is destroyed."""
    sim = lab.with_robot()
    results = []
    steps = 2_000_000
    lab.ok(sim.step())

    def destroy() -> None:
        while lab.time(sim) <= TIMESTEP:
            time.sleep(0.001)
        lab.ok(sim.destroy())

    lab.together(lambda: results.append(sim.step(steps)), destroy)
    lab.same("the status of the step", results[0]["status"], "error")
