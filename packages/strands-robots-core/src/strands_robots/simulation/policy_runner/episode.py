"""The rollout loop."""

from __future__ import annotations

import logging
import math
import time
from typing import Any, NamedTuple

from strands_robots.core.errors import DivergenceError, StateError, StrandsRobotsError, describe_error
from strands_robots.policies import Observation
from strands_robots.simulation.clock import Claim
from strands_robots.simulation.datasets import RecordingFrameError
from strands_robots.simulation.observers import (
    LegacyHookOutcome,
    RunPolicyEnded,
    RunPolicyStarted,
    RunPolicyStep,
    StoppedReason,
)
from strands_robots.simulation.policy_runner.driver import Keys
from strands_robots.simulation.policy_runner.events import EventStream
from strands_robots.simulation.policy_runner.health import FAIL_FAST_STEPS, ActionError, ActionHealth, Verdict
from strands_robots.simulation.policy_runner.judges import Judge
from strands_robots.simulation.policy_runner.prefetch import Prefetch
from strands_robots.simulation.policy_runner.scores import UNCOMMANDED
from strands_robots.simulation.policy_runner.session import Session
from strands_robots.simulation.policy_runner.traces import Trace, Tracer, stride
from strands_robots.simulation.policy_runner.video import Film
from strands_robots.simulation.results import unwrap

logger = logging.getLogger(__name__)

_LONGEST_SLEEP_S = 0.05


class CooperativeStop(Exception):
    """Raise it from `on_frame` to end a rollout cleanly, as cancelled."""


class OnFrameError(StateError):
    """`on_frame` failed too many times in a row."""


class Outcome(NamedTuple):
    """How an evaluation's episode ended."""

    episode: int
    seed: int | None
    steps: int
    reason: StoppedReason
    error: BaseException | None
    verdict: dict[str, Any]
    health: dict[str, Any]
    trace: Trace | None
    start_and_end: tuple[Any, Any]
    """The coordinates of everything in the world."""
    video_path: str | None = None
    observer_failures: int | None = None


