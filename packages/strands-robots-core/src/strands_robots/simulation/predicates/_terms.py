"""The two kinds of term, and how conditions combine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np

from strands_robots.core import checks
from strands_robots.core.arrays import Value
from strands_robots.core.errors import ArgumentError
from strands_robots.simulation.predicates._api_state import ApiState
from strands_robots.simulation.predicates.state import Bools, StateView
from strands_robots.simulation.simulator import Simulator

T = TypeVar("T")
Judgement = tuple[Value, Value]
"""A verdict and a margin."""

_MAPPING_WORDS = ("subscriptable", "iterable", "iterated", "len()", "mapping")
"""A `TypeError` has one of them when an object was used as a dict."""


def read_state(sim: Simulator, reader: Callable[[StateView], T]) -> T:
    """Call `reader` on one consistent view of the engine's state, in environment 0."""
    through_port: Callable[[Callable[[StateView], T]], T] | None = getattr(sim, "_read_port_state", None)
    return through_port(reader) if through_port else reader(ApiState(sim))


class Term:
    """What conditions and rewards share."""

    children: Sequence[Term] = ()
    batched: ClassVar[bool] = False
    """Whether it reads only the `StateView`, and keeps each environment's memory apart."""
    takes_any_arrays: ClassVar[bool] = False
    """Whether it computes only through the view's `xp`, so that it can be judged on a device."""
    memoryless: ClassVar[bool] = False
    """Whether it keeps nothing from step to step."""

    def reads_batch(self) -> bool:
        """Whether it and all its parts are `batched`."""
        return self.batched and all(child.reads_batch() for child in self.children)

    def reads_device(self) -> bool:
        """Whether it and all its parts have `takes_any_arrays`."""
        return self.takes_any_arrays and all(child.reads_device() for child in self.children)

    def must_see_every_step(self) -> bool:
        """Whether a batched part has a memory. Were it judged only when some environment needs it, an episode's
        result would depend on the others in its batch."""
        return (self.batched and not self.memoryless) or any(child.must_see_every_step() for child in self.children)

    def probe(self, state: StateView) -> None:
        """Look up every name that the term can ever read, and raise for a wrong one. Changes nothing.

        Args:
            state: The world to look them up in.
        """
        for child in self.children:
            child.probe(state)

    def reset(self, envs: Bools | None = None) -> None:
        """Start a new episode.

        Args:
            envs: A mask of the environments in which one starts. None is all of them.
        """
        for child in self.children:
            child.reset(envs)


class Condition(Term, ABC):
    """A verdict with a signed margin, which is positive on the side where it holds."""

    is_flag = False
    """Whether its margin is always +1 or -1, and judging it has no effect."""

    @abstractmethod
    def judge(self, state: StateView) -> Judgement:
        """The verdict and the margin. On the boundary the margin is zero, and the verdict decides.

        Args:
            state: One environment's or a batch's. The results are numbers or arrays accordingly.
        """

    def margin(self, sim: Simulator) -> float:
        """The margin in the engine's present state.

        Args:
            sim: The engine.
        """
        return float(read_state(sim, self.judge)[1])

    def __call__(self, sim: Simulator) -> bool:
        return bool(read_state(sim, self.judge)[0])


class Reward(Term, ABC):
    """A number for each step."""

    @abstractmethod
    def value(self, state: StateView, active: Value = True) -> Value:
        """The reward of the step that led to this state.

        Args:
            state: One environment's or a batch's.
            active: A mask of environments. A term with memory moves on only in those.
        """

    def __call__(self, sim: Simulator) -> float:
        return float(read_state(sim, self.value))


class Threshold(Condition):
    """Holds where a measure is past `limit`: above it for `sign` +1, below it for -1, and on it if `inclusive`.

    The margin is the distance from the limit, over `scale`.
    """

    batched = True
    takes_any_arrays = True
    memoryless = True

    def __init__(
        self, measure: Callable[[StateView], Value], sign: int, limit: float, scale: float, *, inclusive: bool = False
    ) -> None:
        self.measure = measure
        self.sign = float(sign)
        self.limit = limit
        self.scale = scale
        self.inclusive = inclusive

    def judge(self, state: StateView) -> Judgement:
        gap = self.sign * (self.measure(state) - self.limit)
        return gap >= 0.0 if self.inclusive else gap > 0.0, gap / self.scale

    def probe(self, state: StateView) -> None:
        self.measure(state)


