"""Decides whether an evaluation's episodes run side by side, and in how many environments."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from strands_robots.core import checks, memory
from strands_robots.core.errors import ArgumentError
from strands_robots.policies import BatchPolicy, Policy, PolicyLike
from strands_robots.policies.base import offers
from strands_robots.simulation.env import Host, Task
from strands_robots.simulation.policy_runner._bound_policy import BoundPolicy
from strands_robots.simulation.policy_runner._inference import PolicyRequest
from strands_robots.simulation.scores import NOT_SIDE_BY_SIDE


class Plan(NamedTuple):
    """How an evaluation runs."""

    num_envs: int
    instances: list[BoundPolicy]
    """One for each environment; or, with a `batch`, the one that made it."""
    batch: BatchPolicy | None = None
    sequential_reason: str | None = None
    """Why there is only one environment, which is then the engine's own world."""


def plan_evaluation(
    host: Host, policy: BoundPolicy, given: PolicyLike | PolicyRequest, task: Task, n_episodes: int
) -> Plan:
    """Whether a policy's instances are independent is never guessed: it says so, or the caller does by `num_envs`."""
    options = policy.rollout.options
    count = min(options.num_envs or host.sim.evaluation_envs, n_episodes)
    if reason := _why_one_at_a_time(host, policy, task, n_episodes, count):
        return Plan(1, [policy], sequential_reason=reason)
    if not options.num_envs:
        count = min(count, host.copies_that_fit(task.max_steps if options.video or host.recorder else 0))
    if count < 2:
        return Plan(1, [policy], sequential_reason="the memory has no room for more")
    if _offers(policy.policy, "batched") and (batch := policy.policy.batched(count)):
        return Plan(count, [policy], batch)
    if _offers(policy.policy, "clone") and (clone := policy.policy.clone()):
        others: Iterator[Any] = itertools.chain([clone], iter(policy.policy.clone, None))
    elif isinstance(given, PolicyRequest) and options.num_envs:
        others = iter(given.another, None)
    else:
        return Plan(1, [policy], sequential_reason=NOT_SIDE_BY_SIDE)
    instances = _bind_all(policy, itertools.islice(others, count - 1))
    return Plan(len(instances), instances)


def _why_one_at_a_time(host: Host, policy: BoundPolicy, task: Task, n_episodes: int, count: int) -> str | None:
    """The first three are promised each episode's steps in order, and may read the engine."""
    options = policy.rollout.options
    if options.on_frame:
        return "on_frame follows one episode"
    if options.observer:
        return "an observer follows one episode"
    if policy.prefetches:
        return "async_rtc follows one episode"
    if reason := host.why_no_copies():
        return reason
    if n_episodes < 2:
        return "there are fewer than two episodes to run"
    if count < 2:
        return "num_envs is 1"
    if not task.reads_batch:
        return "a Python function or class judges the episodes"
    return checks.optional(checks.text, "The policy's sequential_reason", policy.policy.sequential_reason)


def _offers(policy: Policy, member: str) -> bool:
    """A patch on the instance is as unknown to `batched` and `clone` as a subclass is."""
    return offers(type(policy), member) and not {"get_actions", "reset"} & vars(policy).keys()


def _bind_all(first: BoundPolicy, others: Iterator[Any]) -> list[BoundPolicy]:
    """Unless the caller chose the count, they take at most a third of the free memory; the physics needs some too."""
    instances = [first]
    reserve = None if first.rollout.options.num_envs else memory.free_bytes() * 2 / 3
    for other in others:
        if any(other is instance.policy for instance in instances):
            raise ArgumentError("The policy's clone must return a new instance each time.")
        instances.append(BoundPolicy(first.rollout, other))
        instances[-1].inference.timings = first.inference.timings
        if reserve is not None and memory.free_bytes() < reserve:
            break
    return instances