class Episode:
    """One episode. Making it sets the start state and may raise; `run` keeps any failure in `error`."""

    def __init__(
        self, session: Session, claim: Claim, judge: Judge, budget: int, seed: int | None, number: int | None
    ) -> None:
        self.session, self.claim, self.judge, self.budget, self.seed = session, claim, judge, budget, seed
        self.number, self.steps = number, 0
        self.sent = 0
        self._refusals: list[int] = []
        self._ahead: Prefetch | None = None
        self._delay = 0
        self.reason: StoppedReason = "budget"
        self.error: BaseException | None = None
        self.elapsed_s = 0.0
        self.health = ActionHealth(session.keys)
        sim, settings = session.sim, session.settings
        session.begin_episode(judge, seed, session.reset_policy)
        self._ratio = settings.ratio(sim.physics_timestep())
        with sim._rollout_clock.lock:
            self._beat: tuple[int, int] = (
                sim._recorder.join(alone=len(sim.list_robots()) == 1) if sim._recorder else (0, 0)
            )
            """The ticks and physics steps of the dataset's episode that this one continues."""
        self.events = EventStream(settings.observer) if settings.observer else None
        self._start = sim._coordinates(session.robot)
        self._tracer = Tracer(list(self._start), list(self._start.values())) if settings.on_episode else None
        self.film = None
        if settings.video:
            self.film = Film(sim, settings.video, settings.hz, number, settings.working_directory)
        self._started = time.monotonic()

    def run(self, *, speed: float | None = None, must_command: bool = False) -> None:
        """Drive the robot until the budget, the judge, a stop or an error ends it. `speed` 1 is real time."""
        try:
            try:
                self._announce()
                self._loop(speed)
                if self._ahead:
                    self._ahead.take(self.claim, needed=False)
            except CooperativeStop:
                self.reason = "cancelled"
            finally:
                if self.film:
                    self.film.close()
            if self.health.errors:
                raise self.health.error(self.sent)
            if self.reason != "cancelled" and (wrong_unit := self.health.unit_error()):
                raise wrong_unit
            if must_command and self.reason != "cancelled" and not self.health.commanded:
                raise ActionError(UNCOMMANDED)
        except BaseException as error:
            self.reason, self.error = "cancelled" if isinstance(error, KeyboardInterrupt) else "error", error
            if not isinstance(error, Exception):
                raise
            if not isinstance(error, StateError):
                logger.debug("The rollout failed.", exc_info=True)
        finally:
            self.elapsed_s = time.monotonic() - self._started
            self._conclude()

    def _loop(self, speed: float | None) -> None:
        session, claim, film, settings = self.session, self.claim, self.film, self.session.settings
        act, after_step, outcomes = session.sim._driver(claim), self.judge.after_step, self.health.outcomes
        watched = bool(settings.on_frame or self.events)
        observation: Observation = {}
        chunk: list[Any] = []
        cursor = halfway = 0
        ticks, substeps_done = self._beat
        self._started = time.monotonic()
        while self.steps < self.budget and not claim.stopped:
            if cursor >= len(chunk):
                observation, chunk = self._next_chunk()
                cursor, halfway = 0, len(chunk) // 2 if session.prefetches else -1
                if claim.stopped:
                    break
            if cursor == halfway and 0 < len(chunk) - cursor < self.budget - self.steps:
                self._ahead = Prefetch(session, self.judge.augment(session.observe()), len(chunk) - cursor)
            substeps = round((ticks + 1) * self._ratio) - substeps_done or 1
            action, advanced = chunk[cursor] if chunk else {}, True
            if chunk:
                self.sent += 1
                try:
                    keys, saturated, excess = act(action, substeps)
                except StrandsRobotsError as error:
                    advanced = False
                    self._refused(error, observation, action, cursor)
                else:
                    outcomes[keys, saturated] += 1
                    if excess:
                        self.health.count_excess(excess)
                    if watched or not keys:
                        self._applied(keys, observation, action, cursor)
                cursor += 1
            else:  # an empty chunk commands nothing, and time goes on
                unwrap(session.sim.step(substeps))
            self.steps += 1
            claim.robot.policy_steps += 1
            if advanced and not claim.fault:
                ticks += 1
                substeps_done += substeps
                if film:
                    film.capture(ticks - self._beat[0])
                over = after_step(observation, action)
                if self._tracer:
                    self._sample(self._tracer, last=over or self.steps == self.budget)
                if over:
                    self.reason = "predicate"
                    return
            if speed:
                self._sleep_until(self._started + self.steps / settings.hz / speed)
        if claim.fault:
            raise claim.fault
        if self.steps < self.budget:
            raise CooperativeStop

    def _sample(self, tracer: Tracer, *, last: bool) -> None:
        if last or self.steps % stride(self.budget) == 0:
            now = self.session.sim._coordinates(self.session.robot)
            tracer.add(self.steps, self.judge.margin, [now.get(name, math.nan) for name in tracer.names])

    def _next_chunk(self) -> tuple[Observation, list[Any]]:
        session = self.session
        if not session.prefetches:
            observation = self.judge.augment(session.observe())
            return observation, session.query(observation)
        ahead = self._ahead = self._ahead or Prefetch(session, self.judge.augment(session.observe()), 0)
        chunk = ahead.take(self.claim)
        self._ahead, self._delay = None, ahead.delay
        return ahead.observation, chunk

    def _applied(self, keys: Keys, observation: Observation, action: Any, age: int) -> None:
        """Report the step, and give up on a policy whose opening actions are all empty."""
        self._report_step(observation, action, age, ("full" if keys else "none", keys, ()), applied=True)
        if self.sent == FAIL_FAST_STEPS == self.steps + 1 and not self.health.commanded:
            self.steps += 1
            raise self.health.error(self.sent)

    def _refused(self, error: StrandsRobotsError, observation: Observation, action: Any, age: int) -> None:
        """Report the step, and give up after a divergence or several refusals in a row."""
        if isinstance(error, RecordingFrameError):
            raise error
        self._report_step(observation, action, age, self.health.count_refusal(error), applied=False)
        if self.claim.fault or isinstance(error, DivergenceError):
            raise error
        self._refusals = [*(n for n in self._refusals if n > self.sent - FAIL_FAST_STEPS), self.sent]
        if len(self._refusals) == FAIL_FAST_STEPS:
            self.steps += 1
            raise self.health.error(self.sent)

    def _sleep_until(self, deadline: float) -> None:
        while not self.claim.stopped and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, _LONGEST_SLEEP_S))

    def _report_step(self, observation: Observation, action: Any, age: int, verdict: Verdict, *, applied: bool) -> None:
        session, hook = self.session, self.session.settings.on_frame
        outcome: LegacyHookOutcome = "absent"
        try:
            if hook and applied:
                outcome = "error"
                session.frames_seen += 1
                hook(session.frames_seen - 1, observation, action)
                outcome, session.hook_failures = "ok", 0
        except CooperativeStop:
            outcome = "cancelled"
            raise
        except RecordingFrameError:
            outcome = "recording_error"
            raise
        except Exception as error:
            session.hook_failures += 1
            logger.warning("on_frame failed: %s", describe_error(error))
            if session.hook_failures >= session.settings.max_onframe_failures:
                message = f"on_frame failed {session.hook_failures} times in a row. {describe_error(error)}"
                raise OnFrameError(message) from error
        finally:
            if self.events:
                self.events.emit(
                    RunPolicyStep,
                    applied_action_index=self.sent - 1,
                    legacy_step_index=self.sent - 1,
                    observation=observation,
                    action=action,
                    observation_is_chunk_reused=age > 0,
                    observation_age_steps=age + self._delay,
                    action_resolution=verdict[0],
                    applied_action_keys=verdict[1],
                    unresolved_action_keys=verdict[2],
                    elapsed_s=time.monotonic() - self._started,
                    sim_time_s=getattr(session.sim, "sim_time", None),
                    legacy_hook_outcome=outcome,
                )

    def _announce(self) -> None:
        session, settings = self.session, self.session.settings
        if self.events:
            self.events.emit(
                RunPolicyStarted,
                robot_name=session.robot,
                policy=session.inference.name,
                instruction=settings.instruction,
                control_frequency=settings.hz,
                action_horizon=settings.action_horizon,
                total_steps=self.budget,
                async_rtc=session.prefetches,
            )

    def _conclude(self) -> None:
        if self.events:
            self.events.emit(
                RunPolicyEnded,
                outcome="error" if self.error else "success",
                stopped_reason=self.reason,
                applied_actions=self.sent,
                legacy_steps_used=self.steps,
                action_errors=self.health.errors,
                elapsed_s=self.elapsed_s,
                error_type=type(self.error).__name__ if self.error else None,
                error_message=str(self.error)[:500] if self.error else None,
                observer_failures=self.events.failures,
            )

    @property
    def video_path(self) -> str | None:
        """The video that it wrote, if any."""
        return str(self.film.path) if self.film and self.film.frames else None

    def outcome(self) -> Outcome:
        """For an evaluation's report."""
        ending = self.number or 0, self.seed, self.steps, self.reason, self.error
        trace, failures = self._tracer.trace() if self._tracer else None, self.events.failures if self.events else None
        end = self.session.sim._coordinates(self.session.robot) if self.reason in ("budget", "predicate") else {}
        states = list(self._start.values()), list(end.values())
        return Outcome(*ending, self.judge.facts(), self.health.facts(), trace, states, self.video_path, failures)
