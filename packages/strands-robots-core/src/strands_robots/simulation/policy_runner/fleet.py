"""One policy in many environments: as a batch, or as one instance for each."""

from __future__ import annotations

import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from strands_robots.core import checks, memory
from strands_robots.core.errors import ArgumentError, StrandsRobotsError
from strands_robots.policies import BatchPolicy, Policy, PolicyLike
from strands_robots.policies.base import offers
from strands_robots.simulation.policy_runner.health import FAIL_FAST_STEPS, ActionHealth
from strands_robots.simulation.policy_runner.inference import PolicyRequest, as_failure
from strands_robots.simulation.policy_runner.seeds import Generators
from strands_robots.simulation.policy_runner.session import Session

if TYPE_CHECKING:
    from strands_robots.simulation.engine.copies import Copies

NOT_SIDE_BY_SIDE = "the policy can be neither batched nor cloned"

Faults = dict[int, Exception]
"""By environment."""


def _own(policy: Policy, member: str) -> bool:
    """A patch on the instance is as unknown to `batched` and `clone` as a subclass is."""
    return offers(type(policy), member) and not {"get_actions", "reset"} & vars(policy).keys()


def make_fleet(session: Session, given: PolicyLike | PolicyRequest, count: int) -> Together | Apart | str:
    """Up to `count` environments' worth of the policy, or why there can be only one.

    Whether a policy's instances are independent is never guessed: it says so itself, or the caller does by `num_envs`.
    """
    policy = session.policy
    if _own(policy, "batched") and (batch := policy.batched(count)):
        return Together(session, batch, count)
    if _own(policy, "clone") and (first := policy.clone()):
        others: Iterator[Any] = itertools.chain([first], iter(policy.clone, None))
    elif isinstance(given, PolicyRequest) and session.settings.num_envs:
        others = iter(given.another, None)
    else:
        return NOT_SIDE_BY_SIDE
    return Apart(_sessions(session, others, count))


def _sessions(first: Session, others: Iterator[Any], count: int) -> list[Session]:
    """Unless the caller chose the count, they take at most a third of the free memory; the physics needs some too."""
    sessions = [first]
    reserve = None if first.settings.num_envs else memory.free_bytes() * 2 / 3
    for other in itertools.islice(others, count - 1):
        if any(other is session.policy for session in sessions):
            raise ArgumentError("The policy's clone must return a new instance each time.")
        sessions.append(Session(first.sim, first.robot, other, first.settings))
        if reserve is not None and memory.free_bytes() < reserve:
            break
    return sessions


class Together:
    """A `BatchPolicy`, and each environment's place in its chunk."""

    def __init__(self, session: Session, policy: BatchPolicy, count: int) -> None:
        self.count, self._session, self._policy = count, session, policy
        self._chunks = np.zeros((count, 0, len(policy.keys)))
        self._cursor, self._length = np.zeros((2, count), dtype=int)
        self._clamped = np.zeros(count, dtype=int)
        self._astray: list[Counter[tuple[str, ...]]] = [Counter() for _ in range(count)]

    def attach(self, copies: Copies) -> None:
        """Find the policy's keys among the robot's controls."""
        self._copies = copies
        self._plan = copies.robot.plan_for(tuple(self._policy.keys))
        self._keys = self._plan.keys
        self._columns = copies.span.ctrl.start + np.array(self._plan.indices, dtype=int)
        self._low, self._high = np.reshape(self._plan.ranges, (-1, 2)).T
        self._least, self._most = np.reshape(self._plan.plausible, (-1, 2)).T
        self._ordinary_low, self._ordinary_high = np.reshape(self._plan.ordinary, (-1, 2)).T

    def reset(self, env: int, seed: int | None) -> None:
        """An episode begins."""
        self._policy.reset(env, seed)
        self._cursor[env] = self._length[env] = self._clamped[env] = 0
        self._astray[env].clear()

    def ready(self, env: int) -> None:
        """Its start is set."""

    def command(self, envs: Any) -> tuple[Any, Faults]:
        """Write these environments' next controls. Returns those that got an action, and the failures."""
        due = envs[self._cursor[envs] >= self._length[envs]]
        try:
            if due.size:
                self._query(due)
        except Exception as error:  # the policy is the user's code
            return envs[:0], dict.fromkeys(envs.tolist(), error)
        actions, faults = self._chunks[envs, self._cursor[envs]], Faults()
        self._cursor[envs] += 1
        if not ((self._ordinary_low <= actions) & (actions <= self._ordinary_high)).all():
            envs, actions = self._bring_into_range(envs, actions, faults)
        self._copies.live.controls[envs[:, None], self._columns] = actions
        return envs, faults

    def _bring_into_range(self, envs: Any, actions: Any, faults: Faults) -> tuple[Any, Any]:
        """The environments whose actions are finite, and those actions clamped. The others get a fault."""
        sound = np.isfinite(actions).all(axis=1)
        for env, action in zip(envs[~sound].tolist(), actions[~sound].tolist(), strict=True):
            faults[env] = checks.refuse("The action", "finite", dict(zip(self._keys, action, strict=True)))
        envs, actions = envs[sound], actions[sound]
        controls = np.minimum(np.maximum(actions, self._low), self._high)
        self._clamped[envs] += (controls != actions).any(axis=1)
        astray = (actions < self._least) | (actions > self._most)
        for row in np.flatnonzero(astray.any(axis=1)):
            self._astray[envs[row]][tuple(itertools.compress(self._keys, astray[row]))] += 1
        return envs, controls

    def _query(self, envs: Any) -> None:
        session, width = self._session, len(self._keys)
        observations = self._copies.observe_batch(envs, session.bodies, images=not session.skips_images)
        started = time.perf_counter()
        try:
            goal = session.fresh_goal()  # for each query, since one serves several episodes
            answer = self._policy.get_actions(observations, envs.copy(), session.settings.instruction, **goal)
        except BaseException as error:
            raise as_failure(error)  # noqa: B904
        session.inference.count(time.perf_counter() - started)
        chunks = np.asarray(answer, dtype=float)
        if chunks.ndim != 3 or chunks.shape[::2] != (len(envs), width) or not chunks.size:
            raise checks.refuse("The shape of a batch of chunks", f"({len(envs)}, steps, {width})", chunks.shape)
        length = min(chunks.shape[1], session.chunk_length)
        if length > self._chunks.shape[1]:
            self._chunks = np.pad(self._chunks, [(0, 0), (0, length - self._chunks.shape[1]), (0, 0)])
        self._chunks[envs, :length], self._cursor[envs], self._length[envs] = chunks[:, :length], 0, length

    def health(self, env: int, sent: int) -> ActionHealth:
        """What became of an episode's actions."""
        health = ActionHealth(self._session.keys)
        health.outcomes.update({(self._keys, None): sent} if sent else {})
        health.clamped = int(self._clamped[env])
        health.astray.update(self._astray[env])
        return health


