"""Rollouts on threads of their own: one in the background, or several in lockstep."""

from __future__ import annotations

import atexit
import functools
import threading
from collections.abc import Callable, Mapping
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.policies import Policy, as_policy
from strands_robots.simulation.clock import Claim
from strands_robots.simulation.entities import pick_robot
from strands_robots.simulation.env import host_of
from strands_robots.simulation.policy_runner._conventions import settle
from strands_robots.simulation.policy_runner._runner import PolicyRunner
from strands_robots.simulation.results import Result, failure, result_json, result_text, success
from strands_robots.simulation.simulator import Simulator

_EXIT_WAIT_S = 5.0
_running: set[RolloutThread] = set()


class RolloutThread(threading.Thread):
    """Runs one rollout. Making it returns once the rollout has begun or has been refused."""

    def __init__(self, rollout: Callable[..., Result], gate: Callable[[], object] = tuple) -> None:
        super().__init__(name="strands-robots rollout", daemon=True)
        self.claim: Claim | None = None
        """None if it was refused."""
        self.result: Result | None = None
        self.reported = False
        self._rollout: Callable[..., Result] | None = rollout
        self._gate = gate
        self._decided = threading.Event()
        _running.add(self)
        self.start()
        self._decided.wait()

    def run(self) -> None:
        rollout = self._rollout
        self._rollout = None  # so that a finished worker does not keep its engine alive
        try:
            self.result = rollout(on_ready=self._ready) if rollout else None
        except BaseException as error:
            self.result = failure(f"The rollout ended with {type(error).__name__}.")
        finally:
            _running.discard(self)
            self._decided.set()

    def _ready(self, claim: Claim) -> None:
        self.claim = claim
        self._decided.set()
        self._gate()

    def stop(self) -> None:
        """Ask it to end."""
        if self.claim and not self.claim.released.is_set():
            self.claim.robot.request_policy_stop()


@atexit.register
def _finish_videos() -> None:
    """At exit, and so after Ctrl-C too, rollouts get to close their files."""
    workers = list(_running)
    for worker in workers:
        worker.stop()
    for worker in workers:
        worker.join(_EXIT_WAIT_S)


def _per_robot(label: str, value: object, robots: list[str], default: object) -> dict[str, Any]:
    given = checks.mapping(label, value, robots) if isinstance(value, Mapping) else dict.fromkeys(robots, value)
    return {robot: given.get(robot, default) for robot in robots}


def _shared_rate(sim: Simulator, policies: Mapping[str, Policy], asked: object) -> object:
    """Robots in lockstep have one rate: the caller's, or else the one that the policies declare."""
    if asked is not None:
        return asked
    recorder = host_of(sim).recorder
    rates = {robot: rate for robot, policy in policies.items() if (rate := settle(policy, None, recorder).frequency)}
    if len(set(rates.values())) > 1:
        declared = ", ".join(f"{rate:g} Hz for {robot!r}" for robot, rate in rates.items())
        raise ArgumentError(f"The policies declare different rates: {declared}. Give a control_frequency.")
    return next(iter(rates.values()), None)


def run_together(
    sim: Simulator, policies: object, instructions: object, action_horizon: object, **options: Any
) -> Result:
    """One rollout for each robot. The shared clock keeps them in lockstep, and when one ends early they all do."""
    from strands_robots.simulation.observers import RunPolicyEnded, RunPolicyEvent

    chosen = {pick_robot(robot, sim.list_robots()): p for robot, p in checks.mapping("policies", policies).items()}
    built = {robot: as_policy(policy) for robot, policy in chosen.items()}
    if not built or len({id(policy) for policy in built.values()}) < len(built):
        raise ArgumentError("policies must give each robot to drive a Policy of its own.")
    told = _per_robot("instructions", instructions, list(built), "")
    horizons = _per_robot("action_horizon", action_horizon, list(built), None)
    options["control_frequency"] = _shared_rate(sim, built, options.get("control_frequency"))
    workers: dict[str, RolloutThread] = {}
    go = threading.Event()

    def stop_all() -> None:
        for worker in workers.values():
            worker.stop()

    def watch(event: RunPolicyEvent) -> None:
        if isinstance(event, RunPolicyEnded) and event.stopped_reason != "budget":
            stop_all()

    try:
        for robot, policy in built.items():
            own = {"instruction": told[robot], "action_horizon": horizons[robot], "observer": watch}
            workers[robot] = RolloutThread(
                functools.partial(PolicyRunner(sim).run, robot, policy, **own, **options), go.wait
            )
            if workers[robot].claim is None:
                break
        else:
            go.set()
            for worker in workers.values():
                worker.join()
    finally:
        stop_all()
        go.set()
        for worker in workers.values():
            worker.join()
    return _joint_result({robot: worker.result or failure("No result.") for robot, worker in workers.items()})


def _joint_result(results: dict[str, Result]) -> Result:
    errors = [f"{robot!r}: {result_text(result)}" for robot, result in results.items() if result["status"] != "success"]
    reports = {robot: result_json(result) for robot, result in results.items()}
    if not all("n_steps" in report for report in reports.values()):
        return failure(errors[0])
    steps = {robot: report["n_steps"] for robot, report in reports.items()}
    reasons = {report["stopped_reason"] for report in reports.values()}
    reason = next(reason for reason in ("error", "cancelled", "budget") if reason in reasons)
    facts = {"n_steps": min(steps.values()), "per_robot_steps": steps, "stopped_reason": reason, "robots": reports}
    if errors:
        return failure("\n".join(errors), facts)
    return success(f"Drove {', '.join(map(repr, steps))} together for {facts['n_steps']} steps ({reason}).", facts)
