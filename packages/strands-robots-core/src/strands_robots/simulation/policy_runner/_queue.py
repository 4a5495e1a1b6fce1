"""Which episodes wait, run, and have ended."""

from __future__ import annotations

import collections
from collections.abc import Iterable

from strands_robots.simulation.policy_runner._episode import Episode


class EpisodeQueue:
    """Episodes begin in the order of their indices.

    Once one fails, all after it are dropped and all before it still finish. So the scored episodes are the same at any
    number of environments.
    """

    def __init__(self, indices: Iterable[int], num_envs: int) -> None:
        self._waiting = collections.deque(indices)
        self._num_envs = num_envs
        self.running: dict[int, Episode] = {}
        """By environment."""
        self.held_back: list[Episode] = []
        """Those that have an environment and a start, and begin after the next step."""
        self.ended: list[Episode] = []
        """Those that are not reported yet."""

    def idle_envs(self) -> list[int]:
        """The environments with no episode."""
        return [env for env in range(self._num_envs) if env not in self.running]

    @property
    def could_start_more(self) -> bool:
        """Whether an episode waits while an environment is idle."""
        return bool(self._waiting) and len(self.running) < self._num_envs

    def take_waiting(self) -> list[tuple[int, int]]:
        """An environment and an episode's index, for as many episodes as there is room for."""
        return [(env, self._waiting.popleft()) for env in self.idle_envs()[: len(self._waiting)]]

    def hold_back(self, episodes: list[Episode]) -> None:
        """These do not run until `release`."""
        self.held_back = [self.running.pop(episode.env) for episode in episodes]

    def release(self) -> list[Episode]:
        """Those that were held back, which now run."""
        released = self.held_back
        self.held_back = []
        self.running.update((episode.env, episode) for episode in released)
        return released

    def earliest_running(self) -> Episode:
        """The one with the lowest index."""
        return min(self.running.values(), key=_index)

    def end(self, episode: Episode) -> None:
        """Free its environment."""
        del self.running[episode.env]
        self.ended.append(episode)

    def take_ended(self, *, in_order: bool) -> Episode | None:
        """The next episode to report. With `in_order`, none is reported while an earlier one runs."""
        if not self.ended:
            return None
        episode = min(self.ended, key=_index)
        if in_order and self.running and self.earliest_running().index < episode.index:
            return None
        self.ended.remove(episode)
        return episode

    def drop_from(self, index: int) -> None:
        """Forget the episode of this index, and all after it."""
        self._waiting.clear()
        self.held_back = [episode for episode in self.held_back if episode.index < index]
        self.ended = [episode for episode in self.ended if episode.index < index]
        for episode in list(self.running.values()):
            if episode.index >= index:
                del self.running[episode.env]


def _index(episode: Episode) -> int:
    return episode.index