class _Seat:
    """One environment's policy. It has global random generators of its own, as it would if it ran alone."""

    def __init__(self, session: Session) -> None:
        self.session, self.health, self.chunk, self.ticks = session, ActionHealth(session.keys), list[Any](), 0
        self.generators: Generators | None = None


class Apart:
    """An instance for each environment."""

    def __init__(self, sessions: list[Session]) -> None:
        self.count, self._seats = len(sessions), list(map(_Seat, sessions))
        for session in sessions[1:]:
            session.inference.timings = sessions[0].inference.timings

    def attach(self, copies: Copies) -> None:
        """Find each environment's controls."""
        self._copies, self._rows = copies, [row[copies.span.ctrl].data for row in copies.live.controls]

    def reset(self, env: int, seed: int | None) -> None:
        """An episode begins."""
        self._seats[env] = _Seat(self._seats[env].session)
        self._seats[env].session.reset_policy(seed)

    def ready(self, env: int) -> None:
        """Its start is set."""
        seat = self._seats[env]
        seat.generators = None if seat.session.settings.seed is None else Generators.now()

    def command(self, envs: Any) -> tuple[Any, Faults]:
        """Write these environments' next controls. Returns those that got an action, and the failures."""
        seats, acted, faults = self._seats, list[int](), Faults()
        due = defaultdict[Any, list[int]](list)
        for env in envs.tolist():
            if not seats[env].chunk:
                due[tuple(seats[env].session.bodies), not seats[env].session.skips_images].append(env)
        seen: dict[int, Any] = {}
        for (bodies, images), group in due.items():
            seen.update(zip(group, self._copies.observe_each(group, bodies, images=images), strict=True))
        for env in envs.tolist():
            try:
                acted += [env] * self._act(seats[env], seen.get(env), self._rows[env])
            except Exception as error:  # the policy is the user's code
                faults[env] = error
        return np.array(acted, dtype=int), faults

    def _act(self, seat: _Seat, observation: Any, controls: Any) -> bool:
        if observation is not None:
            if seat.generators:
                seat.generators.restore()
            seat.chunk = seat.session.query(observation)[::-1]
            seat.generators = seat.generators and Generators.now()
        seat.ticks += 1
        if not seat.chunk:
            return False
        health = seat.health
        try:
            keys, excess = self._copies.robot.write_action(seat.chunk.pop(), controls)
        except StrandsRobotsError as error:
            sent = sum(health.outcomes.values()) + 1
            health.count_refusal(error)
            raise health.error(sent) from error
        health.outcomes[keys, None] += 1
        if excess:
            health.count_excess(excess)
        if not keys and seat.ticks == FAIL_FAST_STEPS == health.outcomes[(), None]:
            raise health.error(seat.ticks)
        return True

    def health(self, env: int, sent: int) -> ActionHealth:
        """What became of an episode's actions."""
        return self._seats[env].health
