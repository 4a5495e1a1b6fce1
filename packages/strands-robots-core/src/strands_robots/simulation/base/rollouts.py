"""The rollout and benchmark members, which every backend gets for free."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, cast

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.policies import PolicyLike
from strands_robots.simulation import benchmark, benchmark_spec, builtin_benchmarks
from strands_robots.simulation.clock import Clock
from strands_robots.simulation.observers import RunPolicyObserver
from strands_robots.simulation.policy_runner import OnFrame, PolicyRequest, PolicyRunner
from strands_robots.simulation.policy_runner.background import Worker
from strands_robots.simulation.policy_runner.traces import OnEpisode
from strands_robots.simulation.predicates.state import pick_robot
from strands_robots.simulation.results import Result, enveloped, success

if TYPE_CHECKING:
    from strands_robots.simulation.base import SimEngine


def _hand_over(method: Callable[..., Result], arguments: dict[str, Any], **extra: Any) -> Result:
    """Pass a member's own arguments on to the runner."""
    options = dict(arguments)
    sim = options.pop("self")
    policy = PolicyRequest.choose(*map(options.pop, ("policy_provider", "policy_config", "policy_object")))
    return method(PolicyRunner(sim), options.pop("robot_name"), policy, **options, **extra)


class RolloutMembers:
    """`status` says whether a rollout ran soundly, not whether the robot did well: read the report."""

    _POLICY_STOP_JOIN_TIMEOUT = 1.0
    _rollout_clock: Clock
    _rollout_workers: dict[str, Worker]

    @enveloped
    def run_policy(
        self,
        robot_name: str | None = None,
        policy_provider: str = "mock",
        policy_config: dict[str, Any] | None = None,
        instruction: str = "",
        duration: float = 10.0,
        control_frequency: float | None = None,
        action_horizon: int = 8,
        fast_mode: bool = False,
        video: dict[str, Any] | None = None,
        policy_object: PolicyLike | None = None,
        n_steps: int | None = None,
        max_steps: int | None = None,
        max_onframe_failures: int | None = None,
        control_substeps: int | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        seed: int | None = None,
        n_episodes: int = 1,
        reset_between: bool = True,
        async_rtc: bool | None = None,
        rtc_inference_timeout_s: float | None = None,
        wbc_install_torque_control: bool = True,
        stop_when: dict[str, Any] | Callable[[SimEngine], bool] | None = None,
        observer: RunPolicyObserver | None = None,
    ) -> Result:
        """Drive a robot from the present state, for `n_steps` or `duration`, or until `stop_when` holds.

        It keeps to real time unless `fast_mode`. `wbc_install_torque_control` installs the PD gains that the
        policy declares, for the length of the call.
        """
        return _hand_over(PolicyRunner.run, locals())

    @enveloped
    def start_policy(
        self,
        robot_name: str | None = None,
        policy_provider: str = "mock",
        policy_config: dict[str, Any] | None = None,
        instruction: str = "",
        duration: float = 10.0,
        control_frequency: float | None = None,
        action_horizon: int = 8,
        fast_mode: bool = False,
        video: dict[str, Any] | None = None,
        policy_object: PolicyLike | None = None,
        n_steps: int | None = None,
        max_steps: int | None = None,
        max_onframe_failures: int | None = None,
        control_substeps: int | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        seed: int | None = None,
        n_episodes: int = 1,
        reset_between: bool = True,
        async_rtc: bool | None = None,
        rtc_inference_timeout_s: float | None = None,
        wbc_install_torque_control: bool = True,
        stop_when: dict[str, Any] | Callable[[SimEngine], bool] | None = None,
        observer: RunPolicyObserver | None = None,
    ) -> Result:
        """`run_policy` in the background. It returns once the rollout has begun, or with the same refusal."""
        arguments = dict(locals())
        self._rollout_clock.require_undriven_thread("start_policy")
        worker = Worker(enveloped(functools.partial(_hand_over, PolicyRunner.run, arguments)))
        if worker.claim is None:
            worker.join()
            return cast("Result", worker.result)
        robot = worker.claim.robot.name
        self._rollout_workers[robot] = worker
        return success(f"Policy started on {robot!r}. See policy_result and stop_policy.", {"robot": robot})

    def policy_result(self, robot_name: str) -> Result | None:
        """What the last `start_policy` on a robot ended with; None while it runs, or if there was none."""
        worker = self._rollout_workers.get(robot_name) if isinstance(robot_name, str) else None
        if worker and worker.claim and worker.claim.released.is_set():
            self._join(worker)  # it is only writing its report
        return worker.result if worker else None

    def _join(self, worker: Worker) -> bool:
        if worker is not threading.current_thread():
            worker.join(self._POLICY_STOP_JOIN_TIMEOUT)
        return not worker.is_alive()

    def _join_workers(self) -> None:
        for worker in list(self._rollout_workers.values()):
            self._join(worker)

    @enveloped
    def eval_policy(
        self,
        robot_name: str | None = None,
        policy_provider: str = "mock",
        policy_config: dict[str, Any] | None = None,
        instruction: str = "",
        n_episodes: int = 1,
        max_steps: int = 300,
        success_fn: str | Callable[[SimEngine], bool] | None = None,
        success_when: dict[str, Any] | None = None,
        policy_object: PolicyLike | None = None,
        control_frequency: float | None = None,
        control_substeps: int | None = None,
        action_horizon: int = 8,
        seed: int | None = None,
        async_rtc: bool = False,
        rtc_inference_timeout_s: float | None = None,
        wbc_install_torque_control: bool = True,
        on_frame: OnFrame | None = None,
        max_onframe_failures: int | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        video: dict[str, Any] | None = None,
        observer: RunPolicyObserver | None = None,
        *,
        num_envs: int | None = None,
        episode_indices: Sequence[int] | None = None,
        on_episode: OnEpisode | None = None,
    ) -> Result:
        """Reset and run `n_episodes` times, and count the episodes in which the criterion comes to hold.

        The criterion is the clause `success_when`, or `success_fn`: a function of the engine, or "contact" for
        the robot touching an object. With neither, `success_rate` is None.
        """
        checks.flag("async_rtc", async_rtc)
        return _hand_over(PolicyRunner.evaluate, locals())

    @enveloped
    def evaluate_benchmark(
        self,
        benchmark_name: str,
        robot_name: str | None = None,
        policy_provider: str = "mock",
        policy_config: dict[str, Any] | None = None,
        instruction: str = "",
        n_episodes: int = 1,
        seed: int | None = None,
        action_horizon: int = 8,
        on_frame: OnFrame | None = None,
        max_onframe_failures: int | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        control_frequency: float | None = None,
        control_substeps: int | None = None,
        policy_object: PolicyLike | None = None,
        video: dict[str, Any] | None = None,
        wbc_install_torque_control: bool = True,
        async_rtc: bool = False,
        rtc_inference_timeout_s: float | None = None,
        observer: RunPolicyObserver | None = None,
        *,
        num_envs: int | None = None,
        episode_indices: Sequence[int] | None = None,
        on_episode: OnEpisode | None = None,
    ) -> Result:
        """Score a policy on a registered or installed benchmark. A world with no robot gets its default one."""
        arguments = dict(locals())
        if checks.flag("async_rtc", async_rtc):
            raise ArgumentError("A benchmark runs synchronously so that it repeats exactly. Use run_policy.")
        spec = benchmark.find_benchmark(arguments.pop("benchmark_name"))
        return _hand_over(PolicyRunner.evaluate, arguments, spec=spec, spec_name=benchmark_name)

    @enveloped
    def stop_policy(self, robot_name: str = "") -> Result:
        """Ask a rollout to end at its next step, and wait up to a second. An empty name means the only one.

        The first call after a background rollout ended by itself gives its result as `last_result`.
        """
        running = [claim.robot.name for claim in self._rollout_clock.claims]
        if checks.text("robot_name", robot_name) == "":
            if len(running) != 1:
                raise ArgumentError(f"Name the robot to stop. Running: {', '.join(running) or 'nothing'}.")
            robot_name = running[0]
        claim = self._rollout_clock.stop(robot_name)
        if claim is None:
            pick_robot(robot_name, cast("SimEngine", self).list_robots())
        worker, facts = self._rollout_workers.get(robot_name), dict[str, Any](robot=robot_name, exited=None)
        if worker and claim and worker.claim is not claim:
            worker = None  # it ran an earlier rollout
        if claim and claim.thread != threading.get_ident():
            facts["exited"] = self._join(worker) if worker else claim.released.wait(self._POLICY_STOP_JOIN_TIMEOUT)
        if worker and not worker.reported:
            worker.reported = True
            if claim is None:
                facts["last_result"] = self.policy_result(robot_name)
        text = f"Stopped the policy on {robot_name!r}." if claim else f"No policy was running on {robot_name!r}."
        return success(text, facts | {"was_running": claim is not None})

    def list_policies_running(self) -> Result:
        """`running`: the robots that a rollout drives now. `steps`: how many control steps each has taken."""
        steps = {claim.robot.name: claim.robot.policy_steps for claim in self._rollout_clock.claims}
        return success(
            f"Policies running on: {', '.join(steps) or 'nothing'}.", {"running": list(steps), "steps": steps}
        )

    def list_benchmarks(self) -> Result:
        """`benchmarks`: the registered benchmarks' metadata."""
        listed = benchmark.list_benchmarks()
        return success(f"Registered benchmarks: {', '.join(listed) or 'none'}.", {"benchmarks": listed})

    @enveloped
    def register_benchmark_from_file(self, benchmark_name: str, spec_path: str) -> Result:
        """Register a YAML or JSON spec."""
        benchmark_spec.register_benchmark_from_file(benchmark_name, spec_path)
        return success(f"Registered the benchmark {benchmark_name!r}.", {"registered": [benchmark_name]})

    @enveloped
    def register_builtin_benchmarks(self) -> Result:
        """Register the installed benchmarks, so that `list_benchmarks` shows them."""
        names = builtin_benchmarks.register_builtin_benchmarks()
        return success(f"Registered: {', '.join(names)}.", {"registered": names})
