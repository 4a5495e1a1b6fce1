"""Actors turn a policy's chunks into each step's actions: for instances, for a batch, or with prefetching."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from strands_robots.core import checks
from strands_robots.policies import BatchPolicy, Observation
from strands_robots.simulation.clock import Claim
from strands_robots.simulation.env import ActionBatch, Actions, Env, draw_together
from strands_robots.simulation.policy_runner._bound_policy import BoundPolicy
from strands_robots.simulation.policy_runner._episode import Episode
from strands_robots.simulation.policy_runner._inference import as_failure
from strands_robots.simulation.policy_runner._prefetch import Prefetch
from strands_robots.simulation.seeds import Generators


class Actor(ABC):
    """It observes an `Env` when a chunk has run out, and asks the policy for the next."""

    def __init__(self, env: Env, policy: BoundPolicy) -> None:
        self._env = env
        self._policy = policy
        self.errors: dict[int, Exception] = {}
        """What one environment's policy raised in `act`. The others have their actions all the same."""

    def take_errors(self) -> dict[int, Exception]:
        """`errors`, which is then empty."""
        errors = self.errors
        self.errors = {}
        return errors

    def check_observation(self, env: int) -> None:
        """Raise if the policy asks for a body or a joint that the world lacks."""
        self._env.observe_bodies(env, self._policy.observes)
        self._env.observe_joints(env, self._policy.observes)

    def queries_next(self, envs: list[int]) -> bool:
        """Whether an episode that began now, beside those in these environments, would cost no query of its own."""
        return True

    @abstractmethod
    def reset(self, episode: Episode) -> None:
        """An episode begins."""

    @abstractmethod
    def set_running(self, envs: list[int]) -> None:
        """These environments are to get actions from now on."""

    @abstractmethod
    def act(self) -> Actions:
        """The next step's actions."""

    def after_last_step(self, episode: Episode) -> None:  # noqa: B027
        """An episode is over."""


class Decision(NamedTuple):
    """What led to the latest action."""

    observation: Observation
    position: int
    """The action's index in its chunk."""
    delay: int
    """The steps between the observation and that chunk's first action."""


class _Instance:
    """One environment's policy, and its place in its chunk."""

    def __init__(self, policy: BoundPolicy) -> None:
        self.policy = policy
        self.observation: Observation = {}
        """It stays empty unless a callback is to get it, since some backends must draw every one that is kept."""
        self.chunk: list[Any] = []
        self.used = 0
        self.delay = 0
        self.generators: Generators | None = None
        """Beside other instances, it has global random generators of its own, as it would if it ran alone."""


class InstanceActor(Actor):
    """One instance of the policy for each environment."""

    def __init__(self, env: Env, policies: Sequence[BoundPolicy]) -> None:
        super().__init__(env, policies[0])
        self._instances = [_Instance(policy) for policy in policies]
        self._running: list[tuple[int, _Instance]] = []
        options = self._policy.rollout.options
        self._keeps_observations = bool(options.on_frame or options.observer)
        self._observed: dict[int, Observation] = {}
        """Those that were made ahead of this step's queries."""
        self._draws_together = len(policies) > 1 and self._policy.cameras is not None

    def reset(self, episode: Episode) -> None:
        instance = self._instances[episode.env] = _Instance(self._instances[episode.env].policy)
        instance.policy.reset(episode.start)
        if len(self._instances) > 1 and episode.start.seed is not None:
            instance.generators = Generators()

    def set_running(self, envs: list[int]) -> None:
        self._running = [(env, self._instances[env]) for env in envs]

    def act(self) -> Actions:
        actions = {}
        if self._draws_together:
            self._observe_all_due()
        for env, instance in self._running:
            if instance.used == len(instance.chunk):
                self._next_chunk(env, instance)
            if instance.chunk:  # an empty one commands nothing, and time goes on
                actions[env] = instance.chunk[instance.used]
                instance.used += 1
        return actions

    def _observe_all_due(self) -> None:
        """So that the declared cameras of all environments are drawn in one call."""
        due = [(env, instance) for env, instance in self._running if instance.used == len(instance.chunk)]
        self._observed = {env: self._env.observe(env, instance.policy.observes) for env, instance in due}
        draw_together(
            image
            for env, instance in due
            if instance.policy.cameras
            for image in instance.policy.cameras.images_in(self._observed[env])
        )

    def decision(self, env: int) -> Decision:
        """What led to an environment's latest action."""
        instance = self._instances[env]
        return Decision(instance.observation, instance.used - 1, instance.delay)

    def _next_chunk(self, env: int, instance: _Instance) -> None:
        instance.chunk = []
        instance.used = 0
        observation = self._observed.pop(env, None) or self._env.observe(env, instance.policy.observes)
        if self._keeps_observations:
            instance.observation = observation
        if instance.generators:
            instance.generators.restore()
        try:
            instance.chunk = instance.policy.query(observation)
        except Exception as error:  # the policy is the user's code
            self.errors[env] = error
        if instance.generators:
            instance.generators.save()


