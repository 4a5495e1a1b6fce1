"""A policy bound to a robot for the length of one call."""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, DivergenceError, unknown_name
from strands_robots.policies import Observation, Policy, PolicyLike
from strands_robots.simulation.clock import Claim
from strands_robots.simulation.env import EpisodeStart, ObservationSpec, host_of, standard_views
from strands_robots.simulation.policy_runner._conventions import Conventions, chunk_length
from strands_robots.simulation.policy_runner._copying import copy_goal
from strands_robots.simulation.policy_runner._declared_cameras import DeclaredCameras
from strands_robots.simulation.policy_runner._episode import CooperativeStop, OnFrame
from strands_robots.simulation.policy_runner._inference import Inference, PolicyRequest
from strands_robots.simulation.results import unwrap
from strands_robots.simulation.simulator import Simulator

if TYPE_CHECKING:
    from strands_robots.interfaces import BoundInterface, InterfaceCamera
    from strands_robots.simulation.policy_runner._options import RolloutOptions


@dataclass(frozen=True, kw_only=True)
class Rollout:
    """What one call's episodes share, once its options and its benchmark's defaults are put together."""

    sim: Simulator
    robot: str
    options: RolloutOptions
    conventions: Conventions
    control_frequency: float
    """The true rate, in Hz."""
    instruction: str
    cleanup: contextlib.ExitStack
    """It is closed when the call ends."""
    default_goal: Mapping[str, Any] = field(default_factory=dict)
    """A benchmark's values for the keys that the user has not set, in `policy_kwargs` or on the policy."""
    shares_goal: bool = False
    """Whether the policy gets the values of `policy_kwargs` themselves, and not copies."""

    def instruction_for(self, start: EpisodeStart) -> str:
        """What the policy is told in one episode."""
        return start.instruction or self.instruction


def _raise_if_stopped(claim: Claim) -> None:
    if claim.stopped:
        raise claim.fault or CooperativeStop


