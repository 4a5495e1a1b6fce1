"""Policies run on the backend through the shared loop."""

from __future__ import annotations

import functools
import math
import threading
from typing import Any

import numpy as np

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import Lab
from strands_robots.simulation import (
    result_json,
)
from strands_robots.simulation.capabilities import (
    JOINTS,
    MODEL_FILES,
    POLICY_ROLLOUT,
)


@clause(POLICY_ROLLOUT, hint="Implement physics_timestep, so that each action gets a whole control period.")
def keep_simulated_time(lab: Lab) -> None:
    """One second of control is one second of physics, also where a period is not a whole number of steps."""
    sim = lab.with_robot()
    report = lab.ok(sim.run_policy(duration=1, control_frequency=30, fast_mode=True))
    lab.near(
        "the steps, the actions and the time",
        [report["n_steps"], report["actions_applied"], lab.time(sim)],
        [30, 30, 1],
        1e-6,
    )


@clause(POLICY_ROLLOUT, JOINTS, MODEL_FILES, hint="Predicates read get_observation; it must be fresh.")
def stop_when(lab: Lab) -> None:
    """A rollout ends on the first step at which its clause holds, and a misspelt clause is refused."""
    sim = lab.with_robot()
    seen = []
    past = {"predicate": "joint_above", "joint": "waist", "value": 0.3}

    def policy(observation: dict[str, Any]) -> dict[str, float]:
        seen.append(observation["waist"])
        return {"waist": 0.6}

    report = lab.ok(sim.run_policy(policy_object=policy, stop_when=past, fast_mode=True))
    lab.same("the reason", report["stopped_reason"], "predicate")
    lab.same("it held at the last step only", bool(max(seen) <= 0.3 < lab.observe(sim)["waist"]), True)
    lab.refuses(sim, sim.run_policy, stop_when=[past | {"joint": "wiast"}])


@clause(POLICY_ROLLOUT, hint="send_action must refuse what it does not apply.")
def bad_actions_are_errors(lab: Lab) -> None:
    """An evaluation of NaN actions or unknown keys is an error, and counts none as applied."""
    sim = lab.with_robot()
    for action in (dict.fromkeys(lab.action(sim), math.nan), {"no_such_key": 0.1}):
        result = sim.eval_policy(policy_object=functools.partial(_constant, action), max_steps=10)
        lab.same(
            "the status and actions_applied",
            [result["status"], result_json(result).get("actions_applied")],
            ["error", 0],
        )


def _constant(action: dict[str, float], observation: dict[str, Any]) -> dict[str, float]:
    return action


@clause(POLICY_ROLLOUT, hint="reset must bring back exactly the same start.")
def episodes_repeat(lab: Lab) -> None:
    """Every episode of an evaluation starts from the same observation."""
    sim = lab.with_robot(position=[0, 0, 5])
    starts = []

    def watch(step: int, observation: dict[str, Any], action: Any) -> None:
        if step % 5 == 0:
            starts.append(np.hstack(list(observation.values())))

    lab.ok(sim.eval_policy(n_episodes=3, max_steps=5, seed=0, on_frame=watch))
    lab.near("the later starts", starts[1:], [starts[0]] * 2)


@clause(POLICY_ROLLOUT, hint="After destroy, send_action must be an error and get_observation empty.")
def end_with_their_world(lab: Lab) -> None:
    """An evaluation whose world is destroyed ends as an error, with no episode scored."""
    sim = lab.with_robot()
    result = sim.eval_policy(max_steps=50, on_frame=lambda *_: sim.destroy())
    lab.same(
        "the status and the episodes", [result["status"], result_json(result).get("episodes_completed")], ["error", 0]
    )


@clause(POLICY_ROLLOUT, hint="Leave stop_policy to SimEngine, or have _robot_record return a lasting record.")
def can_be_stopped(lab: Lab) -> None:
    """`stop_policy` from another thread ends a rollout as cancelled."""
    sim = lab.with_robot()
    running = threading.Event()
    results = []

    def roll() -> None:
        results.append(sim.run_policy(duration=60, observer=lambda _: running.set()))
        running.set()

    lab.together(roll, lambda: running.wait() and lab.ok(sim.stop_policy("bot")))
    lab.same("the reason", lab.ok(results[0])["stopped_reason"], "cancelled")
