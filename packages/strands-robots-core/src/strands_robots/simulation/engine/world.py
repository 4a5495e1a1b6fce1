"""A world's record, and the scene that is built from it when someone needs it."""

from __future__ import annotations

import dataclasses
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from strands_robots.core.errors import DivergenceError, StateError, describe_error
from strands_robots.simulation.engine.layout import Layout
from strands_robots.simulation.engine.live import Live
from strands_robots.simulation.engine.noise import Noise
from strands_robots.simulation.engine.placed import PlacedRobot
from strands_robots.simulation.engine.snapshot import Snapshot
from strands_robots.simulation.engine.tuning import Tuning
from strands_robots.simulation.engine.view import PortState
from strands_robots.simulation.engine.viewpoints import own_name
from strands_robots.simulation.models import SimCamera, SimStatus, SimWorld
from strands_robots.simulation.physics import Physics, Scene
from strands_robots.simulation.predicates.state import pick_robot

if TYPE_CHECKING:
    from strands_robots.simulation.base import SimEngine

_MOST_EDITS_NAMED = 8
_RUNNING = SimStatus.RUNNING


class Tap(Protocol):
    """Something that follows a world's steps."""

    def before_step(self, n_steps: int) -> None:
        """The controls are written, and have not acted yet."""

    def after_step(self, n_steps: int, *, diverged: bool) -> None:
        """Environment 0 has advanced, or has diverged."""


class _Before(NamedTuple):
    """What edits may change, as it was when the scene was last built."""

    record: SimWorld
    models: dict[str, PlacedRobot]
    tuning: Tuning
    timestep: float | None


