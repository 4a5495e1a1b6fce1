"""What a `PhysicsEngine` offers to episodes: copies, parameters, shapes, a recording."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from strands_robots.core.robots import RobotDescription
from strands_robots.engine import _varied_images
from strands_robots.engine._camera_rig import take_pictures
from strands_robots.engine._camera_videos import videos_of
from strands_robots.engine._copies import WorldCopies
from strands_robots.engine._env_state import EnvState
from strands_robots.engine._members import cameras, randomization, robots
from strands_robots.engine._overlaps import find_overlaps
from strands_robots.engine._own_world import DirectWorld, OwnWorld
from strands_robots.engine._placement import require_clear, require_workspace_in_reach
from strands_robots.engine._recorder import WorldRecorder, recorder_of
from strands_robots.engine._stored_states import restore_entities, states_in_row
from strands_robots.engine._varied_dynamics import describe_dynamics
from strands_robots.engine._world import World
from strands_robots.simulation.capabilities import BATCH
from strands_robots.simulation.clock import Claim
from strands_robots.simulation.env import Dynamics, EpisodeStart, Host, LazyImage, Overlap, Scatter
from strands_robots.simulation.physics import MAX_ENVS
from strands_robots.simulation.predicates import Term
from strands_robots.simulation.simulator import Simulator

_STEPPING = ("send_action", "saturated_actuators", "get_observation", "get_body_state")
"""The members that `DirectWorld` passes by."""
_SETTING_UP = ("step", "reset", "move_object", "set_joint_positions", "apply_keyframe")
"""Those that copies pass by too."""
_BYTES_FOR_A_STATE = 1000
"""Besides its numbers."""
_STEPS_WORTH_A_BUILD = 5000
"""Listing the contacts on this many steps takes about as long as building a scene with a robot's meshes."""


class Engine(Protocol):
    """What the host uses of its `PhysicsEngine`, besides the public members."""

    _world: World | None
    _viewer: Any

    def _require_world(self) -> World: ...
    def _replaced(self, *members: str) -> str | None: ...
    def free_bytes(self) -> float: ...
    def bytes_per_copy(self, model: Any) -> float: ...
    def _stage_scene(self, scene_path: str, robot: str) -> None: ...


class EngineHost(Host):
    """`sim` and `engine` are one object."""

    shares_clock = True

    def __init__(self, sim: Simulator, engine: Engine) -> None:
        super().__init__(sim)
        self._engine = engine
        self._lock = sim._rollout_clock.lock

    @property
    def _world(self) -> World:
        return self._engine._require_world()

    @property
    def recorder(self) -> WorldRecorder | None:
        return recorder_of(self._engine._world)

    def own_world(self, robot: str, claim: Claim | None = None) -> OwnWorld:
        kind: Callable[..., OwnWorld] = OwnWorld if self._engine._replaced(*_STEPPING) else DirectWorld
        return kind(self.sim, self._world, robot, claim)

    def camera_keys(self, robot: str) -> list[str]:
        if self._engine._replaced("get_observation"):
            return super().camera_keys(robot)
        return list(self.sim.describe_robot(robot).cameras)

    def take_picture(self, camera: str, width: int, height: int, *, for_policy: bool = False) -> LazyImage:
        if self._engine._replaced("get_frame"):
            return super().take_picture(camera, width, height)
        with self._lock:
            view = cameras.view(self._world, camera, width, height)
            [image] = take_pictures(self._world, [view], moves_free_camera=for_policy)
        return image

    def why_no_copies(self) -> str | None:
        if BATCH not in self.sim.capabilities():
            return super().why_no_copies()
        if self._engine._viewer:
            return "the viewer follows one episode"
        if videos_of(self._engine._world):
            return "the cameras that are being recorded follow one episode"
        member = self._engine._replaced(*_STEPPING, *_SETTING_UP)
        return member and f"the engine has its own {member}"

    def copies_that_fit(self, kept_states: int = 0) -> int:
        """In half of what is free."""
        with self._lock:
            layout = self._world.built().layout
        sizes = layout.sizes
        state_bytes = 8 * (sizes.qpos + sizes.qvel + sizes.act + 7 * sizes.mocap + sizes.ctrl) + _BYTES_FOR_A_STATE
        each = self._engine.bytes_per_copy(layout.model) + 2 * kept_states * state_bytes
        return math.floor(min(self._engine.free_bytes() / 2 / each, MAX_ENVS))

    def copies(self, robot: str, count: int, terms: Sequence[Term]) -> WorldCopies:
        if BATCH not in self.sim.capabilities():
            super().copies(robot, count, terms)
        return WorldCopies(self._world, robot, count, terms)

    def watch_contacts(self, terms: Sequence[Term]) -> None:
        with self._lock:
            self._world.watch_contacts(terms)

    def prepare_for(self, terms: Sequence[Term], steps: int) -> None:
        with self._lock:
            if steps >= _STEPS_WORTH_A_BUILD and self._world.built().physics.prefers_watched_contacts:
                self._world.watch_contacts(terms)

    def present_parameters(self) -> Mapping[str, Any]:
        return self._world.present_parameters.of_env(0)

    def dynamics(self, robot: str) -> Dynamics:
        with self._lock:
            return describe_dynamics(self._world.built(), robot, self._world.parameters)

    def why_images_cannot_vary(self, key: str) -> str | None:
        if member := self._engine._replaced("get_frame"):
            return f"the engine has its own {member}"
        with self._lock:
            return _varied_images.why_not_drawn(self._world.built().physics, key)

    def keeping_looks(self, names: Collection[str]) -> AbstractContextManager[None]:
        return _varied_images.keeping_looks(self._world, names)

    def distractors(self, robot: RobotDescription, most: int) -> AbstractContextManager[Scatter]:
        return _varied_images.distractors(self._world, robot, most)

    def overlaps(self, robot: str, start: EpisodeStart, objects: Collection[str]) -> list[Overlap]:
        with self._lock:
            built = self._world.built()
            return find_overlaps(built, EnvState.initial(built.layout).at_start(robot, start), objects)

    def require_clear(self, robot: str, start: EpisodeStart, ignored: Collection[str], cure: str) -> None:
        with self._lock:
            layout = self._world.built().layout
            require_clear(layout.robots[robot], EnvState.initial(layout).at_start(robot, start), ignored, cure)

    def add_scene(self, scene_path: str, robot: str) -> None:
        self._engine._stage_scene(scene_path, robot)

    def move_robot(self, robot: str, position: Sequence[float] | None, orientation: Sequence[float] | None) -> None:
        with self._lock:
            put_back = robots.move_robot(self._world, robot, position, orientation)
            self.sim._benchmark_props.setdefault(("robot", robot), lambda sim: put_back(sim._require_world()))

    def mark_in_workspace(self, name: str, robot: str) -> None:
        with self._lock:
            self._world.entities[name].is_in_workspace = True
            require_workspace_in_reach(self._world, self._world.robot(robot))

    def shelve_parameters(self) -> None:
        with self._lock:
            randomization.shelve(self._world, self._props())

    def adopt_props(self) -> None:
        with self._lock:
            randomization.adopt(self._world, self._props())

    def _props(self) -> list[str]:
        return [name for kind, name in self.sim._benchmark_props if kind in ("object", "scene")]

    def restore(self, robot: str, states: Mapping[str, Any], first_row: Mapping[str, float]) -> list[str]:
        with self._lock:
            built = self._world.built()
            return restore_entities(built, states or states_in_row(built, self._world.robot(robot), first_row))
