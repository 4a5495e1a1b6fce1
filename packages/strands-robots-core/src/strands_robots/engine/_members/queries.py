"""Reading the true state: the world, bodies, joints and contacts."""

from __future__ import annotations

from typing import Any

from strands_robots.core import checks, rotations
from strands_robots.core.robots import BASE_KEYS
from strands_robots.engine._observations import observe_state
from strands_robots.engine._world import World
from strands_robots.simulation.predicates import Base
from strands_robots.simulation.results import Result, success


def summary(world: World) -> Result:
    """See `get_state`."""
    record = world.record
    facts = {
        "sim_time": record.sim_time,
        "step_count": record.step_count,
        "timestep": record.timestep,
        "gravity": list(record.gravity),
        "terrain": record.terrain,
        "difficulty": record.terrain_difficulty,
        "num_envs": world.num_envs,
        "robots": list(record.robots),
        "objects": list(record.objects),
        "cameras": list(record.cameras),
        "solver_options": dict(world.options),
        "option_conflicts": dict(world.conflicts),
    }
    counts = f"{len(record.robots)} robots, {len(record.objects)} objects, {len(record.cameras)} cameras"
    return success(f"t = {record.sim_time:.4f} s after {record.step_count} steps; {counts}.", facts)


def body_state(world: World, body_name: str) -> Result:
    """See `get_body_state`. A site or `$tool` is a point, with no mass. An object's mass is that of all its bodies."""
    checks.name("body_name", body_name)
    state = world.state()
    body, offset = state.frame(body_name)
    built = state.built
    parts = state.layout.bodies_called(body_name, body)
    position = list(state.position_of(body_name))
    quaternion = list(state.orientation_of(body_name))
    linear, angular = state.velocity_of(body_name)
    if len(parts) > 1:
        linear = (built.mass_shares(parts) @ built.velocities()[0][0, parts]).tolist()
    facts = {
        "position": position,
        "quaternion": quaternion,
        "rotation_matrix": rotations.matrix(quaternion).tolist(),
        "linear_velocity": list(linear),
        "angular_velocity": list(angular),
        "mass": 0.0 if offset else float(built.parameter("body_mass")[parts].sum()),
        "center_of_mass": list(position) if offset else built.centre_of_bodies(parts).tolist(),
    }
    x, y, z = position
    return success(f"{body_name!r} is at ({x:.4f}, {y:.4f}, {z:.4f}).", facts)


def entity_state(world: World, name: object) -> Result:
    """See `get_robot_state`. It has the joints of a scene's furniture too, which no observation has."""
    entity = (world.entities.get(name) if isinstance(name, str) else None) or world.robot(name)
    built = world.built()
    state = built.state()
    span = built.layout.spans[entity.name]
    qpos = state.qpos[0, span.qpos].tolist()
    qvel = state.qvel[0, span.qvel].tolist()
    scalars = (joint for joint in entity.joints.values() if joint.kind == "scalar")
    joints = {joint.name: {"position": qpos[joint.qpos], "velocity": qvel[joint.qvel]} for joint in scalars}
    facts: dict[str, Any] = {"state": joints}
    if entity.base:
        observed = observe_state(built, entity)
        facts["base"] = {field: observed[key] for field, key in zip(Base._fields, BASE_KEYS, strict=True)}
    positions = ", ".join(f"{joint} = {values['position']:.4f}" for joint, values in joints.items())
    return success(f"{entity.name!r}: {positions or 'no scalar joints'}.", facts)


def bodies(world: World, robot_name: str | None) -> Result:
    """See `list_bodies`."""
    prefix = "" if robot_name is None else f"{world.robot(robot_name).name}/"
    layout = world.built().layout
    body_names = [name for name in layout.bodies if name.startswith(prefix)]
    geom_names = [name for name in layout.geoms if name.startswith(prefix)]
    site_names = [name for name in layout.sites if name.startswith(prefix)]
    facts = {"bodies": body_names, "geoms": geom_names, "sites": site_names}
    return success(f"Bodies: {', '.join(body_names)}.", facts)


def contacts(world: World) -> Result:
    """See `get_contacts`. `force` is along the normal, and `bodies1` and `bodies2` run from the leaf to the root."""
    built = world.built()
    names = built.layout.contact_names
    columns = (array.tolist() for array in built.contacts(0))
    listed = [
        {
            "geom1": names[first][0],
            "geom2": names[second][0],
            "bodies1": names[first][1].copy(),
            "bodies2": names[second][1].copy(),
            "dist": distance,
            "pos": position,
            "active": force > 0,
            "force": force,
        }
        for (first, second), position, distance, force in zip(*columns, strict=True)
    ]
    active = sum(contact["active"] for contact in listed)
    return success(f"{len(listed)} contacts, of which {active} carry force.", {"contacts": listed})
