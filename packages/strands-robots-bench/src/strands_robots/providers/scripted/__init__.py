"""An expert for the arm benchmarks. It reads true poses, and moves things only by touching them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import StateError
from strands_robots.policies import BatchPolicy, Observation, RobotDescription
from strands_robots.policies.base import StatePolicy
from strands_robots.providers.scripted.arm import Arm
from strands_robots.providers.scripted.experts import Experts
from strands_robots.providers.scripted.script import Script
from strands_robots.providers.scripted.two_arms import arms_of

__all__ = ["ScriptedPolicy"]


class ScriptedPolicy(StatePolicy):
    """Works from above, on things that rest in the workspace. The benchmark's goal gives what is left out.

    Args:
        skill: `reach`, `pick`, `push`, `stack`, `lift`, `place`, `slide`, `swing`, `press`, `stow` or `handover`.
        body: The body or the site to move.
        target_body: The body or the site to reach, or to bring it to.
    """

    def __init__(self, skill: str | None = None, body: str | None = None, target_body: str | None = None) -> None:
        given = {"skill": skill, "body": body, "target_body": target_body}
        self._given = {key: checks.name(key, value) for key, value in given.items() if value is not None}
        self._script: Script | None = None
        self._period = 0.02
        self._arms: list[Arm] = []
        self._alone: Experts | None = None

    @property
    def provider_name(self) -> str:
        return "scripted"

    @property
    def required_bodies(self) -> Sequence[str]:
        return (*(arm.watched_body for arm in self._arms), *(self._script.bodies if self._script else ()))

    def set_control_frequency(self, hz: float) -> None:
        super().set_control_frequency(hz)
        self._period = 1 / hz

    def bind_robot(self, robot: RobotDescription) -> None:
        self._arms = arms_of(robot)

    def bind_goal(self, goal: Mapping[str, Any]) -> None:
        self._script = Script({**goal, **self._given})

    def batched(self, num_envs: int) -> BatchPolicy:
        return self._experts(num_envs)

    def _experts(self, num_envs: int) -> Experts:
        if not self._arms or self._script is None:
            raise StateError("Call bind_robot and bind_goal first, as a rollout does.")
        return Experts(self._arms, self._script.play, self._period, num_envs)

    def clone(self) -> ScriptedPolicy:
        return ScriptedPolicy(**self._given)

    def reset(self, seed: int | None = None) -> None:
        self._alone = None

    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> list[dict[str, float]]:
        if self._alone is None:
            self._alone = self._experts(1)
        [controls] = self._alone.act([0], [observation_dict])
        return [dict(zip(self._alone.keys, controls, strict=True))]
