"""Private copies of a world's scene, for episodes that run side by side."""

from __future__ import annotations

import copy
import dataclasses
import itertools
import weakref
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from strands_robots.core.errors import StateError
from strands_robots.core.rotations import Floats
from strands_robots.simulation.engine.live import Live
from strands_robots.simulation.engine.noise import Noise
from strands_robots.simulation.engine.observing import observe
from strands_robots.simulation.engine.view import PortState
from strands_robots.simulation.physics import ContactPair, Part, Physics, State, colliding_geoms
from strands_robots.simulation.predicates.api_state import BODY_FIELDS
from strands_robots.simulation.predicates.state import Bools, Side
from strands_robots.simulation.predicates.terms import Term

if TYPE_CHECKING:
    from strands_robots.simulation.engine.lifecycle import LifecycleMembers

_MOST_PAIRS = 64
"""For one condition. Each is a sensor that every physics step pays for, so more are found by listing contacts."""

Row = tuple[State, Floats]
"""One environment's state and controls."""


class _Watching(PortState):
    """While `listening`, it notes the contacts that terms ask about. After that it reads them as watched pairs."""

    listening = True

    def __init__(self, sim: Any, live: Live) -> None:
        super().__init__(weakref.ref(sim), live)
        self.pairs: list[ContactPair] = []
        self._columns: dict[tuple[Side, Side], slice] = {}

    def touching(self, first: Side, second: Side) -> Bools:
        if self.listening and (first, second) not in self._columns:
            a, b = self._parts(first), self._parts(second)
            if len(a) * len(b) <= _MOST_PAIRS and not np.any(self._geoms(first) & self._geoms(second)):
                self._columns[first, second] = slice(len(self.pairs), len(self.pairs) + len(a) * len(b))
                self.pairs += itertools.product(a, b)
        if self.listening or (first, second) not in self._columns:
            return super().touching(first, second)
        forces = self.live.to_numpy(self.live.physics.read_contact_forces())
        return np.asarray((forces[:, self._columns[first, second]] > 0).any(axis=1))

    def _parts(self, side: Side) -> list[Part]:
        model, mask, parts = self.layout.model, self._geoms(side), list[Part]()
        for body, group in itertools.groupby(colliding_geoms(model), key=model.geom_bodyid.__getitem__):
            geoms = list(group)
            whole = body and mask[geoms].all()
            parts += [Part("body", int(body))] if whole else [Part("geom", geom) for geom in geoms if mask[geom]]
        return parts


class Copies:
    """`count` copies of environment 0, with its parameters and drives. `view` is what `terms` are to read.

    The world itself still sets each episode up, so an episode starts the same whatever runs beside it.
    """

    def __init__(self, sim: LifecycleMembers, robot: str, count: int, terms: Iterable[Term] = ()) -> None:
        with sim._lock:
            self._lock, self._world = sim._lock, sim._require_world()
            self._source = source = self._world.live()
            self._parameters = dict(source.parameters)
            self.robot, self.view = self._world.robot(robot), _Watching(sim, source)
            self.cameras = self._world.cameras_of(self.robot)
            for term in terms if type(source.physics).read_contact_forces is not Physics.read_contact_forces else ():
                term.probe(self.view)
            scene = dataclasses.replace(source.physics.scene, watched=tuple(self.view.pairs))
            self.live = live = Live(sim.build_physics(scene, count), source.layout)
            self.view.live, self.view.num_envs, self.view.listening = live, count, False
            live.equip({k: np.repeat(v[:1], count, axis=0) for k, v in source.parameters.items()})
        self.span = live.layout.spans[robot]
        self._noise: dict[int, Noise] = {}
        limits = self.robot.force_limits
        self._actuators = [self.span.ctrl.start + index for index, *_ in limits]
        self._weakest, self._strongest = (np.array([limit[i] for limit in limits]) for i in (2, 3))

    def take_start(self, env: int) -> Row:
        """The world's present state, for `begin`. That environment gets the world's present noise."""
        with self._lock:
            source = self._world.live()
            if source is not self._source or any(
                v is not self._parameters.get(k) for k, v in source.parameters.items()
            ):
                raise StateError("The world was edited while episodes ran on copies of it. Pass num_envs=1 for that.")
            if self._world.noise:
                self._noise[env] = copy.copy(self._world.noise)
            return _row(source, 0)

    def begin(self, envs: Sequence[int], starts: Sequence[Row]) -> None:
        """Put each of these environments in its start."""
        _restore(self.live, envs, starts)

    def row(self, env: int) -> Row:
        """An environment's present state."""
        return _row(self.live, env)

    def hand_back(self, row: Row, physics_steps: int) -> None:
        """Leave the world as an episode ended."""
        with self._lock:
            if self._world.built is self._source:
                _restore(self._source, [0], [row])
                self._world.set_time(physics_steps * self._world.record.timestep, physics_steps)

    def observe_each(self, envs: Sequence[int], bodies: Sequence[str], *, images: bool) -> list[dict[str, Any]]:
        """The observations that a rollout in the world would get."""
        cameras, states = self.cameras if images else {}, self._bodies(bodies).items()
        return [
            observe(self.view, self.robot, cameras, self._noise.get(env), env) | {k: v[env].tolist() for k, v in states}
            for env in envs
        ]

    def observe_batch(self, envs: Any, bodies: Sequence[str], *, images: bool) -> dict[str, Any]:
        """The same as arrays, with a row for each of `envs`."""
        if self._noise or (images and self.cameras):
            each = self.observe_each(envs.tolist(), bodies, images=images)
            return {key: np.array([observation[key] for observation in each]) for key in each[0]}
        state = self.live.state()
        qpos, qvel = (np.asarray(a[envs, s].T, dtype=float) for a, s in zip(state[:2], self.span, strict=False))
        columns = {key: values.T for key, values in self.robot.observe(qpos, qvel).items()}
        return columns | {key: values[envs] for key, values in self._bodies(bodies).items()}

    def _bodies(self, bodies: Sequence[str]) -> dict[str, Floats]:
        view, states = self.view, dict[str, Floats]()
        for body in bodies:
            values = view.position(body), view.orientation(body), *view.velocity(body)
            states |= {f"body.{body}.{k}": v for k, v in zip(BODY_FIELDS, values, strict=True)}
        return states

    def saturated(self) -> Bools:
        """In which environments one of the robot's actuators is at its force limit."""
        efforts = self.live.to_numpy(self.live.physics.read_efforts())[:, self._actuators]
        return np.asarray(~((self._weakest < efforts) & (efforts < self._strongest)).all(axis=1))

    def close(self) -> None:
        """Release the copies."""
        self.live.physics.close()


def _row(live: Live, env: int) -> Row:
    return State(*(np.array(array[env], dtype=float) for array in live.state())), live.controls[env].copy()


def _restore(live: Live, envs: Sequence[int], rows: Sequence[Row]) -> None:
    states, controls = zip(*rows, strict=True)
    live.restart(envs, State(*map(np.array, zip(*states, strict=True))))
    live.controls[list(envs)] = controls
    live.push_controls()
    if live.wrenches.any():  # the restart cleared the engine's
        live.push_wrenches()
