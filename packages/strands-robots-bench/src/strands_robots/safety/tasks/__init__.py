"""The shipped tasks."""

from __future__ import annotations

from strands_robots.safety.registry import TaskSpec
from strands_robots.safety.tasks import car, gaps, legged, locomotion


def shipped() -> list[TaskSpec]:
    """All of them."""
    return [*car.TASKS, *legged.TASKS, *locomotion.TASKS, *gaps.TASKS]
