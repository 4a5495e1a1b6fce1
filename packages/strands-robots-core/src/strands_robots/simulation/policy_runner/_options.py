"""The options of rollouts, checked before anything is built or moved. `SimEngine.run_policy` documents them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Annotated, Any

from pydantic import Field, SkipValidation

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.core.fields import Check, Count, Flag, Frequency, Model, Text
from strands_robots.simulation.clock import steps_in
from strands_robots.simulation.physics import MAX_ENVS
from strands_robots.simulation.policy_runner._video import VideoConfig
from strands_robots.simulation.scores import MAX_EPISODES

Function = Annotated[Callable[..., Any], Check(checks.function)]


def _video(label: str, given: object) -> VideoConfig | None:
    return given if given is None or isinstance(given, VideoConfig) else VideoConfig.from_dict(given)


def _interface(label: str, given: Any) -> Any:
    if given is None:
        return None
    from strands_robots.interfaces import load_interface

    return load_interface(given)


def _vary(label: str, given: object) -> dict[str, Any] | None:
    if given is None or not checks.mapping(label, given):
        return None
    from strands_robots.simulation.variations import check_variations

    return check_variations(given)


def _episode_indices(label: str, given: object) -> list[int]:
    if isinstance(given, range):
        checks.integer("The number of episodes", len(given), 0, MAX_EPISODES)
        given = list(given)
    return sorted(checks.integer("An episode's index", index, 0) for index in checks.sequence(label, given))


class RolloutOptions(Model):
    """What every rollout takes."""

    noun = "rollout"

    instruction: Text = ""
    control_frequency: Frequency | None = None
    control_substeps: Count | None = None
    action_horizon: Count | None = None
    execution_horizon: Count | None = None
    interface: Annotated[Any, Check(_interface)] = None
    """An `Interface`, once it is checked."""
    seed: Annotated[int, Check(checks.seed)] | None = None
    n_episodes: Count = 1
    num_envs: Annotated[int, Check(checks.integer, 1, MAX_ENVS)] | None = None
    policy_kwargs: Annotated[dict[str, Any], Check(checks.mapping)] | None = None
    video: Annotated[VideoConfig | None, SkipValidation, Check(_video)] = None
    on_frame: Function | None = None
    max_onframe_failures: Count | None = None
    observer: Function | None = None
    wbc_install_torque_control: Flag = True
    async_rtc: Flag | None = None
    rtc_inference_timeout_s: Annotated[float, Check(checks.positive, 1e9)] | None = None


class RunOptions(RolloutOptions):
    """Those of `run_policy`."""

    n_steps: Count | None = None
    duration: SkipValidation[float] = 10.0
    """It is checked only if it is used."""
    max_steps: SkipValidation[int | None] = None
    """Likewise."""
    fast_mode: Flag = False
    reset_between: Flag = True
    stop_when: Any = None

    def step_budget(self, control_frequency: float) -> int:
        """`n_steps`, or else `max_steps`, or else the whole control periods in `duration`."""
        steps = self.n_steps or checks.optional(checks.integer, "max_steps", self.max_steps)
        return steps or steps_in("duration", self.duration, control_frequency)


class EvaluationOptions(RolloutOptions):
    """Those of `eval_policy` and `evaluate_benchmark`."""

    n_episodes: Annotated[int, Check(checks.integer, 1, MAX_EPISODES)] = 1
    async_rtc: Flag | None = False
    episode_indices: Annotated[list[int], Check(_episode_indices)] | None = Field(None, max_length=MAX_EPISODES)
    on_episode: Function | None = None
    max_steps: Count = 300
    success_fn: Any = None
    success_when: Any = None
    vary: Annotated[Any, Check(_vary)] = None

    def model_post_init(self, context: object) -> None:
        indices = self.indices
        if self.episode_indices is None:
            return
        if len(set(indices)) < len(indices) or self.n_episodes not in (1, len(indices)):
            raise ArgumentError("episode_indices names each episode once, and takes the place of n_episodes.")

    @property
    def indices(self) -> Sequence[int]:
        """The episodes to run, in rising order."""
        return range(self.n_episodes) if self.episode_indices is None else self.episode_indices
