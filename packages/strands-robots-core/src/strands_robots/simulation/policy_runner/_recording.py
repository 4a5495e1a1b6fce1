"""Ties a rollout's episodes to those of an open recording."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from strands_robots.simulation.env import Env, Host
from strands_robots.simulation.policy_runner._episode import Episode
from strands_robots.simulation.policy_runner._interface_actor import OnAction
from strands_robots.simulation.policy_runner._playback import Spectator


def action_taker(host: Host, *, in_copies: bool) -> OnAction | None:
    """How an interface's actions reach a recording that has it. Those of copies wait for their episode's playback."""
    recorder = host.recorder
    if recorder is None or recorder.interface is None:
        return None
    if in_copies:
        return lambda episode, action: episode.interface_actions.append(action)
    return lambda episode, action: recorder.note_action(action)


class Recording(Spectator):
    """For a lone rollout, which continues the dataset's open episode and leaves it open.

    The recorder takes the rows itself, from the world's steps, because several rollouts may drive one world.
    """

    def __init__(self, host: Host, env: Env) -> None:
        self._host = host
        self._env = env

    def check(self, episode: Episode) -> None:
        if recorder := self._host.recorder:
            recorder.join()

    def on_start(self, episode: Episode) -> None:
        if recorder := self._host.recorder:
            self._env.schedule.restart(*recorder.join())  # so that its actions fall on the open episode's rows

    def watch(self, episode: Episode, show: Callable[[int], None]) -> None:
        recorder = self._host.recorder
        try:
            if recorder and self._keeps(episode):
                for step in range(episode.score.steps):
                    show(step)
                    if episode.interface_actions:
                        recorder.note_action(episode.interface_actions[step])
                    recorder.add_row()
        except BaseException as error:
            episode.fail(error)  # so that its first rows are dropped
            raise
        finally:
            self.on_end(episode)

    def on_end(self, episode: Episode) -> None:
        if recorder := self._host.recorder:
            recorder.flush()  # so that the rollout itself reports a fault in its last rows

    def _keeps(self, episode: Episode) -> bool:
        return True


class EpisodeRecording(Recording):
    """For a call of several episodes, each of which is one of the dataset."""

    def on_end(self, episode: Episode) -> None:
        if (recorder := self._host.recorder) is None:
            return
        if self._keeps(episode):
            episode.dataset_index = recorder.save(**self._notes(episode))
        else:
            recorder.discard()

    def _keeps(self, episode: Episode) -> bool:
        return episode.reason != "error"

    def _notes(self, episode: Episode) -> dict[str, Any]:
        return {"success": None, "seed": episode.start.seed}


class EvaluationRecording(EpisodeRecording):
    """For an evaluation, which keeps only the episodes that count."""

    def _success(self, episode: Episode) -> bool | None:
        return episode.score.success if self._env.task.measures_success else None

    def _keeps(self, episode: Episode) -> bool:
        recorder = self._host.recorder
        is_unwanted = recorder is not None and recorder.successes_only and self._success(episode) is False
        return episode.is_complete and not is_unwanted

    def _notes(self, episode: Episode) -> dict[str, Any]:
        notes = {"success": self._success(episode), "seed": episode.start.seed, "episode": episode.index}
        varied = {"variations": dict(episode.start.variations)} if episode.start.variations else {}
        return notes | varied