class Flag(Condition):
    """A condition with no distance: its margin is +1 or -1."""

    batched = True
    takes_any_arrays = True
    memoryless = True
    is_flag = True

    def __init__(self, test: Callable[[StateView], Value]) -> None:
        self.test = test

    def judge(self, state: StateView) -> Judgement:
        verdict = self.test(state)
        return verdict, state.xp.where(verdict, 1.0, -1.0)

    def probe(self, state: StateView) -> None:
        self.test(state)


class Group(Condition):
    """All of its children (the least margin), or any of them (the greatest)."""

    batched = True
    takes_any_arrays = True
    memoryless = True

    def __init__(self, children: Sequence[Condition], *, needs_all: bool) -> None:
        self.children: Sequence[Condition] = children
        self._needs_all = needs_all
        self._first, *self._others = sorted(children, key=lambda child: child.is_flag)

    def judge(self, state: StateView) -> Judgement:
        verdict, margin = self._first.judge(state)
        for child in self._others:
            if child.is_flag and not state.xp.any(margin > -1.0 if self._needs_all else margin < 1.0):
                break  # no flag can change the verdict or the margin, and a contact costs a solve
            holds, distance = child.judge(state)
            if self._needs_all:
                verdict = verdict & holds
                margin = state.xp.minimum(margin, distance)
            else:
                verdict = verdict | holds
                margin = state.xp.maximum(margin, distance)
        return verdict, margin


class Not(Condition):
    """The opposite."""

    batched = True
    takes_any_arrays = True
    memoryless = True

    def __init__(self, child: Condition) -> None:
        self.children: Sequence[Condition] = (child,)
        self.is_flag = child.is_flag

    def judge(self, state: StateView) -> Judgement:
        verdict, margin = self.children[0].judge(state)
        return verdict ^ True, -margin  # `not` takes no array, and `~` no bool


class Formula(Reward):
    """A reward with no memory."""

    batched = True
    takes_any_arrays = True
    memoryless = True

    def __init__(self, formula: Callable[[StateView], Value], *children: Term) -> None:
        self.formula = formula
        self.children = children

    def value(self, state: StateView, active: Value = True) -> Value:
        return self.formula(state)

    def probe(self, state: StateView) -> None:
        self.formula(state)


class _Foreign(Term):
    """A user's function of the engine. It sees environment 0 only."""

    def __init__(self, function: Callable[[Simulator], Any]) -> None:
        self.function = function
        self.name = getattr(function, "__name__", type(function).__name__)
        self.label = f"The result of {self.name}"

    def call(self, sim: Simulator) -> Any:
        try:
            return self.function(sim)
        except (TypeError, AttributeError) as error:
            if not _took_for_a_mapping(sim, error):
                raise
            raise ArgumentError(
                f"{self.name} gets the engine, and not an observation. "
                "Begin it with `observation = sim.get_observation()`, or use a predicate."
            ) from error

    def probe(self, state: StateView) -> None:
        if isinstance(self.function, Term):
            self.function.probe(state)

    def reset(self, envs: Bools | None = None) -> None:
        if callable(reset := getattr(self.function, "reset", None)):
            reset()


def _took_for_a_mapping(sim: Simulator, error: TypeError | AttributeError) -> bool:
    if isinstance(error, AttributeError):
        return error.obj is sim and hasattr(dict, error.name or "")
    return type(sim).__name__ in str(error) and any(word in str(error) for word in _MAPPING_WORDS)


class _ForeignCondition(_Foreign, Condition):
    def judge(self, state: StateView) -> Judgement:
        verdict = checks.flag(self.label, self.call(state.sim))
        return verdict, 1.0 if verdict else -1.0


class _ForeignReward(_Foreign, Reward):
    def value(self, state: StateView, active: Value = True) -> Value:
        value = self.call(state.sim)
        return float(value) if isinstance(value, bool | np.bool_) else checks.number(self.label, value)


def as_condition(function: Callable[[Simulator], Any]) -> Condition:
    """A `Condition` as it is, or a function of the engine that must return a boolean."""
    return function if isinstance(function, Condition) else _ForeignCondition(function)


def as_reward(function: Callable[[Simulator], Any]) -> Reward:
    """A `Reward` as it is, a condition as 0 or 1, or a function of the engine."""
    if isinstance(function, Condition):
        return Formula(lambda state: 1.0 * function.judge(state)[0], function)
    return function if isinstance(function, Reward) else _ForeignReward(function)
