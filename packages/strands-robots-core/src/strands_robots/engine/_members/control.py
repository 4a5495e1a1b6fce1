"""Stepping, sending actions, and joint drives."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import PDGains
from strands_robots.core.rotations import Floats
from strands_robots.engine._entities import ModelEntity
from strands_robots.engine._world import World
from strands_robots.simulation.results import Result, success


def step(world: World, n_steps: int) -> Result:
    """See `step`."""
    count = checks.whole("n_steps", n_steps, 0)
    claim = world.clock.driver("step")
    world.built()
    if count:
        world.clock.advance(claim, count, world.step)
    record = world.record
    facts = {"n_steps": count, "sim_time": record.sim_time, "step_count": record.step_count}
    return success(f"Advanced {count} steps, to t = {record.sim_time:.4f} s.", facts)


def send_action(world: World, action: Any, robot_name: str | None, n_substeps: int) -> Result:
    """See `send_action`."""
    count = checks.whole("n_substeps", n_substeps)
    claim = world.clock.driver("send_action")
    built = world.built()
    applied, excess = built.write_action(world.robot(robot_name), 0, action)
    built.push_controls()
    world.clock.advance(claim, count, world.step)
    clamped, turns_out = excess or ({}, [])
    text = f"Applied the action, with {', '.join(clamped)} clamped." if clamped else "Applied the action."
    facts = {"applied": list(applied), "clamped": clamped}
    if turns_out:
        text += f" The targets of {', '.join(turns_out)} are turns out of range: they must be radians, not degrees."
        facts["turns_out_of_range"] = turns_out
    return success(text, facts)


def send_action_batch(world: World, actions: object, robot_name: str | None, n_substeps: int) -> Result:
    """See `send_action_batch`."""
    count = checks.whole("n_substeps", n_substeps)
    claim = world.clock.driver("send_action_batch")
    robot = world.robot(robot_name)
    keys = robot.actions.keys
    rows = _finite_array(actions, (world.num_envs, len(keys)))
    built = world.built()
    command = robot.actions.command(tuple(keys))
    command.write_rows(built.controls[:, built.layout.spans[robot.name].ctrl], command.clamp(rows))
    built.push_controls()
    world.clock.advance(claim, count, world.step)
    return success(f"Applied {world.num_envs} actions.", {"applied": list(keys)})


def _finite_array(actions: Any, shape: tuple[int, int]) -> Floats:
    with contextlib.suppress(TypeError, ValueError):
        rows = np.asarray(actions)
        if rows.shape == shape and rows.dtype.kind in "fiu" and np.isfinite(rows).all():
            return rows.astype(float)
    raise checks.refuse("actions", f"a {shape[0]} by {shape[1]} array of finite numbers", actions)


def saturated_actuators(world: World, robot: ModelEntity) -> list[str]:
    """See `saturated_actuators`."""
    saturated = robot.actions.saturated(world.built().efforts(robot)[0])
    return [actuator.key for index, actuator in robot.actions.actuators.items() if saturated[index]]


def set_joint_drives(world: World, gains: Mapping[str, PDGains] | None, robot_name: str | None) -> Result:
    """An actuator whose controls change their meaning starts by holding the pose, or at zero effort."""
    robot = world.robot(robot_name)
    wanted = _checked_gains(robot, gains)
    built = world.built()
    old_actuators = robot.actions.actuators
    old_gains = robot.actions.gains
    robot.actions.set_gains(wanted)
    try:
        built.push_drives()
    except ArgumentError:  # an engine that cannot drive one of these joints
        robot.actions.set_gains(old_gains)
        raise
    changed = {
        index: actuator
        for index, actuator in robot.actions.actuators.items()
        if (actuator.weights, actuator.offset) != (old_actuators[index].weights, old_actuators[index].offset)
    }
    span = built.layout.spans[robot.name]
    for controls, qpos in zip(built.controls[:, span.ctrl], built.state().qpos[:, span.qpos], strict=True):
        positions = robot.joint_positions(qpos)
        for index, actuator in changed.items():
            controls[index] = actuator.holding(positions)
    built.push_controls()
    return success(f"{len(wanted)} actuators of {robot.name!r} have joint drives.", {"driven": list(wanted)})


def _checked_gains(robot: ModelEntity, gains: object) -> dict[str, PDGains]:
    wanted = {}
    for name, drive in (checks.optional(checks.mapping, "gains", gains) or {}).items():
        actuator = robot.actions.actuator(name)
        if not isinstance(drive, PDGains):
            raise checks.refuse(f"gains[{name!r}]", "a PDGains", drive)
        if actuator.joint is None or actuator.kind == "other":
            raise ArgumentError(f"{name!r} is not a servo or a motor on one joint, so it takes no PD gains.")
        wanted[actuator.key] = drive
    return wanted
