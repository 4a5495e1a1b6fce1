"""`SimEngine`: the contract that every backend implements, and the rollouts that it gets for free."""

from __future__ import annotations

import contextlib
import copy
import functools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, cast

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, unknown_name
from strands_robots.policies import PolicyLike
from strands_robots.simulation import benchmark, benchmark_spec, builtin_benchmarks
from strands_robots.simulation.entities import pick_robot
from strands_robots.simulation.policy_runner import OnEpisode, OnFrame, PolicyRequest, PolicyRunner, RolloutThread
from strands_robots.simulation.results import Result, enveloped, failure, success
from strands_robots.simulation.simulator import Simulator

if TYPE_CHECKING:
    from strands_robots.interfaces import InterfaceLike
    from strands_robots.simulation.observers import RunPolicyObserver

__all__ = ["SimEngine", "unknown_kwargs_error"]


def unknown_kwargs_error(method: str, kwargs: Mapping[str, Any], accepted: Sequence[str]) -> Result | None:
    """For a member that takes `**kwargs`: the error result that names those it does not know, or None.

    Args:
        method: The member's name.
        kwargs: The keywords that it was given.
        accepted: The names of those that it knows.
    """
    unknown = [key for key in kwargs if key not in accepted]
    if not unknown:
        return None
    others = f"Also unknown: {', '.join(map(repr, unknown[1:]))}." if unknown[1:] else ""
    return failure(f"{method}: {unknown_name('keyword', unknown[0], accepted, others)}")


