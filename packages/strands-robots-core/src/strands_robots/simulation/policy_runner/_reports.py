"""Turns finished episodes into results."""

from __future__ import annotations

import copy
import itertools
import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from strands_robots.core.errors import DivergenceError, describe_error
from strands_robots.simulation.datasets import RecordingFrameError
from strands_robots.simulation.env import ActionError, Task
from strands_robots.simulation.policy_runner._bound_policy import BoundPolicy
from strands_robots.simulation.policy_runner._episode import Episode, OnFrameError
from strands_robots.simulation.policy_runner._side_by_side import Plan
from strands_robots.simulation.policy_runner._traces import OnEpisode, trace_of
from strands_robots.simulation.results import Result, failure, success
from strands_robots.simulation.scores import (
    NOT_SIDE_BY_SIDE,
    UNCOMMANDED,
    UNMEASURED,
    Record,
    caveats,
    clamped_rate,
    clamping_note,
    conventions_note,
    describe_path,
    fingerprint,
    score,
    summarize,
)

logger = logging.getLogger(__name__)

_HEALTH_KEYS = ("actions_applied", "partial_action_failure_rate", "saturated_step_rate", "clamped_action_rate")
_SYNONYMS = {
    "rtc_async_enabled": "chunk_prefetch_enabled",
    "rtc_chunks_acquired": "chunk_prefetch_chunks_acquired",
    "rtc_prefetch_hits": "chunk_prefetch_hits",
    "rtc_prefetch_blocks": "chunk_prefetch_blocks",
    "rtc_avg_inference_ms": "avg_inference_ms",
    "rtc_max_inference_ms": "max_inference_ms",
}
"""The contract has these keys under two names."""
_TRUE_AT_RESET = "stop_when held before the first action, so the stop says nothing about the policy."


class _Failure(NamedTuple):
    """Why an episode does not count."""

    error: BaseException | None
    """None if it was cancelled."""
    place: str

    @property
    def text(self) -> str | None:
        return f"{self.place}: {describe_error(self.error)}" if self.error else None

    def facts(self) -> dict[str, Any]:
        return {
            "physics_error": self.text if isinstance(self.error, DivergenceError) else None,
            "recording_save_error": self.text if isinstance(self.error, RecordingFrameError) else None,
            "onframe_error": self.text if isinstance(self.error, OnFrameError) else None,
        }


_NO_FAILURE = _Failure(None, "")


def _result(error: str | None, lines: Sequence[str | None], facts: dict[str, Any]) -> Result:
    lines = [error, *lines]
    if facts["instruction"] and not facts["instruction_read"]:
        lines.append(f"Note: {facts['policy']} does not read the instruction.")
    text = "\n".join(line for line in lines if line)
    return (failure if error else success)(text, facts | {"error": error})


def _policy_facts(policy: BoundPolicy) -> dict[str, Any]:
    facts = policy.facts()
    return facts | {synonym: facts[key] for synonym, key in _SYNONYMS.items()}


def _dataset_facts(indices: Sequence[int | None]) -> dict[str, Any]:
    saved = [index for index in indices if index is not None]
    return {"episodes_saved": len(saved), "dataset_episode_indices": saved}


class RunReport:
    """Collects `run_policy`'s episodes."""

    def __init__(self, policy: BoundPolicy) -> None:
        self.dataset_indices: list[int | None] = []
        self._policy = policy
        self._records: list[Record] = []
        self._failure = _NO_FAILURE

    def add(self, episode: Episode) -> None:
        steps = episode.score.steps
        video = episode.video
        record = {
            "episode": episode.index,
            "seed": episode.start.seed,
            "n_steps": steps,
            "steps_used": steps,
            "elapsed_s": episode.elapsed_s,
            "sim_time_s": getattr(self._policy.rollout.sim, "sim_time", None),
            "stopped_early": episode.reason != "budget",
            "stopped_reason": episode.reason,
            "stop_when_true_at_reset": episode.success_at_reset,
            "stop_when_reset_warning": _TRUE_AT_RESET if episode.success_at_reset else None,
            "best_margin": episode.score.best_margin,
            **episode.health.facts(),
            "video_path": video.path,
            "video_frames": video.frames,
            "video_fps": video.fps,
        }
        if episode.observer_failures is not None:
            record["observer_failures"] = episode.observer_failures
        if episode.success_at_reset:
            logger.warning(_TRUE_AT_RESET)
        self._records.append(record)
        self.dataset_indices.append(episode.dataset_index)
        self._failure = _Failure(episode.error, f"Step {steps}")

    def fail(self, error: Exception, index: int) -> None:
        self._failure = _Failure(error, f"Setting up episode {index}")

    def result(self) -> Result:
        """The report."""
        records = self._records
        requested = self._policy.rollout.options.n_episodes
        reason = "error" if self._failure.error else records[-1]["stopped_reason"]
        own = self._totals() if requested > 1 else {key: records[0][key] for key in records[0] if key != "episode"}
        facts = {
            **_policy_facts(self._policy),
            **_dataset_facts(self.dataset_indices),
            **own,
            **self._failure.facts(),
            "stopped_reason": reason,
            "n_episodes_requested": requested,
            "n_episodes_completed": sum(record["stopped_reason"] in ("budget", "predicate") for record in records),
        }
        verb = {"error": "failed", "cancelled": "cancelled"}.get(reason, "complete")
        lines = [
            f"Policy {verb} on {facts['robot_name']!r}: {facts['policy']} ran {facts['n_steps']} steps ({reason}).",
            *conventions_note(facts),
            facts["stop_when_reset_warning"],
            *clamping_note(facts),
            *(f"Video: {record['video_path']}" for record in records if record["video_path"]),
        ]
        return _result(self._failure.text, lines, facts)

    def _totals(self) -> dict[str, Any]:
        records = self._records
        steps = sum(record["n_steps"] for record in records)
        true_at_reset = any(record["stop_when_true_at_reset"] for record in records)
        summed = [key for key in ("elapsed_s", "actions_applied", "observer_failures") if key in records[0]]
        return {
            **{key: sum(record[key] for record in records) for key in summed},
            **dict.fromkeys(("total_steps", "n_steps", "steps_used"), steps),
            "clamped_action_rate": clamped_rate(records),
            "episodes": records,
            "stopped_early": any(record["stopped_early"] for record in records),
            "stopped_reasons": [record["stopped_reason"] for record in records],
            "stop_when_true_at_reset": true_at_reset,
            "stop_when_reset_warning": _TRUE_AT_RESET if true_at_reset else None,
            "video_paths": [record["video_path"] for record in records if record["video_path"]],
        }


