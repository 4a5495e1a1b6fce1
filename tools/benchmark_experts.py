"""The benchmark's cases for the scripted expert, and for the engine's own calls."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
from mujoco.batch import Batch

from benchmark_parts import Case, Timed, timed
from strands_robots.backends.mujoco import MuJoCoPhysics
from strands_robots.core.machine import usable_cores
from strands_robots.simulation import Robot, unwrap

ENVIRONMENTS = 32


def replay_of(work: Callable[[], object]) -> Timed:
    """Bare `mujoco.batch` through the steps that `work` takes. An environment whose episode is over takes no more."""
    step = MuJoCoPhysics.step
    starts = []
    steps = []
    ends = []

    def note(physics: MuJoCoPhysics, n_steps: int) -> Any:
        if not starts:
            starts.extend([physics.scene.model, physics._batch.state.copy()])
        steps.append((physics._awake, physics._controls.copy(), n_steps))
        diverged = step(physics, n_steps)
        ends[:] = [physics.read_state().qpos.copy()]
        return diverged

    with mock.patch.object(MuJoCoPhysics, "step", note):
        work()
    model, start = starts
    batch = Batch(model, len(start), usable_cores(), persistent=True)
    ctrl = batch.ctrl

    def loop() -> None:
        for running, controls, substeps in steps:
            ctrl[:] = controls
            batch.step(running, substeps)

    def bare() -> float:
        batch.reset()
        batch.state[:] = start
        seconds = timed(loop)
        np.testing.assert_allclose(batch.qpos, ends[0], atol=1e-6, err_msg="the two did different physics")
        return seconds

    return bare


def expert(robot: str = "demo_arm", bar: float = 3) -> Case:
    """The whole call counts, with the cube's staging and the copies' building."""
    sim = Robot(robot)
    options = {"policy_provider": "scripted", "n_episodes": ENVIRONMENTS, "num_envs": ENVIRONMENTS, "seed": 0}

    def work() -> None:
        np.testing.assert_equal(unwrap(sim.evaluate_benchmark("pick_cube", **options))["n_success"], ENVIRONMENTS)

    job = f"scripted pick_cube, {ENVIRONMENTS} episodes on {robot} / bare mujoco.batch"
    return Case(job, replay_of(work), lambda: timed(work), bar, rounds=7)


def expert_panda() -> Case:
    return expert("panda")


def expert_so101() -> Case:
    return expert("so101", 7)


CASES = (expert, expert_panda, expert_so101)
