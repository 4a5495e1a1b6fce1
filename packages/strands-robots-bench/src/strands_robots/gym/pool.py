"""The environments of a vector, spread over as few batches as give each the episode that it would have alone."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium.vector.utils import create_empty_array

from strands_robots.gym.batch import Batch, Outcome
from strands_robots.gym.setting import Options, Setting, own_instance
from strands_robots.gym.trees import put_rows
from strands_robots.simulation import BenchmarkProtocol
from strands_robots.simulation.env import EpisodeStart, SubstepSchedule, draw_together

_MOST_PHASES = 8


def count_phases(schedule: SubstepSchedule, max_steps: int) -> int | None:
    """After how many control steps their lengths repeat: 3 for the 17, 16, 17 physics steps of 30 Hz at 2 ms."""
    if schedule.make_even(max_steps):
        return 1
    lengths = [end - start for start, end in itertools.pairwise(map(schedule.physics_steps, range(max_steps + 1)))]
    return next((count for count in range(1, _MOST_PHASES + 1) if lengths[count:] == lengths[:-count]), None)


class Pool:
    """`num_envs` environments. An argument `envs` is an array of their indices, in rising order.

    Copies of one world all take the same number of physics steps. So where control steps differ in length, there is a
    batch of copies for each phase of that pattern, and an episode joins the one whose pattern is about to begin.

    Where copies cannot serve, each environment is an engine's own world, as a batch of one.
    """

    def __init__(self, options: Options, num_envs: int) -> None:
        self._options = options
        self._num_envs = num_envs
        self._steps = 0
        self._batches: dict[int, Batch] = {}
        with contextlib.ExitStack() as undo:
            self._stack = undo.enter_context(contextlib.ExitStack())
            setting = self._open_setting()
            self.setting = setting
            self._phases = count_phases(setting.schedule(), setting.task.max_steps) if setting.has_copies else None
            self._batch_of = np.zeros(num_envs, dtype=int) if self._phases else np.arange(num_envs)
            self._row_of = np.arange(num_envs) if self._phases else np.zeros(num_envs, dtype=int)
            self.first = self._batch(0)
            undo.pop_all()

    def _open_setting(self) -> Setting:
        options = self._options
        if isinstance(options.benchmark, BenchmarkProtocol):
            options = dataclasses.replace(options, benchmark=own_instance(options.benchmark))
        return self._stack.enter_context(contextlib.closing(Setting(options)))

    def _batch(self, index: int) -> Batch:
        """It is built when it is first needed."""
        if index not in self._batches:
            if self._phases:
                setting = self.setting
                env = setting.in_copies(self._num_envs)
            else:
                setting = self._open_setting() if index else self.setting
                env = setting.in_own_world()
            self._stack.callback(env.close)
            self._batches[index] = Batch(setting, env)
        return self._batches[index]

    def _split(self, envs: Any) -> Iterator[tuple[Batch, Any, Any]]:
        """Each batch that has some of them, with its rows for those, and their places in `envs`."""
        owners = self._batch_of[envs]
        for index in sorted(set(owners.tolist())):
            [places] = (owners == index).nonzero()
            yield self._batch(index), self._row_of[envs[places]], places

    def reset(self, envs: Any, seeds: Sequence[int]) -> None:
        """Begin an episode in each."""
        if len(envs) == self._num_envs:
            self._steps = 0
        if self._phases:
            self._batch_of[envs] = self._steps % self._phases
        for batch, rows, places in self._split(envs):
            batch.reset(rows, [seeds[place] for place in places])

    def start_of(self, env: int) -> EpisodeStart:
        """That of an environment's latest episode."""
        return self._batch(self._batch_of.item(env)).starts[self._row_of.item(env)]

    def step(self, envs: Any, actions: Any, outcome: Outcome) -> None:
        """Step these by their rows of `actions`, and write their rows of `outcome`. The others' episodes are over."""
        self._steps += 1
        for batch, rows, places in self._split(envs):
            chosen = envs[places]
            for whole, part in zip(outcome, batch.step(rows, actions[chosen]), strict=True):
                whole[chosen] = part

    def observe(self, envs: Any) -> Any:
        """New arrays with a row for every environment, of which those of `envs` are filled."""
        parts = [(envs[places], batch.observer.observe(rows)) for batch, rows, places in self._split(envs)]
        if len(parts) == 1 and len(envs) == self._num_envs:
            return parts[0][1]
        observations = create_empty_array(self.first.observation_space, self._num_envs, np.empty)
        for chosen, part in parts:
            put_rows(observations, chosen, part)
        return observations

    def render(self) -> tuple[Any, ...]:
        """The free camera's picture of every environment."""
        places = zip(self._batch_of.tolist(), self._row_of.tolist(), strict=True)
        pictures = [self._batch(index).take_picture(row) for index, row in places]
        draw_together(pictures)
        return tuple(picture.read() for picture in pictures)

    def close(self) -> None:
        """Release the engines."""
        self._stack.close()
