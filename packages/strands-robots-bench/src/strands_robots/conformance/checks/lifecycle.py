"""Creating, stepping, resetting and destroying a world."""

from __future__ import annotations

import numpy as np

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import TIMESTEP, Lab
from strands_robots.simulation.capabilities import (
    STEP,
    WORLD,
)


@clause(WORLD, hint="End __init__ with self._init_complete = True.")
def construction_completes(lab: Lab) -> None:
    """A finished engine says so, which lets garbage collection clean it up."""
    lab.same("_init_complete", lab.engine()._init_complete, True)


@clause(WORLD, hint="Do not accept **kwargs and drop them.")
def unknown_option_is_refused(lab: Lab) -> None:
    """The constructor refuses an option that it does not know."""
    lab.raises("an unknown option", Exception, lambda: lab.engine(no_such_option=1))


@clause(WORLD, STEP, hint="Use the constructor's timestep as the default of create_world, or do not accept one.")
def constructor_timestep(lab: Lab) -> None:
    """A `timestep` that the constructor accepts is the one that is used, and a nonsense one is refused."""
    lab.raises("timestep=-1", Exception, lambda: lab.engine(timestep=-1))
    try:
        sim = lab.engine(timestep=0.001)
    except (TypeError, ValueError):
        return
    lab.ok(lab.world(sim, timestep=None).step(10))
    lab.near("the time after 10 steps", lab.time(sim), 0.01, 1e-9)


@clause(WORLD, hint="get_state needs a json block with these keys.")
def new_world_is_empty(lab: Lab) -> None:
    """A new world is at time zero and holds nothing, as `get_state` reports."""
    sim = lab.world()
    state = lab.ok(sim.get_state())
    lab.near(
        "sim_time, step_count and timestep",
        [state[k] for k in ("sim_time", "step_count", "timestep")],
        [0, 0, TIMESTEP],
        1e-12,
    )
    lab.same("robots, objects and cameras", [len(state[key]) for key in ("robots", "objects", "cameras")], [0, 0, 0])
    lab.same("list_robots", sim.list_robots(), [])


@clause(WORLD, hint="Check for a world first, and return an error result; do not raise.")
def members_need_a_world(lab: Lab) -> None:
    """Before `create_world` and after `destroy`, members that need a world return an error."""
    destroyed = lab.with_robot()
    lab.ok(destroyed.destroy())
    for sim in (lab.engine(), destroyed):
        results = [sim.step(), sim.reset(), sim.get_state(), lab.add(sim), sim.send_action({}, "bot")]
        lab.same("step, reset, get_state, add_robot, send_action", [r["status"] for r in results], ["error"] * 5)
        lab.same("list_robots", sim.list_robots(), [])


@clause(WORLD, hint="destroy must forget the robots, the clock and the gravity.")
def destroy_forgets(lab: Lab) -> None:
    """A world that is created after `destroy` keeps nothing of the last one."""
    sim = lab.with_robot(world={"gravity": -3.0})
    lab.run(sim, 0.02)
    lab.ok(sim.destroy())
    lab.same("the robots and the time", [lab.world(sim).list_robots(), lab.time(sim)], [[], 0])


@clause(WORLD, hint="Make destroy and cleanup safe to call when there is nothing to release.")
def teardown_repeats(lab: Lab) -> None:
    """`destroy` and `cleanup` may be called again, and leaving a `with` block releases the world."""
    with lab.with_robot() as sim:
        lab.run(sim, 0.01)
    lab.same("the status of a step after the block", sim.step()["status"], "error")
    lab.same("a second destroy returns a result", sim.destroy()["status"] in ("success", "error"), True)
    sim.cleanup()


@clause(STEP, hint="Add n_steps times the world's own timestep to the clock.")
def clock_follows_steps(lab: Lab) -> None:
    """`step(n)` advances the clock by n of the timesteps that `create_world` was given."""
    sim = lab.world(timestep=0.005)
    lab.ok(sim.step(7))
    lab.ok(sim.step())
    lab.near("the time and the step count", [lab.time(sim), lab.ok(sim.get_state())["step_count"]], [0.04, 8], 1e-9)
    lab.same("physics_timestep is None or the timestep", sim.physics_timestep() in (None, 0.005), True)


@clause(STEP, hint="Zero is a valid count; do not turn it into one.")
def zero_steps(lab: Lab) -> None:
    """`step(0)` succeeds and changes nothing."""
    sim = lab.with_robot("flyer", position=[0, 0, 5])
    before = lab.numbers(sim)
    lab.ok(sim.step(0))
    lab.near("the time and the state", [lab.time(sim), *lab.numbers(sim)], [0, *before], 0)


@clause(WORLD, hint="reset must restore the state and the clock, and clear the controls.")
def reset_restores(lab: Lab) -> None:
    """After `reset` the observation is the initial one, with no step needed, and old controls are gone."""
    sim = lab.with_robot(position=[0, 0, 5])
    initial = lab.numbers(sim)
    lab.run(sim, 0.1)
    idle = lab.numbers(sim)
    lab.ok(sim.send_action(lab.action(sim), "bot", 50))
    lab.ok(sim.reset())
    lab.near("the time and the state after reset", [lab.time(sim), *lab.numbers(sim)], [0, *initial])
    lab.run(sim, 0.1)
    lab.near("the state after the same idle steps", lab.numbers(sim), idle)


@clause(WORLD, hint="Keep state on the instance, not on the class or the module.")
def engines_are_separate(lab: Lab) -> None:
    """Stepping or destroying one engine leaves another alone."""
    first = lab.with_robot(position=[0, 0, 5])
    second = lab.with_robot(position=[0, 0, 5])
    before = lab.numbers(second)
    lab.ok(first.send_action(lab.action(first), "bot", 20))
    lab.ok(first.destroy())
    lab.near("the other engine's time and state", [lab.time(second), *lab.numbers(second)], [0, *before], 0)


@clause(WORLD, hint="Flat ground is at zero.")
def flat_ground(lab: Lab) -> None:
    """`get_ground_height` is zero on flat ground and before there is a world, and takes NumPy scalars."""
    heights = [
        lab.ok(sim.get_ground_height(np.float32(1), np.int64(2)))["height"] for sim in (lab.engine(), lab.world())
    ]
    lab.near("the heights", heights, [0, 0], 0)
