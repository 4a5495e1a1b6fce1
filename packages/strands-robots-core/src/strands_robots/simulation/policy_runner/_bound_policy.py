"""A policy bound to a robot for the length of one call."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from strands_robots.core import checks
from strands_robots.core.errors import DivergenceError
from strands_robots.policies import Observation, PolicyLike, resolve_chunk_length
from strands_robots.simulation.clock import Claim
from strands_robots.simulation.env import ObservationSpec, host_of
from strands_robots.simulation.policy_runner._copying import copy_goal
from strands_robots.simulation.policy_runner._declared_cameras import DeclaredCameras
from strands_robots.simulation.policy_runner._inference import Inference, PolicyRequest
from strands_robots.simulation.results import unwrap
from strands_robots.simulation.seeds import seed_globals
from strands_robots.simulation.simulator import Simulator

if TYPE_CHECKING:
    from strands_robots.simulation.policy_runner._options import RolloutOptions


@dataclass(frozen=True, kw_only=True)
class Rollout:
    """What one call's episodes share, once its options and its benchmark's defaults are put together."""

    sim: Simulator
    robot: str
    options: RolloutOptions
    control_frequency: float
    """The true rate, in Hz."""
    instruction: str
    default_goal: Mapping[str, Any] = field(default_factory=dict)
    """A benchmark's values for the keys that the user has not set, in `policy_kwargs` or on the policy."""
    shares_goal: bool = False
    """Whether the policy gets the values of `policy_kwargs` themselves, and not copies."""


class BoundPolicy:
    """Making one builds the policy, if that is still to do, and tells it of the robot, the rate and the goal."""

    def __init__(self, rollout: Rollout, given: PolicyLike | PolicyRequest) -> None:
        options = rollout.options
        self.rollout = rollout
        seed_globals(options.seed)
        self.inference = Inference(given, options.seed, options.num_envs)
        self.policy = policy = self.inference.policy
        self._given_goal = self.inference.goal_within(rollout.default_goal) | (options.policy_kwargs or {})
        self._goal = self.fresh_goal()
        policy.set_robot_state_keys(list(rollout.sim.robot_action_keys(rollout.robot)))
        policy.set_control_frequency(rollout.control_frequency)
        policy.bind_robot(copy.deepcopy(rollout.sim.describe_robot(rollout.robot)))
        policy.bind_goal(self.fresh_goal())
        rollout.sim.bind_policy_sim_context(policy, rollout.robot)
        self.chunk_length = resolve_chunk_length(policy, options.action_horizon)
        bodies = checks.names("The policy's required_bodies", policy.required_bodies)
        self.cameras = self._declared_cameras()
        """None if it may read any."""
        images = bool(self.cameras.keys if self.cameras else policy.requires_images)
        self.observes = ObservationSpec(images=images, bodies=tuple(bodies))
        blends_chunks = bool(policy.supports_rtc and self.chunk_length > 1)
        self.prefetches = blends_chunks if options.async_rtc is None else options.async_rtc
        self._is_told_delay = policy.supports_rtc or self.prefetches

    def _declared_cameras(self) -> DeclaredCameras | None:
        declared = self.policy.required_cameras
        if declared is None:
            return None
        return DeclaredCameras(declared, host_of(self.rollout.sim).camera_keys(self.rollout.robot))

    def fresh_goal(self) -> dict[str, Any]:
        """The goal to hand to the policy. Only a lone rollout gets the caller's own values, which may then steer it."""
        return self._given_goal.copy() if self.rollout.shares_goal else copy_goal(self._given_goal)

    def reset(self, seed: int | None) -> None:
        """Leave the policy nothing of the last episode."""
        self._goal = self.fresh_goal()
        self.inference.reset(seed)

    def query(self, observation: Observation, delay: int = 0) -> list[Any]:
        """The actions to apply before the policy is asked again. They begin `delay` steps after the observation."""
        if self._is_told_delay:
            self.policy.set_rtc_observed_delay(delay)
        if self.cameras:
            observation = self.cameras.select(observation)
        return self.inference.query(observation, self.rollout.instruction, self._goal)[: self.chunk_length]

    @contextlib.contextmanager
    def drives_installed(self, claim: Claim) -> Iterator[None]:
        """Install the policy's PD gains, and put back what was there."""
        sim = self.rollout.sim
        robot = self.rollout.robot
        gains = self.policy.pd_gains if self.rollout.options.wbc_install_torque_control else None
        if not gains:
            yield
            return
        before = sim.describe_robot(robot).drives
        unwrap(sim.set_joint_drives({**before, **gains}, robot))
        try:
            yield
        finally:
            if not claim.fault or isinstance(claim.fault, DivergenceError):  # otherwise the robot is gone
                sim.set_joint_drives(before, robot)

    def facts(self) -> dict[str, Any]:
        """The report's fields that name what ran."""
        rollout = self.rollout
        return {
            "engine": rollout.sim.engine_name,
            "engine_repeatable": rollout.sim.REPEATABLE,
            "robot_name": rollout.robot,
            "instruction": rollout.instruction,
            "control_frequency": rollout.control_frequency,
            "seed": rollout.options.seed,
            **self.inference.facts(),
            "chunk_prefetch_enabled": self.prefetches,
        }
