"""Turns finished episodes into results."""

from __future__ import annotations

import logging
from typing import Any

from strands_robots.core.errors import DivergenceError, describe_error
from strands_robots.simulation.policy_runner.episode import UNCOMMANDED, Episode, OnFrameError
from strands_robots.simulation.policy_runner.session import Session
from strands_robots.simulation.policy_runner.statistics import pass_hat_k, wilson_interval
from strands_robots.simulation.results import Result, failure, success

logger = logging.getLogger(__name__)

_UNMEASURED = "No success criterion was given, so success was not measured."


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

    def fail(self, error: Exception) -> None:
        """An episode after the first could not be set up."""
        self._error, self._place = error, f"Setting up episode {len(self._records)}"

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
            "episodes_saved": 0,
            "dataset_episode_indices": [],
        }
        verb = {"error": "failed", "cancelled": "cancelled"}.get(reason, "complete")
        summary = f"Policy {verb} on {session.robot!r}: {facts['policy']} ran {steps} steps ({reason})."
        videos = [f"Video: {r['video_path']}" for r in records if r["video_path"]]
        return _result(session, error, [summary, facts["stop_when_reset_warning"], *videos], facts)

    def _totals(self, steps: int) -> dict[str, Any]:
        records = self._records
        warning = next(filter(None, (r["stop_when_reset_warning"] for r in records)), None)
        summed = [key for key in ("elapsed_s", "actions_applied", "observer_failures") if key in records[0]]
        return {
            **{key: sum(r[key] for r in records) for key in summed},
            **dict.fromkeys(("total_steps", "n_steps", "steps_used"), steps),
            "episodes": records,
            "stopped_early": any(r["stopped_early"] for r in records),
            "stopped_reasons": [r["stopped_reason"] for r in records],
            "stop_when_true_at_reset": warning is not None,
            "stop_when_reset_warning": warning,
            "video_paths": [r["video_path"] for r in records if r["video_path"]],
        }


class EvaluationReport:
    """Collects an evaluation's episodes. One that was cancelled or met an error is not scored."""

    def __init__(self, session: Session, max_steps: int, *, measured: bool, benchmark: dict[str, str]) -> None:
        self._session, self._max_steps, self._measured, self._benchmark = session, max_steps, measured, benchmark
        self._records: list[dict[str, Any]] = []
        self._videos: list[str] = []
        self._totals = dict.fromkeys(("actions_applied", "steps_advanced", "action_errors"), 0)
        self._error: BaseException | None = None
        self._place = ""

    def add(self, episode: Episode) -> None:
        """Take in an episode, however it ended."""
        health = episode.health
        self._totals["actions_applied"] += health.commanded
        self._totals["steps_advanced"] += episode.steps - min(health.errors, episode.steps)
        self._totals["action_errors"] += health.errors
        if episode.events:
            self._totals["observer_failures"] = self._totals.get("observer_failures", 0) + episode.events.failures
        self._error, self._place = episode.error, f"Episode {len(self._records)}, step {episode.steps}"
        if episode.reason in ("budget", "predicate"):
            rates = health.facts()
            self._records.append(
                {
                    "episode": len(self._records),
                    "seed": episode.seed,
                    "steps": episode.steps,
                    **episode.judge.facts(),
                    **{k: rates[k] for k in ("actions_applied", "partial_action_failure_rate", "saturated_step_rate")},
                }
            )
            self._videos += filter(None, [episode.video_path])

    def fail(self, error: Exception) -> None:
        """An episode after the first could not be set up."""
        self._error, self._place = error, f"Setting up episode {len(self._records)}"

    def result(self) -> Result:
        """The report."""
        session, records, n = self._session, self._records, len(self._records)
        error, faults = _faults(self._error, self._place)
        uncommanded = UNCOMMANDED if n and not self._totals["actions_applied"] else None
        wins, scored = sum(r["success"] for r in records), self._measured and n > 0
        facts = {
            **self._benchmark,
            "success_measured": self._measured,
            "success_rate": wins / n if scored else None,
            "success_ci95": wilson_interval(wins, n) if scored else None,
            "n_success": wins,
            "pass_hat_k": pass_hat_k(wins, n) if scored else {},
            "n_episodes": session.settings.n_episodes,
            "episodes_completed": n,
            "stopped_early": n < session.settings.n_episodes,
            "max_steps": self._max_steps,
            "avg_steps": self._mean("steps"),
            **self._at_reset("success", "episodes_successful_at_reset"),
            **(self._benchmark_facts() if self._benchmark else {}),
            **self._totals,
            **faults,
            "uncommanded_error": uncommanded,
            "recording_save_error": None,
            **session.facts(),
            "video_paths": self._videos,
            "episodes": records,
        }
        lines = [self._summary(facts), facts["reset_success_warning"], facts.get("reset_failure_warning")]
        return _result(session, error or uncommanded, lines, facts)

    def _mean(self, key: str) -> float | None:
        return sum(r[key] for r in self._records) / len(self._records) if self._records else None

    def _at_reset(self, outcome: str, count_key: str) -> dict[str, Any]:
        count = sum(r[f"{outcome}_at_reset"] for r in self._records)
        warning = (
            f"The {outcome} criterion held before the first action in {count} of {len(self._records)} episodes; "
            "those describe the start state and not the policy."
        )
        return {count_key: count, f"reset_{outcome}_warning": _warn(warning) if count else None}

    def _benchmark_facts(self) -> dict[str, Any]:
        return {
            "n_failure": sum(r["failure"] for r in self._records),
            "avg_reward": self._mean("cumulative_reward"),
            **self._at_reset("failure", "episodes_failed_at_reset"),
        }

    def _summary(self, facts: dict[str, Any]) -> str:
        n = facts["episodes_completed"]
        ran = f"{facts['policy']} on {facts['robot_name']!r}"
        early = f" Stopped after {n} of {facts['n_episodes']} episodes." if facts["stopped_early"] else ""
        if not self._measured:
            return f"{ran}: {n} episodes. {_warn(_UNMEASURED)}{early}"
        if not n:
            return f"{ran}: no episode was completed."
        low, high = facts["success_ci95"]
        rate = f"{facts['success_rate']:.1%}, 95% interval {low:.1%} to {high:.1%}"
        return f"{ran}: {facts['n_success']} of {n} episodes succeeded ({rate}).{early}"
