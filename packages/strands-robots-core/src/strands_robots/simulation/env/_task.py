"""What an `Env`'s episodes are to achieve: how they start, and how each step is judged."""

from __future__ import annotations

import dataclasses
import random
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.arrays import SCALARS
from strands_robots.core.datafile import located
from strands_robots.policies import Observation
from strands_robots.simulation.benchmark import BenchmarkProtocol
from strands_robots.simulation.env._host import host_of
from strands_robots.simulation.env._scorer import NO_MARGIN, Verdict
from strands_robots.simulation.env._stages import Stages
from strands_robots.simulation.env._start import EpisodeStart, Variations, start_generator
from strands_robots.simulation.env._worlds import Worlds
from strands_robots.simulation.predicates import Bools, Condition, Reward, StateView, Term
from strands_robots.simulation.simulator import Simulator


class Task(ABC):
    """One instance serves all of an `Env`'s episodes."""

    max_steps: int
    hold_steps = 1
    """On how many steps in a row success must hold."""
    measures_success = True
    terms: Sequence[Term] = ()
    """The predicates that it reads."""
    variations: Variations | None = None
    """What differs from the nominal in each episode."""
    stage_names: Sequence[str] = ()
    """Of the stages that its verdicts count, in order."""

    @property
    def reads_batch(self) -> bool:
        """Whether it can judge many environments at once."""
        return all(term.reads_batch() for term in self.terms)

    def draw_start(self, start: EpisodeStart, rng: random.Random) -> EpisodeStart:
        """Add the task's own part to a start that has its seed and its parameters."""
        return start

    def finish_start(self, worlds: Worlds, start: EpisodeStart) -> EpisodeStart:
        """Do what a start that has been placed could not say as data. Returns the start as it then is."""
        return start

    def begin(self, worlds: Worlds, fresh: Bools) -> None:
        """Episodes begin where this mask is true, so forget the last ones there."""
        for term in self.terms:
            term.reset(None if worlds.xp is SCALARS else fresh)

    def judge_start(self, worlds: Worlds) -> tuple[Any, Any]:
        """Whether success and failure hold before any action, in each environment."""
        nowhere = worlds.xp.asarray(np.zeros(worlds.num_envs, dtype=bool))
        return nowhere, nowhere

    def augment(self, observation: Observation) -> Observation:
        """The observation that the policy gets."""
        return observation

    @abstractmethod
    def judge(self, worlds: Worlds, actions: Any) -> Verdict:
        """The verdict on the step that these actions have just taken."""


class ClauseTask(Task):
    """A task made of predicates. With no condition, an episode runs for all its steps."""

    def __init__(
        self,
        max_steps: int,
        success: Condition | None,
        failure: Condition | None = None,
        rewards: Sequence[Reward] = (),
        hold_steps: int = 1,
        stages: Mapping[str, Condition] | None = None,
    ) -> None:
        self.max_steps = max_steps
        self.hold_steps = hold_steps
        self.measures_success = success is not None
        self.terms = [term for term in (success, failure, *rewards) if term]
        self._success = success
        self._failure = failure
        self._rewards = rewards
        self._stages = Stages(stages) if stages else None
        if self._stages:
            self.stage_names = self._stages.names
            self.terms = [*self.terms, self._stages.term]

    def begin(self, worlds: Worlds, fresh: Bools) -> None:
        super().begin(worlds, fresh)
        self._nowhere = worlds.xp.asarray(np.zeros_like(fresh))
        self._no_reward = worlds.xp.asarray(np.zeros(len(fresh)))
        self._no_margin = self._no_reward + NO_MARGIN
        if stages := self._stages:
            worlds.read(lambda state: stages.begin(state, worlds.xp.asarray(fresh)))

    def judge_start(self, worlds: Worlds) -> tuple[Any, Any]:
        failed = worlds.read(self._failure.judge)[0] if self._failure else self._nowhere
        holds = worlds.read(self._success.judge)[0] if self._success else self._nowhere
        return holds, failed

    def judge(self, worlds: Worlds, actions: Any) -> Verdict:
        return worlds.read(self._judge)

    def _judge(self, state: StateView) -> Verdict:
        reward = self._no_reward if self._rewards else None
        for term in self._rewards:
            reward = reward + term.value(state)
        failed = self._failure.judge(state)[0] if self._failure else None
        stages = self._stages.earned(state, failed) if self._stages else None
        if self._success is None or failed is True:  # a user's function is not asked about an episode that is lost
            return self._nowhere, self._no_margin, failed, reward, None, stages
        holds, margin = self._success.judge(state)
        return holds, margin, failed, reward, None, stages


class ConditionTask(ClauseTask):
    """The task of `stop_when`, `success_when` or `success_fn`."""

    def begin(self, worlds: Worlds, fresh: Bools) -> None:
        super().begin(worlds, fresh)
        self._fresh = fresh

    def judge_start(self, worlds: Worlds) -> tuple[Any, Any]:
        verdicts = super().judge_start(worlds)
        Task.begin(self, worlds, self._fresh)  # the sample must not count as a step of a condition with memory
        return verdicts


class PythonTask(Task):
    """A benchmark that is a Python class. Its members read the engine, so it runs in the engine's own world."""

    def __init__(self, sim: Simulator, benchmark: BenchmarkProtocol, max_steps: int, hold_steps: int) -> None:
        self.max_steps = max_steps
        self.hold_steps = hold_steps
        self.measures_success = benchmark.measures_success
        self._sim = sim
        self._benchmark = benchmark
        self._observation: Observation = {}

    @property
    def reads_batch(self) -> bool:
        return False

    def finish_start(self, worlds: Worlds, start: EpisodeStart) -> EpisodeStart:
        self._benchmark.on_episode_start(self._sim, start_generator(start.seed))
        with located("referenced_entities"):
            worlds.read(self._probe)
        names, values = worlds.coordinates(0)
        return dataclasses.replace(
            start,
            parameters=host_of(self._sim).present_parameters(),
            coordinates=dict(zip(names, map(float, values), strict=True)),
        )

    def _probe(self, state: StateView) -> None:
        bodies, joints, bases = self._benchmark.referenced_entities()
        for body in bodies:
            state.position_of(body)
        for joint in joints:
            state.joint(joint)
        for robot in bases:
            state.base_of(robot)

    def judge_start(self, worlds: Worlds) -> tuple[bool, bool]:
        failed = self._has_failed()
        return self._benchmark.judge_success(self._sim)[0], failed

    def augment(self, observation: Observation) -> Observation:
        self._observation = self._benchmark.augment_observation(self._sim, observation)
        return self._observation

    def judge(self, worlds: Worlds, actions: Any) -> Verdict:
        info = self._benchmark.on_step(self._sim, self._observation, actions.get(0, {}))
        reward = checks.number("The step's reward", info.reward)
        failed = self._has_failed()
        if failed or not self.measures_success:
            return False, NO_MARGIN, failed, reward, bool(info.done), None
        holds, margin = self._benchmark.judge_success(self._sim)
        return bool(holds), margin, failed, reward, bool(info.done), None

    def _has_failed(self) -> bool:
        return checks.flag("The result of is_failure", self._benchmark.is_failure(self._sim))
