"""A policy bound to a robot for the length of one call."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from strands_robots.core import checks
from strands_robots.core.errors import DivergenceError, StateError
from strands_robots.policies import Observation, PolicyLike, resolve_chunk_length
from strands_robots.simulation.clock import Claim
from strands_robots.simulation.policy_runner.copying import copy_goal
from strands_robots.simulation.policy_runner.inference import Inference, PolicyRequest
from strands_robots.simulation.policy_runner.judges import Judge
from strands_robots.simulation.policy_runner.seeds import seed_globals
from strands_robots.simulation.policy_runner.settings import Settings
from strands_robots.simulation.predicates.api_state import BODY_FIELDS
from strands_robots.simulation.results import unwrap

if TYPE_CHECKING:
    from strands_robots.simulation.base import SimEngine


class Session:
    """What a call's episodes share."""

    def __init__(self, sim: SimEngine, robot: str, policy: PolicyLike | PolicyRequest, settings: Settings) -> None:
        self.sim, self.robot, self.settings = sim, robot, settings
        seed_globals(settings.seed)
        self.inference = Inference(policy, settings.seed, settings.num_envs)
        self.policy = self.inference.policy
        self._given_goal = self.inference.goal_within(settings.benchmark_goal) | dict(settings.goal)
        self.goal = self.fresh_goal()
        """The present episode's."""
        self.keys = sim.robot_action_keys(robot)
        self.policy.set_robot_state_keys(list(self.keys))
        self.policy.set_control_frequency(settings.hz)
        self.policy.bind_robot(copy.deepcopy(sim.describe_robot(robot)))
        self.policy.bind_goal(self.fresh_goal())
        sim.bind_policy_sim_context(self.policy, robot)
        self.chunk_length = resolve_chunk_length(self.policy, settings.action_horizon)
        self.bodies = checks.names("The policy's required_bodies", self.policy.required_bodies)
        self.skips_images = not self.policy.requires_images
        blends = self.policy.supports_rtc
        self.prefetches = bool(blends and self.chunk_length > 1) if settings.async_rtc is None else settings.async_rtc
        self._tell_delay = blends or self.prefetches
        self.frames_seen = 0
        self.hook_failures = 0
        self.saved: list[int] = []
        """The dataset's indices of the episodes that this call saved."""

    def fresh_goal(self) -> dict[str, Any]:
        """The goal to hand to the policy. Only a lone rollout gets the caller's own values, which may then steer it."""
        return self._given_goal.copy() if self.settings.shares_goal else copy_goal(self._given_goal)

    def reset_policy(self, seed: int | None) -> None:
        """Leave the policy nothing of the last episode."""
        self.goal = self.fresh_goal()
        self.inference.reset(seed)

    def begin_episode(self, judge: Judge, seed: int | None, reset_policy: Callable[[int | None], None]) -> None:
        """Seed everything and set the start. Both loops go through this, so they draw the same numbers."""
        seed_globals(seed)
        self.sim._begin_episode(seed)
        reset_policy(seed)
        judge.set_up(seed, self.settings.period)
        self.observe_bodies()

    def end_recorded_episode(self, *, keep: bool, success: bool | None = None, **notes: Any) -> None:
        """Save or drop the frames of an episode that is over, if a recording is open."""
        with self.sim._rollout_clock.lock:
            if recorder := self.sim._recorder:
                if not keep or (recorder.successes_only and success is False):
                    recorder.discard()
                elif (index := recorder.save(success=success, **notes)) is not None:
                    self.saved.append(index)

    @contextlib.contextmanager
    def drives(self, claim: Claim) -> Iterator[None]:
        """Install the policy's PD gains, and put back what was there."""
        gains = self.policy.pd_gains if self.settings.install_drives else None
        if not gains:
            yield
            return
        before: Mapping[str, Any] = self.sim.describe_robot(self.robot).drives
        unwrap(self.sim.set_joint_drives({**before, **gains}, self.robot))
        try:
            yield
        finally:
            if not claim.fault or isinstance(claim.fault, DivergenceError):  # otherwise the robot is gone
                self.sim.set_joint_drives(before, self.robot)

    def observe(self) -> Observation:
        """The robot's observation, with the bodies that the policy asked for."""
        observation = self.sim.get_observation(self.robot, skip_images=self.skips_images)
        if not observation:
            raise StateError(f"The engine gives no observation of {self.robot!r}: it or its world is gone.")
        return observation | self.observe_bodies() if self.bodies else observation

    def query(self, observation: Observation, delay: int = 0) -> list[Any]:
        """The actions to apply before the policy is asked again. They begin `delay` steps after the observation."""
        if self._tell_delay:
            self.policy.set_rtc_observed_delay(delay)
        return self.inference.query(observation, self.settings.instruction, self.goal)[: self.chunk_length]

    def observe_bodies(self) -> Observation:
        """Raises for a body that the world lacks."""
        states = {body: unwrap(self.sim.get_body_state(body)) for body in self.bodies}
        return {
            f"body.{body}.{key}": state[field] for body, state in states.items() for key, field in BODY_FIELDS.items()
        }

    def facts(self) -> dict[str, Any]:
        """The report's fields that name what ran."""
        return {
            "engine": self.sim.engine_name,
            "robot_name": self.robot,
            "instruction": self.settings.instruction,
            "control_frequency": self.settings.hz,
            "seed": self.settings.seed,
            **self.inference.facts(),
            "chunk_prefetch_enabled": self.prefetches,
            "episodes_saved": len(self.saved),
            "dataset_episode_indices": list(self.saved),
        }
