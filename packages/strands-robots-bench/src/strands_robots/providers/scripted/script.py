"""What a goal asks of the expert: a skill, and those that follow it under `then`."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

from strands_robots.core import checks
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError
from strands_robots.providers.scripted.hand import Hand, Motion
from strands_robots.providers.scripted.skills import SKILLS

_LONGEST = 1.0  # m; a larger length is probably in millimetres


class _Step:
    """One skill, with its arguments. Keys that it does not take are for other policies."""

    def __init__(self, goal: Mapping[str, Any]) -> None:
        if "skill" not in goal:
            raise ArgumentError(
                f"The scripted policy needs a skill ({', '.join(SKILLS)}), from its options or the benchmark's goal."
            )
        name = checks.choice("skill", goal["skill"], SKILLS)
        self._skill, needs = SKILLS[name]
        checks.mapping(f"The goal of the skill {name!r}", goal, required=needs)
        self.bodies = [checks.name(key, goal[key]) for key in needs]
        optional = inspect.getfullargspec(self._skill).kwonlyargs
        self._lengths = {key: checks.positive(key, goal[key], _LONGEST) for key in optional if key in goal}

    def play(self, hand: Hand) -> Motion:
        return self._skill(hand, *self.bodies, **self._lengths)


class Script:
    """A goal's skills, in order. `bodies` are those that they watch."""

    def __init__(self, goal: Mapping[str, Any]) -> None:
        self._steps = [_Step(goal)]
        for index, later in enumerate(checks.sequence("then", goal.get("then", []))):
            with located(f"then[{index}]"):
                if "then" in checks.mapping("The step", later):
                    raise ArgumentError("List all the steps under the goal's own `then`.")
                self._steps.append(_Step(later))
        self.bodies = list(dict.fromkeys(body for step in self._steps for body in step.bodies))

    def play(self, hand: Hand) -> Motion:
        """One episode of it."""
        for step in self._steps:
            yield from step.play(hand)
