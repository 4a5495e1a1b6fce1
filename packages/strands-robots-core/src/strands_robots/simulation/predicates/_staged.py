"""A reward that moves through stages."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from strands_robots.core import checks
from strands_robots.core.arrays import Value
from strands_robots.simulation.predicates._clauses import compile_clause, compile_reward
from strands_robots.simulation.predicates._registry import built_in
from strands_robots.simulation.predicates._terms import Condition, Reward
from strands_robots.simulation.predicates.state import Bools, StateView


class _Stage(NamedTuple):
    reward: Reward
    gate: Condition | None
    bonus: float


class StagedReward(Reward):
    """Pays the current stage. When its gate holds, adds its bonus and moves on, never back."""

    batched = True
    takes_any_arrays = True

    def __init__(self, stages: list[_Stage]) -> None:
        self._stages = stages
        self._phase: Value = 0
        self.children = [term for stage in stages for term in (stage.reward, stage.gate) if term]
        self._always_read = [
            any(term.must_see_every_step() for term in (stage.reward, stage.gate) if term) for stage in stages
        ]

    @property
    def phase(self) -> int:
        """The index of environment 0's current stage."""
        return int(np.ravel(self._phase)[0])

    def reset(self, envs: Bools | None = None) -> None:
        self._phase = 0 if envs is None else self._phase * ~envs
        super().reset(envs)

    def value(self, state: StateView, active: Value = True) -> Value:
        xp = state.xp
        phase = self._phase
        total = xp.full(state.num_envs, 0.0)
        for index, stage in enumerate(self._stages):
            here = (phase == index) & active
            if not (self._always_read[index] or xp.any(here)):
                continue
            reward = stage.reward.value(state, here)
            if stage.gate and index < len(self._stages) - 1:
                passed = here & stage.gate.judge(state)[0]
                reward = reward + stage.bonus * passed
                self._phase = self._phase + passed
            total = xp.where(here, reward, total)
        return total


@built_in
def staged_reward(stages: list[dict[str, Any]]) -> StagedReward:
    """Each stage has a `reward`, a `bonus`, and on all but the last an `advance_when` clause."""
    items = checks.sequence("stages", stages)
    if not items:
        raise checks.refuse("stages", "a non-empty list", stages)
    return StagedReward([_stage(item, f"stages[{i}]", i == len(items) - 1) for i, item in enumerate(items)])


def _stage(item: object, place: str, last: bool) -> _Stage:
    required = ["reward"] if last else ["reward", "advance_when"]
    fields = checks.mapping(place, item, ("reward", "advance_when", "bonus"), required)
    return _Stage(
        compile_reward(fields["reward"], f"{place}.reward"),
        compile_clause(fields["advance_when"], f"{place}.advance_when") if "advance_when" in fields else None,
        checks.number(f"{place}.bonus", fields.get("bonus", 0.0)),
    )
