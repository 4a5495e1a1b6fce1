"""Several environments in one engine."""

from __future__ import annotations

import math
import random
from typing import Any

import numpy as np

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import Lab
from strands_robots.policies import Observation, Policy
from strands_robots.simulation import (
    SimEngine,
    result_json,
)
from strands_robots.simulation.capabilities import (
    BATCH,
    MODEL_FILES,
    OBJECTS,
    POLICY_ROLLOUT,
    TELEPORT,
)

_ACTIONS = [[0.5, 1.0, 0.0], [-0.3, 2.0, 0.001], [0.1, -1.0, 0.0]]


def _three(lab: Lab) -> SimEngine:
    sim = lab.world(lab.engine(num_envs=3))
    lab.ok(lab.add(sim, model="rig", keyframe="raised"))
    lab.ok(sim.send_action_batch(_ACTIONS, "bot", 50))
    return sim


def _rows(sim: SimEngine) -> Any:
    batch = sim.get_observation_batch("bot")
    return np.column_stack([batch[key] for key in sorted(batch)])


@clause(BATCH, MODEL_FILES, hint="Worlds share a buffer, or its stride is wrong.")
def each_runs_as_if_alone(lab: Lab) -> None:
    """Each environment reaches the state that a single one does with its actions."""
    rows = _rows(_three(lab))
    alone = lab.with_robot("rig", keyframe="raised")
    for env, action in enumerate(_ACTIONS):
        lab.ok(alone.reset())
        lab.ok(alone.send_action(action, "bot", 50))
        lab.near(f"the state of environment {env}", rows[env], lab.numbers(alone))


@clause(BATCH, MODEL_FILES, TELEPORT, hint="Pass the environments that were chosen on to the engine.")
def plain_members_address_the_first(lab: Lab) -> None:
    """Observations and teleports are of environment 0 alone."""
    sim = _three(lab)
    before = _rows(sim)
    lab.ok(sim.set_joint_positions({"motor": 1.0}, "bot"))
    lab.near("environment 0", [*_rows(sim)[0], 1], [*lab.numbers(sim), lab.observe(sim)["motor"]])
    lab.near("the others", _rows(sim)[1:], before[1:])


@clause(BATCH, MODEL_FILES, hint="Reset only the chosen environments' state, controls and solver memory.")
def masked_reset(lab: Lab) -> None:
    """`reset_envs` restarts the chosen environments, and the others go on as if it had not happened."""
    sim = _three(lab)
    untouched = _three(lab)
    new = lab.with_robot("rig", keyframe="raised")
    lab.ok(sim.reset_envs([1]))
    for engine in (sim, untouched, new):
        lab.run(engine, 0.1)
    lab.near("the one that was reset", _rows(sim)[1], lab.numbers(new))
    lab.near("the others", _rows(sim)[::2], _rows(untouched)[::2])


@clause(BATCH, MODEL_FILES, hint="Find the environments that diverged, and put only those back.")
def divergence_is_contained(lab: Lab) -> None:
    """An environment that diverges is named in an error, and the others are untouched."""
    sim = _three(lab)
    healthy = _three(lab)
    result = sim.send_action_batch([*_ACTIONS[:2], [0, 0, 1e9]], "bot", 20)
    lab.same("the status and the environments", [result["status"], result_json(result).get("envs")], ["error", [2]])
    lab.ok(healthy.step(20))
    lab.near("the others", _rows(sim)[:2], _rows(healthy)[:2])


@clause(BATCH, OBJECTS, MODEL_FILES, hint="Carry every environment's state across a rebuild, not only the first's.")
def edits_keep_every_state(lab: Lab) -> None:
    """Adding an object leaves each environment as it was."""
    sim = _three(lab)
    before = _rows(sim)
    lab.ok(sim.add_object("post", position=[5, 0, 1], is_static=True))
    lab.near("the states", _rows(sim), before)


@clause(BATCH, MODEL_FILES, hint="Check the shape and that every value is finite, before writing.")
def bad_actions_are_refused(lab: Lab) -> None:
    """A batch of actions has one finite row for each environment, and environments are in range."""
    sim = _three(lab)
    lab.refuses(sim, sim.send_action_batch, actions=(_ACTIONS[:2], _ACTIONS[0], np.full((3, 3), math.nan), "go"))
    lab.refuses(sim, sim.reset_envs, envs=([3], [-1], [0.5], 1))


class _TurnsAtItsOwnPace(Policy):
    """The episode's seed decides how fast."""

    @property
    def provider_name(self) -> str:
        return "paced"

    def set_robot_state_keys(self, robot_state_keys: list[str]) -> None:
        pass

    def reset(self, seed: int | None = None) -> None:
        self._lead = random.Random(seed).uniform(0.05, 0.4)

    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> list[dict[str, float]]:
        return [{"waist": observation_dict["waist"] + self._lead}]

    def clone(self) -> Policy:
        return _TurnsAtItsOwnPace()


@clause(
    BATCH,
    MODEL_FILES,
    POLICY_ROLLOUT,
    hint="A second Physics must run beside the first, and rest only those it is told to.",
)
def episodes_run_side_by_side(lab: Lab) -> None:
    """Five episodes in two copies of the scene, which begin while another runs, end as they do one at a time."""
    sim = lab.with_robot()
    turned = {"predicate": "joint_above", "joint": "waist", "value": 0.2}
    options: dict[str, Any] = {"n_episodes": 5, "max_steps": 15, "seed": 0, "success_when": turned}
    runs = (lab.ok(sim.eval_policy(policy_object=_TurnsAtItsOwnPace(), num_envs=count, **options)) for count in (1, 2))
    alone, together = ([[episode["steps"], episode["best_margin"]] for episode in run["episodes"]] for run in runs)
    lab.near("the steps and the best margins", together, alone)
