"""Plays a dataset's actions back in an evaluation, to show that they still do the task."""

from __future__ import annotations

import copy
import itertools
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.core.rotations import Floats
from strands_robots.policies import Observation, PDGains
from strands_robots.policies.base import StatePolicy
from strands_robots.recording import require_lerobot
from strands_robots.simulation.datasets import ACTION

if TYPE_CHECKING:
    from strands_robots.interfaces import BoundInterface

__all__ = ["PlaybackPolicy"]


class PlaybackPolicy(StatePolicy):
    """Gives, blindly, the actions of the recorded episode that had the same seed, and then keeps the robot there.

    Args:
        path: The folder of a dataset that `record` made.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        require_lerobot("The playback policy")
        from strands_robots.recording import files

        self._root = checks.path("path", path).absolute()
        self._schema = files.read_schema(self._root)
        count = files.read_json(self._root / files.INFO).get("total_episodes", 0)
        self._episodes = {files.read_notes(self._root, index).get("seed"): index for index in range(count)}
        """By seed."""
        self._interface: BoundInterface | None = None
        self._actions: Iterator[Floats] = iter(())

    @property
    def provider_name(self) -> str:
        return "playback"

    @property
    def declared_frequency(self) -> float:
        return self._schema.fps

    @property
    def declared_interface(self) -> Mapping[str, Any] | None:
        return self._schema.interface

    @property
    def acts_natively(self) -> bool:
        return self._schema.interface is None

    @property
    def pd_gains(self) -> Mapping[str, PDGains]:
        return self._schema.drives

    def bind_interface(self, interface: BoundInterface) -> None:
        self._interface = interface

    def clone(self) -> PlaybackPolicy:
        return copy.copy(self)

    def reset(self, seed: int | None = None) -> None:
        from strands_robots.recording.reader import read_episode

        if seed is None or seed not in self._episodes:
            raise ArgumentError(
                f"{self._root} has no episode with the seed {seed}. Evaluate with the --seed that it was recorded "
                "with, which is 1000000 by default, on episodes that it kept."
            )
        self._actions = self._played(read_episode(self._root, self._episodes[seed]).actions)

    def _played(self, actions: Floats) -> Iterator[Floats]:
        yield from actions
        yield from itertools.repeat(self._interface.at_rest(actions[-1]) if self._interface else actions[-1])

    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> list[dict[str, float]]:
        return [dict(zip(self._schema.columns[ACTION], next(self._actions).tolist(), strict=True))]