class EvaluationReport:
    """Collects an evaluation's episodes, in any order. One that was cancelled or met an error is not scored.

    Nor is any after it: those that end first are no fair sample. `benchmark` has the fields that name the benchmark,
    and is empty if there is none.
    """

    def __init__(
        self, plan: Plan, task: Task, indices: Sequence[int], benchmark: Mapping[str, Any], on_episode: OnEpisode | None
    ) -> None:
        self.dataset_indices: list[int | None] = []
        self._plan = plan
        self._task = task
        self._indices = indices
        self._benchmark = benchmark
        self._on_episode = on_episode
        self._records: dict[int, Record] = {}
        self._videos: dict[int, str] = {}
        self._observer_failures: int | None = None
        self._failures: dict[int, _Failure] = {}
        self._unscored_counts: dict[int, dict[str, int]] = {}

    def add(self, episode: Episode) -> None:
        self.dataset_indices.append(episode.dataset_index)
        if episode.observer_failures is not None:
            self._observer_failures = (self._observer_failures or 0) + episode.observer_failures
        if not episode.is_complete:
            self._add_unscored(episode)
            return
        trace = trace_of(episode)
        record = self._record(episode)
        record["fingerprint"] = fingerprint(record, trace.coordinates[0], trace.coordinates[-1])
        record["start"] = episode.start.as_json()
        if episode.start.variations:
            record["variations"] = dict(episode.start.variations)
        if episode.start.instruction:
            record["instruction"] = episode.start.instruction
        self._records[episode.index] = record
        if episode.video.path:
            self._videos[episode.index] = episode.video.path
        if self._on_episode:
            self._on_episode(copy.deepcopy(record), trace)

    def _record(self, episode: Episode) -> Record:
        record = {
            "episode": episode.index,
            "seed": episode.start.seed,
            "steps": episode.score.steps,
            "success": episode.score.success,
            "success_at_reset": episode.success_at_reset,
            "best_margin": episode.score.best_margin,
        }
        if self._benchmark:
            record["failure"] = episode.score.failure
            record["failure_at_reset"] = episode.failure_at_reset
            record["cumulative_reward"] = episode.score.cumulative_reward
        if count := len(self._task.stage_names):
            reached = count if episode.score.success else episode.score.stages_reached
            record["stages_reached"] = reached
            record["progress"] = reached / count
        health = episode.health.facts()
        return record | {key: health[key] for key in _HEALTH_KEYS}

    def _add_unscored(self, episode: Episode) -> None:
        steps = episode.score.steps
        self._failures[episode.index] = _Failure(episode.error, f"Episode {episode.index}, step {steps}")
        self._unscored_counts[episode.index] = {
            "actions_applied": episode.health.commanded,
            "action_errors": episode.health.errors,
            "steps_advanced": max(steps - episode.health.errors, 0),
        }

    def fail(self, error: Exception, index: int) -> None:
        self._failures[index] = _Failure(error, f"Setting up episode {index}")

    def result(self) -> Result:
        """The report."""
        scored = list(itertools.takewhile(self._records.__contains__, self._indices))
        failures = self._failures
        blamed = min(failures, key=lambda index: (failures[index].error is None, index), default=-1)
        cause = failures.get(blamed, _NO_FAILURE)
        facts = {**self._benchmark, "success_measured": self._task.measures_success, "max_steps": self._task.max_steps}
        if self._task.stage_names:
            facts["stages"] = dict.fromkeys(self._task.stage_names, 0)
        if self._task.variations:
            facts["vary"] = dict(self._task.variations.given)
        facts |= score(facts, [self._records[index] for index in scored], len(self._indices))
        facts["action_errors"] = 0
        for key, count in self._unscored_counts.get(blamed, {}).items():
            facts[key] += count
        if isinstance(cause.error, ActionError) and not facts["actions_applied"]:
            facts["uncommanded_error"] = UNCOMMANDED
        if self._observer_failures is not None:
            facts["observer_failures"] = self._observer_failures
        reason = self._plan.sequential_reason
        facts |= {
            **cause.facts(),
            **_policy_facts(self._plan.instances[0]),
            **_dataset_facts(self.dataset_indices),
            "video_paths": [self._videos[index] for index in scored if index in self._videos],
            "evaluation_path": "sequential" if reason else "batched",
            "num_envs": self._plan.num_envs,
            "sequential_reason": reason,
        }
        facts["episodes"] = facts.pop("episodes")  # last, since it is long
        for warning in caveats(facts):
            logger.warning(warning)
        if not self._task.measures_success:
            logger.warning("%s success_rate is None until you give success_when or success_fn.", UNMEASURED)
        lines = [*summarize(facts), describe_path(facts) if reason == NOT_SIDE_BY_SIDE else None]
        return _result(cause.text or facts["uncommanded_error"], lines, facts)
