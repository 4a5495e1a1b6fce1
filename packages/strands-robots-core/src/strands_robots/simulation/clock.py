"""A world's one clock: who drives it, and when physics advances."""

from __future__ import annotations

import contextlib
import math
import threading
from collections.abc import Callable, Iterator

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, DivergenceError, StateError
from strands_robots.simulation.models import SimRobot

DEFAULT_CONTROL_FREQUENCY = 50.0
STEPS_PER_BATCH = 1000
_PAUSE_S = 1e-4


def steps_in(label: str, seconds: float, hz: float) -> int:
    """The whole control periods in a time, of which there must be one."""
    steps = math.floor(checks.positive(label, seconds, checks.MAX_COUNT / hz) * hz * (1 + 1e-12) + 1e-9)
    if not steps:
        raise ArgumentError(f"{label} {seconds:g} s is shorter than one control period at {hz:g} Hz.")
    return steps


class Claim:
    """One rollout's hold on a robot. The thread that made it drives the rollout."""

    def __init__(self, robot: SimRobot, exclusive: bool) -> None:
        self.robot = robot
        self.exclusive = exclusive
        self.thread = threading.get_ident()
        self.owed = 0
        """Physics steps until its next control tick."""
        self.fault: StateError | None = None
        """Why it cannot go on, such as a destroyed world."""
        self.states_shown = 0
        """How many states of finished episodes it has filmed or recorded. No step is taken meanwhile."""
        self.released = threading.Event()
        self._stops = robot.policy_stops

    @property
    def stopped(self) -> bool:
        """Whether someone asked it to stop."""
        return self.robot.policy_stops != self._stops


class Clock:
    """Advances physics for every rollout of a world together, to the next control tick that is due.

    Two rollouts of 2 s are 2 s of physics, and a slow policy makes the other wait.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.claims: list[Claim] = []
        self._changed = threading.Condition(self.lock)

    @contextlib.contextmanager
    def claim(self, find_robot: Callable[[], SimRobot], *, exclusive: bool) -> Iterator[Claim]:
        """Hold a robot for a rollout. An exclusive rollout shares the world with no other."""
        with self.lock:
            robot = find_robot()
            for other in self.claims:
                same = other.robot.name == robot.name or other.thread == threading.get_ident()
                if same or exclusive or other.exclusive:
                    raise self._busy("Another rollout")
            claim = Claim(robot, exclusive)
            self.claims.append(claim)
            robot.policy_running = True
            robot.policy_steps = 0
        try:
            yield claim
        finally:
            with self.lock:
                self.claims.remove(claim)
                robot.policy_running = False
                self._changed.notify_all()
            claim.released.set()

    def require_alone(self, action: str) -> None:
        """Refuse `action` while a rollout on another thread drives the world."""
        if any(claim.thread != threading.get_ident() for claim in self.claims):
            raise self._busy(action)

    def require_idle(self, action: str) -> None:
        """Refuse `action` during any rollout."""
        if self.claims:
            raise self._busy(action)

    def require_undriven_thread(self, action: str) -> None:
        """Refuse to wait for a new rollout from inside one, which would wait for the caller in turn."""
        if any(claim.thread == threading.get_ident() for claim in self.claims):
            raise self._busy(action)

    def stop(self, robot_name: str) -> Claim | None:
        """Ask the rollout on a robot to stop, and return its claim if there is one."""
        with self.lock:
            claim = next((c for c in self.claims if c.robot.name == robot_name), None)
            if claim:
                claim.robot.request_policy_stop()
                self._changed.notify_all()
            return claim

    def abort(self, fault: StateError, robot_name: str | None = None) -> None:
        """End one robot's rollout, or all of them, with an error."""
        with self.lock:
            for claim in self.claims:
                if robot_name in (None, claim.robot.name):
                    claim.fault = fault
                    claim.robot.request_policy_stop()
            self._changed.notify_all()

    def driver(self, action: str) -> Claim | None:
        """The calling thread's claim. A thread with none may step only a world that nobody drives."""
        thread = threading.get_ident()
        for claim in self.claims:
            if claim.thread == thread:
                if claim.fault:
                    raise claim.fault
                return claim
        if self.claims:
            raise self._busy(action)
        return None

    def advance(self, claim: Claim | None, n_steps: int, step: Callable[[int], None]) -> None:
        """Return once the world is `n_steps` older. Call it with the lock held; it lets go between batches."""
        if n_steps <= STEPS_PER_BATCH and len(self.claims) <= 1:
            step(n_steps)
        elif claim is None:
            self._advance_alone(n_steps, step)
        else:
            self._advance_together(claim, n_steps, step)

    def _advance_alone(self, n_steps: int, step: Callable[[int], None]) -> None:
        for done in range(0, n_steps, STEPS_PER_BATCH):
            try:
                if done:
                    self._changed.wait(_PAUSE_S)
                    self.require_alone("Stepping")
                step(min(STEPS_PER_BATCH, n_steps - done))
            except StateError as error:
                message = f"Stopped after {done} of {n_steps} steps. {error}"
                raise type(error)(message, steps_completed=done, **error.details) from None

    def _advance_together(self, claim: Claim, n_steps: int, step: Callable[[int], None]) -> None:
        claim.owed = n_steps
        try:
            while claim.owed:
                if claim.fault:
                    raise claim.fault
                due = min(STEPS_PER_BATCH, *(other.owed for other in self.claims))
                if due:
                    self._step_all(due, step)
                if claim.owed:
                    self._changed.wait(_PAUSE_S if due == STEPS_PER_BATCH else None)
        finally:
            claim.owed = 0

    def _step_all(self, n_steps: int, step: Callable[[int], None]) -> None:
        try:
            step(n_steps)
        except DivergenceError as error:
            self.abort(error)
            raise
        for claim in self.claims:
            claim.owed -= n_steps
        self._changed.notify_all()

    def _busy(self, action: str) -> StateError:
        robots = [claim.robot.name for claim in self.claims]
        return StateError(
            f"{action} is refused while a rollout drives {', '.join(map(repr, robots))}. "
            "Wait for it, or call stop_policy.",
            running=robots,
        )
