"""Turns finished episodes into results."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Sequence
from typing import Any

from strands_robots.core.errors import DivergenceError, describe_error
from strands_robots.simulation.datasets import RecordingFrameError
from strands_robots.simulation.policy_runner.episode import UNCOMMANDED, Episode, OnFrameError, Outcome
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
    """Collects an evaluation's episodes, in any order. One that was cancelled or met an error is not scored.

    Nor is any after it: those that end first are no fair sample.
    """

    def __init__(self, session: Session, max_steps: int, *, measured: bool, benchmark: dict[str, str]) -> None:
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
        record |= {k: health[k] for k in ("actions_applied", "partial_action_failure_rate", "saturated_step_rate")}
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
        lines = summarize(facts)
        for warning in lines[1:] + [_UNMEASURED] * (not self.measured):
            _warn(warning)
        return _result(session, error or facts["uncommanded_error"], [*lines], facts)


def score(report: dict[str, Any], records: Sequence[dict[str, Any]], requested: int) -> dict[str, Any]:
    """The fields of an evaluation's report that follow from its episodes' records."""

    def total(key: str) -> Any:
        return sum(record[key] for record in records)

    def at_reset(outcome: str, count_key: str) -> dict[str, Any]:
        count = total(f"{outcome}_at_reset")
        warning = (
            f"The {outcome} criterion held before the first action in {count} of {n} episodes; "
            "those describe the start state and not the policy."
        )
        return {count_key: count, f"reset_{outcome}_warning": warning if count else None}

    n, wins = len(records), total("success")
    scored = report["success_measured"] and n > 0
    facts = {
        "success_rate": wins / n if scored else None,
        "success_ci95": wilson_interval(wins, n) if scored else None,
        "n_success": wins,
        "pass_hat_k": pass_hat_k(wins, n) if scored else {},
        "n_episodes": requested,
        "episodes_completed": n,
        "stopped_early": n < requested,
        "avg_steps": total("steps") / n if n else None,
        **at_reset("success", "episodes_successful_at_reset"),
        "actions_applied": total("actions_applied"),
        "steps_advanced": total("steps"),
        "uncommanded_error": UNCOMMANDED if n and not total("actions_applied") else None,
        "episodes": list(records),
    }
    if "benchmark" in report:
        facts |= {"n_failure": total("failure"), "avg_reward": total("cumulative_reward") / n if n else None}
        facts |= at_reset("failure", "episodes_failed_at_reset")
    return facts


def summarize(report: dict[str, Any]) -> list[str]:
    """An evaluation's result in one line, and then its warnings."""
    n = report["episodes_completed"]
    early = f" Stopped after {n} of {report['n_episodes']} episodes." if report["stopped_early"] else ""
    if not report["success_measured"]:
        result = f"{n} episodes. {_UNMEASURED}{early}"
    elif n:
        low, high = report["success_ci95"]
        rate = f"{report['success_rate']:.1%}, 95% interval {low:.1%} to {high:.1%}"
        result = f"{report['n_success']} of {n} episodes succeeded ({rate}).{early}"
    else:
        result = "no episode was completed."
    warnings = filter(None, (report["reset_success_warning"], report.get("reset_failure_warning")))
    return [f"{report['policy']} on {report['robot_name']!r}: {result}", *warnings]