class SimEngine(Simulator):
    """A simulator. Subclass `PhysicsEngine` for a rigid-body engine, or this class for anything else.

    A rollout's `status` says whether it ran soundly, not whether the robot did well: read the report.

    End `__init__` with `self._init_complete = True`; only then does garbage collection call `cleanup`.
    """

    _POLICY_STOP_JOIN_TIMEOUT = 1.0
    _rollout_threads: dict[str, RolloutThread]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        engine = super().__new__(cls, *args, **kwargs)
        engine._rollout_threads = {}
        return engine

    @enveloped
    def run_policy(
        self,
        robot_name: str | None = None,
        policy_provider: str = "mock",
        policy_config: dict[str, Any] | None = None,
        instruction: str = "",
        duration: float = 10.0,
        control_frequency: float | None = None,
        action_horizon: int | None = None,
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
        *,
        interface: InterfaceLike | None = None,
        execution_horizon: int | None = None,
    ) -> Result:
        """Drive a robot from the present state, for `n_steps` or `duration`, or until `stop_when` holds.

        Args:
            robot_name: The robot's name. By default, the world's only robot.
            policy_provider: The name of a policy provider.
            policy_config: Arguments for the provider's constructor.
            instruction: What the policy is told.
            duration: In simulated seconds.
            control_frequency: Actions in a simulated second, in Hz. By default the policy's or its interface's, or 50.
            action_horizon: The least number of a chunk's actions that run before the policy is asked again. By default
                as many run as its interface or the policy declares, or else 8.
            fast_mode: Whether to run as fast as it goes, and not in real time.
            video: The arguments of a `VideoConfig`.
            policy_object: A `Policy`, or a function of the observation, in place of a provider.
            n_steps: The number of control steps, in place of `duration`.
            max_steps: The same as `n_steps`, which comes first.
            max_onframe_failures: How many exceptions of `on_frame` in a row are an error. 5 by default.
            control_substeps: A fixed number of physics steps for each action. It decides the rate.
            policy_kwargs: The goal, which every `get_actions` gets as keywords.
            seed: Seeds the policy and the global generators. Episode i has `seed + i`.
            n_episodes: How many episodes to run.
            reset_between: Whether the world is reset before each episode but the first.
            async_rtc: Whether the next chunk is computed while the present one is applied. By default it is for a
                policy that has `supports_rtc`.
            rtc_inference_timeout_s: The most seconds that such a query may take.
            wbc_install_torque_control: Whether the policy's `pd_gains` are installed for the length of the call.
            stop_when: A clause, or a function of the engine, that ends an episode when it holds.
            observer: Gets each episode's events.
            interface: How the policy sees and drives the robot: a preset's name, a file or a mapping.
            execution_horizon: Exactly how many of a chunk's actions run, whatever the policy declares.
        """
        return PolicyRunner(self).run(
            robot_name,
            PolicyRequest.choose(policy_provider, policy_config, policy_object),
            instruction=instruction,
            duration=duration,
            control_frequency=control_frequency,
            action_horizon=action_horizon,
            execution_horizon=execution_horizon,
            interface=interface,
            fast_mode=fast_mode,
            video=video,
            n_steps=n_steps,
            max_steps=max_steps,
            max_onframe_failures=max_onframe_failures,
            control_substeps=control_substeps,
            policy_kwargs=policy_kwargs,
            seed=seed,
            n_episodes=n_episodes,
            reset_between=reset_between,
            async_rtc=async_rtc,
            rtc_inference_timeout_s=rtc_inference_timeout_s,
            wbc_install_torque_control=wbc_install_torque_control,
            stop_when=stop_when,
            observer=observer,
            backend_hook=self._run_policy_hook,
        )

    def _make_run_policy_hook(self, robot_name: str, instruction: str) -> OnFrame | None:
        """For a backend to override: an `on_frame` for the `run_policy` or `start_policy` that is about to begin."""
        return None

    def _release_run_policy_hook(self, robot_name: str) -> None:
        """For a backend to override: the rollout that it made a hook for is over, however it ended."""

    @contextlib.contextmanager
    def _run_policy_hook(self, robot_name: str, instruction: str) -> Iterator[OnFrame | None]:
        try:
            hook = self._make_run_policy_hook(robot_name, instruction)
            yield None if hook is None else checks.function("What _make_run_policy_hook returns", hook)
        finally:
            self._release_run_policy_hook(robot_name)

    def _request_policy_stop(self, robot_name: str) -> bool | None:
        """For a backend that tracks rollouts itself: ask this robot's to end, and return whether there was one."""
        return None

    def _rollouts_in_flight(self) -> Sequence[str] | None:
        """For a backend that tracks rollouts itself: the robots that they drive."""
        return None

    @enveloped
    def start_policy(
        self,
        robot_name: str | None = None,
        policy_provider: str = "mock",
        policy_config: dict[str, Any] | None = None,
        instruction: str = "",
        duration: float = 10.0,
        control_frequency: float | None = None,
        action_horizon: int | None = None,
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
        *,
        interface: InterfaceLike | None = None,
        execution_horizon: int | None = None,
    ) -> Result:
        """Run a rollout in the background. It returns once that has begun, or with the same refusal.

        It takes the arguments of `run_policy`.
        """
        self._rollout_clock.require_undriven_thread("start_policy")
        rollout = functools.partial(
            PolicyRunner(self).run,
            robot_name,
            PolicyRequest.choose(policy_provider, policy_config, policy_object),
            instruction=instruction,
            duration=duration,
            control_frequency=control_frequency,
            action_horizon=action_horizon,
            execution_horizon=execution_horizon,
            interface=interface,
            fast_mode=fast_mode,
            video=video,
            n_steps=n_steps,
            max_steps=max_steps,
            max_onframe_failures=max_onframe_failures,
            control_substeps=control_substeps,
            policy_kwargs=policy_kwargs,
            seed=seed,
            n_episodes=n_episodes,
            reset_between=reset_between,
            async_rtc=async_rtc,
            rtc_inference_timeout_s=rtc_inference_timeout_s,
            wbc_install_torque_control=wbc_install_torque_control,
            stop_when=stop_when,
            observer=observer,
            backend_hook=self._run_policy_hook,
        )
        thread = RolloutThread(rollout)
        if thread.claim is None:
            thread.join()
            return cast("Result", thread.result)
        robot = thread.claim.robot.name
        self._rollout_threads[robot] = thread
        return success(f"Policy started on {robot!r}. See policy_result and stop_policy.", {"robot": robot})

    def policy_result(self, robot_name: str) -> Result | None:
        """A copy of what the last `start_policy` on a robot ended with; None while it runs, or if there was none.

        Args:
            robot_name: The robot's name.
        """
        thread = self._rollout_threads.get(robot_name) if isinstance(robot_name, str) else None
        if thread and thread.claim and thread.claim.released.is_set():
            self._join(thread)  # it is only writing its report
        return copy.deepcopy(thread.result) if thread else None

    def _join(self, thread: RolloutThread) -> bool:
        if thread is not threading.current_thread():
            thread.join(self._POLICY_STOP_JOIN_TIMEOUT)
        return not thread.is_alive()

    def _join_rollout_threads(self) -> None:
        for thread in list(self._rollout_threads.values()):
            self._join(thread)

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
        action_horizon: int | None = None,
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
        interface: InterfaceLike | None = None,
        execution_horizon: int | None = None,
        vary: Mapping[str, Any] | None = None,
    ) -> Result:
        """Reset and run many times, and count the episodes in which a criterion comes to hold.

        With no criterion, `success_rate` is None.

        Args:
            robot_name: The robot's name. By default, the world's only robot.
            policy_provider: The name of a policy provider.
            policy_config: Arguments for the provider's constructor.
            instruction: What the policy is told.
            n_episodes: How many episodes to run.
            max_steps: The most control steps in an episode.
            success_fn: A function of the engine; or `contact`, for the robot touching an object.
            success_when: A clause, in place of `success_fn`.
            policy_object: A `Policy`, or a function of the observation, in place of a provider.
            control_frequency: Actions in a simulated second, in Hz. By default the policy's or its interface's, or 50.
            control_substeps: A fixed number of physics steps for each action. It decides the rate.
            action_horizon: The least number of a chunk's actions that run before the policy is asked again. By default
                as many run as its interface or the policy declares, or else 8.
            seed: An episode's own seed depends on this and on its index alone.
            async_rtc: Whether the next chunk is computed while the present one is applied.
            rtc_inference_timeout_s: The most seconds that such a query may take.
            wbc_install_torque_control: Whether the policy's `pd_gains` are installed for the length of the call.
            on_frame: Called as `(step, observation, action)` after each applied action. It may raise `CooperativeStop`.
            max_onframe_failures: How many exceptions of `on_frame` in a row are an error. 5 by default.
            policy_kwargs: The goal, which every `get_actions` gets as keywords.
            video: The arguments of a `VideoConfig`.
            observer: Gets each episode's events.
            num_envs: How many episodes run side by side. It also vouches that a named class's instances share nothing.
            episode_indices: The episodes to run, in place of `n_episodes`.
            on_episode: Called as `(record, trace)` when an episode has been scored, in any order.
            interface: How the policy sees and drives the robot: a preset's name, a file or a mapping.
            execution_horizon: Exactly how many of a chunk's actions run, whatever the policy declares.
            vary: Variations by key: a value, or `(low, high)` for each episode to draw its own.
        """
        return PolicyRunner(self).evaluate(
            robot_name,
            PolicyRequest.choose(policy_provider, policy_config, policy_object),
            instruction=instruction,
            n_episodes=n_episodes,
            max_steps=max_steps,
            success_fn=success_fn,
            success_when=success_when,
            control_frequency=control_frequency,
            control_substeps=control_substeps,
            action_horizon=action_horizon,
            execution_horizon=execution_horizon,
            interface=interface,
            seed=seed,
            async_rtc=checks.flag("async_rtc", async_rtc),
            rtc_inference_timeout_s=rtc_inference_timeout_s,
            wbc_install_torque_control=wbc_install_torque_control,
            on_frame=on_frame,
            max_onframe_failures=max_onframe_failures,
            policy_kwargs=policy_kwargs,
            video=video,
            observer=observer,
            num_envs=num_envs,
            episode_indices=episode_indices,
            on_episode=on_episode,
            vary=vary,
        )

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
        action_horizon: int | None = None,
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
        interface: InterfaceLike | None = None,
        execution_horizon: int | None = None,
        vary: Mapping[str, Any] | None = None,
    ) -> Result:
        """Score a policy on a benchmark.

        Args:
            benchmark_name: A registered or installed benchmark.
            robot_name: The robot's name. By default the world's only robot, or else the benchmark's.
            policy_provider: The name of a policy provider.
            policy_config: Arguments for the provider's constructor.
            instruction: What the policy is told. By default, the benchmark's.
            n_episodes: How many episodes to run.
            seed: An episode's own seed depends on this and on its index alone.
            action_horizon: The least number of a chunk's actions that run before the policy is asked again. By default
                as many run as its interface or the policy declares, or else 8.
            on_frame: Called as `(step, observation, action)` after each applied action. It may raise `CooperativeStop`.
            max_onframe_failures: How many exceptions of `on_frame` in a row are an error. 5 by default.
            policy_kwargs: Keys of the goal. They beat the benchmark's.
            control_frequency: Actions in a simulated second, in Hz. By default the policy's or its interface's, or
                else the benchmark's, or 50.
            control_substeps: A fixed number of physics steps for each action. It decides the rate.
            policy_object: A `Policy`, or a function of the observation, in place of a provider.
            video: The arguments of a `VideoConfig`.
            wbc_install_torque_control: Whether the policy's `pd_gains` are installed for the length of the call.
            async_rtc: It must be False, so that a benchmark repeats exactly.
            rtc_inference_timeout_s: It has no effect here.
            observer: Gets each episode's events.
            num_envs: How many episodes run side by side. It also vouches that a named class's instances share nothing.
            episode_indices: The episodes to run, in place of `n_episodes`.
            on_episode: Called as `(record, trace)` when an episode has been scored, in any order.
            interface: How the policy sees and drives the robot: a preset's name, a file or a mapping.
            execution_horizon: Exactly how many of a chunk's actions run, whatever the policy declares.
            vary: Variations by key: a value, or `(low, high)` for each episode to draw its own.
        """
        if checks.flag("async_rtc", async_rtc):
            raise ArgumentError("A benchmark runs synchronously so that it repeats exactly. Use run_policy.")
        spec = benchmark.find_benchmark(benchmark_name)
        return PolicyRunner(self).evaluate(
            robot_name,
            PolicyRequest.choose(policy_provider, policy_config, policy_object),
            spec=spec,
            spec_name=benchmark_name,
            instruction=instruction,
            n_episodes=n_episodes,
            seed=seed,
            action_horizon=action_horizon,
            execution_horizon=execution_horizon,
            interface=interface,
            on_frame=on_frame,
            max_onframe_failures=max_onframe_failures,
            policy_kwargs=policy_kwargs,
            control_frequency=control_frequency,
            control_substeps=control_substeps,
            video=video,
            wbc_install_torque_control=wbc_install_torque_control,
            async_rtc=async_rtc,
            rtc_inference_timeout_s=rtc_inference_timeout_s,
            observer=observer,
            num_envs=num_envs,
            episode_indices=episode_indices,
            on_episode=on_episode,
            vary=vary,
        )

    @enveloped
    def stop_policy(self, robot_name: str = "") -> Result:
        """Ask a rollout to end at its next step, and wait up to a second.

        The first call after a background rollout ended by itself gives its result as `last_result`.

        Args:
            robot_name: The robot that it drives. An empty name means the only rollout.
        """
        if checks.text("robot_name", robot_name) == "":
            running = list(self._steps_of_rollouts())
            if len(running) != 1:
                raise ArgumentError(f"Name the robot to stop. Running: {', '.join(running) or 'nothing'}.")
            robot_name = running[0]
        claim = self._rollout_clock.stop(robot_name)
        if claim is None:
            pick_robot(robot_name, self.list_robots())
        was_running = bool(self._request_policy_stop(robot_name) or claim)
        thread = self._rollout_threads.get(robot_name)
        facts: dict[str, Any] = {"robot": robot_name, "exited": None}
        if thread and claim and thread.claim is not claim:
            thread = None  # it ran an earlier rollout
        if claim and claim.thread != threading.get_ident():
            facts["exited"] = self._join(thread) if thread else claim.released.wait(self._POLICY_STOP_JOIN_TIMEOUT)
        if thread and not thread.reported:
            thread.reported = True
            if claim is None:
                facts["last_result"] = self.policy_result(robot_name)
        text = f"Stopped the policy on {robot_name!r}." if was_running else f"No policy was running on {robot_name!r}."
        return success(text, facts | {"was_running": was_running})

    def _steps_of_rollouts(self) -> dict[str, int | None]:
        """By robot. The count is None for a rollout that only the backend knows of."""
        counted = {claim.robot.name: claim.robot.policy_steps for claim in list(self._rollout_clock.claims)}
        return {**dict.fromkeys(self._rollouts_in_flight() or ()), **counted}

    def list_policies_running(self) -> Result:
        """`running`: the robots that a rollout drives now. `steps`: how many control steps each has taken.

        `states_shown`, if it is there, counts the states of finished episodes that have been filmed or recorded.
        """
        steps = self._steps_of_rollouts()
        facts: dict[str, Any] = {"running": list(steps), "steps": steps}
        if shown := sum(claim.states_shown for claim in list(self._rollout_clock.claims)):
            facts["states_shown"] = shown
        return success(f"Policies running on: {', '.join(steps) or 'nothing'}.", facts)

    def list_benchmarks(self) -> Result:
        """`benchmarks`: the registered benchmarks' metadata."""
        listed = benchmark.list_benchmarks()
        return success(f"Registered benchmarks: {', '.join(listed) or 'none'}.", {"benchmarks": listed})

    @enveloped
    def register_benchmark_from_file(self, benchmark_name: str, spec_path: str) -> Result:
        """Register a spec file.

        Args:
            benchmark_name: The name to evaluate it by.
            spec_path: A YAML or JSON file.
        """
        benchmark_spec.register_benchmark_from_file(benchmark_name, spec_path)
        return success(f"Registered the benchmark {benchmark_name!r}.", {"registered": [benchmark_name]})

    @enveloped
    def register_builtin_benchmarks(self) -> Result:
        """Register the installed benchmarks, so that `list_benchmarks` shows them."""
        names = builtin_benchmarks.register_builtin_benchmarks()
        return success(f"Registered: {', '.join(names)}.", {"registered": names})
