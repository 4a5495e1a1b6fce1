"""Conditions that are reached one after another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from strands_robots.core import checks
from strands_robots.core.arrays import Value
from strands_robots.simulation.predicates._clauses import compile_clause
from strands_robots.simulation.predicates._registry import built_in
from strands_robots.simulation.predicates._terms import Condition, Judgement, Term
from strands_robots.simulation.predicates.state import Bools, StateView


class Milestones(Term):
    """Counts, in each environment, how many of its conditions have held in turn. One that is reached is never lost.

    Args:
        conditions: In the order in which they are to be reached.
    """

    batched = True
    takes_any_arrays = True

    def __init__(self, conditions: Sequence[Condition]) -> None:
        self.children: Sequence[Condition] = conditions
        self._reached: Value = 0
        self._always_judged = [condition.must_see_every_step() for condition in conditions]

    def reset(self, envs: Bools | None = None) -> None:
        self._reached = 0 if envs is None else self._reached * ~envs
        super().reset(envs)

    def advance(self, state: StateView, active: Value = True) -> Value:
        """The count, once this state is taken in. Several can be reached at once.

        Args:
            state: One environment's or a batch's.
            active: A mask of the environments that may move on.
        """
        for index, condition in enumerate(self.children):
            awaited = (self._reached == index) & active
            if self._always_judged[index] or state.xp.any(awaited):
                self._reached = self._reached + (awaited & condition.judge(state)[0])
        return self._reached


class InOrder(Condition):
    """The last condition, which cannot hold until each of the earlier ones has held in turn."""

    batched = True
    takes_any_arrays = True

    def __init__(self, earlier: Sequence[Condition], last: Condition) -> None:
        self._earlier = Milestones(earlier)
        self._last = last
        self.children = (self._earlier, last)

    def judge(self, state: StateView) -> Judgement:
        xp = state.xp
        is_due = self._earlier.advance(state) == len(self._earlier.children)
        holds, margin = self._last.judge(state)
        return holds & is_due, xp.where(is_due, margin, -1.0)


@built_in
def in_order(clauses: list[dict[str, Any]]) -> Condition:
    """The last clause holds, and in this episode each of the others has held, one after another."""
    items = checks.sequence("clauses", clauses)
    if len(items) < 2:
        raise checks.refuse("clauses", "a list of at least two", clauses)
    *earlier, last = (compile_clause(item, f"clauses[{i}]") for i, item in enumerate(items))
    return InOrder(earlier, last)