class World:
    """Edits change the record and mark the scene stale. `live` rebuilds it once, keeping the state."""

    def __init__(
        self, sim: SimEngine, record: SimWorld, timestep: float | None, build: Callable[[Scene], Physics]
    ) -> None:
        self._sim, self.record, self.chosen_timestep = weakref.ref(sim), record, timestep
        self.taps: list[Tap] = []
        self._unreported: StateError | None = None
        self.tuning = Tuning()
        self.noise: Noise | None = None
        self.built: Live | None = None
        self.view: PortState | None = None
        """The built scene and the engine's view of it. Both are None while the scene is stale."""
        self._build = build
        self._live: Live | None = None
        self._edits: list[str] = []
        self.set_models({})
        self.edit("create_world")

    def robot(self, name: object) -> PlacedRobot:
        """The named robot, or for None the only one."""
        if type(name) is str and name in self.robots:
            return self.robots[name]
        return self.robots[pick_robot(name, list(self.robots))]

    def cameras_of(self, robot: PlacedRobot) -> dict[str, SimCamera]:
        """By their keys in a robot's observation: its own cameras, and all that are no other robot's."""
        found: dict[str, SimCamera] = {}
        for camera in self.record.cameras.values():
            if camera.origin_robot == robot.record.name or camera.origin_robot not in self.robots:
                taken = own_name(camera) in found or own_name(camera) in robot.model.joints
                found[camera.name if taken else own_name(camera)] = camera
        return found

    def settle(self, models: dict[str, PlacedRobot]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The solver options that the world would have with these models, and their conflicts."""
        from strands_robots.simulation.loader import settle_options

        return settle_options({name: placed.model.options for name, placed in models.items()}, self.chosen_timestep)

    def set_models(self, models: dict[str, PlacedRobot]) -> None:
        """Replace the robots and the loaded scene, and settle the solver options and the timestep."""
        self.models = models
        self.robots = {name: placed for name, placed in models.items() if not placed.is_scenery}
        self.options, self.conflicts = self.settle(models)
        self.record.robots = {name: robot.record for name, robot in self.robots.items()}
        self.record.timestep = self.options["timestep"]
        self.set_time(self.record.sim_time, self.record.step_count)

    def set_time(self, seconds: float, step_count: int) -> None:
        """Time is counted in whole steps from here, so that it gathers no rounding error."""
        self._epoch = self.record.sim_time, self.record.step_count = seconds, step_count

    def edit(self, call: str, *arguments: object) -> None:
        """Note an edit that needs a rebuild, before making it."""
        if not self._edits:
            record = dataclasses.replace(
                self.record, objects=dict(self.record.objects), cameras=dict(self.record.cameras)
            )
            self._before = _Before(record, self.models, self.tuning, self.chosen_timestep)
        self.built = self.view = None
        self._edits.append(f"{call}({', '.join(map(repr, arguments))})")

    def forget(self, entity: str) -> list[str]:
        """Drop the tuning and the cameras of a robot or an object that is going. Returns those cameras."""
        self.tuning, cameras = self.tuning.without(entity), self.record.cameras
        gone = [key for key, c in cameras.items() if entity in (c.origin_robot, c.parent_body.partition("/")[0])]
        for key in gone:
            del cameras[key]
        return gone

    def tune(self, **changes: Any) -> None:
        """Change the tuning, with no rebuild."""
        live, tuning = self.live(), dataclasses.replace(self.tuning, **changes)
        live.write_parameters(tuning.parameters(live.layout, live.physics.num_envs))
        self.tuning = tuning

    def set_gravity(self, gravity: list[float]) -> None:
        """Change it, with no rebuild."""
        live = self.live()
        live.write_parameters({"gravity": np.tile(gravity, (live.physics.num_envs, 1))})
        self.record.gravity = gravity

    def live(self) -> Live:
        """The built scene, up to date."""
        return self.built or self._rebuild()

    def live_in_passing(self) -> Live | None:
        """`live` for a viewer. If the rebuild fails, whoever made the edits is told at their next read or step."""
        try:
            return None if self._unreported else self.live()
        except StateError as error:
            self._unreported, self.built, self.view = error, None, None
            return None

    def port_state(self) -> PortState:
        """The view of the built scene."""
        if self.view is None:
            self.view = PortState(self._sim, self.live())
        return self.view

    def step(self, n_steps: int) -> None:
        """Advance every environment. Time follows environment 0."""
        record, taps = self.record, self.taps
        if taps:
            for tap in taps:
                tap.before_step(n_steps)
        diverged = (self.built or self.live()).step(n_steps)
        if 0 not in diverged:
            record.step_count += n_steps
            record.sim_time = self._epoch[0] + (record.step_count - self._epoch[1]) * record.timestep
            record.status = _RUNNING
        if taps:
            for tap in taps:
                tap.after_step(n_steps, diverged=0 in diverged)
        if diverged:
            record.status = SimStatus.ERROR
            env, cause = next(iter(diverged.items()))
            where = f" in environment {env}" if env else ""
            raise DivergenceError(
                f"The physics diverged{where} after t = {record.sim_time:.4g} s: {cause}. It keeps its last "
                "good state. Use a smaller timestep or gentler commands, or reset.",
                diverged=True,
                envs=sorted(diverged),
            )

    def reset(self, envs: list[int] | None = None) -> None:
        """Return these environments to the start; or all of them, and the clock."""
        live = self.live()
        live.restore(live.start(self.tuning.shifts), envs)
        if envs is None:
            self.set_time(0.0, 0)
            self.record.status = SimStatus.IDLE

    def close(self) -> None:
        """Release the engine's scene for good."""
        self.record.status = SimStatus.COMPLETED
        self._release()

    def _release(self) -> None:
        live = self._live
        self._live = self.built = self.view = None
        if live:
            live.physics.close()

    def _rebuild(self) -> Live:
        if self.record.status is SimStatus.COMPLETED:
            raise StateError("The world was destroyed.")
        if unreported := self._unreported:
            self._unreported, self.built = None, None if self._edits else self._live
            raise unreported
        saved, edits = self._live.snapshot() if self._live else None, self._edits
        self._release()  # first, because some engines hold one scene at a time
        try:
            return self._build_scene(saved)
        except Exception as error:
            self._roll_back(saved)
            more = len(edits) - _MOST_EDITS_NAMED
            named = ", ".join(edits[-_MOST_EDITS_NAMED:]) + (f" and {more} earlier edits" if more > 0 else "")
            message = f"The scene could not be built after {named}; that was undone. {describe_error(error)}"
            raise StateError(message, undone=edits) from error
        except BaseException:
            self._roll_back(saved)
            raise

    def _roll_back(self, saved: Snapshot | None) -> None:
        record, models, self.tuning, self.chosen_timestep = self._before
        vars(self.record).update(vars(record))
        self.set_models(models)
        self._edits = []
        self.edit("create_world")
        if saved:
            self._build_scene(saved)

    def _build_scene(self, saved: Snapshot | None) -> Live:
        from strands_robots.simulation.loader import compose

        scene = compose(self.record, [(placed.record, placed.model) for placed in self.models.values()], self.options)
        live = Live(self._build(scene), Layout(scene.model, self.models, self.record))
        live.equip(self.tuning.parameters(live.layout, live.physics.num_envs))
        start = live.start(self.tuning.shifts)
        if saved:
            start.take_over(saved)
        live.restore(start)
        self._live = self.built = live
        self._edits = []
        self.record._recompile_generation += 1
        return live
