"""How far each episode has come through its task's stages."""

from __future__ import annotations

from collections.abc import Mapping

from strands_robots.core.arrays import Value
from strands_robots.simulation.predicates import Condition, Milestones, StateView


class Stages:
    """Those that already hold at reset count only once a later one is reached, so that doing nothing earns nothing."""

    def __init__(self, conditions: Mapping[str, Condition]) -> None:
        self.names = tuple(conditions)
        self.term = Milestones(list(conditions.values()))
        self._at_reset: Value = 0

    def begin(self, state: StateView, fresh: Value) -> None:
        """Episodes begin where this mask is true, and `term` has been reset there."""
        self._at_reset = state.xp.where(fresh, self.term.advance(state, fresh), self._at_reset)

    def earned(self, state: StateView, failed: Value | None) -> Value:
        """How many count after this step. The step that loses an episode reaches none."""
        reached = self.term.advance(state, True if failed is None else failed ^ True)
        return reached * (reached > self._at_reset)