class PrefetchActor(InstanceActor):
    """One instance, whose next chunk is computed on another thread once half of the present one is applied."""

    def __init__(self, env: Env, policy: BoundPolicy, claim: Claim) -> None:
        super().__init__(env, [policy])
        self._claim = claim
        self._ahead: Prefetch | None = None

    def act(self) -> Actions:
        [instance] = self._instances
        if instance.used == len(instance.chunk):
            self._next_chunk(0, instance)
        if not instance.chunk:
            return {}
        left_in_chunk = len(instance.chunk) - instance.used
        left_in_episode = self._env.task.max_steps - self._env.scorer.steps_of(0)
        if instance.used == len(instance.chunk) // 2 and left_in_chunk < left_in_episode:
            self._ahead = self._prefetch(left_in_chunk)
        return super().act()

    def _prefetch(self, delay: int) -> Prefetch:
        return Prefetch(self._policy, self._env.observe(0, self._policy.observes), delay)

    def _next_chunk(self, env: int, instance: _Instance) -> None:
        ahead = self._ahead or self._prefetch(0)
        self._ahead = None
        instance.chunk = ahead.take(self._claim)
        instance.used = 0
        instance.observation = ahead.observation
        instance.delay = ahead.delay

    def after_last_step(self, episode: Episode) -> None:
        ahead = self._ahead
        self._ahead = None
        if ahead and episode.is_complete:  # so that the policy is not reset under its query
            ahead.wait(self._claim)


class BatchActor(Actor):
    """A `BatchPolicy`, and each environment's place in its chunk."""

    def __init__(self, env: Env, policy: BoundPolicy, batch: BatchPolicy) -> None:
        super().__init__(env, policy)
        self._batch = batch
        self._keys = tuple(batch.keys)
        self._chunks = np.zeros((env.num_envs, 0, len(self._keys)))
        self._used = np.zeros(env.num_envs, dtype=int)
        self._lengths = np.zeros(env.num_envs, dtype=int)
        self._running = np.zeros(0, dtype=int)
        self._instructions = [policy.rollout.instruction] * env.num_envs
        self._ahead: list[ActionBatch] = []
        """The actions of the steps until some chunk runs out, last first. They count as used."""

    def reset(self, episode: Episode) -> None:
        self._put_back()
        self._batch.reset(episode.env, episode.start.seed)
        self._instructions[episode.env] = self._policy.rollout.instruction_for(episode.start)
        self._used[episode.env] = self._lengths[episode.env] = 0

    def set_running(self, envs: list[int]) -> None:
        self._put_back()
        self._running = np.array(envs, dtype=int)

    def act(self) -> Actions:
        if not self._ahead:
            self._take_ahead()
        return self._ahead.pop()

    def queries_next(self, envs: list[int]) -> bool:
        self._put_back()
        return bool((self._used[envs] == self._lengths[envs]).any())

    def _take_ahead(self) -> None:
        """Gathering several steps' actions costs little more than one step's."""
        envs = self._running
        for instruction, due in self._by_instruction(envs[self._used[envs] == self._lengths[envs]]).items():
            self._query(due, instruction)
        used = self._used[envs]
        steps = int((self._lengths[envs] - used).min())
        last_first = self._chunks[envs, used + np.arange(steps)[::-1, None]]
        chosen = None if len(envs) == len(self._used) else envs
        self._ahead = [ActionBatch(self._keys, rows, chosen) for rows in last_first]
        self._used[envs] = used + steps

    def _put_back(self) -> None:
        if self._ahead:
            self._used[self._running] -= len(self._ahead)
            self._ahead = []

    def _by_instruction(self, envs: Any) -> dict[str, Any]:
        """A query has one instruction, so episodes that differ in wording are asked about apart."""
        if not (len(envs) and self._env.task.variations):
            return {self._policy.rollout.instruction: envs} if len(envs) else {}
        groups: dict[str, list[int]] = {}
        for env in envs.tolist():
            groups.setdefault(self._instructions[env], []).append(env)
        return {instruction: np.array(group) for instruction, group in groups.items()}

    def _query(self, envs: Any, instruction: str) -> None:
        policy = self._policy
        observations = policy.batch_observation(self._env.observe_batch(envs, policy.observes), instruction)
        goal = policy.fresh_goal()  # for each query, since one serves several episodes
        started = time.perf_counter()
        try:
            answer = self._batch.get_actions(observations, envs.copy(), instruction, **goal)
        except BaseException as error:
            raise as_failure(error)  # noqa: B904 (it is the same error, or has that as its cause)
        policy.inference.count(time.perf_counter() - started)
        self._store(envs, np.asarray(answer, dtype=float))

    def _store(self, envs: Any, chunks: Any) -> None:
        width = len(self._keys)
        if chunks.ndim != 3 or chunks.shape[::2] != (len(envs), width) or not chunks.size:
            raise checks.refuse("The shape of a batch of chunks", f"({len(envs)}, steps, {width})", chunks.shape)
        length = min(chunks.shape[1], self._policy.chunk_length)
        if (missing := length - self._chunks.shape[1]) > 0:
            self._chunks = np.pad(self._chunks, [(0, 0), (0, missing), (0, 0)])
        self._chunks[envs, :length] = chunks[:, :length]
        self._used[envs] = 0
        self._lengths[envs] = length
