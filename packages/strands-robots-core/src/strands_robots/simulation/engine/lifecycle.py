"""Creating, stepping, resetting and destroying a world."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import weakref
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.simulation.base import SimEngine
from strands_robots.simulation.capabilities import TERRAIN, CapabilityNotSupported
from strands_robots.simulation.engine.placed import PlacedRobot
from strands_robots.simulation.engine.recorder import Recorder
from strands_robots.simulation.engine.view import PortState
from strands_robots.simulation.engine.watching import Watch
from strands_robots.simulation.engine.world import World
from strands_robots.simulation.entities import check_timestep, make_world
from strands_robots.simulation.models import SimRobot, SimWorld
from strands_robots.simulation.physics import MAX_ENVS, Physics, Scene
from strands_robots.simulation.predicates.state import pick_robot
from strands_robots.simulation.results import Result, enveloped, result_text, success

logger = logging.getLogger(__name__)

T = TypeVar("T")


class LifecycleMembers(SimEngine):
    """The base of the other groups of members: it owns the lock and the world."""

    _SHARES_CLOCK = True
    _recorder: Recorder | None = None

    def __init__(
        self,
        *,
        timestep: float | None = None,
        num_envs: int = 1,
        render_quality: str = "fast",
        tool_name: str = "sim",
        headless: bool = True,
        foxglove: bool | Mapping[str, Any] = False,
    ) -> None:
        """`timestep` is the default of `create_world`. No backend opens a window, so `headless` must be True."""
        self.num_envs = checks.integer("num_envs", num_envs, 1, MAX_ENVS)
        self.render_quality = checks.choice("render_quality", render_quality, ("fast", "high"))
        self.tool_name = checks.name("tool_name", tool_name)
        if not checks.flag("headless", headless):
            raise ArgumentError("headless=False is not available: there is no window. Use render or a video.")
        self._timestep = None if timestep is None else check_timestep(timestep)
        self._lock = self._rollout_clock.lock
        self._world: World | None = None
        self._watch = None if foxglove is False else Watch(foxglove, self._lock)
        self._init_complete = True

    @property
    def foxglove_url(self) -> str | None:
        return self._watch.viewer.url if self._watch else None

    @property
    def foxglove_link(self) -> str | None:
        return self._watch.viewer.link if self._watch else None

    @abstractmethod
    def build_physics(self, scene: Scene, num_envs: int) -> Physics:
        """Build `num_envs` copies of a scene in the engine."""

    def check_model(self, model: Any) -> None:
        """Raise `ArgumentError` if the engine cannot simulate a robot's `MjModel`, so that `add_robot` refuses it."""

    def _require_capability(self, capability: str, member: str, *, wanted: bool) -> None:
        if wanted and capability not in self.capabilities():
            raise CapabilityNotSupported(capability, member)

    def _open_world(self, record: SimWorld, timestep: float | None) -> None:
        engine = weakref.proxy(self)  # no cycle, so an engine that is dropped is cleaned up at once
        shadows = self.render_quality == "high"
        self._world = World(
            self,
            record,
            timestep,
            lambda scene: engine.build_physics(dataclasses.replace(scene, shadows=shadows), engine.num_envs),
        )
        if self._watch:
            self._watch.world = self._world
            self._world.taps += [self._watch] * self._watch.viewer.follows_steps

    def _tell_viewer(self) -> None:
        if self._watch and self._world:
            self._watch.viewer.offer(list(self._world.robots), list(self._world.record.cameras))

    def _replaced(self, *members: str) -> str | None:
        """The first of these that a subclass or a patch has replaced, so that no shortcut may pass it by."""
        ours = next(base for base in type(self).__mro__ if base.__module__ == __package__)
        return next((m for m in members if getattr(getattr(self, m), "__func__", None) is not getattr(ours, m)), None)

    def _require_world(self) -> World:
        if self._world is None:
            raise StateError("There is no world. Call create_world first.")
        return self._world

    def _named_robot(self, robot_name: str) -> PlacedRobot:
        """For members that raise: with no world, the name is as wrong as any other."""
        world = self._world
        robots = world.robots if world else {}
        return robots[pick_robot(checks.name("robot_name", robot_name), list(robots))]

    def _view(self) -> PortState:
        return self._require_world().port_state()

    def _read_port_state(self, reader: Callable[[PortState], T]) -> T:
        with self._lock:
            return reader((self._world and self._world.view) or self._view())

    def _robot_record(self, robot_name: str) -> SimRobot:
        return self._require_world().robot(robot_name).record

    @property
    def world(self) -> SimWorld | None:
        """The world's record, to read and not to change."""
        world = self._world
        return world.record if world else None

    @property
    def sim_time(self) -> float | None:
        """Simulated seconds since the last reset."""
        record = self.world
        return record.sim_time if record else None

    def physics_timestep(self) -> float | None:
        record = self.world
        return record.timestep if record else self._timestep

    @enveloped
    def create_world(
        self,
        timestep: float | None = None,
        gravity: list[float] | float | None = None,
        ground_plane: bool = True,
        terrain: str | None = None,
        difficulty: float = 1.0,
    ) -> Result:
        """With no `timestep` here or in the constructor, the robots' own is used, or else 2 ms."""
        chosen = self._timestep if timestep is None else check_timestep(timestep)
        record = make_world(chosen, gravity, ground_plane, terrain, difficulty)
        self._require_capability(TERRAIN, "create_world", wanted=record.terrain is not None)
        with self._lock:
            if self._world:
                raise StateError("A world exists already. Call destroy first, or reset to start it over.")
            self._open_world(record, chosen)
        return success("Created a world.", {"timestep": record.timestep, "gravity": list(record.gravity)})

    @enveloped
    def destroy(self) -> Result:
        """An open recording is stopped first, so that its frames are kept."""
        with self._lock:
            world, self._world = self._world, None
            if world is None:
                return success("There was no world to destroy.")
            if self._watch:
                self._watch.world = None
            self._rollout_clock.abort(StateError("The world was destroyed."))
            self._benchmark_props.clear()
            with contextlib.closing(world):
                self._close_recording()
        return success("Destroyed the world.")

    def _close_recording(self) -> None:
        recorder, self._recorder = self._recorder, None
        if recorder:
            recorder.close()

    def _require_no_recording(self, call: str) -> None:
        if self._recorder:
            raise StateError(f"{call} is refused while a recording is open. Call stop_recording first.")

    def cleanup(self) -> None:
        if (result := self.destroy())["status"] != "success":
            logger.error("%s", result_text(result))
        self._join_workers()
        watch, self._watch = self._watch, None
        if watch:
            watch.viewer.close()

    @enveloped
    def reset(self) -> Result:
        with self._lock:
            world = self._require_world()
            self._rollout_clock.require_alone("reset")
            if self._recorder and self._recorder.rows:
                self._recorder.save()
            world.reset()
        return success("Reset the world.")

    @enveloped
    def step(self, n_steps: int = 1) -> Result:
        count = checks.whole("n_steps", n_steps, 0)
        with self._lock:
            world = self._require_world()
            claim = self._rollout_clock.driver("step")
            world.live()
            if count:
                self._rollout_clock.advance(claim, count, world.step)
            facts = {"n_steps": count, "sim_time": world.record.sim_time, "step_count": world.record.step_count}
        return success(f"Advanced {count} steps, to t = {facts['sim_time']:.4f} s.", facts)

    @enveloped
    def get_state(self) -> Result:
        with self._lock:
            world = self._require_world()
            record = world.record
            facts = {
                "sim_time": record.sim_time,
                "step_count": record.step_count,
                "timestep": record.timestep,
                "gravity": list(record.gravity),
                "terrain": record.terrain,
                "difficulty": record.terrain_difficulty,
                "num_envs": self.num_envs,
                "robots": list(record.robots),
                "objects": list(record.objects),
                "cameras": list(record.cameras),
                "solver_options": dict(world.options),
                "option_conflicts": dict(world.conflicts),
            }
            counts = f"{len(record.robots)} robots, {len(record.objects)} objects, {len(record.cameras)} cameras"
            return success(f"t = {record.sim_time:.4f} s after {record.step_count} steps; {counts}.", facts)

    def _require_free_name(self, name: str) -> None:
        world = self._require_world()
        if name in world.models or name in world.record.objects:
            kind = "An object" if name in world.record.objects else "A robot" if name in world.robots else "A scene"
            raise ArgumentError(f"{kind} named {name!r} exists already. Remove it, or choose another name.")
