"""The ways into the loop: they check a call, claim the robot, and turn what goes wrong into a result."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StrandsRobotsError, describe_error
from strands_robots.policies import PolicyLike
from strands_robots.simulation.benchmark import BenchmarkProtocol
from strands_robots.simulation.benchmark_spec import stage
from strands_robots.simulation.capabilities import POLICY_ROLLOUT, CapabilityNotSupported, unsupported_result
from strands_robots.simulation.clock import DEFAULT_CONTROL_FREQUENCY, Claim
from strands_robots.simulation.datasets import dataset_format
from strands_robots.simulation.entities import pick_robot
from strands_robots.simulation.env import ConditionTask, SubstepSchedule, host_of, keys
from strands_robots.simulation.policy_runner._bound_policy import BoundPolicy, Rollout
from strands_robots.simulation.policy_runner._conventions import settle
from strands_robots.simulation.policy_runner._episode import OnFrame
from strands_robots.simulation.policy_runner._evaluation import Evaluation
from strands_robots.simulation.policy_runner._inference import Inference, PolicyRequest
from strands_robots.simulation.policy_runner._replay import ReplayPolicy, check_key_map
from strands_robots.simulation.policy_runner._rollout import run_rollout
from strands_robots.simulation.policy_runner._user_conditions import (
    condition_of,
    probe,
    probe_success,
    success_condition,
)
from strands_robots.simulation.results import Result, failure, result_json
from strands_robots.simulation.seeds import borrowed_generators
from strands_robots.simulation.simulator import Simulator

if TYPE_CHECKING:
    from strands_robots.interfaces import InterfaceLike
    from strands_robots.simulation.policy_runner._options import EvaluationOptions, RolloutOptions, RunOptions

logger = logging.getLogger(__name__)

AnyPolicy = PolicyLike | PolicyRequest
BackendHook = Callable[[str, str], contextlib.AbstractContextManager[OnFrame | None]]


class PolicyRunner:
    """Runs policies on any engine. `SimEngine`'s rollout members are the usual way to it.

    Args:
        sim: The engine.
    """

    def __init__(self, sim: Simulator) -> None:
        self.sim = sim
        self._host = host_of(sim)

    def run(
        self,
        robot_name: str | None,
        policy: AnyPolicy,
        *,
        on_ready: Callable[[Claim], object] | None = None,
        backend_hook: BackendHook | None = None,
        **options: Any,
    ) -> Result:
        """Drive a robot from the world's present state.

        Args:
            robot_name: The robot. By default, the world's only robot.
            policy: A `Policy`, or a function of the observation.
            on_ready: Called when nothing more can be refused, just before the first step.
            backend_hook: Called with the robot's name and the instruction. The context that it returns lasts for the
                rollout, and may give an `on_frame`.
            **options: The other keywords of `SimEngine.run_policy`, and `on_frame`.
        """
        from strands_robots.simulation.policy_runner._options import RunOptions

        def job() -> Result:
            return self._run(robot_name, policy, RunOptions.parse(options), on_ready, backend_hook)

        return self._guarded("run_policy", job, options)

    def evaluate(
        self,
        robot_name: str | None,
        policy: AnyPolicy,
        *,
        spec: BenchmarkProtocol | None = None,
        spec_name: str | None = None,
        **options: Any,
    ) -> Result:
        """Score episodes by a condition, or by a benchmark.

        Args:
            robot_name: The robot. By default, the world's only robot.
            policy: A `Policy`, or a function of the observation.
            spec: The benchmark, in place of `success_fn`, `success_when` and `max_steps`.
            spec_name: What the report is to call it.
            **options: The other keywords of `SimEngine.eval_policy`.
        """
        from strands_robots.simulation.policy_runner._options import EvaluationOptions

        def job() -> Result:
            checked = EvaluationOptions.parse(options)
            if spec is None:
                return self._evaluate_condition(robot_name, policy, checked)
            return self._evaluate_benchmark(robot_name, policy, checked, spec, spec_name)

        return self._guarded("eval_policy" if spec is None else "evaluate_benchmark", job, options)

    def replay(
        self,
        repo_id: str,
        robot_name: str | None = None,
        episode: int = 0,
        root: str | None = None,
        speed: float = 1.0,
        action_key_map: list[str] | None = None,
        *,
        restore_start: bool = True,
        interface: InterfaceLike | None = None,
    ) -> Result:
        """Drive a robot with a dataset's actions.

        Args:
            repo_id: The dataset's id.
            robot_name: The robot. By default, the world's only robot.
            episode: The episode's index in the dataset.
            root: The dataset's folder. By default, LeRobot's for that id.
            speed: The pace on the wall clock, where 1 is real time. The motion does not depend on it.
            action_key_map: The action key of each column. By default, columns are bound by name.
            restore_start: Whether the robot and the objects are first put where the episode began.
            interface: What the actions mean. By default the dataset says, or they are the robot's own controls.
        """
        from strands_robots.simulation.policy_runner._options import RolloutOptions

        def job() -> Result:
            name = checks.name("repo_id", repo_id)
            folder = checks.optional(checks.path, "root", root)
            index = checks.whole("episode", episode, 0)
            pace = checks.number("speed", checks.positive("speed", speed), 1e-6)
            key_map = check_key_map(action_key_map)
            restores = checks.flag("restore_start", restore_start)
            robot = self._bind(robot_name)
            stored = dataset_format().read_episode(name, folder, index)
            options = RolloutOptions.parse({"control_frequency": stored.schema.fps, "interface": interface})
            replayed = ReplayPolicy(stored, robot, key_map, options.interface)
            task = ConditionTask(len(stored.actions), None)
            restored = []
            with contextlib.ExitStack() as cleanup:
                built, rollout, schedule = self._prepare(robot, replayed, options, cleanup)
                policy = BoundPolicy(rollout, built)
                with self._claim(robot, "", exclusive=restores) as claim, policy.driving(claim):
                    if restores and key_map is None:
                        restored = self._host.restore(robot, replayed.start, replayed.first_row)
                    result = run_rollout(self._host, policy, task, schedule, claim, folder=None, speed=pace)
            facts = result_json(result)
            facts |= {"episode": index, "restored": restored, "frames_with_action": task.max_steps}
            facts["frames_applied"] = facts["actions_applied"]
            return result

        return self._guarded("replay_episode", job, {})

    def _run(
        self,
        robot_name: str | None,
        given: AnyPolicy,
        options: RunOptions,
        on_ready: Callable[[Claim], object] | None,
        backend_hook: BackendHook | None,
    ) -> Result:
        folder = _video_folder(options)
        options.step_budget(self._asked_rate(options) or DEFAULT_CONTROL_FREQUENCY)  # to refuse it before any loading
        condition = condition_of("stop_when", options.stop_when)
        robot = self._bind(robot_name)
        probe(self.sim, "stop_when", condition)
        resets = options.reset_between and options.n_episodes > 1
        with contextlib.ExitStack() as cleanup:
            # Before the claim, so that nobody waits for a checkpoint.
            built, rollout, schedule = self._prepare(robot, given, options, cleanup)
            task = ConditionTask(options.step_budget(schedule.control_frequency), condition)
            policy = BoundPolicy(dataclasses.replace(rollout, shares_goal=options.n_episodes == 1), built)
            with (
                self._claim(robot, rollout.instruction, exclusive=resets) as claim,
                policy.driving(claim),
                backend_hook(robot, rollout.instruction) if backend_hook else contextlib.nullcontext() as on_frame,
            ):
                if on_frame:
                    policy.follow_with(on_frame)
                speed = None if options.fast_mode else 1.0
                return run_rollout(
                    self._host,
                    policy,
                    task,
                    schedule,
                    claim,
                    folder=folder,
                    speed=speed,
                    resets=resets,
                    on_ready=on_ready,
                )

    def _evaluate_condition(self, robot_name: str | None, policy: AnyPolicy, options: EvaluationOptions) -> Result:
        folder = _video_folder(options)
        self._asked_rate(options)
        condition = success_condition(options)
        robot = self._bind(robot_name)
        probe_success(self.sim, options, condition)
        task = ConditionTask(options.max_steps, condition)
        with self._claim(robot, options.instruction, exclusive=True) as claim, contextlib.ExitStack() as cleanup:
            if options.vary:
                from strands_robots.simulation.variations import Subject, applied

                task.variations = cleanup.enter_context(applied(options.vary, Subject(self.sim, robot)))
            built, rollout, schedule = self._prepare(robot, policy, options, cleanup)
            return Evaluation(self._host, rollout, options, task, schedule, claim, folder).run(policy, built, {})

    def _evaluate_benchmark(
        self,
        robot_name: str | None,
        policy: AnyPolicy,
        options: EvaluationOptions,
        benchmark: BenchmarkProtocol,
        name: str | None,
    ) -> Result:
        if success_condition(options):
            raise checks.refuse("spec", "None when there is a success_fn or a success_when", benchmark)
        folder = _video_folder(options)
        identity = {
            "benchmark": name or getattr(benchmark, "name", None) or type(benchmark).__name__,
            "benchmark_class": type(benchmark).__name__,
            "benchmark_version": benchmark.version,
        }
        clock = self.sim._rollout_clock
        with contextlib.ExitStack() as cleanup:
            with clock.lock:  # so that no other rollout begins on a half-set stage
                clock.require_idle("Another rollout")
                staged = cleanup.enter_context(stage(self.sim, benchmark, robot_name, options.vary))
                self._asked_rate(options)  # the robot has brought its timestep
                if options.instruction and staged.variations and keys.WORDING in staged.variations.given:
                    raise ArgumentError("Give an instruction or vary the wording, but not both.")
                instruction = options.instruction or benchmark.instruction
                claim = cleanup.enter_context(self._claim(staged.robot, instruction, exclusive=True))
            built, rollout, schedule = self._prepare(
                staged.robot, policy, options, cleanup, benchmark.control_frequency
            )
            rollout = dataclasses.replace(rollout, instruction=instruction, default_goal=benchmark.goal)
            task = staged.task(schedule.control_frequency)
            return Evaluation(self._host, rollout, options, task, schedule, claim, folder).run(policy, built, identity)

    def _prepare(
        self,
        robot: str,
        given: AnyPolicy,
        options: RolloutOptions,
        cleanup: contextlib.ExitStack,
        default_rate: float | None = None,
    ) -> tuple[Inference, Rollout, SubstepSchedule]:
        """Build the policy, since what it declares decides the interface and the rate."""
        recorder = self._host.recorder
        built = Inference.for_rollout(given, options, cleanup)
        conventions = settle(built.policy, options.interface, recorder)
        rate = conventions.frequency
        if recorder and (rate is None or recorder.interface):  # with an interface, its fps is the caller's choice
            rate = recorder.fps
        schedule = self._schedule(options, options.control_frequency or rate or default_rate)
        rollout = Rollout(
            sim=self.sim,
            robot=robot,
            options=options,
            conventions=conventions,
            control_frequency=schedule.control_frequency,
            instruction=options.instruction,
            cleanup=cleanup,
        )
        return built, rollout, schedule

    def _asked_rate(self, options: RolloutOptions) -> float | None:
        """The caller's own rate, if there is one. It is checked before any checkpoint is loaded."""
        if options.control_frequency or options.control_substeps:
            return self._schedule(options, options.control_frequency).control_frequency
        return None

    def _schedule(self, options: RolloutOptions, rate: float | None) -> SubstepSchedule:
        """The rate must be an open recording's, since a row's timestamp is its index over the fps."""
        recorder = self._host.recorder
        rate = checks.control_frequency("control_frequency", DEFAULT_CONTROL_FREQUENCY if rate is None else rate)
        schedule = SubstepSchedule(rate, self.sim.physics_timestep(), options.control_substeps)
        if recorder and not math.isclose(schedule.control_frequency, recorder.fps):
            raise ArgumentError(
                f"The recording has {recorder.fps} fps, so a rollout cannot run at {schedule.control_frequency:g} Hz. "
                "Give start_recording that fps, or run at the recording's."
            )
        return schedule

    def _bind(self, robot_name: str | None) -> str:
        robot = pick_robot(robot_name, self.sim.list_robots())
        self.sim.bind_predicate_robot(robot)
        return robot

    @contextlib.contextmanager
    def _claim(self, robot: str, instruction: str, *, exclusive: bool) -> Iterator[Claim]:
        alone = exclusive or not self._host.shares_clock
        with self.sim._rollout_clock.claim(lambda: self.sim._robot_record(robot), exclusive=alone) as claim:
            claim.robot.policy_instruction = instruction
            yield claim

    def _guarded(self, member: str, job: Callable[[], Result], options: dict[str, Any]) -> Result:
        """A call that is refused before its first step leaves the thread's predicate binding as it was."""
        bound = self.sim.predicate_robot
        try:
            if POLICY_ROLLOUT not in self.sim.capabilities():
                raise CapabilityNotSupported(POLICY_ROLLOUT, member)
            with borrowed_generators(options.get("seed")):
                return job()
        except CapabilityNotSupported as error:
            result = unsupported_result(error.capability, error.member, type(self.sim).__name__)
        except Exception as error:  # a policy or a benchmark is the user's code, and may raise anything
            logger.debug("%s was refused.", member, exc_info=True)
            result = failure(describe_error(error), error.details if isinstance(error, StrandsRobotsError) else None)
        self.sim.bind_predicate_robot(bound)
        return result


def _video_folder(options: RolloutOptions) -> Path | None:
    """It is read before the policy is built, which may move the process."""
    return Path.cwd() if options.video else None
