"""Builds a policy and asks it for chunks."""

from __future__ import annotations

import contextlib
import inspect
import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

from strands_robots.core import checks, memory
from strands_robots.core.errors import ArgumentError, StateError, describe_error
from strands_robots.policies import Observation, Policy, PolicyLike, as_policy
from strands_robots.policies.awaiting import wait_for
from strands_robots.policies.base import offers, seeded_reset
from strands_robots.policies.factory import policy_builder, provider_class
from strands_robots.simulation.policy_runner._copying import copy_options
from strands_robots.simulation.seeds import seed_globals

if TYPE_CHECKING:
    from strands_robots.simulation.policy_runner._options import RolloutOptions

logger = logging.getLogger(__name__)

_BINDING_FLAGS = ("positional_fallback_used", "generic_state_keys_used", "missing_state_keys_used")


class PolicyRequest:
    """A policy that is not built yet, so that a call with a bad argument never loads a checkpoint.

    It keeps what it builds, so one that is passed to several calls as their `policy_object` loads only once.
    """

    def __init__(self, provider: str, config: Mapping[str, Any]) -> None:
        self.provider = provider
        self.config = config
        self.load_s = 0.0
        self._policy: Policy | None = None

    @classmethod
    def choose(cls, provider: str, config: object, policy_object: object) -> PolicyRequest | Policy:
        """What an engine's three policy arguments ask for."""
        if policy_object is None:
            return cls(provider, checks.optional(checks.mapping, "policy_config", config) or {})
        if not isinstance(provider, str) or provider != "mock" or config is not None:
            raise ArgumentError("Give policy_object, or policy_provider with policy_config, but not both.")
        return policy_object if isinstance(policy_object, PolicyRequest) else as_policy(policy_object)

    def build(self, seed: int | None = None, num_envs: int | None = None) -> Policy:
        """The policy. If `num_envs` will need more instances, this one too gets a copy of the options."""
        if self._policy is None:
            started = time.perf_counter()
            policy_class = provider_class(self.provider)
            multiplies = offers(policy_class, "batched") or offers(policy_class, "clone")
            is_one_of_several = num_envs is not None and num_envs > 1 and not multiplies
            builder = policy_builder(self.provider, copy_options(self.config) if is_one_of_several else self.config)
            seed_globals(seed)  # after the import, which may have brought torch
            self._policy = builder()
            self.load_s = time.perf_counter() - started
        return self._policy

    def another(self) -> PolicyRequest:
        """The request for a further instance, which shares no option with any other."""
        return PolicyRequest(self.provider, copy_options(self.config))


@dataclass
class _Timings:
    calls: int = 0
    total_s: float = 0.0
    longest_s: float = 0.0


class Inference:
    """A built policy, with the time that it takes."""

    def __init__(
        self, policy: PolicyLike | PolicyRequest, seed: int | None = None, num_envs: int | None = None
    ) -> None:
        self.options: Mapping[str, Any] = {}
        self.load_s = 0.0
        if isinstance(policy, PolicyRequest):
            self.policy = policy.build(seed, num_envs)
            self.options = policy.config
            self.load_s = policy.load_s
        else:
            self.policy = as_policy(policy)
        self.name = type(self.policy).__name__
        self.prefetches = {"hits": 0, "blocks": 0}
        """How often a chunk from the background was ready in time, and how often the world had to wait."""
        self.timings = _Timings()
        self._reset = seeded_reset(self.policy.reset)

    @classmethod
    def for_rollout(
        cls, policy: PolicyLike | PolicyRequest, options: RolloutOptions, cleanup: contextlib.ExitStack
    ) -> Inference:
        """One whose policy hears that its rollout is over when `cleanup` is closed."""
        seed_globals(options.seed)
        inference = cls(policy, options.seed, options.num_envs)
        cleanup.callback(inference._after_rollout)
        return inference

    def _after_rollout(self) -> None:
        try:
            self.policy.after_rollout()
        except Exception as error:  # the episodes are sound, and their report must not be lost to this
            logger.warning("The policy's after_rollout failed: %s", describe_error(error))

    def goal_within(self, default: Mapping[str, Any]) -> dict[str, Any]:
        """A benchmark's goal, with what the user set on the policy in place of its values."""
        chosen = {**self.options, **self.policy.chosen_goal}
        return {key: chosen.get(key, value) for key, value in default.items()}

    def reset(self, seed: int | None) -> None:
        """Make the policy forget the last episode."""
        try:
            if inspect.isawaitable(answer := self._reset(seed)):
                wait_for(answer, self.policy)
        except BaseException as error:
            raise as_failure(error)  # noqa: B904 (it is the same error, or has that as its cause)

    def query(
        self, observation: Observation, instruction: str, goal: Mapping[str, Any], action_key: str | None = None
    ) -> list[Any]:
        """The policy's next actions, as a list of mappings or vectors. It may give them under `action_key`."""
        started = time.perf_counter()
        try:
            chunk: Any = self.policy.get_actions(observation, instruction, **goal)
            if type(chunk) is not list and inspect.isawaitable(chunk):
                chunk = wait_for(chunk, self.policy)
        except BaseException as error:
            raise as_failure(error)  # noqa: B904
        self.count(time.perf_counter() - started)
        if action_key and isinstance(chunk, Mapping) and action_key in chunk:
            chunk = chunk[action_key]
        return chunk if type(chunk) is list and chunk and type(chunk[0]) is dict else _as_actions(chunk)

    def count(self, seconds: float) -> None:
        """Note one query."""
        timings = self.timings
        timings.calls += 1
        timings.total_s += seconds
        timings.longest_s = max(timings.longest_s, seconds)

    def facts(self) -> dict[str, Any]:
        """The report's fields about the policy."""
        policy = self.policy
        return {
            "policy": self.name,
            "policy_identity": checks.optional(checks.text, "The policy's identity", policy.identity),
            "instruction_read": bool(policy.reads_instruction),
            **{flag: bool(getattr(policy, flag, False)) for flag in _BINDING_FLAGS},
            "policy_load_time_s": getattr(policy, "load_time_s", self.load_s),
            "policy_load_cache_hit": bool(getattr(policy, "load_cache_hit", False)),
            "policy_resident_rss_mb": _resident_megabytes(),
            "policy_rtc_enabled": bool(policy.supports_rtc),
            "chunk_prefetch_chunks_acquired": self.timings.calls,
            "chunk_prefetch_hits": self.prefetches["hits"],
            "chunk_prefetch_blocks": self.prefetches["blocks"],
            "avg_inference_ms": 1e3 * self.timings.total_s / max(self.timings.calls, 1),
            "max_inference_ms": 1e3 * self.timings.longest_s,
        }


def as_failure(error: BaseException) -> BaseException:
    """What a policy raised, as something that a rollout reports. A cancelled task is no `Exception`, for one."""
    if isinstance(error, Exception | KeyboardInterrupt | SystemExit):
        return error
    failure = StateError(f"The policy raised {describe_error(error)}")
    failure.__cause__ = error
    return failure


def _as_actions(chunk: Any) -> list[Any]:
    """A single action counts as a chunk of one."""
    if isinstance(chunk, Mapping):
        return [chunk]
    items = chunk.tolist() if hasattr(chunk, "tolist") else chunk
    if not isinstance(items, list | tuple):
        raise checks.refuse("What the policy returns", "an action or a list of actions", chunk)
    if items and isinstance(items[0], Real):
        return [list(items)]
    return [item.tolist() if hasattr(item, "tolist") else item for item in items]


def _resident_megabytes() -> float | None:
    resident = memory.resident_bytes()
    return None if resident is None else resident / 1e6
