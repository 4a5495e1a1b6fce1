"""The two kinds of term, and how conditions combine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np

from strands_robots.core import checks
from strands_robots.core.rotations import Floats
from strands_robots.simulation.predicates._api_state import ApiState
from strands_robots.simulation.predicates.state import Bools, StateView
from strands_robots.simulation.simulator import Simulator

T = TypeVar("T")
Judgement = tuple[Bools, Floats]


def read_state(sim: Simulator, reader: Callable[[StateView], T]) -> T:
    """Call `reader` on one consistent view of the engine's state."""
    through_port: Callable[[Callable[[StateView], T]], T] | None = getattr(sim, "_read_port_state", None)
    return through_port(reader) if through_port else reader(ApiState(sim))


class Term:
    """What conditions and rewards share."""

    children: Sequence[Term] = ()
    batched: ClassVar[bool] = False
    """Whether it reads only the `StateView`, and keeps each environment's memory apart."""

    def reads_batch(self) -> bool:
        """Whether it and all its parts are `batched`."""
        return self.batched and all(child.reads_batch() for child in self.children)

    def probe(self, state: StateView) -> None:
        """Look up every name that the term can ever read, and raise for a wrong one. Changes nothing."""
        for child in self.children:
            child.probe(state)

    def reset(self, envs: Bools | None = None) -> None:
        """Start a new episode, in the chosen environments or in all."""
        for child in self.children:
            child.reset(envs)


class Condition(Term, ABC):
    """A verdict with a signed margin, which is positive on the side where it holds."""

    @abstractmethod
    def judge(self, state: StateView) -> Judgement:
        """(N,) verdicts and margins. On the boundary the margin is zero and the verdict decides."""

    def judge_first(self, state: StateView) -> tuple[bool, float]:
        """The verdict and the margin in environment 0."""
        verdict, margin = self.judge(state)
        return bool(verdict[0]), float(margin[0])

    def margin(self, sim: Simulator) -> float:
        """The margin in the engine's present state."""
        return read_state(sim, self.judge_first)[1]

    def __call__(self, sim: Simulator) -> bool:
        return read_state(sim, self.judge_first)[0]


class Reward(Term, ABC):
    """A number for each step."""

    @abstractmethod
    def value(self, state: StateView, active: Bools | None = None) -> Floats:
        """(N,) rewards. A term with memory moves on only in the `active` environments."""

    def value_first(self, state: StateView) -> float:
        """The reward in environment 0."""
        return float(self.value(state).item(0))

    def __call__(self, sim: Simulator) -> float:
        return read_state(sim, self.value_first)


class Threshold(Condition):
    """Holds where a measure is past `limit`: above it for `sign` +1, below it for -1, and on it if `inclusive`.

    The margin is the distance from the limit, over `scale`.
    """

    batched = True

    def __init__(
        self, measure: Callable[[StateView], Floats], sign: int, limit: float, scale: float, *, inclusive: bool = False
    ) -> None:
        self.measure, self.sign, self.limit, self.scale, self.inclusive = measure, sign, limit, scale, inclusive

    def _compare(self, measured: Any) -> Any:
        gap = self.sign * (measured - self.limit)
        return gap >= 0.0 if self.inclusive else gap > 0.0, gap / self.scale

    def judge(self, state: StateView) -> Judgement:
        judgement: Judgement = self._compare(self.measure(state))
        return judgement

    def judge_first(self, state: StateView) -> tuple[bool, float]:
        judgement: tuple[bool, float] = self._compare(self.measure(state).item(0))  # floats beat arrays of one
        return judgement

    def probe(self, state: StateView) -> None:
        self.measure(state)


class Flag(Condition):
    """A condition with no distance: its margin is +1 or -1."""

    batched = True

    def __init__(self, test: Callable[[StateView], Bools]) -> None:
        self.test = test

    def judge(self, state: StateView) -> Judgement:
        verdict = self.test(state)
        return verdict, np.where(verdict, 1.0, -1.0)

    def probe(self, state: StateView) -> None:
        self.test(state)


class Group(Condition):
    """All of its children (the least margin), or any of them (the greatest)."""

    batched = True

    def __init__(self, children: Sequence[Condition], *, needs_all: bool) -> None:
        self.children: Sequence[Condition] = children
        self._verdict: np.ufunc = np.logical_and if needs_all else np.logical_or
        self._margin: np.ufunc = np.minimum if needs_all else np.maximum

    def judge(self, state: StateView) -> Judgement:
        verdict, margin = self.children[0].judge(state)
        for child in self.children[1:]:
            holds, distance = child.judge(state)
            verdict, margin = self._verdict(verdict, holds), self._margin(margin, distance)
        return verdict, margin


class Not(Condition):
    """The opposite."""

    batched = True

    def __init__(self, child: Condition) -> None:
        self.children: Sequence[Condition] = (child,)

    def judge(self, state: StateView) -> Judgement:
        verdict, margin = self.children[0].judge(state)
        return ~verdict, -margin


class Formula(Reward):
    """A reward with no memory."""

    batched = True

    def __init__(self, formula: Callable[[StateView], Floats], *children: Term) -> None:
        self.formula, self.children = formula, children

    def value(self, state: StateView, active: Bools | None = None) -> Floats:
        return self.formula(state)

    def probe(self, state: StateView) -> None:
        self.formula(state)


class _Foreign(Term):
    """A user's function of the engine. It sees environment 0 only."""

    def __init__(self, function: Callable[[Simulator], Any]) -> None:
        self.function = function
        self.label = f"The result of {getattr(function, '__name__', type(function).__name__)}"

    def probe(self, state: StateView) -> None:
        if isinstance(self.function, Term):
            self.function.probe(state)

    def reset(self, envs: Bools | None = None) -> None:
        if callable(reset := getattr(self.function, "reset", None)):
            reset()


class _ForeignCondition(_Foreign, Condition):
    def judge(self, state: StateView) -> Judgement:
        verdict = checks.flag(self.label, self.function(state.sim))
        return np.full(state.num_envs, verdict), np.full(state.num_envs, 1.0 if verdict else -1.0)


class _ForeignReward(_Foreign, Reward):
    def value(self, state: StateView, active: Bools | None = None) -> Floats:
        value = self.function(state.sim)
        value = float(value) if isinstance(value, bool | np.bool_) else checks.number(self.label, value)
        return np.full(state.num_envs, value)


def as_condition(function: Callable[[Simulator], Any]) -> Condition:
    """A `Condition` as it is, or a function of the engine that must return a boolean."""
    return function if isinstance(function, Condition) else _ForeignCondition(function)


def as_reward(function: Callable[[Simulator], Any]) -> Reward:
    """A `Reward` as it is, a condition as 0 or 1, or a function of the engine."""
    if isinstance(function, Condition):
        return Formula(lambda state: function.judge(state)[0].astype(float), function)
    return function if isinstance(function, Reward) else _ForeignReward(function)
