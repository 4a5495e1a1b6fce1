"""The checks of `survey_models.py`. Each returns what is wrong, or None. They use the engine's public members only."""

from __future__ import annotations

import math
import re
import types
from typing import Any
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from strands_robots.simulation import SimEngine, result_text, unwrap

G = 9.81
REST_S = 2.0
MOST_RISE_M = 0.05
MOTION_S = 0.2
MOST_DRIFT_M = 1e-3
_SAMPLES = 40
_POSES = 3
_SCALAR_JOINTS = ("revolute", "continuous", "prismatic")


def body_states(sim: SimEngine) -> dict[str, dict[str, Any]]:
    """By the file's own names, in its order."""
    bodies = [body for body in unwrap(sim.list_bodies())["bodies"] if body != "world"]
    return {body.partition("/")[2]: unwrap(sim.get_body_state(body)) for body in bodies}


def _column(states: dict[str, dict[str, Any]], field: str) -> Any:
    return np.array([state[field] for state in states.values()])


def mass_fault(sim: SimEngine, stated: dict[str, float], notes: list[str]) -> str | None:
    """Each link has the mass that the file states. One that has none may get some, if a note says so."""
    states = body_states(sim)
    found = {link: states[link]["mass"] if link in states else 0 for link in stated}
    changed = [link for link, mass in stated.items() if not math.isclose(found[link], mass, rel_tol=1e-6)]
    weighed, unnamed = _named(notes, "with no inertia|no mass")
    wrong = [link for link in changed if stated[link]] or [link for link in changed if link not in weighed][unnamed:]
    return f"{wrong[0]} has {found[wrong[0]]:.6g} kg, and {stated[wrong[0]]:.6g} in the file" if wrong else None


def total_mass_fault(sim: SimEngine, plain: Any) -> str | None:
    """The bodies weigh what they do in plain MuJoCo."""
    found = _column(body_states(sim), "mass").sum()
    stated = plain.body_mass[1:].sum()
    return None if math.isclose(found, stated, rel_tol=1e-6) else f"{found:.6g} kg, and {stated:.6g} in the file"


def rest_fault(sim: SimEngine) -> str | None:
    """Left alone it may sag or topple. It may not gain energy, outrun a fall, or sink through the ground."""
    start = body_states(sim)
    masses = _column(start, "mass")
    if not masses.sum():
        return None
    heights = _column(start, "center_of_mass")[:, 2]
    floor = min(heights.min(), 0)
    speed_limit = 1 + 3 * math.sqrt(2 * G * (heights.max() - floor))  # a limb's tip outruns its centre
    steps = max(round(REST_S / _SAMPLES / sim.physics_timestep()), 1)
    for _ in range(_SAMPLES):
        if (result := sim.step(steps))["status"] != "success":
            return result_text(result)
        states = body_states(sim)
        centres = _column(states, "center_of_mass")
        speeds = np.linalg.norm(_column(states, "linear_velocity"), axis=1)
        rise = np.average(centres[:, 2] - heights + speeds**2 / (2 * G), weights=masses)
        if rise > MOST_RISE_M:
            return f"it gains the energy of a {rise:.2f} m rise"
        if speeds.max() > speed_limit:
            return f"{list(states)[speeds.argmax()]} reaches {speeds.max():.1f} m/s"
    sunk = floor - np.average(centres[:, 2], weights=masses)
    return f"it is {sunk:.1f} m under the ground" if sunk > 1 else None


def motion_fault(sim: SimEngine, plain: Any) -> str | None:
    """From the file's own start, with every control at zero or its nearer bound, the bodies go the same way."""
    data = mujoco.MjData(plain)
    for robot in sim.list_robots():
        idle = {key: float(np.clip(0, *bounds)) for key, bounds in sim.actuator_ranges(robot).items()}
        if idle:
            unwrap(sim.send_action(idle, robot, n_substeps=1))
    steps = max(round(MOTION_S / plain.opt.timestep), 1)
    unwrap(sim.step(steps))
    mujoco.mj_step(plain, data, round(unwrap(sim.get_state())["sim_time"] / plain.opt.timestep))
    mujoco.mj_kinematics(plain, data)
    states = body_states(sim)
    if len(states) != plain.nbody - 1:
        return f"{len(states)} bodies, and {plain.nbody - 1} in plain MuJoCo"
    drifts = np.linalg.norm(_column(states, "center_of_mass").reshape(-1, 3) - data.xipos[1:], axis=1)
    if drifts.max(initial=0) > MOST_DRIFT_M:
        return f"{list(states)[drifts.argmax()]} is {drifts.max() * 1000:.0f} mm off after {MOTION_S} s"
    return None


