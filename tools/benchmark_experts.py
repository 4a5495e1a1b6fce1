"""The benchmark's cases for the scripted expert, and for the engine's own calls."""

from __future__ import annotations

import math
import subprocess
import sys
from typing import Any

import mujoco
import numpy as np

from benchmark_parts import Case, replay_of, timed
from strands_robots.simulation import Robot, SimEngine, resolve_model, unwrap

ENVIRONMENTS = 32
EXPERT = {"policy_provider": "scripted", "n_episodes": ENVIRONMENTS, "num_envs": ENVIRONMENTS, "seed": 0}
CALLS = 500


def expert(robot: str = "demo_arm", bar: float = 3) -> Case:
    """The whole call counts, with the cube's staging and the copies' building."""
    sim = Robot(robot)

    def work() -> None:
        np.testing.assert_equal(unwrap(sim.evaluate_benchmark("pick_cube", **EXPERT))["n_success"], ENVIRONMENTS)

    job = f"scripted pick_cube, {ENVIRONMENTS} episodes on {robot} / bare mujoco.batch"
    return Case(job, replay_of(work), lambda: timed(work), bar, rounds=7)


def expert_panda() -> Case:
    return expert("panda")


def expert_so101() -> Case:
    return expert("so101", 7)


def expert_memory() -> Case:
    """On the SO-101, which has the largest meshes of the arms."""
    script = (
        "from strands_robots.simulation import Robot, unwrap;"
        f"unwrap(Robot('so101').evaluate_benchmark('pick_cube', **{EXPERT}));"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )

    def gigabytes() -> float:
        return int(subprocess.check_output([sys.executable, "-c", script])) * 1024 / 1e9

    return Case(
        f"peak memory of scripted pick_cube on so101, {ENVIRONMENTS} environments / 1 GB",
        lambda: 1.0,
        gigabytes,
        1,
        1,
        "MB",
    )


def standing_g1() -> tuple[SimEngine, Any, Any]:
    """Our world, and its model with data of its own, at the same start."""
    sim = Robot("g1", keyframe="stand")
    model = sim._world.built().layout.model
    data = mujoco.MjData(model)
    data.qpos = sim._world.built().state().qpos[0]
    data.ctrl = sim._world.built().controls[0]
    return sim, model, data


def contacts() -> Case:
    """After `mj_step` the contacts are those of the state before it, so the bare loop needs `mj_forward` as we do."""
    sim, model, data = standing_g1()
    wrench = np.zeros(6)

    def bare() -> None:
        for _ in range(CALLS):
            mujoco.mj_step(model, data)
            mujoco.mj_forward(model, data)
            for contact in range(data.ncon):
                mujoco.mj_contactForce(model, data, contact, wrench)

    def ours() -> None:
        for _ in range(CALLS):
            sim.step()
            found = sim.get_contacts()
        np.testing.assert_allclose([c["pos"] for c in unwrap(found)["contacts"]], data.contact.pos, atol=1e-4)

    job = "step and get_contacts, G1 / mj_step, mj_forward, mj_contactForce"
    return Case(job, lambda: timed(bare), lambda: timed(ours), math.inf)


def reset() -> Case:
    """Each reset is followed by a step, since ours leaves the forces to that."""
    sim, model, data = standing_g1()
    start = data.qpos.copy()
    controls = data.ctrl.copy()

    def bare() -> None:
        for _ in range(CALLS):
            mujoco.mj_resetData(model, data)
            data.qpos = start
            data.ctrl = controls
            mujoco.mj_step(model, data)

    def ours() -> None:
        for _ in range(CALLS):
            sim.reset()
            sim.step()
        np.testing.assert_allclose(sim._world.built().state().qpos[0], data.qpos, atol=1e-9)

    return Case("reset and step, G1 / mj_resetData and mj_step", lambda: timed(bare), lambda: timed(ours), math.inf)


def add_robot() -> Case:
    path = resolve_model("g1", prefer_scene=False)

    def bare() -> None:
        model = mujoco.MjModel.from_xml_path(path)
        mujoco.mj_step(model, mujoco.MjData(model))

    def ours() -> None:
        with Robot("g1") as sim:
            unwrap(sim.step())

    job = "a new world with the G1, and a step / compiling its file"
    return Case(job, lambda: timed(bare), lambda: timed(ours), math.inf, rounds=7)


CASES = (expert, expert_panda, expert_so101, expert_memory, contacts, reset, add_robot)
