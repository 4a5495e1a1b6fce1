"""Turns a report of episodes that did not all run into the error, or the interrupt, that ended them."""

from __future__ import annotations

from typing import Any

from strands_robots.core.errors import StateError
from strands_robots.evaluation import stopping


def require_complete(report: dict[str, Any]) -> None:
    """Raise the report's error, or Ctrl-C's."""
    if report["error"]:
        kept = f" ({report['episodes_completed']} episodes were completed before.)"
        raise StateError(report["error"] + (kept if report["episodes_completed"] else ""))
    if report["stopped_early"]:
        raise KeyboardInterrupt
    stopping.raise_if_asked()


def sound(report: dict[str, Any]) -> dict[str, Any]:
    """Raises if no episode could begin. Whether the robot was ever commanded is judged later, over all episodes."""
    if "success_measured" not in report:
        raise StateError(report["error"])
    return report | {"error": None if report["error"] == report["uncommanded_error"] else report["error"]}


def finished(report: dict[str, Any]) -> dict[str, Any]:
    """Raises unless every episode ran to its end."""
    report = sound(report)
    if report["error"]:
        raise StateError(report["error"])
    stopping.raise_if_asked()
    return report
