"""Turns finished episodes into results."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Mapping
from typing import Any

from strands_robots.core.errors import DivergenceError, describe_error
from strands_robots.simulation.datasets import RecordingFrameError
from strands_robots.simulation.policy_runner.episode import Episode, OnFrameError, Outcome
from strands_robots.simulation.policy_runner.fleet import NOT_SIDE_BY_SIDE
from strands_robots.simulation.policy_runner.scores import (
    UNMEASURED,
    caveats,
    clamped_rate,
    clamping_note,
    fingerprint,
    score,
    summarize,
)
from strands_robots.simulation.policy_runner.session import Session
from strands_robots.simulation.results import Result, failure, success

logger = logging.getLogger(__name__)

_HEALTH_KEYS = ("actions_applied", "partial_action_failure_rate", "saturated_step_rate", "clamped_action_rate")


def _warn(text: str) -> str:
    logger.warning(text)
    return text


def _result(session: Session, error: str | None, lines: list[str | None], facts: dict[str, Any]) -> Result:
    if session.settings.instruction and not facts["instruction_read"]:
        lines.append(f"Note: {facts['policy']} does not read the instruction.")
    text = "\n".join(line for line in (error, *lines) if line)
    return (failure if error else success)(text, facts | {"error": error})


def _faults(error: BaseException | None, place: str) -> tuple[str | None, dict[str, Any]]:
    text = f"{place}: {describe_error(error)}" if error else None
    return text, {
        "physics_error": text if isinstance(error, DivergenceError) else None,
        "recording_save_error": text if isinstance(error, RecordingFrameError) else None,
        "onframe_error": text if isinstance(error, OnFrameError) else None,
    }


class RunReport:
    """Collects `run_policy`'s episodes."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._records: list[dict[str, Any]] = []
        self._error: BaseException | None = None
        self._place = ""

    def add(self, episode: Episode) -> None:
        """Take in an episode, however it ended."""
        at_reset = episode.judge.success_at_reset
        warning = "stop_when held before the first action, so the stop says nothing about the policy."
        self._records.append(
            {
                "episode": len(self._records),
                "seed": episode.seed,
                "n_steps": episode.steps,
                "steps_used": episode.steps,
                "elapsed_s": episode.elapsed_s,
                "sim_time_s": getattr(self._session.sim, "sim_time", None),
                "stopped_early": episode.reason != "budget",
                "stopped_reason": episode.reason,
                "stop_when_true_at_reset": at_reset,
                "stop_when_reset_warning": _warn(warning) if at_reset else None,
                "best_margin": episode.judge.best_margin,
                **episode.health.facts(),
                "video_path": episode.video_path,
                "video_frames": episode.film.frames if episode.film else 0,
                "video_fps": episode.film.fps if episode.film else None,
                **({"observer_failures": episode.events.failures} if episode.events else {}),
            }
        )
        self._error, self._place = episode.error, f"Step {episode.steps}"

    def fail(self, error: Exception, episode: int) -> None:
        """An episode after the first could not be set up."""
        self._error, self._place = error, f"Setting up episode {episode}"

    def result(self) -> Result:
        """The report."""
        session, records = self._session, self._records
        requested, steps = session.settings.n_episodes, sum(r["n_steps"] for r in records)
        error, faults = _faults(self._error, self._place)
        reason = "error" if error else records[-1]["stopped_reason"]
        facts = {
            **session.facts(),
            **(self._totals(steps) if requested > 1 else {k: v for k, v in records[0].items() if k != "episode"}),
            **faults,
            "stopped_reason": reason,
            "n_episodes_requested": requested,
            "n_episodes_completed": sum(r["stopped_reason"] in ("budget", "predicate") for r in records),
        }
        verb = {"error": "failed", "cancelled": "cancelled"}.get(reason, "complete")
        summary = f"Policy {verb} on {session.robot!r}: {facts['policy']} ran {steps} steps ({reason})."
        videos = [f"Video: {r['video_path']}" for r in records if r["video_path"]]
        return _result(
            session, error, [summary, facts["stop_when_reset_warning"], *clamping_note(facts), *videos], facts
        )

    def _totals(self, steps: int) -> dict[str, Any]:
        records = self._records
        warning = next(filter(None, (r["stop_when_reset_warning"] for r in records)), None)
        summed = [key for key in ("elapsed_s", "actions_applied", "observer_failures") if key in records[0]]
        return {
            **{key: sum(r[key] for r in records) for key in summed},
            **dict.fromkeys(("total_steps", "n_steps", "steps_used"), steps),
            "clamped_action_rate": clamped_rate(records),
            "episodes": records,
            "stopped_early": any(r["stopped_early"] for r in records),
            "stopped_reasons": [r["stopped_reason"] for r in records],
            "stop_when_true_at_reset": warning is not None,
            "stop_when_reset_warning": warning,
            "video_paths": [r["video_path"] for r in records if r["video_path"]],
        }


