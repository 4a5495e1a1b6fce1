"""Lets video and recording follow episodes that ran side by side, and leaves the world as the last one ended.

Both take their pictures of the engine's own world, one episode at a time. So an episode's states are kept while it
runs, and then shown in that world. What is not to be kept is never rendered, and one encoder is open at a time.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import Any

from strands_robots.simulation.clock import Claim
from strands_robots.simulation.env import Copies, SubstepSchedule
from strands_robots.simulation.policy_runner._episode import Episode, Listener


class Spectator(Listener, ABC):
    """A listener that looks at the engine's own world."""

    @abstractmethod
    def check(self, episode: Episode) -> None:
        """Raise if it could not follow an episode that begins now."""

    @abstractmethod
    def watch(self, episode: Episode, show: Callable[[int], None]) -> None:
        """Follow a finished episode from its start to its end.

        `show(k)` puts the world in the state after k steps, with the controls of the action that came next.
        """


class Playback(Listener):
    """Stands in the loop for the spectators."""

    def __init__(
        self, copies: Copies, schedule: SubstepSchedule, claim: Claim, spectators: Sequence[Spectator]
    ) -> None:
        self._copies = copies
        self._schedule = schedule
        self._claim = claim
        self._spectators = spectators

    def on_start(self, episode: Episode) -> None:
        for spectator in self._spectators:
            spectator.check(episode)
        episode.states.append(self._copies.state_of(episode.env))

    def after_score(self, episodes: Collection[Episode]) -> None:
        for episode in episodes:
            episode.states.append(self._copies.state_of(episode.env))

    def on_end(self, episode: Episode) -> None:
        def show(step: int) -> None:
            state, *following = episode.states[step : step + 2]
            self._copies.show(episode.start, state, self._schedule.physics_steps(step), *following)
            self._claim.states_shown += 1

        for spectator in self._spectators:
            spectator.watch(episode, show)
        episode.states.clear()


class FinalState(Listener):
    """Keeps the last state of the episode with the highest index."""

    def __init__(self, copies: Copies, schedule: SubstepSchedule) -> None:
        self._copies = copies
        self._schedule = schedule
        self._latest: tuple[Episode, Any] | None = None

    def after_last_step(self, episode: Episode) -> None:
        if self._latest is None or episode.index > self._latest[0].index:
            self._latest = episode, self._copies.state_of(episode.env)

    def show(self) -> None:
        """Put the engine's world in it."""
        if self._latest:
            episode, state = self._latest
            self._copies.show(episode.start, state, self._schedule.physics_steps(episode.score.steps))