class BoundPolicy:
    """Making one builds the policy, if that is still to do, and tells it of the robot, the rate and the goal."""

    def __init__(self, rollout: Rollout, given: PolicyLike | PolicyRequest | Inference) -> None:
        options = rollout.options
        self.rollout = rollout
        if not isinstance(given, Inference):
            given = Inference.for_rollout(given, options, rollout.cleanup)
        self.inference = given
        self.policy = policy = given.policy
        self.acts_natively = checks.flag("The policy's acts_natively", policy.acts_natively)
        self._interface = self._bound_interface()
        self._spoken = None if self.acts_natively else self._interface
        """The interface, if the policy itself sees and acts through it."""
        self._given_goal = self.inference.goal_within(rollout.default_goal) | (options.policy_kwargs or {})
        self._goal = self.fresh_goal()
        self._instruction = rollout.instruction
        self._bind()
        self.chunk_length = chunk_length(policy, options, rollout.conventions.interface)
        policy.set_action_horizon(self.chunk_length)
        self._add_views()
        self.cameras = self._declared_cameras()
        """None if it may read any."""
        self.observes = ObservationSpec(
            images=bool(self.cameras.keys if self.cameras else policy.requires_images),
            bodies=tuple(checks.names("The policy's required_bodies", policy.required_bodies)),
            joints=tuple(checks.names("The policy's required_joints", policy.required_joints)),
        )
        self.prefetches = self._blends_chunks() if options.async_rtc is None else options.async_rtc
        self._is_told_delay = policy.supports_rtc or self.prefetches
        if "rtc_observed_delay_steps" in vars(policy):  # an earlier rollout's delay is over
            Policy.set_rtc_observed_delay(policy, 0)

    def _blends_chunks(self) -> bool:
        if not (self.policy.supports_rtc and self.chunk_length > 1):
            return False
        return bool(self.rollout.options.execution_horizon or self.policy.is_chunk_emitting())

    def _bound_interface(self) -> BoundInterface | None:
        rollout = self.rollout
        interface = rollout.conventions.interface
        if interface is None:
            return None
        from strands_robots.interfaces import BoundInterface

        try:
            return BoundInterface(interface, rollout.sim.describe_robot(rollout.robot), rollout.control_frequency)
        except ArgumentError as error:
            if rollout.options.interface or self.policy.declared_interface is None:
                raise
            cure = "The policy declares that interface, so run it on the robot that it was trained for (--robot)."
            raise ArgumentError(f"{error} {cure}") from None

    def interface_now(self) -> BoundInterface | None:
        """The interface on the robot as it is, with any joint drives that have been installed since."""
        return self._interface and self._bound_interface()

    def _bind(self) -> None:
        policy = self.policy
        sim = self.rollout.sim
        robot = self.rollout.robot
        policy.set_robot_state_keys(list(self._spoken.action_columns if self._spoken else sim.robot_action_keys(robot)))
        Policy.set_control_frequency(policy, self.rollout.control_frequency)  # an override need not call super()
        policy.set_control_frequency(self.rollout.control_frequency)
        if self._spoken:
            policy.bind_interface(self._spoken)
        policy.bind_robot(copy.deepcopy(sim.describe_robot(robot)))
        policy.bind_goal(self.fresh_goal())
        sim.bind_policy_sim_context(policy, robot)

    def _cameras_read(self) -> list[InterfaceCamera]:
        """Those of the interface's that the policy reads."""
        if self._spoken is None:
            return []
        cameras = self._spoken.cameras
        declared = self.policy.required_cameras
        if declared is None:
            return list(cameras.values()) if self.policy.requires_images else []
        for key in checks.names("The policy's required_cameras", declared):
            if key not in cameras:
                raise unknown_name("camera of the interface", key, cameras, "The policy names it in required_cameras.")
        return [cameras[key] for key in declared]

    def _add_views(self) -> None:
        if self._interface is None:
            return
        rollout = self.rollout
        recorder = host_of(rollout.sim).recorder
        recorded = recorder.cameras_of(self._interface) if recorder and recorder.interface else []
        rollout.cleanup.enter_context(standard_views(rollout.sim, rollout.robot, [*self._cameras_read(), *recorded]))

    def _declared_cameras(self) -> DeclaredCameras | None:
        declared = [camera.source for camera in self._cameras_read()] if self._spoken else self.policy.required_cameras
        if declared is None:
            return None
        return DeclaredCameras(declared, host_of(self.rollout.sim).camera_keys(self.rollout.robot))

    def follow_with(self, on_frame: OnFrame) -> None:
        """Give the rollout the backend's frame hook, which is made only once the robot is held."""
        options = self.rollout.options.model_copy(update={"on_frame": on_frame})
        self.rollout = replace(self.rollout, options=options)

    def fresh_goal(self) -> dict[str, Any]:
        """The goal to hand to the policy. Only a lone rollout gets the caller's own values, which may then steer it."""
        return self._given_goal.copy() if self.rollout.shares_goal else copy_goal(self._given_goal)

    def reset(self, start: EpisodeStart) -> None:
        """Leave the policy nothing of the last episode."""
        self._goal = self.fresh_goal()
        self._instruction = self.rollout.instruction_for(start)
        self.inference.reset(start.seed)

    def query(self, observation: Observation, delay: int = 0) -> list[Any]:
        """The actions to apply before the policy is asked again. They begin `delay` steps after the observation."""
        instruction = self._instruction
        if self._is_told_delay:
            Policy.set_rtc_observed_delay(self.policy, delay)
            self.policy.set_rtc_observed_delay(delay)
        if self.cameras:
            observation = self.cameras.select(observation)
        action_key = None
        if self._spoken:
            observation = self._spoken.observe_one(observation, instruction)
            action_key = self._spoken.interface.action_key
        chunk = self.inference.query(observation, instruction, self._goal, action_key)
        if self._interface and not chunk:  # the last delta would stay in force, and a dataset would have no action
            raise ArgumentError("The policy gave no action. An interface needs one on every step.")
        return chunk[: self.chunk_length]

    def batch_observation(self, observations: Observation, instruction: str) -> Observation:
        """What a `BatchPolicy` gets of the robot's own."""
        if self.cameras:
            observations = self.cameras.select(observations)
        return self._spoken.observe(observations, instruction) if self._spoken else observations

    @contextlib.contextmanager
    def driving(self, claim: Claim) -> Iterator[None]:
        """While it holds its robot: it can hear of a stop, and its own and its interface's PD gains are installed."""
        self.policy.bind_stop(functools.partial(_raise_if_stopped, claim))
        sim = self.rollout.sim
        robot = self.rollout.robot
        gains = dict(self._interface.pd_gains if self._interface else {})
        if self.rollout.options.wbc_install_torque_control:
            gains |= self.policy.pd_gains or {}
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
        interface = rollout.conventions.interface
        return {
            "engine": rollout.sim.engine_name,
            "engine_repeatable": rollout.sim.REPEATABLE,
            "robot_name": rollout.robot,
            "instruction": rollout.instruction,
            "interface": interface.as_json() if interface else None,
            "control_frequency": rollout.control_frequency,
            "declared_frequency": rollout.conventions.frequency,
            "action_horizon": self.chunk_length,
            "seed": rollout.options.seed,
            **self.inference.facts(),
            "chunk_prefetch_enabled": self.prefetches,
        }
