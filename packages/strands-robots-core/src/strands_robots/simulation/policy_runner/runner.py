"""The ways into the rollout loop."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from strands_robots.core import checks
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError, StrandsRobotsError, describe_error
from strands_robots.policies import PolicyLike
from strands_robots.simulation.benchmark import BenchmarkProtocol
from strands_robots.simulation.capabilities import POLICY_ROLLOUT, CapabilityNotSupported, unsupported_result
from strands_robots.simulation.clock import Claim
from strands_robots.simulation.datasets import RecordingFrameError, dataset_format
from strands_robots.simulation.policy_runner.episode import CooperativeStop, Episode
from strands_robots.simulation.policy_runner.inference import PolicyRequest
from strands_robots.simulation.policy_runner.judges import BenchmarkJudge, Judge, success_condition, to_condition
from strands_robots.simulation.policy_runner.replay import ReplayPolicy, check_key_map
from strands_robots.simulation.policy_runner.reports import EvaluationReport, RunReport
from strands_robots.simulation.policy_runner.seeds import borrowed_generators, episode_seed
from strands_robots.simulation.policy_runner.session import Session
from strands_robots.simulation.policy_runner.settings import MAX_EPISODES, Settings, check_settings, step_budget
from strands_robots.simulation.policy_runner.side_by_side import run_side_by_side
from strands_robots.simulation.policy_runner.staging import stage
from strands_robots.simulation.predicates import Condition, read_state
from strands_robots.simulation.predicates.state import pick_robot
from strands_robots.simulation.results import Result, failure, result_json, unwrap

if TYPE_CHECKING:
    from strands_robots.simulation.base import SimEngine

logger = logging.getLogger(__name__)

AnyPolicy = PolicyLike | PolicyRequest


class PolicyRunner:
    """Runs policies on any `SimEngine`, through its public members.

    `options` are the keywords of `SimEngine.run_policy` that all rollouts share, and `on_frame`.
    """

    def __init__(self, sim: SimEngine) -> None:
        self.sim = sim

    def run(
        self,
        robot_name: str | None,
        policy: AnyPolicy,
        *,
        duration: float = 10.0,
        n_steps: int | None = None,
        max_steps: int | None = None,
        fast_mode: bool = False,
        reset_between: bool = True,
        stop_when: Any = None,
        on_ready: Callable[[Claim], object] | None = None,
        **options: Any,
    ) -> Result:
        """Drive a robot from the world's present state. See `SimEngine.run_policy`.

        `on_ready` is called when nothing more can be refused, just before the first step.
        """

        def job() -> Result:
            settings = self._settings(options)
            budget = step_budget(duration, n_steps, max_steps, settings.hz)
            speed, several = None if checks.flag("fast_mode", fast_mode) else 1.0, settings.n_episodes > 1
            settings = dataclasses.replace(settings, shares_goal=not several)
            resets = checks.flag("reset_between", reset_between) and several
            condition = to_condition("stop_when", stop_when)
            robot = self._bind(robot_name, settings)
            self._probe("stop_when", condition)
            session = Session(self.sim, robot, policy, settings)  # unclaimed: nobody waits for a checkpoint
            with self._claim(robot, settings, exclusive=resets) as claim, session.drives(claim):

                def begin(i: int) -> Episode:
                    if i and resets:
                        unwrap(self.sim.reset())
                    seed = None if settings.seed is None else settings.seed + i
                    episode = Episode(session, claim, Judge(self.sim, condition), budget, seed, i if several else None)
                    if on_ready and not i:
                        on_ready(claim)
                    return episode

                def end(episode: Episode) -> None:
                    if several:
                        session.end_recorded_episode(keep=episode.reason != "error", seed=episode.seed)

                if several:
                    session.end_recorded_episode(keep=True)  # what an earlier call left open
                return _play(begin, end, RunReport(session), range(settings.n_episodes), speed=speed, must_command=True)

        return self._guarded("run_policy", job, options.get("seed"))

    def evaluate(
        self,
        robot_name: str | None,
        policy: AnyPolicy,
        *,
        max_steps: int = 300,
        success_fn: Any = None,
        success_when: Any = None,
        spec: BenchmarkProtocol | None = None,
        spec_name: str | None = None,
        **options: Any,
    ) -> Result:
        """Score episodes by a condition, or by the benchmark `spec`. See `SimEngine.eval_policy`."""

        def job() -> Result:
            own_rate = None if spec is None else spec.control_frequency
            settings = self._settings({"async_rtc": False} | options, own_rate)
            checks.integer("n_episodes", settings.n_episodes, 0, MAX_EPISODES)
            condition = success_condition(success_fn, success_when)
            if spec is not None:
                if condition:
                    raise checks.refuse("spec", "None when there is a success_fn or a success_when", spec)
                return self._evaluate_benchmark(robot_name, policy, settings, spec, spec_name)
            budget = checks.integer("max_steps", max_steps)
            robot = self._bind(robot_name, settings)
            self._probe("success_when" if success_fn is None else "success_fn", condition)
            with self._claim(robot, settings, exclusive=True) as claim:
                session = Session(self.sim, robot, policy, settings)
                report = EvaluationReport(session, budget, measured=condition is not None, benchmark={})
                return self._score(session, policy, claim, lambda: Judge(self.sim, condition), report)

        return self._guarded("eval_policy" if spec is None else "evaluate_benchmark", job, options.get("seed"))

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
    ) -> Result:
        """Drive a robot with a dataset's actions. `speed` changes only the pace on the wall clock."""

        def job() -> Result:
            where = checks.name("repo_id", repo_id), checks.optional(checks.path, "root", root)
            index, pace = (
                checks.whole("episode", episode, 0),
                checks.number("speed", checks.positive("speed", speed), 1e-6),
            )
            key_map, restores = check_key_map(action_key_map), checks.flag("restore_start", restore_start)
            robot = pick_robot(robot_name, self.sim.list_robots())
            stored = dataset_format().read_episode(*where, index)
            policy = ReplayPolicy(stored, robot, self.sim.robot_action_keys(robot), key_map)
            settings, frames = self._settings({"control_frequency": stored.schema.fps}), len(stored.actions)
            session, restored = Session(self.sim, self._bind(robot, settings), policy, settings), list[str]()
            with self._claim(robot, settings, exclusive=restores) as claim, session.drives(claim):
                if restores and key_map is None:
                    restored = self.sim._restore_entities(policy.start or self.sim._states_in(policy.first_row, robot))

                def begin(_: int) -> Episode:
                    return Episode(session, claim, Judge(self.sim, None), frames, None, None)

                result = _play(begin, lambda _: None, RunReport(session), [0], speed=pace, must_command=True)
            facts = result_json(result)
            facts |= {"episode": index, "restored": restored, "frames_with_action": frames}
            facts["frames_applied"] = facts["actions_applied"]
            return result

        return self._guarded("replay_episode", job)

    def _settings(self, options: dict[str, Any], default_rate: float | None = None) -> Settings:
        """An open recording sets the control frequency, since a row's timestamp is its index over the fps."""
        checks.keywords("rollout", check_settings, options)
        recorder = self.sim._recorder
        if options.get("control_frequency") is None:
            options = options | {"control_frequency": recorder.fps if recorder else default_rate}
        settings = check_settings(**options)
        if settings.control_substeps:
            settings = settings.at_timestep(self.sim.physics_timestep())
        if recorder and not math.isclose(rate := settings.hz, recorder.fps):
            raise ArgumentError(f"The recording has {recorder.fps} fps, so a rollout cannot run at {rate:g} Hz.")
        return settings

    def _evaluate_benchmark(
        self, robot_name: str | None, policy: AnyPolicy, settings: Settings, spec: BenchmarkProtocol, name: str | None
    ) -> Result:
        checks.integer("The benchmark's max_steps", spec.max_steps)
        settings = dataclasses.replace(
            settings, instruction=settings.instruction or spec.instruction, benchmark_goal=spec.goal
        )
        identity = {
            "benchmark": name or getattr(spec, "name", None) or type(spec).__name__,
            "benchmark_class": type(spec).__name__,
            "benchmark_version": spec.version,
        }
        with contextlib.ExitStack() as stack:
            with self.sim._rollout_clock.lock:  # so that no other rollout begins on a half-set stage
                self.sim._rollout_clock.require_idle("Another rollout")
                stack.enter_context(stage(self.sim, spec, add_robot=robot_name is None))
                settings = settings.at_timestep(self.sim.physics_timestep())  # the robot has brought its own
                budget = spec.step_limit(settings.period)
                robot = self._bind(robot_name, settings)
                spec.check_robot(self.sim)
                claim = stack.enter_context(self._claim(robot, settings, exclusive=True))
            ready = spec.prepare(self.sim)
            session = Session(self.sim, robot, policy, settings)
            report = EvaluationReport(session, budget, measured=ready.measures_success, benchmark=identity)
            return self._score(session, policy, claim, lambda: BenchmarkJudge(self.sim, ready), report)

    def _score(
        self, session: Session, policy: AnyPolicy, claim: Claim, judge: Callable[[], Judge], report: EvaluationReport
    ) -> Result:
        def begin(i: int) -> Episode:
            if claim.fault:
                raise claim.fault
            unwrap(self.sim.reset())
            return Episode(session, claim, judge(), report.max_steps, episode_seed(session.settings.seed, i), i)

        def end(episode: Episode) -> None:
            success = episode.judge.success if report.measured else None
            session.end_recorded_episode(
                keep=episode.reason in ("budget", "predicate"),
                success=success,
                seed=episode.seed,
                episode=episode.number,
            )

        with session.drives(claim):
            report.sequential_reason = run_side_by_side(session, policy, claim, judge, report)
            return _play(begin, end, report, session.settings.indices) if report.sequential_reason else report.result()

    def _bind(self, robot_name: str | None, settings: Settings) -> str:
        robot = pick_robot(robot_name, self.sim.list_robots())
        settings.ratio(self.sim.physics_timestep())
        self.sim.bind_predicate_robot(robot)
        return robot

    def _probe(self, label: str, condition: Condition | None) -> None:
        if condition:
            with located(label):
                read_state(self.sim, condition.probe)

    @contextlib.contextmanager
    def _claim(self, robot: str, settings: Settings, *, exclusive: bool) -> Iterator[Claim]:
        alone = exclusive or not self.sim._SHARES_CLOCK
        with self.sim._rollout_clock.claim(lambda: self.sim._robot_record(robot), exclusive=alone) as claim:
            claim.robot.policy_instruction = settings.instruction
            yield claim

    def _guarded(self, member: str, job: Callable[[], Result], seed: int | None = None) -> Result:
        """A call that is refused before its first step leaves the thread's predicate binding as it was."""
        bound = self.sim.predicate_robot
        try:
            if POLICY_ROLLOUT not in self.sim.capabilities():
                raise CapabilityNotSupported(POLICY_ROLLOUT, member)
            with borrowed_generators(seed):
                return job()
        except CapabilityNotSupported as error:
            result = unsupported_result(error.capability, error.member, type(self.sim).__name__)
        except Exception as error:  # a policy or a benchmark is the user's code, and may raise anything
            logger.debug("%s was refused.", member, exc_info=True)
            result = failure(describe_error(error), error.details if isinstance(error, StrandsRobotsError) else None)
        self.sim.bind_predicate_robot(bound)
        return result


def _play(
    begin: Callable[[int], Episode],
    end: Callable[[Episode], None],
    report: RunReport | EvaluationReport,
    indices: Sequence[int],
    **how: Any,
) -> Result:
    for i in indices:
        try:
            episode = begin(i)
        except Exception as error:
            if i == indices[0]:
                raise
            if not isinstance(error, CooperativeStop):
                report.fail(error, i)
            break
        try:
            episode.run(**how)
        finally:
            try:
                end(episode)
            except RecordingFrameError as error:
                episode.reason, episode.error = "error", error
        report.add(episode)
        if episode.reason in ("cancelled", "error"):
            break
    return report.result()
