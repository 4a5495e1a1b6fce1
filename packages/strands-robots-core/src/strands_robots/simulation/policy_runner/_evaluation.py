"""Puts the loop together for an evaluation: in the engine's own world, or side by side in copies of it."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from strands_robots.policies import PolicyLike
from strands_robots.simulation.clock import Claim
from strands_robots.simulation.env import Env, EpisodeStart, Host, SubstepSchedule, Task
from strands_robots.simulation.policy_runner._actors import Actor, BatchActor, InstanceActor
from strands_robots.simulation.policy_runner._bound_policy import BoundPolicy, Rollout
from strands_robots.simulation.policy_runner._episode import Listener
from strands_robots.simulation.policy_runner._inference import Inference, PolicyRequest
from strands_robots.simulation.policy_runner._interface_actor import through_interface
from strands_robots.simulation.policy_runner._loop import EpisodeLoop
from strands_robots.simulation.policy_runner._playback import FinalState, Playback, Spectator
from strands_robots.simulation.policy_runner._recording import EvaluationRecording, action_taker
from strands_robots.simulation.policy_runner._reports import EvaluationReport
from strands_robots.simulation.policy_runner._rollout import callbacks, lone_actor
from strands_robots.simulation.policy_runner._side_by_side import Plan, plan_evaluation
from strands_robots.simulation.policy_runner._traces import EndTracer, Tracer
from strands_robots.simulation.policy_runner._video import Filming
from strands_robots.simulation.results import Result, unwrap
from strands_robots.simulation.seeds import episode_seed

if TYPE_CHECKING:
    from strands_robots.simulation.policy_runner._options import EvaluationOptions


class Evaluation:
    """One call of `eval_policy` or `evaluate_benchmark`. `folder` is where a video's path starts."""

    def __init__(
        self,
        host: Host,
        rollout: Rollout,
        options: EvaluationOptions,
        task: Task,
        schedule: SubstepSchedule,
        claim: Claim,
        folder: Path | None,
    ) -> None:
        self._host = host
        self._rollout = rollout
        self._options = options
        self._task = task
        self._schedule = schedule
        self._claim = claim
        self._folder = folder

    def run(self, given: PolicyLike | PolicyRequest, built: Inference, benchmark: Mapping[str, Any]) -> Result:
        """`built` is the first instance of the policy. `benchmark` has the report's fields that name a benchmark."""
        indices = self._options.indices
        policy = BoundPolicy(self._rollout, built)
        with policy.driving(self._claim):
            plan = plan_evaluation(self._host, policy, given, self._task, len(indices))
            report = EvaluationReport(plan, self._task, indices, benchmark, self._options.on_episode)
            if plan.sequential_reason:
                self._run_in_own_world(policy, report)
            else:
                self._run_in_copies(plan, report)
            return report.result()

    def _run_in_own_world(self, policy: BoundPolicy, report: EvaluationReport) -> None:
        if self._task.reads_batch:  # so no function of the user's is called to find the contacts
            self._host.prepare_for(self._task.terms, len(self._options.indices) * self._task.max_steps)
        world = self._host.own_world(self._rollout.robot, self._claim)
        with contextlib.closing(Env(world, self._task, self._schedule)) as env:
            actor = lone_actor(env, policy, self._claim)
            listeners = [*self._spectators(env), *callbacks(env, actor, policy, counts_on=True)]
            driver = through_interface(actor, env, policy, action_taker(self._host, in_copies=False))
            self._loop(env, driver, listeners, in_order=False).run(report)

    def _run_in_copies(self, plan: Plan, report: EvaluationReport) -> None:
        unwrap(self._host.sim.reset())
        copies = self._host.copies(self._rollout.robot, plan.num_envs, self._task.terms)
        with contextlib.closing(Env(copies, self._task, self._schedule)) as env:
            actor = BatchActor(env, plan.instances[0], plan.batch) if plan.batch else InstanceActor(env, plan.instances)
            final_state = FinalState(copies, self._schedule)
            listeners: list[Listener] = [final_state]
            if spectators := self._spectators(env):
                listeners.append(Playback(copies, self._schedule, self._claim, spectators))
            driver = through_interface(actor, env, plan.instances[0], action_taker(self._host, in_copies=True))
            self._loop(env, driver, listeners, in_order=bool(spectators)).run(report)
            if not self._claim.fault:
                final_state.show()

    def _spectators(self, env: Env) -> list[Spectator]:
        spectators: list[Spectator] = []
        if self._options.video and self._folder:
            rate = self._rollout.control_frequency
            spectators.append(Filming(self._host, self._options.video, rate, self._folder, numbered=True))
        if self._host.recorder:
            spectators.append(EvaluationRecording(self._host, env))
        return spectators

    def _loop(self, env: Env, actor: Actor, listeners: list[Listener], *, in_order: bool) -> EpisodeLoop:
        def draw_start(index: int) -> EpisodeStart:
            return env.draw_start(episode_seed(self._options.seed, index), index)

        tracer = Tracer(env) if self._options.on_episode else EndTracer(env)
        indices = self._options.indices
        return EpisodeLoop(env, actor, [tracer, *listeners], self._claim, indices, draw_start, in_order=in_order)
