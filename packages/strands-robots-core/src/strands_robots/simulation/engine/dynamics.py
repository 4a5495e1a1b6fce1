"""Changing a world's physics as it runs: gravity, timestep, masses, forces and checkpoints."""

from __future__ import annotations

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.simulation.engine.lifecycle import LifecycleMembers
from strands_robots.simulation.entities import MASSES, check_gravity, check_timestep
from strands_robots.simulation.results import Result, enveloped, success


class DynamicsMembers(LifecycleMembers):
    """Gravity, the timestep and masses apply to every environment, and last through `reset`."""

    @enveloped
    def set_gravity(self, gravity: list[float] | float) -> Result:
        vector = check_gravity(gravity)
        with self._lock:
            self._require_world().set_gravity(vector)
        return success(f"Gravity is {vector} m/s^2.", {"gravity": list(vector)})

    @enveloped
    def set_timestep(self, timestep: float) -> Result:
        seconds = check_timestep(timestep)
        with self._lock:
            world = self._require_world()
            self._rollout_clock.require_idle("set_timestep")
            self._require_no_recording("set_timestep")
            world.edit("set_timestep", seconds)
            world.chosen_timestep = seconds
            world.set_models(world.models)
        return success(f"The timestep is {seconds:g} s.", {"timestep": seconds})

    @enveloped
    def set_body_properties(self, body_name: str, mass: float | None = None) -> Result:
        kilograms = checks.number("mass", checks.positive("mass", mass), *MASSES)
        with self._lock:
            world, view = self._require_world(), self._view()
            body = view.frame(checks.name("body_name", body_name)).body
            name = view.layout.lineages[body][0]
            if not view.live.model.body_mass[body]:
                raise ArgumentError(f"{name!r} has no mass, so it has no inertia to scale.")
            scales = {key: value for key, value in world.tuning.mass_scales.items() if key != name}
            world.tune(masses=world.tuning.masses | {name: kilograms}, mass_scales=scales)
        return success(f"The mass of {name!r} is {kilograms:g} kg.", {"body": name, "mass": kilograms})

    @enveloped
    def apply_force(
        self,
        body_name: str,
        force: list[float] | None = None,
        torque: list[float] | None = None,
        point: list[float] | None = None,
    ) -> Result:
        """The torque that a `point` adds is worked out now, and then stays as it is."""
        if force is None and (torque is None or point is not None):
            raise ArgumentError("apply_force needs a force, a torque or both; and a point needs a force.")
        given = {"force": force, "torque": torque, "point": point}
        push, turn, at = (checks.optional(checks.vector, label, value, 3) for label, value in given.items())
        with self._lock:
            view = self._view()
            body, live = view.frame(checks.name("body_name", body_name)).body, view.live
            if not live.model.body_dofnum[live.model.body_weldid[body]]:
                raise ArgumentError(f"{body_name!r} cannot move, so a force on it would do nothing.")
            wrench = np.array([*(push or [0, 0, 0]), *(turn or [0, 0, 0])], dtype=float)
            if at:
                wrench[3:] += np.cross(at - live.centre_of_mass(body), wrench[:3])
            live.wrenches[0, body] = wrench
            live.push_wrenches()
        return success(f"Pushing on {body_name!r}.", {"force": wrench[:3].tolist(), "torque": wrench[3:].tolist()})

    @enveloped
    def save_state(self, name: str = "default") -> Result:
        checks.new_name("name", name)
        with self._lock:
            world = self._require_world()
            snapshot, record = world.live().snapshot(), world.record
            record._checkpoints[name] = snapshot, record.sim_time, record.step_count
            return success(f"Saved the state as {name!r}.", {"name": name, "sim_time": record.sim_time})

    @enveloped
    def load_state(self, name: str = "default") -> Result:
        with self._lock:
            world = self._require_world()
            checkpoints = world.record._checkpoints
            snapshot, seconds, step_count = checkpoints[checks.choice("checkpoint", name, checkpoints)]
            self._rollout_clock.require_alone("load_state")
            if not snapshot.fits(world.live().layout):
                raise StateError(
                    f"The scene or its joint drives changed after {name!r} was saved, so it no longer fits."
                )
            world.live().restore(snapshot)
            world.set_time(seconds, step_count)
        return success(f"Loaded the state {name!r}.", {"name": name, "sim_time": seconds})
