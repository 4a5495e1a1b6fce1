"""What ends an episode before its budget: a condition, or a benchmark."""

from __future__ import annotations

import functools
import random
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from strands_robots.core import checks
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError
from strands_robots.policies import Observation
from strands_robots.simulation.benchmark import BenchmarkProtocol
from strands_robots.simulation.benchmark_spec import DeclarativeBenchmark
from strands_robots.simulation.predicates import (
    Condition,
    Reward,
    Side,
    StateView,
    as_condition,
    compile_clause,
    read_state,
)
from strands_robots.simulation.predicates.conditions import contact
from strands_robots.simulation.predicates.state import Bools
from strands_robots.simulation.predicates.terms import Term

if TYPE_CHECKING:
    from strands_robots.simulation.base import SimEngine


def to_condition(label: str, given: Any) -> Condition | None:
    """A clause or a function of the engine, as a condition."""
    if given is None:
        return None
    return as_condition(given) if callable(given) else compile_clause(given, label)


def success_condition(success_fn: Any, success_when: Any) -> Condition | None:
    """What `eval_policy` is to count as success."""
    if success_fn is None:
        return to_condition("success_when", success_when)
    if success_when is not None:
        raise ArgumentError("Give success_fn or success_when, but not both.")
    if isinstance(success_fn, str) and success_fn == "contact":
        return contact(Side("robot"), Side("objects"))
    if not callable(success_fn):
        domain = "'contact' or a function of the engine (a predicate goes in success_when)"
        raise checks.refuse("success_fn", domain, success_fn)
    return as_condition(success_fn)


class Rules(NamedTuple):
    """A judge as terms that read a batch."""

    success: Condition | None
    failure: Condition | None = None
    rewards: Sequence[Reward] = ()
    hold_steps: int = 1

    @property
    def terms(self) -> list[Term]:
        """All of them."""
        return [term for term in (self.success, self.failure, *self.rewards) if term]

    def if_batched(self) -> Rules | None:
        """None if one of them reads a single environment."""
        return self if all(term.reads_batch() for term in self.terms) else None


class Judge:
    """Scores one episode by a condition. With none, the episode runs its whole budget."""

    def __init__(self, sim: SimEngine, condition: Condition | None) -> None:
        self.sim = sim
        self.condition = condition
        self._judge = functools.partial(read_state, sim, condition.judge_first) if condition else None
        self.success = False
        self.success_at_reset = False
        self.margin: float | None = None
        self.best_margin: float | None = None

    def rules(self, period: float) -> Rules | None:
        """What a `Panel` needs to judge as this does, if one can."""
        return Rules(self.condition).if_batched()

    def set_up(self, seed: int | None, period: float) -> None:
        """Bring the world to the episode's start and sample it there."""
        if self.condition:
            self.condition.reset()
            self.success_at_reset = self.condition(self.sim)
            self.condition.reset()  # the sample must not count as a step of a condition with memory

    def augment(self, observation: Observation) -> Observation:
        """The observation that the policy gets."""
        return observation

    def after_step(self, observation: Observation, action: Any) -> bool:
        """Whether the episode is over."""
        if self._judge:
            self.success, margin = self._judge()
            self.margin = margin
            if self.best_margin is None or margin > self.best_margin:
                self.best_margin = margin
        return self.success

    def facts(self) -> dict[str, Any]:
        """Its part of the episode's record."""
        return {"success": self.success, "success_at_reset": self.success_at_reset, "best_margin": self.best_margin}


