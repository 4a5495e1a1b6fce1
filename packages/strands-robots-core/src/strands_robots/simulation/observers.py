"""Read-only events of a rollout: one `RunPolicyStarted`, a `RunPolicyStep` an action, one `RunPolicyEnded`.

Events are delivered in order on the rollout's thread, so an observer that blocks holds up the robot.
What an observer raises is counted and logged, and changes nothing else. Each episode has its own `run_id`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

SCHEMA_VERSION = 2

RunPolicyOutcome = Literal["success", "error"]
StoppedReason = Literal["budget", "predicate", "cancelled", "error"]
ActionResolution = Literal["full", "partial", "none", "unknown"]
LegacyHookOutcome = Literal["absent", "ok", "cancelled", "recording_error", "error"]


@dataclass(frozen=True)
class _Event:
    schema_version: int
    run_id: str
    event_seq: int
    """Dense and from zero within one `run_id`."""
    monotonic_ns: int
    utc_ns: int
    """A label derived from `monotonic_ns`, so a change of the wall clock cannot reorder events."""


@dataclass(frozen=True)
class RunPolicyStarted(_Event):
    """Opens a rollout, before its first observation. A refused call emits nothing."""

    robot_name: str
    policy: str
    instruction: str
    control_frequency: float
    action_horizon: int
    total_steps: int
    async_rtc: bool


@dataclass(frozen=True)
class RunPolicyStep(_Event):
    """One completed `send_action`. `observation` and `action` are borrowed: copy what you keep."""

    applied_action_index: int
    legacy_step_index: int
    observation: dict[str, Any]
    action: Any
    observation_is_chunk_reused: bool
    observation_age_steps: int
    """How many actions were attempted since `observation` was taken."""
    action_resolution: ActionResolution
    applied_action_keys: tuple[str, ...]
    unresolved_action_keys: tuple[str, ...]
    elapsed_s: float
    sim_time_s: float | None
    legacy_hook_outcome: LegacyHookOutcome
    """What the `on_frame` hook did on this step."""


@dataclass(frozen=True)
class RunPolicyEnded(_Event):
    """Closes a rollout that started, however it ended."""

    outcome: RunPolicyOutcome
    stopped_reason: StoppedReason
    applied_actions: int
    """Calls of `send_action`, refused ones included."""
    legacy_steps_used: int
    """The report's `steps_used`, which leaves out a last step that `on_frame` aborted."""
    action_errors: int
    elapsed_s: float
    error_type: str | None
    error_message: str | None
    observer_failures: int = 0


RunPolicyEvent = RunPolicyStarted | RunPolicyStep | RunPolicyEnded
RunPolicyObserver = Callable[[RunPolicyEvent], None]
