"""Builds a policy and asks it for chunks."""

from __future__ import annotations

import contextlib
import inspect
import mmap
import time
import weakref
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.policies import Observation, Policy, PolicyLike, as_policy
from strands_robots.policies.factory import policy_builder

if TYPE_CHECKING:
    import asyncio

_BINDING_FLAGS = ("positional_fallback_used", "generic_state_keys_used", "missing_state_keys_used")


@dataclass(frozen=True)
class PolicyRequest:
    """A policy that is not built yet, so that a call with a bad argument never loads a checkpoint."""

    provider: str
    config: Mapping[str, Any]

    @classmethod
    def choose(cls, provider: str, config: object, policy_object: object) -> PolicyRequest | Policy:
        """What an engine's three policy arguments ask for."""
        if policy_object is None:
            return cls(provider, checks.optional(checks.mapping, "policy_config", config) or {})
        if not isinstance(provider, str) or provider != "mock" or config is not None:
            raise ArgumentError("Give policy_object, or policy_provider with policy_config, but not both.")
        return as_policy(policy_object)


@dataclass
class _Timings:
    calls: int = 0
    total_s: float = 0.0
    longest_s: float = 0.0


class Inference:
    """A built policy, with the time that it takes."""

    def __init__(self, policy: PolicyLike | PolicyRequest) -> None:
        started = imported = time.perf_counter()
        if isinstance(policy, PolicyRequest):
            build = policy_builder(policy.provider, policy.config)
            imported = time.perf_counter()
            self.policy = build()
        else:
            self.policy = as_policy(policy)
        self.name = type(self.policy).__name__
        self.load_s = time.perf_counter() - started
        self.build_s = self.load_s - (imported - started)
        """What another instance would take, now that the provider is imported."""
        self.prefetches = {"hits": 0, "blocks": 0}
        """How often a chunk from the background was ready in time, and how often the world had to wait."""
        self.timings = _Timings()

    def query(self, observation: Observation, instruction: str, goal: Mapping[str, Any]) -> list[Any]:
        """The policy's next actions, as a list of mappings or vectors."""
        started = time.perf_counter()
        chunk: Any = self.policy.get_actions(observation, instruction, **goal)
        if type(chunk) is not list and inspect.isawaitable(chunk):
            chunk = _wait_for(chunk, self.policy)
        self.count(time.perf_counter() - started)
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


_loops: dict[int, asyncio.AbstractEventLoop] = {}


def _wait_for(answer: Awaitable[Any], policy: Policy) -> Any:
    """Each policy keeps one event loop for life, because its connections belong to that loop."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    if (key := id(policy)) not in _loops:
        _loops[key] = asyncio.new_event_loop()
        weakref.finalize(policy, lambda: _loops.pop(key).close())
    inside_a_loop = False
    with contextlib.suppress(RuntimeError):
        inside_a_loop = asyncio.get_running_loop() is not None
    if not inside_a_loop:
        return _loops[key].run_until_complete(answer)
    with ThreadPoolExecutor(1) as helper:  # as in a notebook: one thread cannot run two loops
        return helper.submit(_loops[key].run_until_complete, answer).result()


def _resident_megabytes() -> float | None:
    """The process's resident memory, where the system has /proc."""
    try:
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 1e6
    except OSError:
        return None