def mechanism_fault(
    sim: SimEngine, name: str, robot: Element, plain: Any, impossible: set[str], notes: list[str]
) -> str | None:
    """A URDF has MuJoCo's joints, inertias and kinematics. Its motion is its servos', of which MuJoCo adds none."""
    models: list[Any] = []
    sim.bind_policy_sim_context(types.SimpleNamespace(set_sim_context=lambda model, _: models.append(model)), name)
    joints = [joint for joint in robot.findall("joint") if joint.get("type") in _SCALAR_JOINTS]
    unlimited, _ = _named(notes, "limits|locked")
    faults = [_joint_fault(joint, models[0], name, plain, unlimited) for joint in joints]
    repaired, unnamed = _named(notes, "inertias became|no inertia|no mass")
    changed = [
        body.name
        for body in map(plain.body, range(1, plain.nbody))
        if body.name not in impossible | repaired
        and body.mass[0] > 1e-11
        and not _are_close(_tensor(models[0].body(f"{name}/{body.name}")), _tensor(body))
    ]
    if len(changed) > unnamed:
        faults.append(f"{changed[-1]} has another inertia")
    faults.append(_kinematics_fault(sim, name, [joint.attrib["name"] for joint in joints], plain))
    return next(filter(None, faults), None)


def _named(notes: list[str], subject: str) -> tuple[set[str], int]:
    """The links or joints that the notes on a subject list, and how many more they count."""
    names = set[str]()
    unnamed = 0
    for note in notes:
        if found := re.fullmatch(rf"[^:]*(?:{subject})[^:]*: (.*?)(?: and (\d+) more)?\.", note):
            names.update(found[1].split(", "))
            unnamed += int(found[2] or 0)
    return names, unnamed


def _joint_fault(joint: Element, model: Any, name: str, plain: Any, noted: set[str]) -> str | None:
    theirs = plain.joint(joint.attrib["name"])
    ours = model.joint(f"{name}/{theirs.name}")
    fields = ["damping", "frictionloss"]
    # MuJoCo limits a continuous joint, and frees one that gives a single bound; the format says otherwise.
    if joint.get("type") != "continuous" and theirs.limited[0] and theirs.name not in noted:
        fields += ["limited", "range"] if np.abs(theirs.range).max() < 1e6 else []
    for field in fields:
        if not np.allclose(getattr(ours, field), getattr(theirs, field)):
            return f"{theirs.name} has {field} {getattr(ours, field)}, and {getattr(theirs, field)} in plain MuJoCo"
    return None


def _tensor(body: Any) -> Any:
    axes = np.zeros(9)
    mujoco.mju_quat2Mat(axes, body.iquat)
    return axes.reshape(3, 3) * body.inertia @ axes.reshape(3, 3).T


def _are_close(first: Any, second: Any) -> bool:
    """MuJoCo finds a small tensor's principal axes only roughly."""
    return bool(np.abs(first - second).max() <= 1e-3 * np.abs(second).max() + 1e-11)


def _kinematics_fault(sim: SimEngine, name: str, joints: list[str], plain: Any) -> str | None:
    """At random poses, each link and its centre of mass are at the same place, as seen from the first link."""
    generator = np.random.default_rng(0)
    limits = sim.describe_robot(name).joint_limits
    data = mujoco.MjData(plain)
    for _ in range(_POSES):
        if pose := {joint: generator.uniform(*np.clip(limits.get(joint, (-1, 1)), -10, 10)) for joint in joints}:
            unwrap(sim.set_joint_positions(pose, name))
        observation = sim.get_observation(name, skip_images=True)
        for joint in joints:
            data.joint(joint).qpos = observation[joint]
        mujoco.mj_kinematics(plain, data)
        states = body_states(sim)
        first = next(iter(states))
        turn = data.body(first).xmat.reshape(3, 3) @ np.transpose(states[first]["rotation_matrix"])
        shift = data.body(first).xpos - turn @ states[first]["position"]
        for link, state in states.items():
            theirs = data.body(link)
            errors = [turn @ state["position"] + shift - theirs.xpos]
            errors.append(np.ravel(turn @ state["rotation_matrix"]) - theirs.xmat)
            if plain.body(link).mass[0] > 1e-11:
                errors.append(turn @ state["center_of_mass"] + shift - theirs.xipos)
            if (error := np.abs(np.concatenate(errors)).max()) > 1e-5:
                return f"{link} is off by {error:.2g}"
    return None
