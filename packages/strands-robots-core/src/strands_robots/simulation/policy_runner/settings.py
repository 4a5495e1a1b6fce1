"""The options that all rollouts take, checked before anything is built or moved."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.simulation.clock import DEFAULT_CONTROL_FREQUENCY, steps_in
from strands_robots.simulation.observers import RunPolicyObserver
from strands_robots.simulation.physics import MAX_ENVS
from strands_robots.simulation.policy_runner.traces import OnEpisode
from strands_robots.simulation.policy_runner.video import VideoConfig

OnFrame = Callable[[int, dict[str, Any], Any], object]
"""Called as `(step, observation, action)` after each applied action."""

DEFAULT_ONFRAME_FAILURES = 5
MAX_EPISODES = 1_000_000
"""In one evaluation. Its report holds a record of each, which takes about a kilobyte."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Checked rollout options."""

    instruction: str
    hz: float
    """Actions in a simulated second. With `control_substeps`, it is true only after `at_timestep`."""
    control_substeps: int | None
    action_horizon: int
    seed: int | None
    n_episodes: int
    indices: Sequence[int]
    """The episodes to run, in rising order."""
    num_envs: int | None
    on_episode: OnEpisode | None
    goal: Mapping[str, Any]
    benchmark_goal: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Values for the keys that the user has not set, in `goal` or on the policy."""
    shares_goal: bool = False
    """Whether the policy gets the values of `goal` themselves, and not copies."""
    video: VideoConfig | None
    working_directory: Path | None
    """Where the video's path starts. A policy may move the process elsewhere."""
    on_frame: OnFrame | None
    max_onframe_failures: int
    observer: RunPolicyObserver | None
    install_drives: bool
    async_rtc: bool | None
    inference_timeout: float | None

    def ratio(self, timestep: float | None) -> float:
        """`substep_ratio` under these options."""
        return substep_ratio(self.hz, self.control_substeps, timestep)

    def at_timestep(self, timestep: float | None) -> Settings:
        """These options with the rate that `control_substeps` makes. Raises for a rate that the physics cannot keep."""
        self.ratio(timestep)
        if not (self.control_substeps and timestep):
            return self
        return dataclasses.replace(self, hz=round(1 / (self.control_substeps * timestep), 9))

    @property
    def period(self) -> float:
        """The simulated seconds from one action to the next."""
        return 1 / self.hz


def check_settings(
    *,
    instruction: str = "",
    control_frequency: float | None = None,
    control_substeps: int | None = None,
    action_horizon: int = 8,
    seed: int | None = None,
    n_episodes: int = 1,
    episode_indices: Sequence[int] | None = None,
    num_envs: int | None = None,
    on_episode: OnEpisode | None = None,
    policy_kwargs: Mapping[str, Any] | None = None,
    video: Mapping[str, Any] | VideoConfig | None = None,
    on_frame: OnFrame | None = None,
    max_onframe_failures: int | None = None,
    observer: RunPolicyObserver | None = None,
    wbc_install_torque_control: bool = True,
    async_rtc: bool | None = None,
    rtc_inference_timeout_s: float | None = None,
) -> Settings:
    """Hold each option to its domain."""
    goal = checks.optional(checks.mapping, "policy_kwargs", policy_kwargs) or {}
    hz = checks.optional(checks.control_frequency, "control_frequency", control_frequency)
    failures = checks.optional(checks.integer, "max_onframe_failures", max_onframe_failures)
    indices = _indices(checks.integer("n_episodes", n_episodes), episode_indices)
    return Settings(
        instruction=checks.text("instruction", instruction),
        hz=hz or DEFAULT_CONTROL_FREQUENCY,
        control_substeps=checks.optional(checks.integer, "control_substeps", control_substeps),
        action_horizon=checks.integer("action_horizon", action_horizon),
        seed=checks.optional(checks.seed, "seed", seed),
        n_episodes=len(indices),
        indices=indices,
        num_envs=checks.optional(checks.integer, "num_envs", num_envs, 1, MAX_ENVS),
        on_episode=checks.optional(checks.function, "on_episode", on_episode),
        goal=goal,
        video=video if video is None or isinstance(video, VideoConfig) else VideoConfig.from_dict(video),
        working_directory=Path.cwd() if video else None,
        on_frame=checks.optional(checks.function, "on_frame", on_frame),
        max_onframe_failures=failures or DEFAULT_ONFRAME_FAILURES,
        observer=checks.optional(checks.function, "observer", observer),
        install_drives=checks.flag("wbc_install_torque_control", wbc_install_torque_control),
        async_rtc=checks.optional(checks.flag, "async_rtc", async_rtc),
        inference_timeout=checks.optional(checks.positive, "rtc_inference_timeout_s", rtc_inference_timeout_s, 1e9),
    )


def _indices(count: int, chosen: Sequence[int] | None) -> Sequence[int]:
    if chosen is None:
        return range(count)
    if isinstance(chosen, range):
        checks.integer("The number of episodes", len(chosen), 0, MAX_EPISODES)
    given = list(chosen) if isinstance(chosen, range) else checks.sequence("episode_indices", chosen)
    indices = sorted({checks.integer("An episode's index", index, 0) for index in given})
    if len(indices) < len(given) or count not in (1, len(indices)):
        raise ArgumentError("episode_indices names each episode once, and takes the place of n_episodes.")
    return indices


def step_budget(duration: float, n_steps: int | None, max_steps: int | None, hz: float) -> int:
    """`n_steps`, or else `max_steps`, or else the whole control periods in `duration`."""
    for label, count in (("n_steps", n_steps), ("max_steps", max_steps)):
        if count is not None:
            return checks.integer(label, count)
    return steps_in("duration", duration, hz)


def substep_ratio(hz: float, control_substeps: int | None, timestep: float | None) -> float:
    """Physics steps in a control period. After k actions, round(k times this) have run, so time never drifts."""
    if control_substeps or not timestep:
        return control_substeps or 1
    ratio = 1 / hz / timestep
    if ratio < 1 - 1e-9:
        raise ArgumentError(
            f"control_frequency {hz:g} Hz is faster than the physics, which runs at {1 / timestep:g} Hz. "
            "Lower it, or create the world with a smaller timestep."
        )
    return max(ratio, 1)
