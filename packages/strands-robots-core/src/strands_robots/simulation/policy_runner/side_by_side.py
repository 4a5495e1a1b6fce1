"""The evaluation loop for many episodes at once. It gives the records that the loop for one episode gives."""

from __future__ import annotations

import collections
import contextlib
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from strands_robots.core.errors import DivergenceError
from strands_robots.policies import PolicyLike
from strands_robots.simulation.clock import Claim
from strands_robots.simulation.observers import StoppedReason
from strands_robots.simulation.policy_runner.episode import Outcome
from strands_robots.simulation.policy_runner.fleet import Apart, Faults, Together, make_fleet
from strands_robots.simulation.policy_runner.inference import PolicyRequest
from strands_robots.simulation.policy_runner.judges import Judge, Panel
from strands_robots.simulation.policy_runner.reports import EvaluationReport
from strands_robots.simulation.policy_runner.seeds import episode_seed
from strands_robots.simulation.policy_runner.session import Session
from strands_robots.simulation.policy_runner.traces import Tracer, stride
from strands_robots.simulation.results import unwrap

if TYPE_CHECKING:
    from strands_robots.simulation.engine.copies import Copies, Row


def run_side_by_side(
    session: Session,
    policy: PolicyLike | PolicyRequest,
    claim: Claim,
    judge: Callable[[], Judge],
    report: EvaluationReport,
) -> str | None:
    """Run the evaluation into `report`; or run nothing, and return why it must go one episode at a time."""
    sim, settings = session.sim, session.settings
    hooks = {"on_frame": settings.on_frame, "an observer": settings.observer, "video": settings.video}
    if hook := next((name for name, given in (hooks | {"async_rtc": session.prefetches}).items() if given), None):
        return f"{hook} follows one episode"
    if refusal := sim._refuses_copies():
        return refusal
    if len(settings.indices) < 2:
        return "there are fewer than two episodes to run"
    if (count := min(settings.num_envs or sim.evaluation_envs, len(settings.indices))) < 2:
        return "num_envs is 1"
    if (rules := judge().rules(settings.period)) is None:
        return "a Python function or class judges the episodes"
    if not settings.num_envs and (count := min(count, sim._copies_that_fit())) < 2:
        return "the memory has no room for more"
    if isinstance(fleet := make_fleet(session, policy, count), str):
        return fleet
    with contextlib.closing(sim._copies(session.robot, fleet.count, rules.terms)) as copies:
        report.num_envs = fleet.count
        _Loop(session, claim, copies, fleet, judge, Panel(rules, fleet.count), report).run()
    return None


class _Slot:
    """The episode that an environment holds."""

    def __init__(self, index: int, seed: int | None, judge: Judge) -> None:
        self.index, self.seed, self.judge = index, seed, judge
        self.tracer: Tracer | None = None
        self.start: list[float] = []


