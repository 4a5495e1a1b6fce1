"""Rollouts that run beside the caller, or beside each other."""

from __future__ import annotations

import functools
import threading
import time

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import Broken, Lab
from strands_robots.policies import MockPolicy
from strands_robots.simulation import Result, SimEngine
from strands_robots.simulation.capabilities import (
    MULTI_POLICY,
    POLICY_ROLLOUT,
)


def _two(lab: Lab) -> SimEngine:
    sim = lab.with_robot()
    lab.ok(lab.add(sim, "twin", position=[2, 0, 0]))
    return sim


def _result(sim: SimEngine, robot: str) -> Result:
    for _ in range(12_000):
        if result := sim.policy_result(robot):
            return result
        time.sleep(0.01)
    raise Broken("the rollout did not end")


@clause(POLICY_ROLLOUT, hint="Leave start_policy to SimEngine; your members must be safe on another thread.")
def start_and_stop(lab: Lab) -> None:
    """`start_policy` returns while it runs; it is listed, refuses a second, can be stopped, and keeps its result."""
    sim = lab.with_robot()
    lab.refuses(sim, sim.start_policy, n_steps=[0], policy_provider=["nothing"])
    lab.ok(sim.start_policy(duration=600))
    running = [lab.ok(sim.list_policies_running())["running"], sim.policy_result("bot"), sim.start_policy()["status"]]
    lab.same("the list, the result and a second start", running, [["bot"], None, "error"])
    lab.same("it was running", lab.ok(sim.stop_policy())["was_running"], True)
    lab.same("the reason", lab.ok(_result(sim, "bot"))["stopped_reason"], "cancelled")


@clause(MULTI_POLICY, hint="Advance through one scheduler; each rollout must not step for itself.")
def one_clock(lab: Lab) -> None:
    """Two background rollouts of 2 s are 2 s of physics, and nothing else may step or reset meanwhile."""
    sim = _two(lab)
    go = threading.Event()

    def hold_back(_: object) -> None:
        go.wait()

    for robot, hz in (("bot", 50), ("twin", 20)):
        lab.ok(sim.start_policy(robot, duration=2, control_frequency=hz, fast_mode=True, observer=hold_back))
    outside = [sim.step()["status"], sim.reset()["status"]]
    go.set()
    lab.same("an outside step and reset", outside, ["error", "error"])
    steps = [lab.ok(_result(sim, robot))["n_steps"] for robot in ("bot", "twin")]
    lab.near("the steps of each, and the time", [*steps, lab.time(sim)], [100, 40, 2], 1e-6)


@clause(MULTI_POLICY, hint="Write every robot's controls, and then step once.")
def lockstep(lab: Lab) -> None:
    """`run_multi_policy` moves each robot as it would move alone, in the time of one."""
    sim = _two(lab)
    alone = lab.with_robot()
    horizons = {"bot": 8, "twin": 1}
    lab.ok(
        sim.run_multi_policy(
            {"bot": MockPolicy(), "twin": MockPolicy(0.1)}, action_horizon=horizons, n_steps=25, fast_mode=True
        )
    )
    lab.ok(alone.run_policy(n_steps=25, fast_mode=True))
    lab.near("the time and the state", [lab.time(sim), *lab.numbers(sim)], [0.5, *lab.numbers(alone)], 1e-4)
    run = functools.partial(sim.run_multi_policy, policies={"bot": MockPolicy(), "twin": MockPolicy()})
    lab.refuses(
        sim, run, policies=({}, {"nobody": MockPolicy()}), instructions=[{"nobody": "go"}], action_horizon=[{"twin": 0}]
    )