class BenchmarkJudge(Judge):
    """Scores one episode by a benchmark."""

    def __init__(self, sim: SimEngine, benchmark: BenchmarkProtocol) -> None:
        super().__init__(sim, None)
        self.benchmark = benchmark
        self.failure = False
        self.failure_at_reset = False
        self.reward = 0.0
        self._held, self._needed = 0, 1

    def set_up(self, seed: int | None, period: float) -> None:
        # A stream of its own, so that start states do not correlate with a policy's draws from the same seed.
        self.benchmark.on_episode_start(self.sim, random.Random(None if seed is None else f"start {seed}"))
        with located("referenced_entities"):
            read_state(self.sim, self._probe)
        self._needed = self.benchmark.success_hold_steps(period)
        if self._needed > (limit := self.benchmark.step_limit(period)):
            raise ArgumentError(f"Success must hold for {self._needed} steps, and an episode has max_steps = {limit}.")
        self.failure_at_reset = self._failed()
        self.success_at_reset = self.benchmark.judge_success(self.sim)[0]

    def rules(self, period: float) -> Rules | None:
        if type(self.benchmark) is not DeclarativeBenchmark:
            return None
        own = self.benchmark.fresh()
        return Rules(own.success, own.failure, own.rewards, own.success_hold_steps(period)).if_batched()

    def _probe(self, state: StateView) -> None:
        bodies, joints, bases = self.benchmark.referenced_entities()
        for body in bodies:
            state.position(body)
        for joint in joints:
            state.joint(joint)
        for robot in bases:
            state.base(robot)

    def _failed(self) -> bool:
        return checks.flag("The result of is_failure", self.benchmark.is_failure(self.sim))

    def augment(self, observation: Observation) -> Observation:
        return self.benchmark.augment_observation(self.sim, observation)

    def after_step(self, observation: Observation, action: Any) -> bool:
        info = self.benchmark.on_step(self.sim, observation, action)
        self.reward += checks.number("The step's reward", info.reward)
        if self._failed():
            self.failure, self.margin = True, None
            return True
        if self.benchmark.measures_success:
            holds, margin = self.benchmark.judge_success(self.sim)
            self.margin = margin
            self.best_margin = margin if self.best_margin is None else max(margin, self.best_margin)
            self._held = self._held + 1 if holds else 0
            self.success = self._held >= self._needed
        return self.success or info.done

    def facts(self) -> dict[str, Any]:
        own = {"failure": self.failure, "failure_at_reset": self.failure_at_reset, "cumulative_reward": self.reward}
        return super().facts() | own


class Panel:
    """Judges one episode in each of `count` environments, on arrays. Failure is asked before success."""

    def __init__(self, rules: Rules, count: int) -> None:
        self._rules, self._held = rules, np.zeros(count, dtype=int)
        self._reward, self._margin, self._best = np.zeros((3, count))
        self._failed, self._won = np.zeros((2, count), dtype=bool)

    def reset(self, envs: Sequence[int]) -> None:
        """Episodes begin here."""
        chosen = np.isin(np.arange(len(self._held)), envs)
        self._held[chosen] = self._reward[chosen] = self._failed[chosen] = self._won[chosen] = 0
        self._margin[chosen] = self._best[chosen] = np.nan
        for term in self._rules.terms:
            term.reset(chosen)

    def after_step(self, state: StateView) -> Bools:
        """Which episodes are over."""
        success, failure, rewards, hold_steps = self._rules
        if rewards:
            self._reward += sum((reward.value(state) for reward in rewards), 0.0)
        if failure:
            self._failed = np.array(failure.judge(state)[0])
        if success:
            holds, margin = success.judge(state)
            self._margin = np.where(self._failed, np.nan, margin)
            self._best = np.fmax(self._best, self._margin)
            self._held = (self._held + 1) * (holds & ~self._failed)
            self._won = self._held >= hold_steps
        return np.asarray(self._won | self._failed)

    def margin(self, env: int) -> float | None:
        """The success margin on the last step."""
        return _number(self._margin[env])

    def tell(self, judge: Judge, env: int) -> None:
        """Give the judge that set an episode up its result."""
        judge.success, judge.best_margin = bool(self._won[env]), _number(self._best[env])
        if isinstance(judge, BenchmarkJudge):
            judge.failure, judge.reward = bool(self._failed[env]), float(self._reward[env])


def _number(value: Any) -> float | None:
    return None if value != value else float(value)
