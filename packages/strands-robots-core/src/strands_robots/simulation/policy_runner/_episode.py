"""One episode as the loop keeps it, and what may listen to it."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from strands_robots.core.errors import StateError
from strands_robots.simulation.env import ActionHealth, EpisodeStart, Faults, Score

if TYPE_CHECKING:
    from strands_robots.simulation.observers import StoppedReason

logger = logging.getLogger(__name__)

OnFrame = Callable[[int, dict[str, Any], Any], object]
"""Called as `(step, observation, action)` after each applied action."""


class CooperativeStop(Exception):
    """Raise it from `on_frame` to end a rollout cleanly, as cancelled."""


class OnFrameError(StateError):
    """`on_frame` failed too many times in a row."""


class Video(NamedTuple):
    """An episode's video."""

    path: str | None = None
    """None if no file was written."""
    frames: int = 0
    fps: float | None = None


@dataclass(eq=False)
class Episode:
    """The loop fills in its health and the verdicts at reset as it begins, and its score after its last step."""

    index: int
    env: int
    start: EpisodeStart
    success_at_reset: bool = False
    failure_at_reset: bool = False
    started_at: float = 0.0
    """By `time.monotonic`."""
    elapsed_s: float = 0.0
    score: Score = field(init=False)
    health: ActionHealth = field(init=False)
    reason: StoppedReason = "budget"
    error: BaseException | None = None

    # Listeners fill in the rest.
    coordinate_names: Sequence[str] = ()
    samples: list[tuple[int, float | None, Sequence[float]]] = field(default_factory=list)
    """For its trace. Each has a step, the margin on it, and the coordinates after it."""
    states: list[Any] = field(default_factory=list)
    """For its playback: that of its start, and that after each step."""
    interface_actions: list[Any] = field(default_factory=list)
    """For its playback into a recording that has an interface: that of each step."""
    video: Video = field(default_factory=Video)
    dataset_index: int | None = None
    observer_failures: int | None = None

    @property
    def is_complete(self) -> bool:
        """Whether it ran to its end, and so counts."""
        return self.reason in ("budget", "predicate")

    def fail(self, error: BaseException) -> None:
        """Note why it does not count. The first error stands."""
        if self.error:
            return
        self.reason = "cancelled" if isinstance(error, CooperativeStop | KeyboardInterrupt) else "error"
        if not isinstance(error, CooperativeStop):
            self.error = error
        if not isinstance(error, StateError | CooperativeStop):
            logger.debug("The episode failed.", exc_info=error)


class Listener:
    """Follows the loop's episodes. What one raises ends the episode as an error.

    An episode that is dropped, because an earlier one failed, gets no further call.
    """

    def on_start(self, episode: Episode) -> None:
        """It is in its start state, and has taken no action."""

    def after_action(self, episodes: Collection[Episode], faults: Faults) -> None:
        """These episodes' actions have been applied, or refused. The step is not judged yet."""

    def after_score(self, episodes: Collection[Episode]) -> None:
        """That step has been judged."""

    def after_last_step(self, episode: Episode) -> None:
        """It is over, however it went, and its environment is still as it left it."""

    def on_end(self, episode: Episode) -> None:
        """It is about to be reported. Its environment may hold another episode by now."""
