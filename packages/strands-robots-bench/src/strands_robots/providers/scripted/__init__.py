"""An expert for the arm benchmarks. It reads true poses, and moves things only by touching them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.core.robots import TOOL
from strands_robots.policies import BatchPolicy, Observation, RobotDescription
from strands_robots.policies.base import StatePolicy
from strands_robots.providers.scripted.arm import Arm
from strands_robots.providers.scripted.experts import Experts
from strands_robots.providers.scripted.skills import SKILLS

__all__ = ["ScriptedPolicy"]


class ScriptedPolicy(StatePolicy):
    """Does one skill from above, with cubes that rest in the workspace. The benchmark's goal gives what is left out.

    Args:
        skill: `reach`, `pick`, `push` or `stack`.
        body: The body to reach or to move.
        target_body: The body to push it to, or to stack it on.
    """

    def __init__(self, skill: str | None = None, body: str | None = None, target_body: str | None = None) -> None:
        given = {"skill": skill, "body": body, "target_body": target_body}
        self._given = {key: checks.name(key, value) for key, value in given.items() if value is not None}
        self._skill = ""
        self._bodies = list[str]()
        self._period = 0.02
        self._arm: Arm | None = None
        self._alone: Experts | None = None

    @property
    def provider_name(self) -> str:
        return "scripted"

    @property
    def required_bodies(self) -> Sequence[str]:
        return (TOOL, *self._bodies)

    def set_control_frequency(self, hz: float) -> None:
        self._period = 1 / hz

    def bind_robot(self, robot: RobotDescription) -> None:
        self._arm = Arm(robot)

    def bind_goal(self, goal: Mapping[str, Any]) -> None:
        task = {**goal, **self._given}
        if "skill" not in task:
            raise ArgumentError(
                f"The scripted policy needs a skill ({', '.join(SKILLS)}), from its options or the benchmark's goal."
            )
        self._skill = checks.choice("skill", task["skill"], SKILLS)
        needs = SKILLS[self._skill][1]
        checks.mapping(f"The goal of the skill {self._skill!r}", task, required=needs)
        self._bodies = [checks.name(key, task[key]) for key in needs]

    def batched(self, num_envs: int) -> BatchPolicy:
        return self._experts(num_envs)

    def _experts(self, num_envs: int) -> Experts:
        if self._arm is None or not self._skill:
            raise StateError("Call bind_robot and bind_goal first, as a rollout does.")
        skill = SKILLS[self._skill][0]
        bodies = self._bodies
        return Experts(self._arm, lambda hand: skill(hand, *bodies), self._period, num_envs)

    def clone(self) -> ScriptedPolicy:
        return ScriptedPolicy(**self._given)

    def reset(self, seed: int | None = None) -> None:
        self._alone = None

    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> list[dict[str, float]]:
        if self._alone is None:
            self._alone = self._experts(1)
        [controls] = self._alone.act([0], [observation_dict])
        return [dict(zip(self._alone.keys, controls, strict=True))]
