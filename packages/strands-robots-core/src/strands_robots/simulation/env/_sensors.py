"""What the policy of an episode with `sensor_noise` or `observation_latency` gets in place of the true observation."""

from __future__ import annotations

import collections
import copy
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from strands_robots.core.errors import StateError
from strands_robots.policies import Observation
from strands_robots.simulation.env import keys
from strands_robots.simulation.env._lazy_image import LazyImage, draw_together
from strands_robots.simulation.env._lazy_observation import LazyObservation, lazy_images
from strands_robots.simulation.env._observations import ObservationSpec
from strands_robots.simulation.env._schedule import SubstepSchedule
from strands_robots.simulation.env._sensor_noise import Readings, SensorNoise
from strands_robots.simulation.env._start import EpisodeStart
from strands_robots.simulation.env._worlds import EpisodeClock

History = collections.deque[tuple[int, Observation]]
"""Observations with the physics steps after which they were made, the oldest first."""


class Sensors:
    """One episode's. With a latency, it observes that long before each control step, and keeps what it saw.

    Args:
        start: The episode's.
        clock: Likewise.
        schedule: When its control steps are.
        sense: Gives the environment's observation as it is now.
        augment: Adds the task's own keys, which are as old as the rest but get no noise.
        readings_in: Gives the keys that get noise in an observation.
    """

    def __init__(
        self,
        start: EpisodeStart,
        clock: EpisodeClock,
        schedule: SubstepSchedule,
        sense: Callable[[ObservationSpec], Observation],
        augment: Callable[[Observation], Observation],
        readings_in: Callable[[Observation], Readings],
    ) -> None:
        self._clock = clock
        self._sense = sense
        self._augment = augment
        self._readings_in = readings_in
        level = start.variations.get(keys.SENSOR_NOISE)
        self._noise = SensorNoise(level, start.generator(keys.SENSOR_NOISE).getrandbits(64)) if level else None
        self._delay = round(start.variations.get(keys.OBSERVATION_LATENCY, 0) / clock.timestep)
        """In physics steps."""
        self._histories: dict[ObservationSpec, History] = {}
        if self._delay:
            moments = (schedule.physics_steps(step) - self._delay for step in itertools.count())
            clock.call_at((moment for moment in moments if moment > 0), self._remember)

    def observe(self, spec: ObservationSpec) -> Observation:
        """Until the latency has passed, it is that of the start."""
        if not self._delay:
            return self._measure(spec)
        if spec not in self._histories:
            if self._clock.now:
                raise StateError("With an observation_latency, ask for an observation before the first step too.")
            self._histories[spec] = collections.deque([(0, self._measure(spec))])
        history = self._histories[spec]
        self._forget_stale(history)
        moment, observation = history[0]
        return copy.copy(observation) if moment else copy.deepcopy(observation)  # the start's is given many times

    def _measure(self, spec: ObservationSpec) -> Observation:
        observation = self._sense(spec)
        if self._noise:
            observation = copy.copy(observation)  # an engine's own `get_observation` may have kept it
            self._noise.disturb(observation, self._readings_in(observation), self._clock.now)
        return self._augment(observation)

    def _remember(self) -> None:
        for spec, history in self._histories.items():
            history.append((self._clock.now, self._measure(spec)))
            self._forget_stale(history)

    def _forget_stale(self, history: History) -> None:
        while len(history) > 1 and history[1][0] <= self._clock.now - self._delay:
            history.popleft()


class _Stacker:
    """The source of an image with a row for each environment, whose shot is those rows' images."""

    def draw(self, images: Sequence[LazyImage]) -> None:
        waiting = [(image, rows) for image in images if (rows := image.shot) is not None]
        draw_together(row for _, rows in waiting for row in rows)
        for image, rows in waiting:
            image.finish(np.stack([row.read() for row in rows]))

    def twin_of(self, image: LazyImage) -> LazyImage | None:
        rows = image.shot
        return None if rows is None else LazyImage(self, rows)


_STACKER = _Stacker()


def stack_observations(observations: Sequence[Observation]) -> dict[str, Any]:
    """One whose values have a row for each. It draws no image."""
    images = [lazy_images(observation) for observation in observations]
    stacked = {
        key: LazyImage(_STACKER, [own[key] for own in images])
        if key in images[0]
        else np.array([observation[key] for observation in observations])
        for key in observations[0]
    }
    return LazyObservation(stacked) if images[0] else stacked
