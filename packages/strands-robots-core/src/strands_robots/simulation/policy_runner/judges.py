"""What ends an episode before its budget: a condition, or a benchmark."""

from __future__ import annotations

import functools
import random
from typing import TYPE_CHECKING, Any

from strands_robots.core import checks
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError
from strands_robots.policies import Observation
from strands_robots.simulation.benchmark import BenchmarkProtocol
from strands_robots.simulation.predicates import Condition, Side, StateView, as_condition, compile_clause, read_state
from strands_robots.simulation.predicates.conditions import contact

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


class Judge:
    """Scores one episode by a condition. With none, the episode runs its whole budget."""

    def __init__(self, sim: SimEngine, condition: Condition | None) -> None:
        self.sim = sim
        self.condition = condition
        self._judge = functools.partial(read_state, sim, condition.judge_first) if condition else None
        self.success = False
        self.success_at_reset = False
        self.best_margin: float | None = None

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
        if self._needed > self.benchmark.max_steps:
            raise ArgumentError(f"Success must hold for {self._needed} steps, which is more than max_steps.")
        self.failure_at_reset = self._failed()
        self.success_at_reset = self.benchmark.judge_success(self.sim)[0]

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
            self.failure = True
            return True
        if self.benchmark.measures_success:
            holds, margin = self.benchmark.judge_success(self.sim)
            self.best_margin = margin if self.best_margin is None else max(margin, self.best_margin)
            self._held = self._held + 1 if holds else 0
            self.success = self._held >= self._needed
        return self.success or info.done

    def facts(self) -> dict[str, Any]:
        own = {"failure": self.failure, "failure_at_reset": self.failure_at_reset, "cumulative_reward": self.reward}
        return super().facts() | own
