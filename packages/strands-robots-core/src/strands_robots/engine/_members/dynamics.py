"""Changing a world's physics as it runs: gravity, timestep, masses, forces and checkpoints."""

from __future__ import annotations

import dataclasses

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.engine._parameters import Parameters
from strands_robots.engine._recorder import require_no_recording
from strands_robots.engine._world import World
from strands_robots.simulation.entities import MASSES, check_gravity, check_timestep
from strands_robots.simulation.results import Result, success


def set_gravity(world: World, gravity: object) -> Result:
    """See `set_gravity`."""
    vector = check_gravity(gravity)
    world.set_gravity(vector)
    return success(f"Gravity is {vector} m/s^2.", {"gravity": list(vector)})


def set_timestep(world: World, timestep: object) -> Result:
    """See `set_timestep`."""
    seconds = check_timestep(timestep)
    world.clock.require_idle("set_timestep")
    require_no_recording(world, "set_timestep")
    world.edit("set_timestep", seconds)
    world.chosen_timestep = seconds
    world.settle()
    return success(f"The timestep is {seconds:g} s.", {"timestep": seconds})


def set_mass(world: World, body_name: object, mass: object) -> Result:
    """See `set_body_properties`. It applies to every environment, and ends the body's random draws."""
    kilograms = checks.number("mass", checks.positive("mass", mass), *MASSES)
    state = world.state()
    layout = state.layout
    body = state.frame(checks.name("body_name", body_name)).body
    name = layout.lineages[body][0]
    nominal = layout.nominal("body_mass")
    parts = {layout.lineages[part][0]: nominal[part] for part in layout.bodies_called(name, body) if nominal[part]}
    if not parts:
        raise ArgumentError(f"{name!r} has no mass, so it has no inertia to scale.")
    total = sum(parts.values())
    shares = {part: np.full(world.num_envs, kilograms * (own / total)) for part, own in parts.items()}

    def with_mass(parameters: Parameters) -> Parameters:
        scales = {other: scale for other, scale in parameters.mass_scales.items() if other not in shares}
        return dataclasses.replace(parameters, masses={**parameters.masses, **shares}, mass_scales=scales)

    world.change_parameters(with_mass)
    return success(f"The mass of {name!r} is {kilograms:g} kg.", {"body": name, "mass": kilograms})


def apply_force(world: World, body_name: object, force: object, torque: object, point: object) -> Result:
    """See `apply_force`."""
    if force is None and (torque is None or point is not None):
        raise ArgumentError("apply_force needs a force, a torque or both; and a point needs a force.")
    wrench = np.zeros(6)
    wrench[:3] = checks.optional(checks.vector, "force", force, 3) or 0.0
    wrench[3:] = checks.optional(checks.vector, "torque", torque, 3) or 0.0
    place = checks.optional(checks.vector, "point", point, 3)
    state = world.state()
    name = checks.name("body_name", body_name)
    body, offset = state.frame(name)
    if not state.layout.can_move(body):
        raise ArgumentError(f"{body_name!r} cannot move, so a force on it would do nothing.")
    if place is None and offset:
        place = list(state.position_of(name))
    elif place is None and len(parts := state.layout.bodies_called(name, body)) > 1:
        place = state.built.centre_of_bodies(parts).tolist()
    if place:
        wrench[3:] += np.cross(place - state.built.centre_of_mass(body), wrench[:3])
    state.built.wrenches[0, body] = wrench
    state.built.push_wrenches()
    return success(f"Pushing on {body_name!r}.", {"force": wrench[:3].tolist(), "torque": wrench[3:].tolist()})


def save_state(world: World, name: str) -> Result:
    """See `save_state`."""
    checks.new_name("name", name)
    snapshot = world.built().snapshot()
    record = world.record
    record._checkpoints[name] = snapshot, record.sim_time, record.step_count
    return success(f"Saved the state as {name!r}.", {"name": name, "sim_time": record.sim_time})


def load_state(world: World, name: str) -> Result:
    """See `load_state`."""
    checkpoints = world.record._checkpoints
    snapshot, seconds, step_count = checkpoints[checks.choice("checkpoint", name, checkpoints)]
    world.clock.require_alone("load_state")
    built = world.built()
    if not snapshot.fits(built.layout):
        raise StateError(f"The scene or its joint drives changed after {name!r} was saved, so it no longer fits.")
    built.restore(snapshot)
    world.set_time(seconds, step_count)
    return success(f"Loaded the state {name!r}.", {"name": name, "sim_time": seconds})
