"""Physics that blows up is an error, and can be left behind."""

from __future__ import annotations

import math

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import G, Lab
from strands_robots.simulation import (
    Result,
    SimEngine,
    result_json,
)
from strands_robots.simulation.capabilities import (
    MODEL_FILES,
)


def _blow_up(lab: Lab) -> tuple[SimEngine, Result]:
    sim = lab.with_robot("rig", keyframe="raised")
    lab.run(sim, 0.1)
    return sim, sim.send_action({"wild": 1e9}, "bot", 20)  # 1e12 m/s^2


@clause(MODEL_FILES, hint="Check the state after stepping. MuJoCo resets itself in silence; others return NaN.")
def is_an_error(lab: Lab) -> None:
    """A step that diverges returns an error with `diverged`."""
    result = _blow_up(lab)[1]
    lab.same("the status, and diverged", [result["status"], result_json(result).get("diverged")], ["error", True])


@clause(MODEL_FILES, hint="Keep your own clock, and put back the last good state.")
def time_never_runs_back(lab: Lab) -> None:
    """After a divergence the clock has not gone back, and the world is neither NaN nor at its start."""
    sim = _blow_up(lab)[0]
    lab.near("the time", lab.time(sim), 0.12, 0.0201)
    lab.near("the pendulum's angle", lab.observe(sim)["swing"], 0.1 * math.cos(math.sqrt(G / 0.5) * 0.12), 0.006)


@clause(MODEL_FILES, hint="reset must also clear the solver's warm start and the controls.")
def reset_recovers(lab: Lab) -> None:
    """After a divergence and a reset, the world runs as a new one does."""
    sim = _blow_up(lab)[0]
    new = lab.with_robot("rig", keyframe="raised")
    lab.ok(sim.reset())
    for engine in (sim, new):
        lab.run(engine, 0.2)
    lab.near("the state", lab.numbers(sim), lab.numbers(new))
