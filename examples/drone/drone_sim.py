"""Point-mass drones: a backend with no joints, objects or renderer, written straight on `SimEngine`."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError, StrandsRobotsError, unknown_name
from strands_robots.simulation import ManipulationOptional, Result, SimEngine, SimRobot, SimWorld
from strands_robots.simulation.capabilities import CORE_CAPABILITIES, POLICY_ROLLOUT
from strands_robots.simulation.entities import make_world, pick_robot, place, turn
from strands_robots.simulation.results import enveloped, success

logger = logging.getLogger(__name__)

KEYS = ("thrust_x", "thrust_y", "thrust_z")
MASS = 1.0  # kg
MAX_THRUST = 30.0  # N, along each of the world's axes


@dataclass
class Drone:
    """It starts at rest, and never turns."""

    record: SimRobot
    position: Any
    velocity: Any = field(default_factory=lambda: np.zeros(3))
    thrust: Any = field(default_factory=lambda: np.zeros(3))


class DroneEngine(ManipulationOptional, SimEngine):
    """`@enveloped` turns the exceptions that the checks raise into error results."""

    CAPABILITIES = CORE_CAPABILITIES | {POLICY_ROLLOUT}
    CONFORMANCE_ROBOT = "drone"

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._world: SimWorld | None = None
        self._drones: dict[str, Drone] = {}
        self._init_complete = True

    def _require_world(self) -> SimWorld:
        if self._world is None:
            raise StateError("There is no world. Call create_world first.")
        return self._world

    def _drone(self, name: str | None) -> Drone:
        self._require_world()
        return self._drones[pick_robot(name, list(self._drones))]

    @enveloped
    def create_world(
        self,
        timestep: float | None = None,
        gravity: list[float] | None = None,
        ground_plane: bool = True,
        terrain: str | None = None,
        difficulty: float = 1.0,
    ) -> Result:
        world = make_world(timestep, gravity, ground_plane, terrain, difficulty)
        if world.terrain:
            raise ArgumentError("Drones fly over flat ground only.")
        with self._lock:
            self._world = world
            self._drones = {}
        return success("Created a world.")

    def destroy(self) -> Result:
        with self._lock:
            self._world = None
            self._drones = {}
        return success("Destroyed the world.")

    def cleanup(self) -> None:
        self.destroy()

    @enveloped
    def reset(self) -> Result:
        with self._lock:
            self._require_world().step_count = 0
            self._drones = {name: Drone(d.record, np.array(d.record.position)) for name, d in self._drones.items()}
        return success("Reset the world.")

    @enveloped
    def step(self, n_steps: int = 1) -> Result:
        count = checks.whole("n_steps", n_steps, 0)
        world = self._require_world()
        for done in range(0, count, self._STEPS_PER_BATCH):
            with self._lock:
                if self._world is not world:
                    raise StateError(f"The world was destroyed after {done} of {count} steps.")
                self._integrate(world, min(self._STEPS_PER_BATCH, count - done))
            time.sleep(0)  # lets another thread take the lock
        return success(f"Advanced {count} steps.")

    def _integrate(self, world: SimWorld, count: int) -> None:
        for drone in self._drones.values():
            for _ in range(count):
                drone.velocity += world.timestep * (drone.thrust / MASS + world.gravity)
                drone.position += world.timestep * drone.velocity
                if world.ground_plane and drone.position[2] < 0:
                    drone.position[2] = 0
                    drone.velocity[:] = 0
        world.step_count += count

    @enveloped
    def get_state(self) -> Result:
        with self._lock:
            world = self._require_world()
            clock = {"sim_time": world.step_count * world.timestep, "step_count": world.step_count}
            held = {"robots": list(self._drones), "objects": [], "cameras": []}
        return success(f"t = {clock['sim_time']:.3f} s.", {**clock, "timestep": world.timestep, **held})

    def physics_timestep(self) -> float | None:
        world = self._world
        return world.timestep if world else None

    @enveloped
    def add_robot(
        self,
        name: str,
        urdf_path: str | None = None,
        data_config: str | None = None,
        position: list[float] | None = None,
        orientation: list[float] | None = None,
        keyframe: str | int | None = None,
    ) -> Result:
        record = SimRobot(
            checks.new_name("name", name), "", place("position", position), turn("orientation", orientation)
        )
        checks.choice("robot model", urdf_path or data_config or name, ["drone"])
        if keyframe is not None:
            raise unknown_name("keyframe", keyframe, [])
        with self._lock:
            self._require_world()
            if name in self._drones:
                raise ArgumentError(f"A robot named {name!r} exists already.")
            self._drones[name] = Drone(record, np.array(record.position))
        return success(f"Added the drone {name!r}.")

    @enveloped
    def remove_robot(self, name: str) -> Result:
        with self._lock:
            del self._drones[self._drone(checks.name("name", name)).record.name]
        return success(f"Removed the drone {name!r}.")

    def list_robots(self) -> list[str]:
        with self._lock:
            return list(self._drones)

    def robot_action_keys(self, robot_name: str) -> list[str]:
        return list(self.actuator_ranges(robot_name))

    def actuator_ranges(self, robot_name: str) -> dict[str, tuple[float, float]]:
        pick_robot(robot_name, self.list_robots())
        return dict.fromkeys(KEYS, (-MAX_THRUST, MAX_THRUST))

    def get_observation(self, robot_name: str | None = None, *, skip_images: bool = False) -> dict[str, Any]:
        with self._lock:
            try:
                drone = self._drone(robot_name)
            except StrandsRobotsError as error:
                logger.warning("No observation. %s", error)
                return {}
            return {
                "base_pos": drone.position.tolist(),
                "base_quat": list(drone.record.orientation),
                "base_lin_vel": drone.velocity.tolist(),
                "base_ang_vel": [0.0, 0.0, 0.0],
            }

    @enveloped
    def send_action(
        self, action: dict[str, Any] | Sequence[float], robot_name: str | None = None, n_substeps: int = 1
    ) -> Result:
        count = checks.whole("n_substeps", n_substeps)
        if not isinstance(action, Mapping):
            action = dict(zip(KEYS, checks.vector("action", action, len(KEYS)), strict=True))
        if wrong := [key for key in action if key not in KEYS]:
            raise ArgumentError(str(unknown_name("action key", wrong[0], KEYS)), unresolved_keys=wrong, applied=[])
        thrusts = {key: checks.number(key, value) for key, value in action.items()}
        with self._lock:
            drone = self._drone(robot_name)
            for key, thrust in thrusts.items():
                drone.thrust[KEYS.index(key)] = np.clip(thrust, -MAX_THRUST, MAX_THRUST)
        stepped = self.step(count)
        return success("Applied the action.", {"applied": list(thrusts)}) if stepped["status"] == "success" else stepped
