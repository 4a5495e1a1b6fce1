"""Puts the loop together for a rollout from the world's present state: `run_policy`, and a replay."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from strands_robots.simulation.clock import Claim
from strands_robots.simulation.env import Env, EpisodeStart, Host, SubstepSchedule, Task
from strands_robots.simulation.policy_runner._actors import InstanceActor, PrefetchActor
from strands_robots.simulation.policy_runner._bound_policy import BoundPolicy
from strands_robots.simulation.policy_runner._episode import Episode, Listener
from strands_robots.simulation.policy_runner._interface_actor import through_interface
from strands_robots.simulation.policy_runner._loop import EpisodeLoop
from strands_robots.simulation.policy_runner._pacing import Pacer
from strands_robots.simulation.policy_runner._recording import EpisodeRecording, Recording, action_taker
from strands_robots.simulation.policy_runner._reports import RunReport
from strands_robots.simulation.policy_runner._video import Filming
from strands_robots.simulation.results import Result


def lone_actor(env: Env, policy: BoundPolicy, claim: Claim) -> InstanceActor:
    """The actor for the engine's own world."""
    return PrefetchActor(env, policy, claim) if policy.prefetches else InstanceActor(env, [policy])


def callbacks(env: Env, actor: InstanceActor, policy: BoundPolicy, *, counts_on: bool) -> list[Listener]:
    """The listener for the user's `on_frame` and observer, if there is either."""
    options = policy.rollout.options
    if not (options.on_frame or options.observer):
        return []
    from strands_robots.simulation.policy_runner._callbacks import Callbacks  # its events are slow to define

    return [Callbacks(env, actor, policy, counts_on=counts_on)]


class _Gate(Listener):
    def __init__(self, on_ready: Callable[[], object]) -> None:
        self._on_ready = on_ready

    def on_start(self, episode: Episode) -> None:
        if episode.index == 0:
            self._on_ready()


def run_rollout(
    host: Host,
    policy: BoundPolicy,
    task: Task,
    schedule: SubstepSchedule,
    claim: Claim,
    *,
    folder: Path | None,
    speed: float | None,
    resets: bool = False,
    on_ready: Callable[[Claim], object] | None = None,
) -> Result:
    """`folder` is where a video's path starts. A `speed` of 1 is real time, and None as fast as it goes."""
    rollout = policy.rollout
    options = rollout.options
    several = options.n_episodes > 1
    env = Env(host.own_world(rollout.robot, claim), task, schedule)
    actor = lone_actor(env, policy, claim)
    report = RunReport(policy)

    listeners: list[Listener] = []
    if options.video and folder:
        listeners.append(Filming(host, options.video, rollout.control_frequency, folder, numbered=several))
    if host.recorder:
        listeners.append((EpisodeRecording if several else Recording)(host, env))
    if on_ready:  # after the listeners that may refuse to begin
        listeners.append(_Gate(lambda: on_ready(claim)))
    listeners += callbacks(env, actor, policy, counts_on=False)
    if speed:
        listeners.append(Pacer(env, claim, speed))

    def draw_start(index: int) -> EpisodeStart:
        seed = None if options.seed is None else options.seed + index
        return EpisodeStart(seed=seed, from_reset=resets and index > 0)

    if several and host.recorder:
        report.dataset_indices.append(host.recorder.save(success=None))  # what an earlier call left open
    driver = through_interface(actor, env, policy, action_taker(host, in_copies=False))
    EpisodeLoop(env, driver, listeners, claim, range(options.n_episodes), draw_start, must_command=True).run(report)
    return report.result()
