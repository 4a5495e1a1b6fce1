"""The step loop. Every rollout, evaluation, recording and replay runs in it, in one environment or in many."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from strands_robots.simulation.clock import Claim
from strands_robots.simulation.env import ActionError, Env, EpisodeStart, Faults
from strands_robots.simulation.policy_runner._actors import Actor
from strands_robots.simulation.policy_runner._episode import CooperativeStop, Episode, Listener
from strands_robots.simulation.policy_runner._queue import EpisodeQueue
from strands_robots.simulation.scores import UNCOMMANDED
from strands_robots.simulation.seeds import seed_globals


class Report(Protocol):
    """What the loop hands its episodes to."""

    def add(self, episode: Episode) -> None:
        """Take in an episode, however it ended."""

    def fail(self, error: Exception, index: int) -> None:
        """An episode after the first could not be set up."""


class EpisodeLoop:
    """Runs the episodes of `indices`, each from the start that `draw_start` gives for its index.

    With `in_order`, episodes are reported by rising index. With `must_command`, one in which the policy never
    commanded the robot is an error.
    """

    def __init__(
        self,
        env: Env,
        actor: Actor,
        listeners: Sequence[Listener],
        claim: Claim,
        indices: Sequence[int],
        draw_start: Callable[[int], EpisodeStart],
        *,
        in_order: bool = False,
        must_command: bool = False,
    ) -> None:
        self._env = env
        self._actor = actor
        self._listeners = listeners
        self._claim = claim
        self._indices = indices
        self._draw_start = draw_start
        self._in_order = in_order
        self._must_command = must_command
        self._queue = EpisodeQueue(indices, env.num_envs)
        self._after_action = _overridden(listeners, "after_action")
        self._after_score = _overridden(listeners, "after_score")
        self._interrupt: BaseException | None = None
        """Such as Ctrl-C. It is raised once its episode has been wound up."""

    def run(self, report: Report) -> None:
        """Raises if the first episode cannot be set up. Any later failure goes in the report."""
        queue = self._queue
        self._start_episodes(report)
        while queue.running:
            try:
                self._step_until_one_ends()
            except BaseException as error:
                self._abort(error)
            self._report_ended(report)
            self._start_episodes(report)

    def _step_until_one_ends(self) -> None:
        env = self._env
        actor = self._actor
        claim = self._claim
        running = self._queue.running
        episodes = running.values()
        count = len(running)
        some_wait = bool(self._queue.held_back)
        could_start_more = self._queue.could_start_more and env.restarts_freely
        actor.set_running(sorted(running))
        while len(running) == count:
            actions = None if claim.stopped else actor.act()
            if actions is None or claim.stopped:
                raise claim.fault or CooperativeStop
            if actor.errors and not self._end_failed(actor.take_errors()):
                return
            faults = env.advance(actions)
            claim.robot.policy_steps += count
            for after_action in self._after_action:
                after_action(episodes, faults)
            if (faults or claim.fault) and not self._survive(faults):
                continue
            over = env.score()
            for after_score in self._after_score:
                after_score(episodes)
            if over:
                self._end_all(over)
            if some_wait or (could_start_more and self._may_start()):
                return

    def _survive(self, faults: Faults) -> bool:
        """End the episodes that these faults end. Returns whether there is a step to judge."""
        fatal = {env: fault.error for env, fault in faults.items() if fault.ends_episode}
        if self._env.num_envs > 1:
            return self._end_failed(fatal)
        if fatal and not isinstance(fatal[0], ActionError):
            raise fatal[0]
        over = self._env.scorer.count_step()
        if error := fatal.get(0) or self._claim.fault:
            raise error
        self._end_all(over)
        return False

    # Starting

    def _start_episodes(self, report: Report) -> None:
        """Fill the idle environments."""
        env = self._env
        queue = self._queue
        released = queue.release()
        fresh = self._draw(report) if self._may_start() else []
        if fresh and len(fresh) < len(queue.running):
            self._offer_to_wait(fresh, report)
        fresh = list(self._still_running(released or fresh))
        env.worlds.rest(queue.idle_envs())
        if not fresh:
            return
        with self._setting_up(fresh[0].index, report):
            env.place([episode.env for episode in fresh], [episode.start for episode in fresh])
            for episode in self._still_running(fresh):
                with self._setting_up(episode.index, report):
                    seed_globals(episode.start.seed)
                    self._actor.reset(episode)
                    episode.start = env.task.finish_start(env.worlds, episode.start)
            if begun := list(self._still_running(fresh)):
                self._begin(begun, report)

    def _may_start(self) -> bool:
        """New episodes wait for the others' next query, or a batched policy would soon be asked on every step."""
        running = list(self._queue.running)
        return not running or (self._env.restarts_freely and self._actor.queries_next(running))

    def _offer_to_wait(self, fresh: list[Episode], report: Report) -> None:
        """Others are running, so worlds on a device may place these with the next step."""
        with self._setting_up(fresh[0].index, report):
            if self._env.worlds.expect([episode.env for episode in fresh], [episode.start for episode in fresh]):
                self._queue.hold_back(fresh)

    def _draw(self, report: Report) -> list[Episode]:
        """The waiting episodes that there is room for, each with its environment and its start."""
        fresh = []
        for env, index in self._queue.take_waiting():
            with self._setting_up(index, report):
                if self._claim.fault:
                    raise self._claim.fault
                self._queue.running[env] = Episode(index, env, self._draw_start(index))
            if env not in self._queue.running:
                break
            fresh.append(self._queue.running[env])
        return fresh

    def _begin(self, episodes: Sequence[Episode], report: Report) -> None:
        env = self._env
        env.begin([episode.env for episode in episodes])
        holds, failed = env.task.judge_start(env.worlds)
        self._actor.check_observation(episodes[0].env)
        for episode in self._still_running(episodes):
            episode.health = env.worlds.health(episode.env)
            episode.success_at_reset = bool(env.worlds.xp.item(holds, episode.env))
            episode.failure_at_reset = bool(env.worlds.xp.item(failed, episode.env))
            with self._setting_up(episode.index, report):
                for listener in self._listeners:
                    listener.on_start(episode)
            episode.started_at = time.monotonic()

    def _still_running(self, episodes: Sequence[Episode]) -> Iterator[Episode]:
        return (episode for episode in episodes if episode.env in self._queue.running)

    @contextlib.contextmanager
    def _setting_up(self, index: int, report: Report) -> Iterator[None]:
        """An exception inside drops this episode and the later ones. If it is the first, the call is refused."""
        try:
            yield
        except Exception as error:  # a policy or a benchmark is the user's code
            if index == self._indices[0]:
                raise
            if not isinstance(error, CooperativeStop):
                report.fail(error, index)
            self._queue.drop_from(index)

    # Ending

    def _abort(self, error: BaseException) -> None:
        """An error that is no one environment's ends the earliest episode, and with it all the others."""
        if not self._queue.running:
            raise error
        self._end(self._queue.earliest_running(), error)

    def _end_failed(self, errors: Mapping[int, Exception]) -> bool:
        """End the earliest episode that has one of these errors, by environment. Returns whether any goes on."""
        running = self._queue.running
        if failed := [running[env] for env in errors if env in running]:
            earliest = min(failed, key=lambda episode: episode.index)
            self._end(earliest, errors[earliest.env])
        return bool(running)

    def _end_all(self, envs: Sequence[int]) -> None:
        running = self._queue.running
        for env in envs:
            if env in running:  # not if it is idle, or an earlier episode has just failed
                self._end(running[env], None)

    def _end(self, episode: Episode, error: BaseException | None) -> None:
        episode.score = self._env.scorer.score_of(episode.env)
        episode.health = self._env.worlds.health(episode.env)
        episode.reason = "predicate" if episode.score.terminated else "budget"
        if error:
            self._fail(episode, error)
        self._notify(episode, [self._actor, *self._listeners], "after_last_step")
        if unsound := self._why_unsound(episode):
            self._fail(episode, unsound)
        episode.elapsed_s = time.monotonic() - episode.started_at
        self._queue.end(episode)

    def _why_unsound(self, episode: Episode) -> Exception | None:
        """What its actions show to be wrong, though the episode went on."""
        health = episode.health
        if health.errors:
            return health.error()
        if not episode.is_complete:
            return None
        if self._must_command and not health.commanded:
            return ActionError(UNCOMMANDED)
        return health.unit_error()

    def _fail(self, episode: Episode, error: BaseException) -> None:
        episode.fail(error)
        self._queue.drop_from(episode.index + 1)
        if not isinstance(error, Exception):
            self._interrupt = error

    def _notify(self, episode: Episode, listeners: Sequence[Any], event: str) -> None:
        """Every listener hears of an episode's end, whatever another raises."""
        for listener in listeners:
            try:
                getattr(listener, event)(episode)
            except BaseException as error:
                self._fail(episode, error)

    def _report_ended(self, report: Report) -> None:
        while episode := self._queue.take_ended(in_order=self._in_order):
            if self._in_order and episode.is_complete and self._claim.stopped and not self._claim.fault:
                self._queue.drop_from(episode.index)  # each takes long to film or to record, so a stop does not wait
                break
            self._notify(episode, self._listeners, "on_end")
            if self._interrupt is None:
                report.add(episode)
        if self._interrupt:
            raise self._interrupt


def _overridden(listeners: Sequence[Listener], event: str) -> list[Callable[..., None]]:
    """The listeners' methods for an event, without those that do nothing, since they are called on every step."""
    idle = getattr(Listener, event)
    return [getattr(listener, event) for listener in listeners if getattr(type(listener), event) is not idle]