class EvaluationReport:
    """Collects an evaluation's episodes, in any order. One that was cancelled or met an error is not scored.

    Nor is any after it: those that end first are no fair sample.
    """

    def __init__(self, session: Session, max_steps: int, *, measured: bool, benchmark: dict[str, Any]) -> None:
        self._session, self.max_steps, self.measured, self._benchmark = session, max_steps, measured, benchmark
        self.num_envs = 1
        self.sequential_reason: str | None = None
        self._records: dict[int, dict[str, Any]] = {}
        self._videos: list[str] = []
        self._watched: dict[str, int] = {}
        self._unscored: dict[int, tuple[BaseException | None, str, dict[str, int]]] = {}

    def add(self, ended: Episode | Outcome) -> None:
        """Take in an episode, however it ended."""
        outcome = ended if isinstance(ended, Outcome) else ended.outcome()
        index, health = outcome.episode, outcome.health
        if outcome.observer_failures is not None:
            self._watched["observer_failures"] = self._watched.get("observer_failures", 0) + outcome.observer_failures
        if outcome.reason not in ("budget", "predicate"):
            counts = {key: health[key] for key in ("actions_applied", "action_errors")}
            counts["steps_advanced"] = max(outcome.steps - health["action_errors"], 0)
            self._unscored[index] = outcome.error, f"Episode {index}, step {outcome.steps}", counts
            return
        record = self._records[index] = {
            "episode": index,
            "seed": outcome.seed,
            "steps": outcome.steps,
            **outcome.verdict,
        }
        record |= {key: health[key] for key in _HEALTH_KEYS}
        record["fingerprint"] = fingerprint(record, *outcome.start_and_end)
        self._videos += filter(None, [outcome.video_path])
        if (hook := self._session.settings.on_episode) and outcome.trace:
            hook(dict(record), outcome.trace)

    def fail(self, error: Exception, episode: int) -> None:
        """An episode after the first could not be set up."""
        self._unscored[episode] = error, f"Setting up episode {episode}", {}

    def result(self) -> Result:
        """The report."""
        session = self._session
        records = [self._records[i] for i in itertools.takewhile(self._records.__contains__, session.settings.indices)]
        endings = [self._unscored[index] for index in sorted(self._unscored)]
        cause, place, counts = next((e for e in endings if e[0]), endings[0] if endings else (None, "", {}))
        error, faults = _faults(cause, place)
        facts: dict[str, Any] = {**self._benchmark, "success_measured": self.measured, "max_steps": self.max_steps}
        facts |= score(facts, records, session.settings.n_episodes)
        facts |= {key: facts.get(key, 0) + count for key, count in ({"action_errors": 0} | counts).items()}
        facts |= {**self._watched, **faults, **session.facts(), "video_paths": self._videos}
        facts |= {"evaluation_path": "sequential" if self.sequential_reason else "batched", "num_envs": self.num_envs}
        facts |= {"sequential_reason": self.sequential_reason, "episodes": facts.pop("episodes")}
        for warning in caveats(facts) + [UNMEASURED] * (not self.measured):
            _warn(warning)
        lines: list[str | None] = [*summarize(facts)]
        if self.sequential_reason == NOT_SIDE_BY_SIDE:
            lines.append(describe_path(facts))
        return _result(session, error or facts["uncommanded_error"], lines, facts)


def describe_path(report: Mapping[str, Any]) -> str:
    """How an evaluation's episodes ran, and how they could run faster."""
    reason = report["sequential_reason"]
    if not reason:
        return f"Ran {report['num_envs']} side by side."
    advice = (
        " To go faster, give it a batched or a clone method; or, if it is a class whose instances share nothing, "
        "name it and pass num_envs (--num-envs)."
    )
    return f"Ran one at a time, because {reason}.{advice if reason == NOT_SIDE_BY_SIDE else ''}"
