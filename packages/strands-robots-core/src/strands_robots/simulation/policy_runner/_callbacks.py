"""Calls the user's `on_frame` and observer. Both follow one episode at a time."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Collection
from typing import Any

from strands_robots.core.errors import describe_error
from strands_robots.policies import Observation
from strands_robots.simulation.datasets import RecordingFrameError
from strands_robots.simulation.env import Env, Faults
from strands_robots.simulation.observers import (
    SCHEMA_VERSION,
    LegacyHookOutcome,
    RunPolicyEnded,
    RunPolicyEvent,
    RunPolicyObserver,
    RunPolicyStarted,
    RunPolicyStep,
)
from strands_robots.simulation.policy_runner._actors import InstanceActor
from strands_robots.simulation.policy_runner._bound_policy import BoundPolicy
from strands_robots.simulation.policy_runner._episode import CooperativeStop, Episode, Listener, OnFrame, OnFrameError

logger = logging.getLogger(__name__)

_DEFAULT_ONFRAME_FAILURES = 5


class _FrameHook:
    """Calls `on_frame`, and tolerates a few failures in a row."""

    def __init__(self, hook: OnFrame, most_failures: int) -> None:
        self.outcome: LegacyHookOutcome = "absent"
        """Of the latest call."""
        self.calls = 0
        self._hook = hook
        self._most_failures = most_failures
        self._failures_in_a_row = 0

    def call(self, observation: Observation, action: Any) -> None:
        self.outcome = "error"
        self.calls += 1
        try:
            self._hook(self.calls - 1, observation, action)
        except CooperativeStop:
            self.outcome = "cancelled"
            raise
        except RecordingFrameError:
            self.outcome = "recording_error"
            raise
        except Exception as error:
            self._count_failure(error)
        else:
            self.outcome = "ok"
            self._failures_in_a_row = 0

    def _count_failure(self, error: Exception) -> None:
        self._failures_in_a_row += 1
        logger.warning("on_frame failed: %s", describe_error(error))
        if self._failures_in_a_row >= self._most_failures:
            message = f"on_frame failed {self._failures_in_a_row} times in a row. {describe_error(error)}"
            raise OnFrameError(message) from error


class _EventStream:
    """Stamps one episode's events. The observer's exceptions are counted, and the first is logged."""

    def __init__(self, observer: RunPolicyObserver) -> None:
        self.failures = 0
        self._observer = observer
        self._run_id = os.urandom(16).hex()
        self._count = 0
        self._utc_offset = time.time_ns() - time.monotonic_ns()

    def emit(self, kind: type[RunPolicyEvent], **fields: Any) -> None:
        now = time.monotonic_ns()
        event = kind(SCHEMA_VERSION, self._run_id, self._count, now, now + self._utc_offset, **fields)
        self._count += 1
        try:
            self._observer(event)
        except Exception:
            if not self.failures:
                logger.warning("The observer failed on %s.", kind.__name__, exc_info=True)
            self.failures += 1


class Callbacks(Listener):
    """One listener for both, since a step's event says what `on_frame` did on it.

    With `counts_on`, the steps that `on_frame` is told go on from one episode to the next.
    """

    def __init__(self, env: Env, actor: InstanceActor, policy: BoundPolicy, *, counts_on: bool) -> None:
        self._counts_on = counts_on
        self._env = env
        self._actor = actor
        self._policy = policy
        self._options = options = policy.rollout.options
        most_failures = options.max_onframe_failures or _DEFAULT_ONFRAME_FAILURES
        self._hook = _FrameHook(options.on_frame, most_failures) if options.on_frame else None
        self._events: _EventStream | None = None

    def on_start(self, episode: Episode) -> None:
        if self._hook and not self._counts_on:
            self._hook.calls = 0
        if self._options.observer is None:
            return
        rollout = self._policy.rollout
        self._events = _EventStream(self._options.observer)
        self._events.emit(
            RunPolicyStarted,
            robot_name=rollout.robot,
            policy=self._policy.inference.name,
            instruction=rollout.instruction_for(episode.start),
            control_frequency=rollout.control_frequency,
            action_horizon=self._options.action_horizon or self._policy.chunk_length,
            total_steps=self._env.task.max_steps,
            async_rtc=self._policy.prefetches,
        )

    def after_action(self, episodes: Collection[Episode], faults: Faults) -> None:
        actions: Any = self._env.actions
        if not actions:
            return
        [episode] = episodes
        hook = None if episode.health.last_was_refused else self._hook
        try:
            if hook:
                hook.call(self._actor.decision(0).observation, actions[0])
        finally:
            self._emit_step(episode, actions[0], hook.outcome if hook else "absent")

    def _emit_step(self, episode: Episode, action: Any, hook_outcome: LegacyHookOutcome) -> None:
        if self._events is None:
            return
        health = episode.health
        resolution = health.last_resolution
        decision = self._actor.decision(0)
        self._events.emit(
            RunPolicyStep,
            applied_action_index=health.sent - 1,
            legacy_step_index=health.sent - 1,
            observation=decision.observation,
            action=action,
            observation_is_chunk_reused=decision.position > 0,
            observation_age_steps=decision.position + decision.delay,
            action_resolution=resolution.kind,
            applied_action_keys=resolution.applied,
            unresolved_action_keys=resolution.unresolved,
            elapsed_s=time.monotonic() - episode.started_at,
            sim_time_s=getattr(self._policy.rollout.sim, "sim_time", None),
            legacy_hook_outcome=hook_outcome,
        )

    def on_end(self, episode: Episode) -> None:
        if self._events is None:
            return
        error = episode.error
        self._events.emit(
            RunPolicyEnded,
            outcome="error" if error else "success",
            stopped_reason=episode.reason,
            applied_actions=episode.health.sent,
            legacy_steps_used=episode.score.steps,
            action_errors=episode.health.errors,
            elapsed_s=episode.elapsed_s,
            error_type=type(error).__name__ if error else None,
            error_message=str(error)[:500] if error else None,
            observer_failures=self._events.failures,
        )
        episode.observer_failures = self._events.failures