class _Loop:
    """After an error the episodes before that one still finish, so the report is the same at any batch size."""

    def __init__(
        self,
        session: Session,
        claim: Claim,
        copies: Copies,
        fleet: Together | Apart,
        judge: Callable[[], Judge],
        panel: Panel,
        report: EvaluationReport,
    ) -> None:
        self._session, self._claim, self._copies, self._fleet = session, claim, copies, fleet
        self._judge, self._panel, self._report = judge, panel, report
        self._waiting = collections.deque(session.settings.indices)
        self._slots: dict[int, _Slot] = {}
        self._steps, self._sent, self._saturated = np.zeros((3, fleet.count), dtype=int)
        self._ratio = session.settings.ratio(session.sim.physics_timestep())
        self._last: tuple[int, Row, int] | None = None
        """The latest episode that has ended, with its state and physics steps."""
        fleet.attach(copies)

    def run(self) -> None:
        claim, live, ratio, tick = self._claim, self._copies.live, self._ratio, 0
        # Where periods alternate in length, only episodes that begin together can share them.
        refills = abs(ratio - round(ratio)) * self._report.max_steps < 0.25
        envs = np.empty(0, dtype=int)
        while (self._waiting or self._slots) and not claim.stopped:
            if len(self._slots) != len(envs) or not self._slots:
                tick *= bool(self._slots)
                if refills or not self._slots:
                    self._fill()
                envs = np.array(sorted(self._slots), dtype=int)
                live.physics.rest([env for env in range(self._fleet.count) if env not in self._slots])
            if self._slots:
                self._tick(envs, round(ratio) if refills else round((tick + 1) * ratio) - round(tick * ratio) or 1)
                tick += 1
        if self._slots:
            first = min(self._slots, key=lambda env: self._slots[env].index)
            self._end(first, "error" if claim.fault else "cancelled", claim.fault)
        if self._last and not claim.fault:
            self._copies.hand_back(*self._last[1:])

    def _fill(self) -> None:
        sim, settings, starts = self._session.sim, self._session.settings, {}
        for env in range(self._fleet.count):
            if env in self._slots or not self._waiting:
                continue
            index = self._waiting.popleft()
            slot = _Slot(index, episode_seed(settings.seed, index), self._judge())
            try:
                unwrap(sim.reset())
                self._session.begin_episode(slot.judge, slot.seed, functools.partial(self._fleet.reset, env))
                self._fleet.ready(env)
                starts[env] = self._copies.take_start(env)
            except Exception as error:
                if index == settings.indices[0]:
                    raise
                self._report.fail(error, index)
                self._waiting.clear()
                break
            self._slots[env] = slot
        if starts:
            fresh = list(starts)
            self._copies.begin(fresh, list(starts.values()))
            self._panel.reset(fresh)
            self._steps[fresh] = self._sent[fresh] = self._saturated[fresh] = 0
            names, rows = self._copies.live.coordinates()
            for env in fresh:
                slot = self._slots[env]
                slot.start = rows[env].tolist()
                slot.tracer = Tracer(names, slot.start) if settings.on_episode else None

    def _tick(self, envs: Any, substeps: int) -> None:
        copies, budget = self._copies, self._report.max_steps
        acted, faults = self._fleet.command(envs)
        copies.live.push_controls()
        for env, cause in copies.live.step(substeps).items():
            faults.setdefault(env, DivergenceError(f"The physics diverged: {cause}.", diverged=True))
        self._sent[acted] += 1
        self._saturated[acted] += copies.saturated()[acted]
        self._claim.robot.policy_steps += len(envs)
        over = self._panel.after_step(copies.view)
        if faults:
            envs = self._drop(faults)
        self._steps[envs] += 1
        steps = self._steps[envs]
        ended = over[envs] | (steps >= budget)
        if self._session.settings.on_episode and (due := envs[ended | (steps % stride(budget) == 0)]).size:
            for env, row in zip(due.tolist(), copies.live.coordinates()[1][due].tolist(), strict=True):
                if tracer := self._slots[env].tracer:
                    tracer.add(int(self._steps[env]), self._panel.margin(env), row)
        for env in envs[ended].tolist():
            if env not in self._slots:  # an earlier episode has just failed
                continue
            if wrong_unit := self._fleet.health(env, int(self._sent[env])).unit_error():
                self._drop({env: wrong_unit})
            else:
                self._end(env, "predicate" if over[env] else "budget", None)

    def _drop(self, faults: Faults) -> Any:
        """End the earliest of the failed episodes, and forget all that come after it. Returns who goes on."""
        if failed := faults.keys() & self._slots.keys():
            env = min(failed, key=lambda env: self._slots[env].index)
            index = self._slots[env].index
            self._end(env, "error", faults[env])
            self._slots = {env: slot for env, slot in self._slots.items() if slot.index < index}
            self._waiting.clear()
        return np.array(sorted(self._slots), dtype=int)

    def _end(self, env: int, reason: StoppedReason, error: BaseException | None) -> None:
        slot, steps, sent = self._slots.pop(env), int(self._steps[env]), int(self._sent[env])
        self._panel.tell(slot.judge, env)
        health = self._fleet.health(env, sent).facts()
        health["saturated_step_rate"] = int(self._saturated[env]) / sent if sent else None
        trace = slot.tracer.trace() if slot.tracer else None
        states = slot.start, self._copies.live.coordinates_of(env)
        verdict = slot.judge.facts()
        self._report.add(Outcome(slot.index, slot.seed, steps, reason, error, verdict, health, trace, states))
        if self._last is None or slot.index > self._last[0]:
            self._last = slot.index, self._copies.row(env), round(steps * self._ratio)
