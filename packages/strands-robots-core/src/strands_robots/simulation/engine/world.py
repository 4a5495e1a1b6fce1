"""A world's record, and the scene that is built from it when someone needs it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from strands_robots.core.errors import DivergenceError, StateError, describe_error
from strands_robots.core.rotations import Floats
from strands_robots.simulation.engine.layout import Layout
from strands_robots.simulation.engine.live import Live
from strands_robots.simulation.engine.placed import PlacedRobot
from strands_robots.simulation.engine.view import PortState
from strands_robots.simulation.models import SimCamera, SimStatus, SimWorld
from strands_robots.simulation.physics import Physics, Scene, State
from strands_robots.simulation.predicates.state import pick_robot

_MOST_EDITS_NAMED = 8
_RUNNING = SimStatus.RUNNING


class _Saved(NamedTuple):
    layout: Layout
    state: State
    controls: Floats


class World:
    """Edits change the record and mark the scene stale. `live` rebuilds it once, keeping the state."""

    def __init__(self, record: SimWorld, timestep: float | None, build: Callable[[Scene], Physics]) -> None:
        self.record = record
        self.robots: dict[str, PlacedRobot] = {}
        self.options: dict[str, Any] = {}
        self.conflicts: dict[str, Any] = {}
        self.built: Live | None = None
        self.view: PortState | None = None
        """The built scene and the engine's view of it. Both are None while the scene is stale."""
        self._chosen_timestep, self._build = timestep, build
        self._live: Live | None = None
        self._edits: list[str] = ["create_world"]
        self._cameras_before: dict[str, SimCamera] = {}
        self._epoch = (0.0, 0)
        self.settle_options()

    def robot(self, name: object) -> PlacedRobot:
        """The named robot, or for None the only one."""
        if type(name) is str and name in self.robots:
            return self.robots[name]
        return self.robots[pick_robot(name, list(self.robots))]

    def timestep_with(self, robots: dict[str, PlacedRobot]) -> float:
        """The timestep that the world would have with these robots."""
        return float(self._settled(robots)[0]["timestep"])

    def _settled(self, robots: dict[str, PlacedRobot]) -> tuple[dict[str, Any], dict[str, Any]]:
        from strands_robots.simulation.loader import settle_options

        return settle_options({name: robot.model.options for name, robot in robots.items()}, self._chosen_timestep)

    def settle_options(self) -> None:
        """Work out the solver options and the timestep, after the robots changed."""
        self.options, self.conflicts = self._settled(self.robots)
        self.record.robots = {name: robot.record for name, robot in self.robots.items()}
        self.record.timestep = self.options["timestep"]
        self._epoch = (self.record.sim_time, self.record.step_count)

    def edit(self, call: str, name: str) -> None:
        """Note an edit that needs a rebuild, before making it."""
        if not self._edits:
            self._cameras_before = dict(self.record.cameras)
        self.built = self.view = None
        self._edits.append(f"{call}({name!r})")

    def live(self) -> Live:
        """The built scene, up to date."""
        return self.built or self._rebuild()

    def step(self, n_steps: int) -> None:
        """Advance every environment. Time follows environment 0."""
        record = self.record
        diverged = (self.built or self.live()).step(n_steps)
        if 0 not in diverged:
            record.step_count += n_steps
            record.sim_time = self._epoch[0] + (record.step_count - self._epoch[1]) * record.timestep
            record.status = _RUNNING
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

    def reset(self) -> None:
        """Return every environment and the clock to the start."""
        self.live().reset()
        self.record.sim_time, self.record.step_count, self.record.status = 0.0, 0, SimStatus.IDLE
        self._epoch = (0.0, 0)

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
        old, edits = self._live, self._edits
        saved = _Saved(old.layout, old.copy_state(), old.controls) if old else None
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

    def _roll_back(self, saved: _Saved | None) -> None:
        self.robots = dict(saved.layout.robots) if saved else {}
        self.record.objects = dict(saved.layout.objects) if saved else {}
        self.record.cameras = self._cameras_before
        self.settle_options()
        self._edits = ["create_world"]
        if saved:
            self._build_scene(saved)

    def _build_scene(self, saved: _Saved | None) -> Live:
        from strands_robots.simulation.loader import compose

        scene = compose(self.record, {name: robot.model for name, robot in self.robots.items()}, self.options)
        live = Live(self._build(scene), Layout(scene.model, self.robots, self.record.objects))
        state, live.controls[:] = live.start_state()
        if saved:
            _carry_over(saved, live, state)
        live.write_state(state)
        if any(robot.gains for robot in self.robots.values()):
            live.push_drives()
        live.push_controls()
        self._live = self.built = live
        self._edits = []
        self.record._recompile_generation += 1
        return live


def _carry_over(saved: _Saved, live: Live, state: State) -> None:
    """Copy the state and the controls of every entity that was there before."""
    for name, span in live.layout.spans.items():
        if saved.layout.entity(name) is live.layout.entity(name):
            before = saved.layout.spans[name]
            for new, old, to, at in zip(
                (*state, live.controls), (*saved.state, saved.controls), span, before, strict=False
            ):
                if to.stop > to.start:
                    new[:, to] = old[:, at]
