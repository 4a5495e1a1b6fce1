"""Steps episodes whose variations act between control steps: latencies and pushes.

A step is cut wherever one of its environments has something due, so each of those is exact to a physics step.
`BuiltScene.controls` stay those that were commanded, so a recording has the policy's own actions.
"""

from __future__ import annotations

import collections
import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from strands_robots.core.rotations import Floats
from strands_robots.engine._built_scene import BuiltScene
from strands_robots.engine._load_point import LoadPoint, load_point
from strands_robots.engine._varied_forces import Pushes, compensated_weight
from strands_robots.simulation.env import EpisodeClock, EpisodeStart, keys


class _Episode(EpisodeClock):
    """What is due in one environment."""

    def __init__(self, start: EpisodeStart, timestep: float, controls: Floats, is_compensated: bool) -> None:
        values = start.variations
        self.timestep = timestep
        self.now = 0
        self.delay = round(values.get(keys.ACTION_LATENCY, 0) / timestep)
        self.controls = controls.copy()
        """Those that act on the robot now."""
        self.on_the_way: collections.deque[tuple[int, Floats]] = collections.deque()
        """Controls, with the times at which they arrive."""
        self.pushes = Pushes(start, timestep) if values.get(keys.PUSH) else None
        self.push: Floats | None = None
        self.compensated_payload = values.get(keys.PAYLOAD, 0) if is_compensated else 0
        self._next_call: float = math.inf

    def call_at(self, moments: Iterator[int], callback: Callable[[], None]) -> None:
        self._moments = moments
        self._callback = callback
        self._next_call = next(moments)

    def catch_up(self) -> float:
        """Take the controls and the push that are due. Returns the physics steps until anything more is."""
        due = self._next_call
        on_the_way = self.on_the_way
        while on_the_way and on_the_way[0][0] <= self.now:
            self.controls = on_the_way.popleft()[1]
        if on_the_way:
            due = min(due, on_the_way[0][0])
        if self.pushes:
            self.push, changes = self.pushes.force_at(self.now)
            due = min(due, changes)
        return due - self.now

    def advance(self, n_steps: int) -> None:
        self.now += n_steps
        if self.now == self._next_call:
            self._next_call = next(self._moments)
            self._callback()


class Timeline:
    """The episodes of one robot, by environment. It outlives a rebuild of the scene, so it is given that each time."""

    def __init__(self, robot: str) -> None:
        self._robot = robot
        self._episodes: dict[int, _Episode] = {}
        self._has_pushed = False
        """Whether the engine has wrenches from here."""

    def begin(self, built: BuiltScene, env: int, start: EpisodeStart) -> EpisodeClock:
        """An environment is in its start, with the controls that hold until the first action arrives."""
        model = built.layout.model
        point = self._load_point(built)
        is_compensated = bool(point and model.body_gravcomp[point.body])
        controls = built.controls[env, built.layout.spans[self._robot].ctrl]
        episode = self._episodes[env] = _Episode(start, float(model.opt.timestep), controls, is_compensated)
        return episode

    def end(self, envs: Iterable[int]) -> None:
        """Nothing more is due in these environments."""
        for env in envs:
            self._episodes.pop(env, None)

    def release(self, built: BuiltScene) -> None:
        """Leave the engine with the scene's own controls and wrenches."""
        built.push_controls()
        if self._has_pushed:
            built.push_wrenches()

    def step(self, built: BuiltScene, n_steps: int) -> dict[int, str]:
        """In place of `BuiltScene.step`."""
        episodes = self._episodes
        columns = built.layout.spans[self._robot].ctrl
        delayed = {env: episode for env, episode in episodes.items() if episode.delay}
        for env, episode in delayed.items():
            episode.on_the_way.append((episode.now + episode.delay, built.controls[env, columns].copy()))
        weights = self._weights(built)
        causes: dict[int, str] = {}
        while n_steps:
            part = int(min([n_steps, *(episode.catch_up() for episode in episodes.values())]))
            if delayed:
                controls = built.controls.copy()
                controls[list(delayed), columns] = [episode.controls for episode in delayed.values()]
                built.physics.write_controls(controls)
            self._write_wrenches(built, weights)
            causes = {**built.step(part), **causes}
            for episode in episodes.values():
                episode.advance(part)
            n_steps -= part
        return causes

    def _load_point(self, built: BuiltScene) -> LoadPoint | None:
        key = LoadPoint, self._robot
        if key not in built.cache:
            built.cache[key] = load_point(built.layout, self._robot)
        point: LoadPoint | None = built.cache[key]
        return point

    def _weights(self, built: BuiltScene) -> dict[int, Floats]:
        point = self._load_point(built)
        return {
            env: compensated_weight(built, env, point, episode.compensated_payload)
            for env, episode in self._episodes.items()
            if point and episode.compensated_payload
        }

    def _write_wrenches(self, built: BuiltScene, weights: dict[int, Floats]) -> None:
        pushes = {env: episode.push for env, episode in self._episodes.items() if episode.push is not None}
        point = self._load_point(built)
        if not (point and (pushes or weights or self._has_pushed)):
            return
        wrenches = np.array(built.wrenches)
        for env, force in pushes.items():
            wrenches[env, point.body, :3] += force
        for env, weight in weights.items():
            wrenches[env, point.body] += weight
        built.physics.write_wrenches(wrenches)
        self._has_pushed = bool(pushes or weights)
